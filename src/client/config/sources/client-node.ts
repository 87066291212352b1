import { resolve } from "node:path";
import { isRecord } from "../../../core/internal.js";
import type { ClientNodeKubeConfig, ConnectionOptions } from "../options.js";
import { Section } from "../section.js";
import type { Target } from "../target.js";
import { indexKubeconfig } from "./kubeconfig.js";
import { selectContext } from "./select.js";
import { completeExec, renameFields } from "./server-config.js";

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

export function targetOfClientNode(source: KubeConfig, options: ConnectionOptions): Target {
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
  const target = selectContext(indexKubeconfig(root), options);
  const user = source.getUsers().find((each) => "name" in each && each.name === target.userName);
  const authenticator = user && source.custom_authenticators?.find((a) => a.isAuthProvider(user));
  if (!authenticator) return target;
  return { ...target, authenticate: (request) => authenticator.applyAuthentication(user, request) };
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
