import { resolve } from "node:path";
import { isRecord } from "../../../core/internal.js";
import { serverConfig, type ServerConfig } from "../options.js";
import { Section } from "../section.js";
import type { Target } from "../target.js";

const KUBECONFIG_NAMES: Record<keyof ServerConfig, string> = {
  server: "server",
  certificateAuthorityData: "certificate-authority-data",
  insecureSkipTlsVerify: "insecure-skip-tls-verify",
  tlsServerName: "tls-server-name",
  proxyUrl: "proxy-url",
  namespace: "namespace",
  token: "token",
  tokenFile: "tokenFile",
  clientCertificateData: "client-certificate-data",
  clientKeyData: "client-key-data",
  username: "username",
  password: "password",
  exec: "exec",
};

export function targetOfServerConfig(source: unknown, context: string | undefined): Target {
  const given = new Section(source, "the kubeconfig option", resolve());
  if (given.has("clusters")) {
    throw given.invalid("it is a parsed kubeconfig; pass it through JSON.stringify");
  }
  if (!given.has("server")) {
    throw given.invalid("it must be text, a KubeConfig, a function, or an object with a server");
  }
  // What a function has returned has not been through `connect`.
  serverConfig(source, "kubeconfig");
  if (context !== undefined) {
    throw given.invalid("a plain server has no contexts; leave out the context option");
  }
  const fields = {
    ...renameFields(given, KUBECONFIG_NAMES),
    exec: completeExec(given.raw("exec")),
  };
  const section = new Section(fields, given.place, given.folder);
  return { cluster: section, user: section, namespace: section.text("namespace") };
}

export function renameFields(
  section: Section,
  names: Readonly<Record<string, string>>,
): Record<string, unknown> {
  return Object.fromEntries(Object.entries(names).map(([from, to]) => [to, section.raw(from)]));
}

/** A plugin that is described in code may leave out what a kubeconfig must spell out. */
export function completeExec(exec: unknown): unknown {
  if (!isRecord(exec)) return exec;
  return {
    ...exec,
    apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1",
    interactiveMode: exec.interactiveMode ?? "IfAvailable",
    env: isRecord(exec.env)
      ? Object.entries(exec.env).map(([name, value]) => ({ name, value }))
      : exec.env,
  };
}
