import { setImmediate as nextTurn } from "node:timers/promises";
import type { Cluster } from "../../cluster.js";
import { type KubeObject, sleep } from "../../core/internal.js";
import { isPodOf, selectorOf } from "./pods.js";

/** Between two lists in one namespace, so that the workloads that ask meanwhile share the second. */
const SPACING_MS = 250;

interface Batch {
  readonly workloads: KubeObject[];
  readonly pods: Promise<KubeObject[]>;
}

/** Lists workloads' pods, with one request for all the workloads of a namespace that ask together. */
export class PodLists {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  /** By namespace: the batch whose request has not been sent yet. */
  readonly #open = new Map<string, Batch>();
  /** By namespace: resolves when the next request may be sent. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  /** The answer is never older than the question. */
  async podsOf(workload: KubeObject): Promise<KubeObject[]> {
    const namespace = workload.metadata.namespace ?? "";
    const batch = this.#open.get(namespace) ?? this.#openBatch(namespace);
    batch.workloads.push(workload);
    return (await batch.pods).filter((pod) => isPodOf(workload, pod));
  }

  #openBatch(namespace: string): Batch {
    const signal = this.#signal;
    const workloads: KubeObject[] = [];
    const pods = (this.#turns.get(namespace) ?? nextTurn()).then(() => {
      this.#open.delete(namespace);
      const labelSelector = selectorOf(workloads);
      return this.#cluster.list(
        { apiVersion: "v1", kind: "Pod", namespace, labelSelector },
        { signal },
      );
    });
    const rest = (): Promise<unknown> => sleep(SPACING_MS, signal).catch(() => undefined);
    this.#turns.set(namespace, pods.then(rest, rest));
    const batch = { workloads, pods };
    this.#open.set(namespace, batch);
    return batch;
  }
}
