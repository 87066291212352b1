import { basename, resolve } from "node:path";
import { asRecord, isRecord, printable } from "../../core/internal.js";
import { redact, stringifyJson } from "../../manifest/internal.js";
import type { Endpoint } from "./endpoint.js";
import type { Host } from "./find.js";
import {
  bearer,
  credentialsFailed,
  type IssuedCredentials,
  type Issuer,
  keyPair,
} from "./issuer.js";
import type { ResolvedContext } from "./kubeconfig.js";
import { findOnPath, runProgram } from "./program.js";
import type { Section } from "./section.js";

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
