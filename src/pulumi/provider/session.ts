import { log } from "@pulumi/pulumi";
import { CONNECT_OPTIONS } from "../../client/internal.js";
import { type Cluster, connect } from "../../cluster.js";
import {
  type CallOptions,
  type ClusterEvent,
  type ErrorCode,
  hasCode,
  KubewrightError,
  type ObjectRef,
} from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import { type ClusterOptions, optionsFor } from "../options.js";
import type { Clusters } from "./adapter.js";

/** A cluster, whatever its address and the credentials: the UID of an object in it. */
export interface ClusterId {
  readonly ref: ObjectRef;
  readonly uid: string;
}

/** Why a cluster is lost. Undefined if it is the recorded one. */
export type Loss = KubewrightError | undefined;

const KUBE_SYSTEM: ObjectRef = { apiVersion: "v1", kind: "Namespace", name: "kube-system" };

/** How a cluster that was destroyed, or made anew at the same address, looks from outside. */
const SIGNS_OF_LOSS: readonly ErrorCode[] = [
  "UNREACHABLE",
  "TLS_FAILED",
  "KUBECONFIG_NOT_FOUND",
  "CONTEXT_NOT_FOUND",
];

/** The clusters of one operation. Connecting anew each time is what picks up today's credentials. */
export class Session {
  readonly clusters: Clusters;
  readonly #ends: readonly { cluster: Cluster; anchor: ObjectRef }[];
  readonly #call: CallOptions;

  constructor(own: ClusterOptions, remote: ClusterOptions | undefined, call: CallOptions) {
    const first = open(own);
    const others = remote ? [open(remote)] : [];
    this.#ends = [first, ...others];
    this.clusters = [first.cluster, ...others.map(({ cluster }) => cluster)];
    this.#call = call;
  }

  async waitUntilReachable(timeoutMs: number): Promise<void> {
    await Promise.all(this.clusters.map((cluster) => cluster.waitUntilReachable({ timeoutMs })));
  }

  identify(): Promise<ClusterId[]> {
    return Promise.all(
      this.#ends.map(async ({ cluster, anchor: ref }) => {
        const uid = await this.#uidOf(cluster, ref);
        if (uid) return { ref, uid };
        const message = `identifyBy names ${formatRef(ref)}, which does not exist. Name an object that does.`;
        throw new KubewrightError("NOT_FOUND", message, { ref });
      }),
    );
  }

  findLosses(recorded: readonly ClusterId[]): Promise<Loss[]> {
    return Promise.all(
      this.#ends.map(async ({ cluster }, index) => {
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

  async close(): Promise<void> {
    await Promise.all(this.clusters.map((cluster) => cluster.close()));
  }

  async #uidOf(cluster: Cluster, ref: ObjectRef): Promise<string | undefined> {
    try {
      return (await cluster.get(ref, this.#call))?.metadata.uid;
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

function open(options: ClusterOptions): { cluster: Cluster; anchor: ObjectRef } {
  const cluster = connect(optionsFor(CONNECT_OPTIONS, options));
  cluster.on(report);
  return { cluster, anchor: options.identifyBy ?? KUBE_SYSTEM };
}

function report(event: ClusterEvent): void {
  if (event.type === "warning") warn(event.message);
  if (event.type === "change" && event.change.action === "skip") {
    warn(`${formatRef(event.change.ref)} was left as it is: ${event.change.reason}.`);
  }
}

/** Pulumi shows this among the diagnostics of the run. */
export function warn(message: string): void {
  void log.warn(message);
}
