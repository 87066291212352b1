import {
  asGiven,
  boolean,
  CALL_OPTIONS,
  callback,
  didYouMean,
  listOf,
  mapOf,
  matching,
  nonEmptyString,
  parseOptions,
  type Parser,
  shape,
  string,
  type Table,
  wholeNumber,
} from "../core/internal.js";
import type { NodeOptions } from "./nodes/node.js";
import { kubernetesVersion } from "./programs/distribution.js";
import type { StartProgress } from "./progress.js";

/** The options of `startLocalCluster`. */
export interface LocalClusterOptions {
  /** Such as `1.29.4`. The default is `KUBEWRIGHT_KUBERNETES_VERSION`, or else 1.34.3. */
  readonly version?: string;
  /**
   * False leaves out the controller manager and the scheduler, and starts faster. Workloads then
   * make no pods, nothing is garbage-collected, and deleted namespaces stay Terminating.
   */
  readonly controllers?: boolean;
  /** A count, or one entry for each node. The default is 1, or 0 without controllers. */
  readonly nodes?: number | readonly NodeOptions[];
  /** Such as `--feature-gates=…`. They come after ours, so they win. */
  readonly apiServerFlags?: readonly string[];
  /** The cluster's name in the kubeconfig. The default is `local`. */
  readonly clusterName?: string;
  /** The context's name in the kubeconfig. The default is the cluster's name. */
  readonly contextName?: string;
  /** Hears of each step. Nothing is printed. */
  readonly onProgress?: (progress: StartProgress) => void;
  /** Ends the start with an `ABORTED` error. It does not stop a cluster that has started. */
  readonly signal?: AbortSignal;
  /** Ends the start with a `TIMEOUT` error. The default, 900,000, leaves time for downloads. */
  readonly timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 900_000;

const nodeList = listOf(
  shape<NodeOptions>({ name: nonEmptyString, labels: mapOf(string), spec: mapOf(asGiven()) }),
);
const nodes: Parser<number | readonly NodeOptions[]> = (value, name) =>
  Array.isArray(value) ? nodeList(value, name) : wholeNumber(0)(value, name);

const OPTIONS: Table<LocalClusterOptions> = {
  ...CALL_OPTIONS,
  version: kubernetesVersion,
  controllers: boolean,
  nodes,
  apiServerFlags: listOf(matching(/^-[^\0]+$/, "a flag, such as --v=2")),
  clusterName: nonEmptyString,
  contextName: nonEmptyString,
  onProgress: callback(),
};

/** The options, with their defaults filled in. */
export interface Settings extends Pick<LocalClusterOptions, "version" | "onProgress" | "signal"> {
  readonly controllers: boolean;
  readonly nodes: readonly NodeOptions[];
  readonly apiServerFlags: readonly string[];
  readonly clusterName: string;
  readonly contextName: string;
  readonly timeoutMs: number;
}

export function settingsOf(given: LocalClusterOptions | undefined): Settings {
  const hints = { timeout: didYouMean("timeoutMs") };
  const options = parseOptions("startLocalCluster", given, OPTIONS, { hints });
  const { controllers = true, nodes = controllers ? 1 : 0, clusterName = "local" } = options;
  return {
    apiServerFlags: [],
    contextName: clusterName,
    timeoutMs: DEFAULT_TIMEOUT_MS,
    ...options,
    controllers,
    clusterName,
    nodes: typeof nodes === "number" ? Array<NodeOptions>(nodes).fill({}) : nodes,
  };
}
