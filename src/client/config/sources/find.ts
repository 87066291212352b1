import { delimiter, join, resolve } from "node:path";
import {
  abortError,
  isRecord,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../../core/internal.js";
import { describePath, readIfWritten } from "../files.js";
import type { Host } from "../host.js";
import type { ConnectionOptions, KubeconfigProvider } from "../options.js";
import type { Target } from "../target.js";
import { checkOptions } from "./check-options.js";
import { isClientNodeConfig, targetOfClientNode } from "./client-node.js";
import { type Kubeconfig, mergeKubeconfigs, parseKubeconfig } from "./kubeconfig.js";
import { selectContext } from "./select.js";
import { targetOfServerConfig } from "./server-config.js";
import { targetOfServiceAccount } from "./service-account.js";

/** Follows the options to one cluster and user. Only options with no source look around. */
export async function findTarget(
  options: ConnectionOptions,
  host: Host,
  signal: AbortSignal,
): Promise<Target> {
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
): Promise<Target> {
  if (typeof source === "string") {
    return selectContext(parseKubeconfig(source, "the kubeconfig text", resolve()), options);
  }
  if (isClientNodeConfig(source)) return targetOfClientNode(source, options);
  if (!isRecord(source) || !("kubeconfigPath" in source)) {
    return targetOfServerConfig(source, options.context);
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
): Promise<Target> {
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
    const inCluster = await targetOfServiceAccount(host, signal);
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
