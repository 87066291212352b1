import { count, hasCode, type KubeObject, messageOf } from "../../core/internal.js";
import { groupKind, numberAt, textAt, valueAt } from "../../manifest/internal.js";
import {
  isActive,
  podSpecOf,
  podTrouble,
  readySince,
  readyPeriodOf,
  restartsOf,
  runningContainers,
} from "./pods.js";
import { wantedPods } from "./readiness.js";
import { excerpt, pending, type Readiness, READY } from "./status.js";
import { entriesOf } from "../fields/managed-fields.js";
import type { RelatedObjects } from "./related.js";

/** The kubelet forgets crashes after this long. It is also far more than any clock skew. */
const RECOVERED_MS = 10 * 60_000;

/**
 * A container with no readiness probe is Ready from its start, even if it exits a moment later. So
 * such pods count as ready only once they have stayed Ready for `minReadyMs`.
 */
export class MinReadyCheck {
  readonly #related: RelatedObjects;
  readonly #minReadyMs: number;
  /** When each period of being Ready began, on our clock. */
  readonly #starts = new Map<string, number>();
  /** How often the wait has found the object not ready. */
  #timesUnready = 0;
  /** When the object was last written before the wait, on the server's clock. */
  #writtenAt: number | undefined;
  /** Saves listing the pods again while neither the object nor the answer can have changed. */
  #last: { object: KubeObject; reason: string; dueAt: number } | undefined;

  constructor(related: RelatedObjects, minReadyMs: number) {
    this.#related = related;
    this.#minReadyMs = minReadyMs;
  }

  /** Takes the readiness by status, and keeps it pending until the pods have stayed Ready. */
  async judge(object: KubeObject, byStatus: Readiness): Promise<Readiness> {
    if (this.#minReadyMs === 0 || !lacksProbe(object)) return byStatus;
    this.#writtenAt ??= lastWriteOf(object, undefined);
    if (byStatus.state !== "ready") {
      this.#timesUnready++;
      return byStatus;
    }
    if (this.#last?.object === object && performance.now() < this.#last.dueAt) {
      return this.#holdBack(this.#last);
    }
    try {
      const pods = object.kind === "Pod" ? [object] : await this.#related.podsOf(object);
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
      const id = readyPeriodOf(pod);
      return { pod, dueAt: id ? this.#endOf(id, this.#creditFor(pod)) : Infinity };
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
    const creditMs = this.#timesUnready > 0 ? 0 : ageOf(lastWriteOf(object, "status"));
    const dueAt = this.#endOf(String(this.#timesUnready), creditMs);
    if (dueAt <= performance.now()) return READY;
    return this.#holdBack({ object, dueAt, reason: this.#describe("a pod") });
  }

  /** How long the pod counts as Ready already. A new pod is timed on our clock alone. */
  #creditFor(pod: KubeObject): number {
    const createdAt = Date.parse(pod.metadata.creationTimestamp ?? "");
    if (this.#timesUnready > 0 && createdAt >= (this.#writtenAt ?? 0)) return 0;
    const ageMs = ageOf(readySince(pod));
    if (restartsOf(pod) > 0 && ageMs < RECOVERED_MS) return 0;
    // A timestamp is cut to the second, so a young pod may be younger than it seems.
    return ageMs < this.#minReadyMs ? Math.max(0, ageMs - 1000) : ageMs;
  }

  /** `id` names one unbroken period of being Ready, which had lasted `creditMs` when first seen. */
  #endOf(id: string, creditMs: number): number {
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
  const times = entriesOf(object)
    .filter((entry) => entry.subresource === subresource)
    .map((entry) => Date.parse(textAt(entry, "time") ?? "") || 0);
  return Math.max(0, ...times);
}

function ageOf(time: number): number {
  return Math.max(0, Date.now() - time);
}
