import { basename, resolve } from "node:path";
import { asRecord, isRecord, KubewrightError, messageOf, printable } from "../../core/internal.js";
import { redact, stringifyJson } from "../../manifest/internal.js";
import type { Credentials } from "./connection.js";
import type { Endpoint } from "./endpoint.js";
import type { Host } from "./find.js";
import type { ResolvedContext } from "./kubeconfig.js";
import { findOnPath, runProgram } from "./program.js";
import { describePath, hasPem, readIfWritten, readPem, type Section } from "./section.js";

/** Credentials, and the time at which to get new ones. */
interface IssuedCredentials extends Credentials {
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

const V1 = "client.authentication.k8s.io/v1";
const V1BETA1 = "client.authentication.k8s.io/v1beta1";
/** Long enough for a login in a browser, and short of a call's default deadline. */
const TIMEOUT_MS = 180_000;
const SECRET_VARIABLE = /secret|token|password|key/i;

export function execIssuer(resolved: ResolvedContext, endpoint: Endpoint, host: Host): Issuer {
  const exec = resolved.user.section("exec");
  const written = exec.requiredText("command");
  const command = basename(written) === written ? written : resolve(exec.folder, written);
  const args = exec.texts("args");
  const variables = exec
    .sections("env")
    .map((entry) => [entry.requiredText("name"), entry.text("value") ?? ""] as const);
  const secrets = variables.flatMap(([name, value]) => (SECRET_VARIABLE.test(name) ? value : []));
  const setsPath = variables.some(([name]) => name === "PATH");
  const apiVersion = readApiVersion(exec);
  const mode = readInteractiveMode(exec, apiVersion);
  const installHint = exec.text("installHint") ?? "Install it, or put its folder on PATH.";
  const cluster = exec.flag("provideClusterInfo")
    ? clusterInfo(resolved.cluster, endpoint)
    : undefined;
  const name = printable(`credential plugin "${command}"`);

  return async (signal) => {
    const interactive = mode !== "Never" && host.hasTerminal();
    if (mode === "Always" && !interactive) {
      throw credentialsFailed(
        `The ${name} needs a terminal (interactiveMode: Always), and standard input is not one. ` +
          "Run in a terminal, or use credentials that need no prompt.",
      );
    }
    const info = { apiVersion, kind: "ExecCredential", spec: { interactive, cluster } };
    const env = {
      ...host.env,
      ...Object.fromEntries(variables),
      KUBERNETES_EXEC_INFO: stringifyJson(info),
    };
    // kubectl searches its own PATH, where Node would search the plugin's.
    const path = setsPath ? await findOnPath(command, host.env) : undefined;
    const run = await runProgram(path ?? command, args, {
      signal,
      timeoutMs: TIMEOUT_MS,
      env,
      interactive,
    });
    switch (run.state) {
      case "succeeded":
        return readReply(run.stdout, apiVersion, name);
      case "missing": {
        const hint = installHint.trim().split("\n").map(printable).join("\n");
        throw credentialsFailed(`The ${name} was not found. ${hint}`);
      }
      case "failed": {
        const detail = run.stderr
          ? `:\n${redact(run.stderr, secrets)}`
          : ". Run it by hand to see why.";
        throw credentialsFailed(`The ${name} ${run.reason}${detail}`);
      }
    }
  };
}

function readApiVersion(exec: Section): string {
  const apiVersion = exec.text("apiVersion");
  if (apiVersion === V1 || apiVersion === V1BETA1) return apiVersion;
  throw exec.invalid(
    `apiVersion must be ${V1} or ${V1BETA1}; write the kubeconfig again with a current tool`,
  );
}

function readInteractiveMode(exec: Section, apiVersion: string): string {
  const mode = exec.text("interactiveMode") ?? (apiVersion === V1BETA1 ? "IfAvailable" : "");
  if (["Never", "IfAvailable", "Always"].includes(mode)) return mode;
  throw exec.invalid("interactiveMode must be set to Never, IfAvailable or Always");
}

function clusterInfo(cluster: Section, endpoint: Endpoint): Record<string, unknown> {
  const authority = endpoint.certificateAuthority;
  const extension = cluster
    .sections("extensions")
    .find((entry) => entry.text("name") === "client.authentication.k8s.io/exec");
  return {
    server: endpoint.server,
    "tls-server-name": endpoint.tlsServerName,
    "insecure-skip-tls-verify": endpoint.insecureSkipTlsVerify || undefined,
    "certificate-authority-data": authority && Buffer.from(authority).toString("base64"),
    "proxy-url": cluster.text("proxy-url"),
    "disable-compression": cluster.flag("disable-compression") || undefined,
    config: extension?.raw("extension") ?? null,
  };
}

/** Its errors quote nothing of the reply, which holds the credentials. */
async function readReply(
  stdout: string,
  apiVersion: string,
  name: string,
): Promise<IssuedCredentials> {
  const fault = (problem: string): Error =>
    credentialsFailed(`The ${name} ${problem}. Run it by hand to see its output.`);
  let reply: unknown;
  try {
    reply = JSON.parse(stdout.trim());
  } catch {
    throw fault(stdout.trim() === "" ? "printed nothing" : "printed something other than JSON");
  }
  if (!isRecord(reply) || (reply.kind ?? "ExecCredential") !== "ExecCredential") {
    throw fault("did not print an ExecCredential");
  }
  if (reply.apiVersion !== apiVersion) {
    throw fault(`did not answer in the configured apiVersion, ${apiVersion}`);
  }
  const status = asRecord(reply.status);
  const field = (key: string): string => {
    const value = status[key] ?? "";
    if (typeof value === "string") return value;
    throw fault(`printed a status.${key} that is not a string`);
  };
  const token = field("token");
  const cert = field("clientCertificateData");
  const key = field("clientKeyData");
  const expiry = field("expirationTimestamp");
  if (!cert !== !key) throw fault("printed only one of clientCertificateData and clientKeyData");
  if (!token && !cert) throw fault("printed neither a token nor a client certificate");
  const expiresAt = expiry ? Date.parse(expiry) : Infinity;
  if (Number.isNaN(expiresAt)) throw fault("printed an expirationTimestamp that is not a time");
  return {
    authorization: token ? bearer(token, `the ${name}`) : undefined,
    clientCertificate: cert ? await keyPair(cert, key, `the ${name}`) : undefined,
    expiresAt,
  };
}
