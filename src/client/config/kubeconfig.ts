import { resolve } from "node:path";
import {
  bulletList,
  isRecord,
  KubewrightError,
  nearSpellings,
  printable,
} from "../../core/internal.js";
import { parseYaml, YamlError } from "../../manifest/internal.js";
import {
  type ClientNodeKubeConfig,
  type ConnectionOptions,
  KUBECONFIG_NAMES,
  serverConfig,
} from "./options.js";
import { Section } from "./section.js";

/**
 * One cluster and one user, in a kubeconfig's field names. Every kind of source is turned into
 * this.
 */
export interface ResolvedContext {
  readonly cluster: Section;
  readonly user: Section;
  /** Absent when the source is not a kubeconfig. */
  readonly contextName?: string;
  readonly clusterName?: string;
  readonly namespace?: string;
  /** A `KubeConfig`'s custom authenticator for this user. It fills in options for Node's https. */
  readonly authenticate?: (request: Record<string, unknown>) => Promise<void>;
}

/** Entries by name. Their fields are checked only when a context uses them, as in kubectl. */
export interface Kubeconfig {
  /** For messages: the files' paths, or what else it came from. */
  readonly origin: string;
  readonly currentContext: string | undefined;
  readonly clusters: ReadonlyMap<string, Section>;
  readonly users: ReadonlyMap<string, Section>;
  readonly contexts: ReadonlyMap<string, Section>;
}

export function parseKubeconfig(text: string, origin: string, folder: string): Kubeconfig {
  const invalid = (problem: string): KubewrightError =>
    new KubewrightError("INVALID_KUBECONFIG", printable(`Cannot use ${origin}: ${problem}`));
  let documents: unknown[];
  try {
    documents = parseYaml(text).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw invalid(`line ${error.line} is not valid YAML: ${error.message}.`);
  }
  const [document = {}, ...others] = documents;
  if (others.length > 0) {
    throw invalid("it holds several YAML documents. Save each as a file; KUBECONFIG merges them.");
  }
  if (!isRecord(document)) {
    throw invalid("it is not a YAML mapping. Pass a path as kubeconfigPath; decode base64 first.");
  }
  return indexKubeconfig(new Section(document, origin, folder));
}

function indexKubeconfig(root: Section): Kubeconfig {
  if ((root.text("kind") ?? "Config") !== "Config") {
    throw root.invalid("its kind is not Config, so it is not a kubeconfig");
  }
  return {
    origin: root.place,
    currentContext: root.text("current-context"),
    clusters: entriesOf(root, "cluster"),
    users: entriesOf(root, "user"),
    contexts: entriesOf(root, "context"),
  };
}

function entriesOf(root: Section, noun: string): Map<string, Section> {
  const entries = new Map<string, Section>();
  for (const item of root.sections(`${noun}s`)) {
    const name = item.text("name") ?? "";
    if (entries.has(name)) throw root.invalid(`two ${noun}s are named "${name}"; rename one`);
    entries.set(name, item.section(noun, `${noun} "${name}" of ${root.place}`));
  }
  return entries;
}

/** The first file to define a name supplies the whole entry. */
export function mergeKubeconfigs(configs: readonly Kubeconfig[]): Kubeconfig {
  const merge = (key: "clusters" | "users" | "contexts"): Map<string, Section> =>
    new Map(configs.toReversed().flatMap((config) => [...config[key]]));
  return {
    origin: configs.map((config) => config.origin).join(" and "),
    currentContext: configs.find((config) => config.currentContext)?.currentContext,
    clusters: merge("clusters"),
    users: merge("users"),
    contexts: merge("contexts"),
  };
}

export function selectContext(
  config: Kubeconfig,
  options: Pick<ConnectionOptions, "context">,
): ResolvedContext & { readonly userName: string | undefined } {
  if ("context" in options && options.context === undefined && config.clusters.size > 1) {
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      "The context option is undefined, which usually means an unset variable, and there are " +
        `several clusters in ${printable(config.origin)}. Name a context, or leave the key out ` +
        "to use the current one.",
    );
  }
  const contextName = options.context ?? config.currentContext;
  const context = contextName === undefined ? undefined : config.contexts.get(contextName);
  if (!context) throw contextNotFound(config, contextName);

  const follow = (noun: "cluster" | "user", name: string): Section => {
    const entry = config[`${noun}s`].get(name);
    if (entry) return entry;
    throw context.invalid(`its ${noun} "${name}" is not defined; add it under ${noun}s`);
  };
  const clusterName = context.requiredText("cluster");
  const userName = context.text("user");
  return {
    contextName,
    clusterName,
    userName,
    namespace: context.text("namespace"),
    cluster: follow("cluster", clusterName),
    user:
      userName === undefined
        ? new Section({}, context.place, context.folder)
        : follow("user", userName),
  };
}

function contextNotFound(config: Kubeconfig, name: string | undefined): KubewrightError {
  const names = [...config.contexts.keys()].sort();
  const [near] = name === undefined ? [] : nearSpellings(name, names);
  const problem =
    name === undefined
      ? `There is no current-context in ${config.origin}.`
      : `There is no context "${name}" in ${config.origin}.`;
  const hint = near === undefined ? "" : ` Did you mean "${near}"?`;
  const remedy =
    names.length === 0
      ? "It has no contexts. If the cluster is still being made, call waitUntilReachable() first."
      : `Pass one of these as context:\n${bulletList(names.map(printable))}`;
  return new KubewrightError("CONTEXT_NOT_FOUND", `${printable(problem + hint)} ${remedy}`);
}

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
  // The result of a kubeconfig function has not been checked by `connect`.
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
