import { isRecord, messageOf, printable } from "../../core/internal.js";
import { redact } from "../../manifest/internal.js";
import type { Section } from "./section.js";
import type { ResolvedContext } from "./kubeconfig.js";
import { bearer, credentialsFailed, type Issuer, keyPair } from "./issuer.js";

const REPLACEMENTS = new Map([
  ["gcp", "gke-gcloud-auth-plugin, then run gcloud container clusters get-credentials"],
  ["azure", "kubelogin, then run kubelogin convert-kubeconfig"],
]);

export function providerIssuer(user: Section): Issuer {
  const provider = user.section("auth-provider");
  const name = provider.requiredText("name");
  if (name === "oidc") return oidcIssuer(provider.section("config"), printable(user.place));
  const replacement = REPLACEMENTS.get(name);
  throw user.invalid(
    replacement === undefined
      ? `the auth-provider "${name}" is unknown; use an exec plugin, or pass a KubeConfig that ` +
          "has an authenticator for it"
      : `the ${name} auth-provider was removed in Kubernetes 1.26; install ${replacement}`,
  );
}

function oidcIssuer(config: Section, origin: string): Issuer {
  let idToken = config.text("id-token");
  let refreshToken = config.text("refresh-token");
  const issuerUrl = config.text("idp-issuer-url");
  const clientId = config.text("client-id");

  return async (_signal, wasRejected) => {
    const isStale = idToken === undefined || wasRejected || expiryOf(idToken) <= Date.now();
    if (isStale && refreshToken && issuerUrl && clientId) {
      try {
        ({ idToken, refreshToken } = await refreshOidc(issuerUrl, clientId, refreshToken));
      } catch (error) {
        // The error itself holds the provider's reply, so it is no `cause`.
        const reason = printable(redact(messageOf(error), [refreshToken]));
        throw credentialsFailed(
          `Could not refresh the OIDC token of ${origin} (${reason}). ` +
            "Log in again, or use the kubelogin exec plugin (kubectl oidc-login).",
        );
      }
    }
    if (idToken === undefined || expiryOf(idToken) <= Date.now()) {
      throw credentialsFailed(
        `The OIDC id-token of ${origin} is missing or expired. Log in again.`,
      );
    }
    return { authorization: bearer(idToken, origin), expiresAt: expiryOf(idToken) };
  };
}

async function refreshOidc(
  issuerUrl: string,
  clientId: string,
  refreshToken: string,
): Promise<{ idToken: string | undefined; refreshToken: string }> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  // client-node writes the new tokens into this object.
  const config: { "id-token"?: string; "refresh-token"?: string; [key: string]: unknown } = {
    // client-node 1.4 hands this to openid-client, which refuses a string.
    "idp-issuer-url": new URL(issuerUrl),
    "client-id": clientId,
    "refresh-token": refreshToken,
    // It refreshes only a token that is present and not valid.
    "id-token": "expired",
  };
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromClusterAndUser(
    { name: "issuer", server: issuerUrl, skipTLSVerify: false },
    { name: "oidc", authProvider: { name: "oidc", config } },
  );
  await kubeConfig.applyToHTTPSOptions({});
  return { idToken: config["id-token"], refreshToken: config["refresh-token"] ?? refreshToken };
}

/** A token whose expiry cannot be read is left for the server to judge. */
function expiryOf(jwt: string): number {
  try {
    const claims: unknown = JSON.parse(
      Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString(),
    );
    return isRecord(claims) && typeof claims.exp === "number" ? claims.exp * 1000 : Infinity;
  } catch {
    return Infinity;
  }
}

/** Asks before every request, as client-node does: an authenticator keeps its own cache. */
export function authenticatorIssuer(
  authenticate: NonNullable<ResolvedContext["authenticate"]>,
): Issuer {
  const origin = "the KubeConfig's authenticator";
  return async () => {
    const request: Record<string, unknown> = { headers: {} };
    try {
      await authenticate(request);
    } catch (cause) {
      throw credentialsFailed(
        `Got no credentials from ${origin}: ${printable(messageOf(cause))}`,
        cause,
      );
    }
    const headers = Object.entries(isRecord(request.headers) ? request.headers : {});
    const authorization = textOf(headers.find(([name]) => /^authorization$/i.test(name))?.[1]);
    const cert = textOf(request.cert);
    const key = textOf(request.key);
    const clientCertificate = cert && key ? await keyPair(cert, key, origin) : undefined;
    if (authorization || clientCertificate)
      return { authorization, clientCertificate, expiresAt: 0 };
    throw credentialsFailed(
      `Got no credentials from ${origin}. It must set the Authorization header, or cert and key.`,
    );
  };
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" || Buffer.isBuffer(value) ? value.toString() : undefined;
}
