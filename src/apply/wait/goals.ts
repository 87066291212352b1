import { count, hasCode, type KubeObject, messageOf } from "../../core/internal.js";
import type { Discovery, ResourcesOptions } from "../../discovery/internal.js";
import { fieldAt, groupKind, isPodOf, listAt, numberAt, textAt } from "../../manifest/internal.js";
import { entriesOf } from "../fields/managed-fields.js";
import { servedVersions } from "../prepare/kinds.js";
import { compileCondition, type StateCondition } from "./condition.js";
import {
  hasInvalidImage,
  hasPodTemplate,
  isActive,
  podSpecOf,
  podTrouble,
  readyPeriodOf,
  readySince,
  restartsOf,
  runningContainers,
} from "./pods.js";
import { type ReadinessContext, readinessOf, runsToCompletion, wantedPods } from "./readiness.js";
import type { RelatedObjects } from "./related.js";
import { excerpt, failed, pending, type Readiness, READY, trueCondition } from "./status.js";

/** What one wait is for. */
export interface Goal {
  /** Completes "waiting for Deployment web ...". */
  readonly phrase: string;
  /** Whether the object's absence is success. */
  readonly isDeletion?: boolean;
  /** `isSlow` once the wait has lasted long enough to be worth a closer look. */
  judge(object: KubeObject, isSlow: boolean): Readiness | Promise<Readiness>;
}

export function rolloutGoal(
  related: RelatedObjects,
  minReadyMs: number,
  context: ReadinessContext,
): Goal {
  const minReady = new MinReadyCheck(related, minReadyMs);
  return {
    phrase: "to be ready",
    async judge(object, isSlow) {
      const readiness = readinessOf(object, { ...context, ...(await related.contextOf(object)) });
      const verdict = await minReady.judge(object, readiness);
      if (readiness.state !== "pending" || !isSlow || !hasPodTemplate(object)) return verdict;
      const pods = related.pendingPods(object.metadata.namespace ?? "");
      return withPods(readiness.reason, object, pods);
    },
  };
}

/** Adds why the workload's pods do not start, which its own status does not say. */
function withPods(progress: string, workload: KubeObject, pods: readonly KubeObject[]): Readiness {
  const own = pods.filter((pod) => isPodOf(workload, pod));
  if (own.some((pod) => hasInvalidImage(pod, podSpecOf(workload)))) {
    return failed(
      `its pod template has an invalid image name (InvalidImageName), with ${progress}`,
    );
  }
  for (const pod of own) {
    const trouble = podTrouble(pod);
    if (!trouble) continue;
    return { state: "pending", reason: progress, hint: `Pod ${pod.metadata.name}: ${trouble}` };
  }
  return pending(progress);
}

export function conditionGoal(condition: StateCondition, isSensitive = false): Goal {
  const check = compileCondition(condition, isSensitive);
  const type = textAt(condition, "condition");
  return {
    phrase: type
      ? `to have ${type}=${textAt(condition, "status") ?? "True"}`
      : "to meet its condition",
    judge(object) {
      const readiness = check(object);
      if (readiness.state === "ready" || !type || !runsToCompletion(object)) return readiness;
      // The conditions of a Job or Pod that has failed are final.
      const outcome = readinessOf(object, { untilComplete: true });
      return outcome.state === "failed" ? outcome : readiness;
    },
  };
}

export function deletionGoal(uid: string | undefined): Goal {
  return {
    phrase: "to be deleted",
    isDeletion: true,
    judge: (object) =>
      uid !== undefined && object.metadata.uid !== uid ? READY : pending(whyNotGone(object)),
  };
}

const NAMESPACE_OBSTACLES = [
  "NamespaceDeletionDiscoveryFailure",
  "NamespaceDeletionContentFailure",
  "NamespaceContentRemaining",
  "NamespaceFinalizersRemaining",
];

function whyNotGone(object: KubeObject): string {
  if (!object.metadata.deletionTimestamp) return "nothing has deleted it";
  const finalizers = [
    ...(object.metadata.finalizers ?? []),
    ...listAt(object, "spec", "finalizers"),
  ];
  const held =
    finalizers.length === 0
      ? "it is terminating"
      : `it is held by the finalizer${finalizers.length > 1 ? "s" : ""} ${finalizers.join(", ")}`;
  const obstacles = NAMESPACE_OBSTACLES.flatMap(
    (type) => trueCondition(object, type)?.message ?? [],
  );
  return [held, ...obstacles.map(excerpt)].join("; ");
}

/** Discovery spaces its refreshes, so this many cover a busy server's lag. Then it is once a second. */
const QUICK_LOOKS = 20;
/** An APIService for the same group can hide a kind for good. */
const DISCOVERY_LAG_MS = 5000;

/** A CRD is established before discovery lists its kind, and until then clients call it unknown. */
export function definitionGoal(
  discovery: Discovery,
  signal: AbortSignal,
  applied: KubeObject | undefined,
): Goal {
  let givesUpAt: number | undefined;
  return {
    phrase: "to be ready",
    async judge(definition, isSlow) {
      const readiness = readinessOf(definition);
      if (readiness.state !== "ready") return readiness;
      givesUpAt ??= performance.now() + DISCOVERY_LAG_MS;

      for (let look = 1; ; look++) {
        // The cache may know a new CRD's kind from a predecessor that was deleted.
        const fresh = look > 1 || isSlow || definition !== applied;
        const options = { signal, fresh, timeoutMs: DISCOVERY_LAG_MS };
        const reason = await whyUnlisted(discovery, definition, options);
        if (reason === undefined) return READY;
        if (performance.now() >= givesUpAt) return { state: "ready", warning: reason };
        if (isSlow || look === QUICK_LOOKS) return pending(reason);
      }
    },
  };
}

async function whyUnlisted(
  discovery: Discovery,
  definition: KubeObject,
  options: ResourcesOptions,
): Promise<string | undefined> {
  const kind = textAt(definition, "spec", "names", "kind") ?? "";
  try {
    const { resources } = await discovery.resources(options);
    const missing = servedVersions(definition).find(
      (apiVersion) => !resources.some((r) => r.apiVersion === apiVersion && r.kind === kind),
    );
    return missing && `discovery does not list ${kind} in ${missing}`;
  } catch (error) {
    if (hasCode(error, "ABORTED")) throw error;
    return `discovery could not be read (${excerpt(messageOf(error))})`;
  }
}

/** The kubelet forgets crashes after this long. It is also far more than any clock skew. */
const RECOVERED_MS = 10 * 60_000;

/**
 * A container with no readiness probe is Ready from its start, even if it exits a moment later. So
 * such pods count as ready only once they have stayed Ready for `minReadyMs`.
 */
class MinReadyCheck {
  /** When each period of being Ready began, on our clock. */
  readonly #starts = new Map<string, number>();
  /** How often the wait has found the object not ready. */
  #timesUnready = 0;
  /** When the object was last written before the wait, on the server's clock. */
  #writtenAt: number | undefined;
  /** Saves listing the pods again while neither the object nor the answer can have changed. */
  #last: { object: KubeObject; reason: string; dueAt: number } | undefined;

  constructor(
    private readonly related: RelatedObjects,
    private readonly minReadyMs: number,
  ) {}

  /** Takes the readiness by status, and keeps it pending until the pods have stayed Ready. */
  async judge(object: KubeObject, byStatus: Readiness): Promise<Readiness> {
    if (this.minReadyMs === 0 || !lacksProbe(object)) return byStatus;
    this.#writtenAt ??= lastWriteOf(object, undefined);
    if (byStatus.state !== "ready") {
      this.#timesUnready++;
      return byStatus;
    }
    if (this.#last?.object === object && performance.now() < this.#last.dueAt) {
      return this.#holdBack(this.#last);
    }
    try {
      const pods = object.kind === "Pod" ? [object] : await this.related.podsOf(object);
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
    return ageMs < this.minReadyMs ? Math.max(0, ageMs - 1000) : ageMs;
  }

  /** `id` names one unbroken period of being Ready, which had lasted `creditMs` when first seen. */
  #endOf(id: string, creditMs: number): number {
    const start = this.#starts.get(id) ?? performance.now() - creditMs;
    this.#starts.set(id, start);
    return start + this.minReadyMs;
  }

  #describe(subject: string): string {
    return `${subject} has a container with no readiness probe, and has not yet stayed Ready for ${this.minReadyMs} ms (minReadyMs)`;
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
  return containers.some((each) => !fieldAt(each, ["readinessProbe"])) && wantedPods(object) > 0;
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
