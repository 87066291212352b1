import { count, type KubeObject } from "../../core/internal.js";
import { numberAt, textAt, valueAt } from "../../manifest/internal.js";
import {
  conditionOf,
  failed,
  isOutdated,
  pending,
  type Readiness,
  READY,
  SUSPENDED,
  trueCondition,
  UNOBSERVED,
  withDetail,
} from "./status.js";

export function deploymentReadiness(deployment: KubeObject, applied?: KubeObject): Readiness {
  if (!isObserved(deployment)) return UNOBSERVED;
  const wanted = wantedReplicas(deployment);
  const updated = counter(deployment, "updatedReplicas");
  const old = counter(deployment, "replicas") - updated;
  const missing =
    shortfall(updated, wanted, "updated") ??
    (old > 0 ? `${count(old, "old pod")} still to be replaced` : undefined) ??
    shortfall(counter(deployment, "availableReplicas"), wanted, "available") ??
    surplus(deployment);
  if (!missing) return READY;

  const progress = withReplicaFailure(deployment, missing);
  if (valueAt(deployment, "spec", "paused") === true) {
    // A paused Deployment still scales, but it neither starts nor continues a revision.
    const hasStarted = deployment.metadata.annotations?.["deployment.kubernetes.io/revision"];
    return old > 0 || !hasStarted
      ? failed(`it is paused (spec.paused) with ${progress}, and will not go on until resumed`)
      : pending(`${progress}, and it is paused`);
  }
  return missedDeadline(deployment, applied)
    ? failed(`it has stopped progressing (ProgressDeadlineExceeded) with ${progress}`)
    : pending(progress);
}

/** The controller can mark a new generation as observed and leave the last one's verdict behind. */
function missedDeadline(deployment: KubeObject, applied: KubeObject | undefined): boolean {
  const verdict = conditionOf(deployment, "Progressing");
  if (verdict?.reason !== "ProgressDeadlineExceeded") return false;
  const earlier = applied && !isObserved(applied) ? conditionOf(applied, "Progressing") : undefined;
  return earlier?.reason !== verdict.reason || earlier.time !== verdict.time;
}

export function statefulSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const wanted = wantedReplicas(set);
  const partition = numberAt(set, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  const toUpdate = updatesOnDelete(set) ? 0 : wanted - partition;
  return unless(
    shortfall(counter(set, "updatedReplicas"), toUpdate, "updated") ??
      shortfall(counter(set, "availableReplicas"), wanted, "available") ??
      surplus(set),
  );
}

export function daemonSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const wanted = counter(set, "desiredNumberScheduled");
  const toUpdate = updatesOnDelete(set) ? 0 : wanted;
  return unless(
    shortfall(counter(set, "updatedNumberScheduled"), toUpdate, "updated") ??
      shortfall(counter(set, "numberAvailable"), wanted, "available"),
  );
}

export function replicaSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const missing =
    shortfall(counter(set, "availableReplicas"), wantedReplicas(set), "available") ?? surplus(set);
  return unless(missing && withReplicaFailure(set, missing));
}

export function jobReadiness(job: KubeObject, untilComplete = false): Readiness {
  if (trueCondition(job, "Complete")) return READY;
  const failure = trueCondition(job, "Failed");
  if (failure) return failed(withDetail("it has failed", failure.reason, failure.message));
  if (valueAt(job, "spec", "suspend") === true) {
    return untilComplete ? pending(SUSPENDED) : { state: "ready", warning: SUSPENDED };
  }
  const completions = numberAt(job, "spec", "completions") ?? 1;
  const failures = counter(job, "failed");
  return pending(
    `${counter(job, "succeeded")} of ${count(completions, "pod")} succeeded, ` +
      `${counter(job, "active")} active${failures > 0 ? `, ${failures} failed` : ""}`,
  );
}

/** How many pods the workload is to run at once. */
export function wantedPods(workload: KubeObject): number {
  if (workload.kind === "DaemonSet") return counter(workload, "desiredNumberScheduled");
  if (workload.kind !== "Job") return wantedReplicas(workload);
  const completions = numberAt(workload, "spec", "completions") ?? Infinity;
  const parallelism = numberAt(workload, "spec", "parallelism") ?? 1;
  return Math.min(parallelism, completions - counter(workload, "succeeded"));
}

/** These controllers always record the generation, so a status without one is not theirs yet. */
function isObserved(workload: KubeObject): boolean {
  return counter(workload, "observedGeneration") > 0 && !isOutdated(workload);
}

function counter(workload: KubeObject, name: string): number {
  return numberAt(workload, "status", name) ?? 0;
}

function wantedReplicas(workload: KubeObject): number {
  return numberAt(workload, "spec", "replicas") ?? 1;
}

function updatesOnDelete(workload: KubeObject): boolean {
  return textAt(workload, "spec", "updateStrategy", "type") === "OnDelete";
}

function shortfall(actual: number, wanted: number, state: string): string | undefined {
  return actual < wanted ? `${actual} of ${count(wanted, "pod")} ${state}` : undefined;
}

function surplus(workload: KubeObject): string | undefined {
  const extra = counter(workload, "replicas") - wantedReplicas(workload);
  return extra > 0 ? `${count(extra, "pod")} still to be removed` : undefined;
}

/** A quota or an admission policy that refuses the pods shows only here. */
function withReplicaFailure(workload: KubeObject, progress: string): string {
  const failure = trueCondition(workload, "ReplicaFailure");
  return withDetail(progress, failure?.reason, failure?.message);
}

function unless(missing: string | undefined): Readiness {
  return missing ? pending(missing) : READY;
}
