import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { isatty } from "node:tty";
import {
  abortError,
  isRecord,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../core/internal.js";
import {
  contextOfClientNode,
  contextOfServerConfig,
  isClientNodeConfig,
  type Kubeconfig,
  mergeKubeconfigs,
  parseKubeconfig,
  type ResolvedContext,
  selectContext,
} from "./kubeconfig.js";
import { checkOptions, type ConnectionOptions, type KubeconfigProvider } from "./options.js";
import { describePath, readIfWritten, Section } from "./section.js";

/** What a configuration takes from the machine that it is loaded on. */
export interface Host {
  readonly env: NodeJS.ProcessEnv;
  /** A function, since it throws for a container's user who has no home. */
  readonly home: () => string;
  readonly serviceAccountFolder: string;
  readonly hasTerminal: () => boolean;
}

export function thisHost(): Host {
  return {
    env: process.env,
    home: homedir,
    serviceAccountFolder: "/var/run/secrets/kubernetes.io/serviceaccount",
    // Touching process.stdin would open the stream.
    hasTerminal: () => isatty(0),
  };
}

/** Finds the cluster and user that the options name. Only without a source does it try the defaults. */
export async function resolveContext(
  options: ConnectionOptions,
  host: Host,
  signal: AbortSignal,
): Promise<ResolvedContext> {
  if (signal.aborted) throw abortError(signal);
  checkOptions(options);
  const { kubeconfig, kubeconfigPath } = options;
  if (kubeconfigPath !== undefined) return fromSource({ kubeconfigPath }, options, host, signal);
  if (kubeconfig === undefined) return lookUp(options, host, signal);
  const source = typeof kubeconfig === "function" ? await ask(kubeconfig, signal) : kubeconfig;
  return fromSource(source, options, host, signal);
}

async function ask(provider: KubeconfigProvider, signal: AbortSignal): Promise<unknown> {
  let source: unknown;
  try {
    source = await untilAborted(Promise.resolve(provider({ signal })), signal);
  } catch (cause) {
    if (signal.aborted) throw abortError(signal);
    // Usually a cloud API that does not know the cluster yet.
    throw new KubewrightError(
      "KUBECONFIG_NOT_FOUND",
      `The kubeconfig function failed: ${printable(messageOf(cause))}`,
      { cause },
    );
  }
  if (typeof source === "string" ? source.trim() : source) return source;
  throw notFound("The kubeconfig function returned nothing.");
}

async function fromSource(
  source: unknown,
  options: ConnectionOptions,
  host: Host,
  signal: AbortSignal,
): Promise<ResolvedContext> {
  if (typeof source === "string") {
    return selectContext(parseKubeconfig(source, "the kubeconfig text", resolve()), options);
  }
  if (isClientNodeConfig(source)) return contextOfClientNode(source, options);
  if (!isRecord(source) || !("kubeconfigPath" in source)) {
    return contextOfServerConfig(source, options.context);
  }
  const { kubeconfigPath: written, ...others } = source;
  if (typeof written !== "string" || written === "" || Object.keys(others).length > 0) {
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      "kubeconfigPath must be the path of a file, and a function must return it with no other key.",
    );
  }
  const path = resolve(written.replace(/^~(?=[/\\])/, () => host.home()));
  const config = await readFiles([path], signal);
  if (config) return selectContext(config, options);
  throw notFound(`The kubeconfig file is missing or empty: ${describePath(path)}.`);
}

async function lookUp(
  options: ConnectionOptions,
  host: Host,
  signal: AbortSignal,
): Promise<ResolvedContext> {
  const listed = host.env.KUBECONFIG;
  if (listed) {
    // kubectl would go on to the pod's service account, which is another cluster.
    const paths = listed.split(delimiter).filter((path) => path !== "");
    const config = await readFiles(paths, signal);
    if (config) return selectContext(config, options);
    throw notFound(`Every file in KUBECONFIG is missing or empty: ${describePath(listed)}.`);
  }
  const config = await readFiles(homeKubeconfig(host), signal);
  if (options.context === undefined && !config?.currentContext && !config?.contexts.size) {
    const inCluster = await contextOfServiceAccount(host, signal);
    if (inCluster) return inCluster;
  }
  if (config) return selectContext(config, options);
  throw notFound(
    "Found no kubeconfig: KUBECONFIG is not set and ~/.kube/config is missing or empty. " +
      "Pass kubeconfigPath or kubeconfig.",
  );
}

function homeKubeconfig(host: Host): string[] {
  try {
    return [join(host.home(), ".kube", "config")];
  } catch {
    return [];
  }
}

async function readFiles(
  paths: readonly string[],
  signal: AbortSignal,
): Promise<Kubeconfig | undefined> {
  const configs: Kubeconfig[] = [];
  for (const path of new Set(paths)) {
    const text = await readIfWritten(path, signal);
    if (text !== undefined) configs.push(parseKubeconfig(text, path, resolve(path, "..")));
  }
  return configs.length > 0 ? mergeKubeconfigs(configs) : undefined;
}

function notFound(problem: string): KubewrightError {
  return new KubewrightError(
    "KUBECONFIG_NOT_FOUND",
    `${problem} If the cluster is still being made, call waitUntilReachable() first.`,
  );
}

/** The pod's own cluster, or undefined outside a pod and in one that mounts no token. */
async function contextOfServiceAccount(
  { env, serviceAccountFolder: folder }: Host,
  signal: AbortSignal,
): Promise<ResolvedContext | undefined> {
  const { KUBERNETES_SERVICE_HOST: address, KUBERNETES_SERVICE_PORT: port } = env;
  if (!address || !port || !(await readIfWritten(join(folder, "token"), signal))) return undefined;
  const fields = {
    server: `https://${isIPv6(address) ? `[${address}]` : address}:${port}`,
    "certificate-authority": "ca.crt",
    tokenFile: "token",
  };
  const section = new Section(fields, "the pod's service account", folder);
  const namespace = env.POD_NAMESPACE || (await readIfWritten(join(folder, "namespace"), signal));
  return { cluster: section, user: section, namespace: namespace?.trim() };
}
