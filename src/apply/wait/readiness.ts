import { type KindRef, type KubeObject, printable } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { groupKind, groupOf, listAt, numberAt, textAt, valueAt } from "../../manifest/internal.js";
import { CRD } from "../order.js";
import { podReadiness } from "./pods.js";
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
} from "./status.js";
import {
  daemonSetReadiness,
  deploymentReadiness,
  jobReadiness,
  replicaSetReadiness,
  statefulSetReadiness,
} from "./workloads.js";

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
  ["Deployment.apps", (object, { applied }) => deploymentReadiness(object, applied)],
  ["StatefulSet.apps", statefulSetReadiness],
  ["DaemonSet.apps", daemonSetReadiness],
  ["ReplicaSet.apps", replicaSetReadiness],
  ["ReplicationController", replicaSetReadiness],
  ["Job.batch", (object, { untilComplete }) => jobReadiness(object, untilComplete)],
  ["Pod", (object, { untilComplete }) => podReadiness(object, untilComplete)],
  ["PersistentVolumeClaim", claimReadiness],
  ["Service", serviceReadiness],
  [CRD, definitionReadiness],
  ["APIService.apiregistration.k8s.io", apiServiceReadiness],
]);

/** False for kinds that are ready as soon as they exist, such as ConfigMap. */
export function hasReadiness(kind: KindRef): boolean {
  return BUILT_IN_RULES.has(groupKind(kind)) || isCustom(kind);
}

export function isCustom(kind: KindRef): boolean {
  return !isBuiltInGroup(groupOf(kind.apiVersion));
}

/** Kinds whose outcome stands even when they are deleted straight afterwards. */
export function runsToCompletion(kind: KindRef): boolean {
  return ["Job.batch", "Pod"].includes(groupKind(kind));
}

export function readinessOf(object: KubeObject, context: ReadinessContext = {}): Readiness {
  const rule = BUILT_IN_RULES.get(groupKind(object)) ?? (isCustom(object) ? customReadiness : null);
  if (!object.metadata.deletionTimestamp) return rule?.(object, context) ?? READY;
  // A Pod that is going may yet succeed, but its being ready no longer counts.
  const outcome = runsToCompletion(object) ? rule?.(object, { untilComplete: true }) : undefined;
  return outcome && outcome.state !== "pending" ? outcome : failed("it is being deleted");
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
  const readiness = conventional(object, context);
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
  return isFlux && valueAt(object, "spec", "suspend") === true;
}

/** The kstatus conventions, which most operators follow. */
function conventional(object: KubeObject, { applied, expectsReady }: ReadinessContext): Readiness {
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

/** With no generation to go by, a failure that the write found there may be what it mends. */
function mayPredate(stalled: Condition, applied: KubeObject | undefined): boolean {
  if (!applied || stalled.observedGeneration !== undefined) return false;
  if (numberAt(applied, "status", "observedGeneration") !== undefined) return false;
  const earlier = trueCondition(applied, "Stalled");
  return !!earlier && earlier.time === stalled.time && earlier.message === stalled.message;
}
