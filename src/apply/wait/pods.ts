import { asRecord, count, isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, groupKind, listAt, numberAt, textAt } from "../../manifest/internal.js";
import { isWorkload } from "../order.js";
import { conditionOf, trueCondition, withDetail } from "./status.js";

const ORDINARY_WAITS = new Set(["ContainerCreating", "PodInitializing"]);
/** With other reasons the message is the container's own output, which may hold secrets. */
const RUNTIME_FAILURES = new Set(["StartError", "ContainerCannotRun"]);
/** Keeps a request's address short enough for any proxy. */
const MOST_SELECTOR_VALUES = 20;

/** What is wrong with a pod, if it is more than merely not ready yet. */
export function podTrouble(pod: KubeObject): string | undefined {
  const scheduled = conditionOf(pod, "PodScheduled");
  if (scheduled?.status === "False") {
    return withDetail("it cannot be scheduled", scheduled.reason, scheduled.message);
  }
  const reason = textAt(pod, "status", "reason");
  if (reason) return withDetail("it was stopped", reason, textAt(pod, "status", "message"));
  return containerStatuses(pod).map(containerTrouble).find(Boolean);
}

/**
 * Whether the kubelet refuses the name of an image that `podSpec` asks for. A pod of an older
 * revision counts only if it has the same image.
 */
export function hasInvalidImage(pod: KubeObject, podSpec: unknown): boolean {
  return containerStatuses(pod).some((status) => {
    if (textAt(status, "state", "waiting", "reason") !== "InvalidImageName") return false;
    const image = imageOf(podSpec, textAt(status, "name"));
    return image !== undefined && image === textAt(status, "image");
  });
}

export function hasPodTemplate(object: KubeObject): boolean {
  return isWorkload(object) && isRecord(fieldAt(object, ["spec", "template", "spec"]));
}

/** The spec of a Pod, or of a workload's pods. Undefined for other kinds. */
export function podSpecOf(object: KubeObject): unknown {
  if (groupKind(object) === "Pod") return object["spec"];
  return isWorkload(object) ? fieldAt(object, ["spec", "template", "spec"]) : undefined;
}

/** The containers that run for as long as the pod does, which includes sidecars. */
export function runningContainers(podSpec: unknown): unknown[] {
  const sidecars = listAt(podSpec, "initContainers").filter(
    (container) => textAt(container, "restartPolicy") === "Always",
  );
  return [...sidecars, ...listAt(podSpec, "containers")];
}

/** Whether the pod has not ended and is not being deleted. */
export function isActive(pod: KubeObject): boolean {
  const phase = textAt(pod, "status", "phase");
  return !pod.metadata.deletionTimestamp && phase !== "Succeeded" && phase !== "Failed";
}

export function restartsOf(pod: KubeObject): number {
  const counts = containerStatuses(pod).map((status) => numberAt(status, "restartCount") ?? 0);
  return counts.reduce((sum, each) => sum + each, 0);
}

/** Stays the same for as long as the pod stays Ready with no restart. Undefined if it is not Ready. */
export function readyPeriodOf(pod: KubeObject): string | undefined {
  const ready = trueCondition(pod, "Ready");
  return ready && [pod.metadata.uid, ready.time, restartsOf(pod)].join();
}

/** When the pod last became Ready, on the cluster's clocks. */
export function readySince(pod: KubeObject): number {
  const times = [
    pod.metadata.creationTimestamp,
    conditionOf(pod, "Ready")?.time,
    ...containerStatuses(pod).map((status) => textAt(status, "state", "running", "startedAt")),
  ];
  return Math.max(...times.map((time) => Date.parse(time ?? "") || 0));
}

/**
 * A label selector that matches the pods of all these workloads, and few others. The server has
 * validated these labels, so none of them can alter the selector's syntax.
 */
export function selectorOf(workloads: readonly KubeObject[]): string {
  const requirements = workloads.map(requiredLabels);
  return [...(requirements[0]?.keys() ?? [])]
    .filter((key) => requirements.every((labels) => labels.has(key)))
    .flatMap((key) => {
      const values = new Set(requirements.flatMap((labels) => labels.get(key) ?? []));
      return values.size > MOST_SELECTOR_VALUES ? key : `${key} in (${[...values].join(",")})`;
    })
    .join(",");
}

/** The values that the workload's selector allows, by label. */
function requiredLabels(workload: KubeObject): Map<string, unknown[]> {
  const selector = fieldAt(workload, ["spec", "selector"]);
  const labels =
    workload.kind === "ReplicationController" ? selector : fieldAt(selector, ["matchLabels"]);
  const required = new Map<string, unknown[]>();
  for (const term of listAt(selector, "matchExpressions")) {
    if (textAt(term, "operator") !== "In") continue;
    required.set(textAt(term, "key") ?? "", listAt(term, "values"));
  }
  for (const [key, value] of Object.entries(asRecord(labels))) {
    required.set(key, [value]);
  }
  return required;
}

/** Whether a label selector, as a spec has it, selects the object. */
export function isSelected({ metadata: { labels = {} } }: KubeObject, selector: unknown): boolean {
  if (!isRecord(selector)) return false;
  const equalities = Object.entries(asRecord(selector.matchLabels));
  const holds = (term: unknown): boolean => {
    const value = fieldAt(labels, [textAt(term, "key") ?? ""]);
    const operator = textAt(term, "operator");
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    return listAt(term, "values").includes(value) === (operator === "In");
  };
  return (
    equalities.every(([key, value]) => labels[key] === value) &&
    listAt(selector, "matchExpressions").every(holds)
  );
}

/** Whether `pod` is one of the workload's, in any revision. A Pod is its own. */
export function isPodOf(workload: KubeObject, pod: KubeObject): boolean {
  if (workload.kind === "Pod") return workload.metadata.uid === pod.metadata.uid;
  if (workload.metadata.namespace !== pod.metadata.namespace) return false;
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  if (workload.kind !== "Deployment") return owner?.uid === workload.metadata.uid;
  // The ReplicaSet between them is named after both, which saves reading it.
  const hash = pod.metadata.labels?.["pod-template-hash"] ?? "";
  return owner?.kind === "ReplicaSet" && owner.name === `${workload.metadata.name}-${hash}`;
}

function imageOf(podSpec: unknown, name: string | undefined): string | undefined {
  const containers = [...listAt(podSpec, "initContainers"), ...listAt(podSpec, "containers")];
  const container = containers.find((each) => textAt(each, "name") === name);
  return textAt(container, "image");
}

function containerStatuses(pod: KubeObject): unknown[] {
  const lists = ["initContainerStatuses", "containerStatuses"];
  return lists.flatMap((list) => listAt(pod, "status", list));
}

function containerTrouble(status: unknown): string | undefined {
  if (fieldAt(status, ["ready"]) === true) return undefined;
  const container = `container ${textAt(status, "name") ?? ""}`;
  const reason = textAt(status, "state", "waiting", "reason");
  const lastExit = describeExit(fieldAt(status, ["lastState", "terminated"]));
  const restarts = count(numberAt(status, "restartCount") ?? 0, "restart");
  if (reason === "CrashLoopBackOff") {
    return `${container} is in CrashLoopBackOff after ${restarts}${lastExit ? `, and last ${lastExit}` : ""}`;
  }
  if (reason && !ORDINARY_WAITS.has(reason)) {
    const message = textAt(status, "state", "waiting", "message");
    return withDetail(`${container} cannot start`, reason, message);
  }
  const terminated = fieldAt(status, ["state", "terminated"]);
  if (terminated) {
    return numberAt(terminated, "exitCode")
      ? `${container} ${describeExit(terminated)}`
      : undefined;
  }
  return lastExit ? `${container} has had ${restarts}, and last ${lastExit}` : undefined;
}

function describeExit(terminated: unknown): string {
  const code = numberAt(terminated, "exitCode");
  if (code === undefined) return "";
  const reason = textAt(terminated, "reason");
  const message = RUNTIME_FAILURES.has(reason ?? "") ? textAt(terminated, "message") : undefined;
  return withDetail(`exited with code ${code}`, reason, message);
}
