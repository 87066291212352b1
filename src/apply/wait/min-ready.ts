import { setImmediate as nextTurn } from "node:timers/promises";
import type { Cluster } from "../../cluster.js";
import { count, hasCode, type KubeObject, messageOf, sleep } from "../../core/internal.js";
import { groupKind, listAt, numberAt, textAt, valueAt } from "../../manifest/internal.js";
import {
  isActive,
  isPodOf,
  podSpecOf,
  podTrouble,
  readySince,
  readySpellOf,
  restartsOf,
  runningContainers,
  selectorOf,
} from "./pods.js";
import { wantedPods } from "./readiness.js";
import { excerpt, pending, type Readiness, READY } from "./status.js";

/** The kubelet forgets a container's crashes after this long, and no working clock is so far off. */
const RECOVERED_MS = 10 * 60_000;

/** An unbroken time of being Ready. */
interface Spell {
  readonly id: string;
  /** How long it had lasted when we first saw it. Zero where timestamps are not to be trusted. */
  readonly creditMs: number;
}

/**
 * A container with no readiness probe is Ready from its start, even if it exits a moment later. So
 * one wait holds such pods back until they have stayed Ready for `minReadyMs`.
 */
export class Probation {
  readonly #lists: PodLists;
  readonly #minReadyMs: number;
  /** When each spell began, on our clock. */
  readonly #starts = new Map<string, number>();
  /** How often the wait has found the object not ready. */
  #setbacks = 0;
  /** When the object was last written before the wait, on the server's clock. */
  #writtenAt: number | undefined;
  /** Saves listing the pods again while neither the object nor the answer can have changed. */
  #last: { object: KubeObject; reason: string; dueAt: number } | undefined;

  constructor(lists: PodLists, minReadyMs: number) {
    this.#lists = lists;
    this.#minReadyMs = minReadyMs;
  }

  /** Takes each state of the object with its readiness by status, and gives the final word. */
  async judge(object: KubeObject, byStatus: Readiness): Promise<Readiness> {
    if (this.#minReadyMs === 0 || !lacksProbe(object)) return byStatus;
    this.#writtenAt ??= lastWriteOf(object, undefined);
    if (byStatus.state !== "ready") {
      this.#setbacks++;
      return byStatus;
    }
    if (this.#last?.object === object && performance.now() < this.#last.dueAt) {
      return this.#holdBack(this.#last);
    }
    try {
      const pods = object.kind === "Pod" ? [object] : await this.#lists.podsOf(object);
      return this.#judgePods(object, pods.filter(isActive));
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) return this.#judgeStatus(object);
      return pending(`its pods could not be read (${excerpt(messageOf(error))})`);
    }
  }

  #judgePods(object: KubeObject, pods: readonly KubeObject[]): Readiness {
    // The status lags behind a pod that has been evicted or deleted.
    const hasLostPod = this.#starts.size > 0 && pods.length < wantedPods(object);
    if (hasLostPod && object.kind !== "Pod") return pending("one of its pods has gone");
    const ends = pods.map((pod) => {
      const id = readySpellOf(pod);
      return { pod, dueAt: id ? this.#endOf({ id, creditMs: this.#creditFor(pod) }) : Infinity };
    });
    // A DaemonSet may have pods beyond those that it wants, which need not be ready.
    const slowest = ends
      .sort((a, b) => a.dueAt - b.dueAt)
      .slice(0, wantedPods(object))
      .at(-1);
    if (!slowest || slowest.dueAt <= performance.now()) return READY;
    const { pod, dueAt } = slowest;
    const subject = pod === object ? "it" : `Pod ${pod.metadata.name}`;
    if (dueAt === Infinity) return pending(`${subject}: ${podTrouble(pod) ?? "it is not ready"}`);
    const restarts = restartsOf(pod) > 0 ? `, after ${count(restartsOf(pod), "restart")}` : "";
    return this.#holdBack({ object, dueAt, reason: this.#describe(subject) + restarts });
  }

  /** For users who may not list pods. A container that exits also shows in its workload's status. */
  #judgeStatus(object: KubeObject): Readiness {
    const creditMs = this.#setbacks > 0 ? 0 : ageOf(lastWriteOf(object, "status"));
    const dueAt = this.#endOf({ id: String(this.#setbacks), creditMs });
    if (dueAt <= performance.now()) return READY;
    return this.#holdBack({ object, dueAt, reason: this.#describe("a pod") });
  }

  /** A new pod is timed on our clock alone. Others may count the time that their status shows. */
  #creditFor(pod: KubeObject): number {
    const createdAt = Date.parse(pod.metadata.creationTimestamp ?? "");
    if (this.#setbacks > 0 && createdAt >= (this.#writtenAt ?? 0)) return 0;
    const ageMs = ageOf(readySince(pod));
    if (restartsOf(pod) > 0 && ageMs < RECOVERED_MS) return 0;
    // A timestamp is cut to the second, so a young pod may be younger than it seems.
    return ageMs < this.#minReadyMs ? Math.max(0, ageMs - 1000) : ageMs;
  }

  #endOf({ id, creditMs }: Spell): number {
    const start = this.#starts.get(id) ?? performance.now() - creditMs;
    this.#starts.set(id, start);
    return start + this.#minReadyMs;
  }

  #describe(subject: string): string {
    return `${subject} has a container with no readiness probe, and has not yet stayed Ready for ${this.#minReadyMs} ms (minReadyMs)`;
  }

  #holdBack(hold: { object: KubeObject; reason: string; dueAt: number }): Readiness {
    this.#last = hold;
    return { state: "pending", reason: hold.reason, recheckInMs: hold.dueAt - performance.now() };
  }
}

function lacksProbe(object: KubeObject): boolean {
  if (groupKind(object) === "Job.batch" || numberAt(object, "spec", "minReadySeconds"))
    return false;
  const containers = runningContainers(podSpecOf(object));
  return containers.some((each) => !valueAt(each, "readinessProbe")) && wantedPods(object) > 0;
}

/** When the object itself, or that subresource, last changed. Zero if the server does not say. */
function lastWriteOf(object: KubeObject, subresource: "status" | undefined): number {
  const times = listAt(object, "metadata", "managedFields")
    .filter((entry) => textAt(entry, "subresource") === subresource)
    .map((entry) => Date.parse(textAt(entry, "time") ?? "") || 0);
  return Math.max(0, ...times);
}

function ageOf(time: number): number {
  return Math.max(0, Date.now() - time);
}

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
