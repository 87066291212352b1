import {
  didYouMean,
  isRecord,
  LONGEST_TIMER_MS,
  nonEmptyString,
  numberWhere,
  objectRef,
  type ObjectRef,
  optionError,
  parseOptions,
  type Table,
} from "../core/internal.js";
import { CONNECTION_OPTIONS, type ConnectionOptions } from "./config/options.js";

/** Where a cluster is, and how hard and how patiently to talk to it. */
export interface ConnectOptions extends ConnectionOptions {
  /** What `cluster.uid()` gives for the cluster that is meant. Any other is `WRONG_CLUSTER`. */
  readonly expectUid?: string;
  /**
   * An object that lasts as long as the cluster, and whose UID tells it from any other. The default
   * is the `kube-system` Namespace.
   */
  readonly identifyBy?: ObjectRef;
  /** The most requests in flight; the rest wait their turn. Watches do not count. Default 100. */
  readonly concurrency?: number;
  /** How long one attempt at a request may hear nothing before it is dropped. Default 60,000. */
  readonly requestTimeoutMs?: number;
  /** How long a watch may hear nothing before it reconnects. Default 30,000. */
  readonly watchTimeoutMs?: number;
  /** How long a request is retried when a cluster that was working goes away. Default 20,000. */
  readonly outageTimeoutMs?: number;
}

const atLeastOne = numberWhere((value) => value >= 1, "at least 1");

export const CONNECT_OPTIONS: Table<ConnectOptions> = {
  ...CONNECTION_OPTIONS,
  expectUid: nonEmptyString,
  identifyBy: objectRef,
  concurrency: atLeastOne,
  requestTimeoutMs: atLeastOne,
  watchTimeoutMs: atLeastOne,
  outageTimeoutMs: atLeastOne,
};

const PASS_AS_KUBECONFIG =
  "Pass the configuration as { kubeconfig }, or its path as { kubeconfigPath }.";

const HINTS: Readonly<Record<string, string>> = {
  server: PASS_AS_KUBECONFIG,
  token: PASS_AS_KUBECONFIG,
  kubeconfigFile: didYouMean("kubeconfigPath"),
  configPath: didYouMean("kubeconfigPath"),
  uid: didYouMean("expectUid"),
  expect: didYouMean("expectUid"),
  clusterId: didYouMean("expectUid"),
  as: didYouMean("impersonate"),
  namespace: "Pass namespace to each call, or choose a context that has it.",
  timeoutMs: "Pass timeoutMs to each call.",
};

export function parseConnectOptions(given: unknown): ConnectOptions {
  if (typeof given === "string" || (isRecord(given) && "clusters" in given)) {
    throw optionError(PASS_AS_KUBECONFIG);
  }
  const options = parseOptions("connect", given, CONNECT_OPTIONS, { hints: HINTS });
  if (isRecord(given) && "expectUid" in given && options.expectUid === undefined) {
    throw optionError(
      "expectUid is undefined, so any cluster would pass. Set it, or leave it out.",
    );
  }
  // A source that is given but undefined must not mean the current cluster, so its key stays.
  return { ...(given as ConnectOptions), ...options };
}

export type Tuning = Required<
  Omit<ConnectOptions, keyof ConnectionOptions | "expectUid" | "identifyBy">
>;

export function tuningOf(options: ConnectOptions): Tuning {
  const read = (name: keyof Tuning, fallback: number): number =>
    Math.min(options[name] ?? fallback, LONGEST_TIMER_MS);
  return {
    concurrency: read("concurrency", 100),
    requestTimeoutMs: read("requestTimeoutMs", 60_000),
    watchTimeoutMs: read("watchTimeoutMs", 30_000),
    outageTimeoutMs: read("outageTimeoutMs", 20_000),
  };
}
