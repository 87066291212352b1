import { hasCode, type KubeObject, messageOf } from "../../core/internal.js";
import type { Discovery, ResourcesOptions } from "../../discovery/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import { servedVersions } from "../prepare/kinds.js";
import { compileCondition, type StateCondition } from "./condition.js";
import { MinReadyCheck } from "./min-ready.js";
import { hasInvalidImage, hasPodTemplate, isPodOf, podSpecOf, podTrouble } from "./pods.js";
import { type ReadinessContext, readinessOf, runsToCompletion } from "./readiness.js";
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

/** Discovery spaces its refreshes, so this many cover the usual lag. Then it is once a second. */
const QUICK_LOOKS = 4;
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
