import { count, type KindRef, type KubeObject, printable } from "../../core/internal.js";
import { fieldAt, groupKind, groupOf, listAt, numberAt, textAt } from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { CRD } from "../order.js";
import { hasInvalidImage, podTrouble } from "./pods.js";
import {
  type Condition,
  conditionOf,
  describeCondition,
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

export type ClaimBinding = "immediate" | "first-consumer" | "unreadable";

/** What readiness depends on besides the object itself. */
export interface ReadinessContext {
  /** The reply to the write that is being waited for. */
  readonly applied?: KubeObject;
  /** A Pod must succeed, and a suspended Job must run. */
  readonly untilComplete?: boolean;
  /** The kind's CRD shows a Ready condition in its printer columns. */
  readonly expectsReady?: boolean;
  /** How the claim's StorageClass binds volumes. */
  readonly binding?: ClaimBinding;
}

type Rule = (object: KubeObject, context: ReadinessContext) => Readiness;

const BUILT_IN_RULES = new Map<string, Rule>([
  ["Deployment.apps", deploymentReadiness],
  ["StatefulSet.apps", statefulSetReadiness],
  ["DaemonSet.apps", daemonSetReadiness],
  ["ReplicaSet.apps", replicaSetReadiness],
  ["ReplicationController", replicaSetReadiness],
  ["Job.batch", jobReadiness],
  ["Pod", podReadiness],
  ["PersistentVolumeClaim", claimReadiness],
  ["Service", serviceReadiness],
  [CRD, definitionReadiness],
  ["APIService.apiregistration.k8s.io", apiServiceReadiness],
]);

/** False for kinds that are ready as soon as they exist, such as ConfigMap. */
export function hasReadiness(kind: KindRef): boolean {
  return BUILT_IN_RULES.has(groupKind(kind)) || isCustom(kind);
}

/** Kinds whose outcome stands even when they are deleted straight afterwards. */
export function runsToCompletion(kind: KindRef): boolean {
  return ["Job.batch", "Pod"].includes(groupKind(kind));
}

export function readinessOf(object: KubeObject, context: ReadinessContext = {}): Readiness {
  const rule = BUILT_IN_RULES.get(groupKind(object)) ?? (isCustom(object) ? customReadiness : null);
  if (!object.metadata.deletionTimestamp) return rule?.(object, context) ?? READY;
  // A terminating Pod or Job may have finished, but merely being ready no longer counts.
  // A pod that always restarts has "succeeded" only by obeying the signal to stop.
  const mayEnd = runsToCompletion(object) && textAt(object, "spec", "restartPolicy") !== "Always";
  const outcome = mayEnd ? rule?.(object, { untilComplete: true }) : undefined;
  return outcome && outcome.state !== "pending" ? outcome : failed("it is being deleted");
}

function podReadiness(pod: KubeObject, { untilComplete }: ReadinessContext): Readiness {
  const phase = textAt(pod, "status", "phase") ?? "Pending";
  if (phase === "Succeeded") return READY;
  const trouble = podTrouble(pod);
  if (phase === "Failed") return failed(trouble ?? "it has failed");
  if (trouble && hasInvalidImage(pod, pod["spec"])) return failed(trouble);
  if (isOutdated(pod)) return UNOBSERVED;
  if (!untilComplete && trueCondition(pod, "Ready")) return READY;
  if (phase !== "Running") return pending(trouble ?? `it is ${phase}`);
  return pending(
    trouble ?? (untilComplete ? "it is still running" : "it is running but not ready"),
  );
}

function claimReadiness(claim: KubeObject, { binding }: ReadinessContext): Readiness {
  const phase = textAt(claim, "status", "phase");
  if (phase === "Bound") return READY;
  if (phase === "Lost") return failed("it has lost its volume");
  const hasConsumer = claim.metadata.annotations?.["volume.kubernetes.io/selected-node"];
  if (!hasConsumer && !textAt(claim, "spec", "volumeName")) {
    if (binding === "first-consumer") return READY;
    if (binding === "unreadable") {
      const warning =
        "it is not bound yet, which may be normal: neither its StorageClass nor its Events may be read to find out";
      return { state: "ready", warning };
    }
  }
  return pending("it is not bound to a volume");
}

function serviceReadiness(service: KubeObject): Readiness {
  if (textAt(service, "spec", "type") !== "LoadBalancer") return READY;
  const hasAddress = listAt(service, "status", "loadBalancer", "ingress").some(
    (ingress) => textAt(ingress, "ip") ?? textAt(ingress, "hostname"),
  );
  return hasAddress ? READY : pending("its load balancer has no address");
}

function definitionReadiness(definition: KubeObject): Readiness {
  const names = conditionOf(definition, "NamesAccepted");
  if (names?.status === "False") return failed(describeCondition(names));
  return trueCondition(definition, "Established") ? READY : pending("it is not established");
}

function apiServiceReadiness(service: KubeObject): Readiness {
  const available = conditionOf(service, "Available");
  if (available?.status === "True") return READY;
  return pending(available ? describeCondition(available) : "it has no Available condition");
}

function customReadiness(object: KubeObject, context: ReadinessContext): Readiness {
  if (isStatic(object)) return READY;
  const readiness = kstatusReadiness(object, context);
  if (readiness.state === "ready") return readiness;
  if (isSuspended(object)) return { state: "ready", warning: SUSPENDED };
  const remedy = `If its controller does not report readiness this way, give ${printable(object.kind)} a rule in readinessRules.`;
  return readiness.state === "pending" ? { ...readiness, remedy } : readiness;
}

/** No controller reports on these, although their CRDs can show a Ready column. */
function isStatic(object: KubeObject): boolean {
  switch (groupKind(object)) {
    case "HelmRepository.source.toolkit.fluxcd.io":
      return textAt(object, "spec", "type") === "oci";
    case "Alert.notification.toolkit.fluxcd.io":
    case "Provider.notification.toolkit.fluxcd.io":
      // Flux before 2.2 did report on them.
      return !conditionOf(object, "Ready");
    default:
      return false;
  }
}

/** Flux leaves the status of a suspended object as it is. */
function isSuspended(object: KubeObject): boolean {
  const isFlux = groupOf(object.apiVersion).endsWith(".toolkit.fluxcd.io");
  return isFlux && fieldAt(object, ["spec", "suspend"]) === true;
}

/** The kstatus conventions, which most operators follow. */
function kstatusReadiness(
  object: KubeObject,
  { applied, expectsReady }: ReadinessContext,
): Readiness {
  if (isOutdated(object)) return UNOBSERVED;
  const stalled = trueCondition(object, "Stalled");
  const reconciling = trueCondition(object, "Reconciling");
  const ready = conditionOf(object, "Ready");
  if (stalled && !isOutdated(object, stalled)) {
    const reason = describeCondition(stalled);
    return mayPredate(stalled, applied) ? pending(reason) : failed(reason);
  }
  if (reconciling) return pending(describeCondition(reconciling));
  if (isOutdated(object, ready ?? stalled)) return UNOBSERVED;
  if (ready) return ready.status === "True" ? READY : pending(describeCondition(ready));
  return expectsReady ? pending("it has no Ready condition") : READY;
}

/** Whether the failure was there before the write, and no generation says that it is current. */
function mayPredate(stalled: Condition, applied: KubeObject | undefined): boolean {
  if (!applied || stalled.observedGeneration !== undefined) return false;
  if (numberAt(applied, "status", "observedGeneration") !== undefined) return false;
  const earlier = trueCondition(applied, "Stalled");
  return !!earlier && earlier.time === stalled.time && earlier.message === stalled.message;
}

function deploymentReadiness(deployment: KubeObject, { applied }: ReadinessContext): Readiness {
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
  if (fieldAt(deployment, ["spec", "paused"]) === true) {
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

/** The controller may observe a new generation and still show the last one's missed deadline. */
function missedDeadline(deployment: KubeObject, applied: KubeObject | undefined): boolean {
  const verdict = conditionOf(deployment, "Progressing");
  if (verdict?.reason !== "ProgressDeadlineExceeded") return false;
  const earlier = applied && !isObserved(applied) ? conditionOf(applied, "Progressing") : undefined;
  return earlier?.reason !== verdict.reason || earlier.time !== verdict.time;
}

function statefulSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const wanted = wantedReplicas(set);
  const partition = numberAt(set, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  const toUpdate = updatesOnDelete(set) ? 0 : wanted - partition;
  return readyUnless(
    shortfall(counter(set, "updatedReplicas"), toUpdate, "updated") ??
      shortfall(counter(set, "availableReplicas"), wanted, "available") ??
      surplus(set),
  );
}

function daemonSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const wanted = counter(set, "desiredNumberScheduled");
  const toUpdate = updatesOnDelete(set) ? 0 : wanted;
  return readyUnless(
    shortfall(counter(set, "updatedNumberScheduled"), toUpdate, "updated") ??
      shortfall(counter(set, "numberAvailable"), wanted, "available"),
  );
}

function replicaSetReadiness(set: KubeObject): Readiness {
  if (!isObserved(set)) return UNOBSERVED;
  const missing =
    shortfall(counter(set, "availableReplicas"), wantedReplicas(set), "available") ?? surplus(set);
  return readyUnless(missing && withReplicaFailure(set, missing));
}

function jobReadiness(job: KubeObject, { untilComplete }: ReadinessContext): Readiness {
  if (trueCondition(job, "Complete")) return READY;
  const failure = trueCondition(job, "Failed");
  if (failure) return failed(withDetail("it has failed", failure.reason, failure.message));
  if (fieldAt(job, ["spec", "suspend"]) === true) {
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

/** These controllers always set `observedGeneration`, so without it they have not run yet. */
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

function readyUnless(missing: string | undefined): Readiness {
  return missing ? pending(missing) : READY;
}
