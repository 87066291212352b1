import { log } from "@pulumi/pulumi";
import {
  checkOptions,
  CONNECT_OPTIONS,
  KUBE_SYSTEM,
  parseConnectOptions,
} from "../../client/internal.js";
import { type Cluster, connect } from "../../cluster.js";
import {
  type CallOptions,
  type ErrorCode,
  hasCode,
  KubewrightError,
  type ObjectRef,
} from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { type ClusterOptions, optionsFor, type ResourceOptions } from "../inputs/options.js";

/** The resource's own cluster, then any other that it touches. */
export type Clusters = readonly [Cluster, ...Cluster[]];

/** Identifies a cluster by the UID of an object in it, since addresses and credentials change. */
export interface ClusterId {
  readonly ref: ObjectRef;
  readonly uid: string;
}

/** Why the cluster in the state was not found, or undefined if it was. */
export type Loss = KubewrightError | undefined;

/** The errors that a cluster gives when it was destroyed, or made anew at the same address. */
const SIGNS_OF_LOSS: readonly ErrorCode[] = [
  "UNREACHABLE",
  "TLS_FAILED",
  "KUBECONFIG_NOT_FOUND",
  "CONTEXT_NOT_FOUND",
];

/** The clusters of one operation. Each operation connects anew, to read the current credentials. */
export class Session {
  readonly clusters: Clusters;
  readonly #options: readonly (ClusterOptions | undefined)[];
  readonly #call: CallOptions;

  constructor(own: ResourceOptions, remote: ClusterOptions | undefined) {
    this.clusters = remote ? [open(own), open(remote)] : [open(own)];
    this.#options = [own, remote];
    this.#call = { timeoutMs: own.timeoutMs };
  }

  async waitUntilReachable(timeoutMs: number): Promise<void> {
    await Promise.all(this.clusters.map((cluster) => cluster.waitUntilReachable({ timeoutMs })));
  }

  identify(): Promise<ClusterId[]> {
    return Promise.all(
      this.clusters.map(async (cluster, index) => ({
        ref: this.#options[index]?.identifyBy ?? KUBE_SYSTEM,
        uid: await cluster.uid(this.#call),
      })),
    );
  }

  findLosses(recorded: readonly ClusterId[]): Promise<Loss[]> {
    return Promise.all(
      this.clusters.map(async (cluster, index) => {
        const id = recorded[index];
        try {
          if (id && (await cluster.uidOf(id.ref, this.#call)) === id.uid) return undefined;
          return anotherCluster(id?.ref ?? KUBE_SYSTEM);
        } catch (error) {
          // If expectUid names another cluster than the state, its refusal says nothing of that one.
          const isExpected = this.#options[index]?.expectUid === id?.uid;
          const signs = isExpected ? [...SIGNS_OF_LOSS, "WRONG_CLUSTER" as const] : SIGNS_OF_LOSS;
          if (!hasCode(error, ...signs)) throw error;
          return error.amend({ message: `${error.message}\n${IF_LOST}` });
        }
      }),
    );
  }
}

const IF_LOST =
  "The resource stays in the state. If its cluster is gone for good, set forgetLostCluster: true " +
  "and run `pulumi up`, then `pulumi refresh`. One that is no longer in the program, or has been " +
  "replaced, takes no new option: remove it with `pulumi state delete`.";

function anotherCluster(ref: ObjectRef): KubewrightError {
  return new KubewrightError(
    "WRONG_CLUSTER",
    `This is not the cluster that the resource was made on: ${formatRef(ref)} is missing or has ` +
      `another UID. Nothing was changed. Check the kubeconfig and its context.\n${IF_LOST}`,
  );
}

export function isAnotherCluster(loss: Loss): boolean {
  return loss?.code === "WRONG_CLUSTER";
}

function open(options: ClusterOptions): Cluster {
  const cluster = connect(optionsFor(CONNECT_OPTIONS, options));
  cluster.on("warning", ({ message }) => warn(message));
  cluster.on("change", ({ change }) => {
    if (change.action !== "skip") return;
    warn(`${formatRef(change.ref)} was left as it is: ${change.reason}.`);
  });
  return cluster;
}

/** Pulumi shows this among the diagnostics of the run. */
export function warn(message: string): void {
  void log.warn(message);
}

/** `connect` refuses this too, but only once a run is under way. */
export function checkSource(options: ClusterOptions): void {
  try {
    checkOptions(options);
    parseConnectOptions(optionsFor(CONNECT_OPTIONS, options));
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ message: `${error.message} No other cluster is used in its place.` });
  }
}
