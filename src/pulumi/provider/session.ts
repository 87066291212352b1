import { log } from "@pulumi/pulumi";
import { checkOptions, CONNECT_OPTIONS } from "../../client/internal.js";
import { type Cluster, connect } from "../../cluster.js";
import { type ErrorCode, hasCode, KubewrightError, type ObjectRef } from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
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

const KUBE_SYSTEM: ObjectRef = { apiVersion: "v1", kind: "Namespace", name: "kube-system" };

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
  readonly #identifyBy: readonly (ObjectRef | undefined)[];
  readonly #timeoutMs: number | undefined;

  constructor(own: ResourceOptions, remote: ClusterOptions | undefined) {
    this.clusters = remote ? [open(own), open(remote)] : [open(own)];
    this.#identifyBy = [own.identifyBy, remote?.identifyBy];
    this.#timeoutMs = own.timeoutMs;
  }

  async waitUntilReachable(timeoutMs: number): Promise<void> {
    await Promise.all(this.clusters.map((cluster) => cluster.waitUntilReachable({ timeoutMs })));
  }

  identify(): Promise<ClusterId[]> {
    return Promise.all(
      this.clusters.map(async (cluster, index) => {
        const ref = this.#identifyBy[index] ?? KUBE_SYSTEM;
        const uid = await this.#uidOf(cluster, ref);
        if (uid) return { ref, uid };
        const message = `identifyBy names ${formatRef(ref)}, which does not exist. Name an object that does.`;
        throw new KubewrightError("NOT_FOUND", message, { ref });
      }),
    );
  }

  findLosses(recorded: readonly ClusterId[]): Promise<Loss[]> {
    return Promise.all(
      this.clusters.map(async (cluster, index) => {
        const id = recorded[index];
        try {
          if (id && (await this.#uidOf(cluster, id.ref)) === id.uid) return undefined;
          return anotherCluster(id?.ref ?? KUBE_SYSTEM);
        } catch (error) {
          if (!hasCode(error, ...SIGNS_OF_LOSS)) throw error;
          return error.amend({ message: `${error.message}\n${IF_LOST}` });
        }
      }),
    );
  }

  async #uidOf(cluster: Cluster, ref: ObjectRef): Promise<string | undefined> {
    try {
      return (await cluster.get(ref, { timeoutMs: this.#timeoutMs }))?.metadata.uid;
    } catch (error) {
      if (!hasCode(error, "FORBIDDEN")) throw error;
      const remedy =
        identityOf(ref) === identityOf(KUBE_SYSTEM)
          ? "Allow that, or set identifyBy to a lasting object that you may read, such as your own Namespace."
          : "Allow that, or change identifyBy while you may still read both objects.";
      const message = `${error.message}\nIts UID tells this cluster from others. ${remedy}`;
      throw error.amend({ message });
    }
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
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ message: `${error.message} No other cluster is used in its place.` });
  }
}
