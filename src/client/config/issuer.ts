import { asRecord, isRecord, KubewrightError, messageOf, printable } from "../../core/internal.js";
import { redact } from "../../manifest/internal.js";
import type { Credentials } from "./connection.js";
import type { ResolvedContext } from "./kubeconfig.js";
import { describePath, hasPem, readIfWritten, readPem, type Section } from "./section.js";

/** Credentials, and the time at which to get new ones. */
export interface IssuedCredentials extends Credentials {
  /** On the clock of `Date.now()`. */
  readonly expiresAt: number;
}

/** Gets credentials afresh. `wasRejected` tells a 401 from the first use or an expiry. */
export type Issuer = (signal: AbortSignal, wasRejected: boolean) => Promise<IssuedCredentials>;

export function credentialsFailed(message: string, cause?: unknown): KubewrightError {
  return new KubewrightError("CREDENTIALS_FAILED", message, { cause });
}

/** The Authorization header for a token, which often ends in the newline of its file. */
export function bearer(token: string, origin: string): string {
  const trimmed = token.trim();
  if (/^[\x20-\x7e]+$/.test(trimmed)) return `Bearer ${trimmed}`;
  throw credentialsFailed(`The token from ${origin} must be one line of ASCII text.`);
}

/** Checks the pair now, while the error can name its origin. Later it would be a bare TLS error. */
export async function keyPair(
  cert: string,
  key: string,
  origin: string,
): Promise<Credentials["clientCertificate"]> {
  const { createPrivateKey, X509Certificate } = await import("node:crypto");
  let matches: boolean;
  try {
    // The empty passphrase stops OpenSSL from asking the terminal for one.
    matches = new X509Certificate(cert).checkPrivateKey(createPrivateKey({ key, passphrase: "" }));
  } catch {
    throw credentialsFailed(
      `The client certificate and key from ${origin} must be unencrypted PEM.`,
    );
  }
  if (matches) return { cert, key };
  throw credentialsFailed(`The client key from ${origin} does not belong to its certificate.`);
}

/** The kubelet and certificate managers replace these files while we run. */
const REREAD_MS = 60_000;
const FILE_KEYS = ["tokenFile", "client-certificate", "client-key"];

export function hasAuthorization(user: Section): boolean {
  return ["token", "tokenFile", "username", "password"].some((key) => user.has(key));
}

export function hasCertificate(user: Section): boolean {
  return hasPem(user, "client-certificate");
}

/** The token, password and certificate that are written in a user's entry or in its files. */
export function storedIssuer(user: Section): Issuer {
  for (const token of ["token", "tokenFile"]) {
    user.forbidBoth(token, "username");
    user.forbidBoth(token, "password");
  }
  if (hasCertificate(user) && !hasPem(user, "client-key")) {
    throw user.invalid("it has a client certificate but no client key");
  }
  const origin = printable(user.place);
  const tokenFile = user.path("tokenFile");
  const basic = basicAuthorization(user);
  const lifetime = FILE_KEYS.some((key) => user.has(key)) ? REREAD_MS : Infinity;
  let token = user.text("token");

  return async (signal) => {
    if (tokenFile !== undefined) {
      // Keeps the last token while the file is being replaced.
      token = (await readIfWritten(tokenFile, signal)) ?? token;
      if (token === undefined) {
        throw credentialsFailed(
          `The tokenFile of ${origin} is missing or empty: ${describePath(tokenFile)}. ` +
            "Write a token to it, or correct the path.",
        );
      }
    }
    const cert = await readPem(user, "client-certificate", signal);
    const key = cert && (await readPem(user, "client-key", signal));
    return {
      authorization: token === undefined ? basic : bearer(token, origin),
      clientCertificate: cert && key ? await keyPair(cert, key, origin) : undefined,
      expiresAt: Date.now() + lifetime,
    };
  };
}

function basicAuthorization(user: Section): string | undefined {
  if (!user.has("username") && !user.has("password")) return undefined;
  const pair = `${user.requiredText("username")}:${user.text("password") ?? ""}`;
  return `Basic ${Buffer.from(pair).toString("base64")}`;
}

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
    const headers = Object.entries(asRecord(request.headers));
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
