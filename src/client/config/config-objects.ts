import { resolve } from "node:path";
import { isRecord } from "../../core/internal.js";
import { indexKubeconfig, type ResolvedContext, selectContext } from "./kubeconfig.js";
import {
  type ClientNodeKubeConfig,
  type ConnectionOptions,
  serverConfig,
  type ServerConfig,
} from "./options.js";
import { Section } from "./section.js";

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

export function contextOfServerConfig(
  source: unknown,
  context: string | undefined,
): ResolvedContext {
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

function renameFields(
  section: Section,
  names: Readonly<Record<string, string>>,
): Record<string, unknown> {
  return Object.fromEntries(Object.entries(names).map(([from, to]) => [to, section.raw(from)]));
}

/** A plugin that is described in code may leave out what a kubeconfig must spell out. */
function completeExec(exec: unknown): unknown {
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

interface Authenticator {
  isAuthProvider(user: object): boolean;
  applyAuthentication(user: object, request: object): Promise<void>;
}

/** The field that `addAuthenticator` fills has no getter. */
type KubeConfig = ClientNodeKubeConfig & { readonly custom_authenticators?: Authenticator[] };

const CLUSTER_NAMES = {
  server: "server",
  caFile: "certificate-authority",
  caData: "certificate-authority-data",
  skipTLSVerify: "insecure-skip-tls-verify",
  tlsServerName: "tls-server-name",
  proxyUrl: "proxy-url",
};
const USER_NAMES = {
  certFile: "client-certificate",
  certData: "client-certificate-data",
  keyFile: "client-key",
  keyData: "client-key-data",
  token: "token",
  username: "username",
  password: "password",
  impersonateUser: "as",
};

export function isClientNodeConfig(source: unknown): source is ClientNodeKubeConfig {
  return isRecord(source) && typeof source.getCurrentContext === "function";
}

export function contextOfClientNode(
  source: KubeConfig,
  options: ConnectionOptions,
): ResolvedContext {
  const sectionOf = (fields: object): Section => new Section(fields, "the KubeConfig", resolve());
  const root = sectionOf({
    "current-context": source.getCurrentContext(),
    contexts: source.getContexts().map((context) => ({ ...context, context })),
    clusters: source.getClusters().map((cluster) => ({
      ...cluster,
      cluster: renameFields(sectionOf(cluster), CLUSTER_NAMES),
    })),
    users: source.getUsers().map((user) => ({ ...user, user: userFields(sectionOf(user)) })),
  });
  const resolved = selectContext(indexKubeconfig(root), options);
  const user = source.getUsers().find((each) => "name" in each && each.name === resolved.userName);
  const authenticator = user && source.custom_authenticators?.find((a) => a.isAuthProvider(user));
  if (!authenticator) return resolved;
  return {
    ...resolved,
    authenticate: (request) => authenticator.applyAuthentication(user, request),
  };
}

/** client-node keeps token files, and sometimes plugins, inside `authProvider`. */
function userFields(user: Section): Record<string, unknown> {
  const config = user.section("authProvider").section("config");
  const isDisguised = config.has("tokenFile") || config.has("exec");
  return {
    ...renameFields(user, USER_NAMES),
    tokenFile: config.raw("tokenFile"),
    exec: completeExec(user.raw("exec") ?? config.raw("exec")),
    "auth-provider": isDisguised ? undefined : user.raw("authProvider"),
  };
}
