import { count, isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, groupKind, listAt, numberAt, textAt } from "../../manifest/internal.js";
import { isWorkload } from "../order.js";
import { conditionOf, trueCondition, withDetail } from "./status.js";

const ORDINARY_WAITS = new Set(["ContainerCreating", "PodInitializing"]);
/** With other reasons the message is the container's own output, which may hold secrets. */
const RUNTIME_FAILURES = new Set(["StartError", "ContainerCannotRun"]);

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

function imageOf(podSpec: unknown, name: string | undefined): string | undefined {
  const containers = [...listAt(podSpec, "initContainers"), ...listAt(podSpec, "containers")];
  const container = containers.find((each) => textAt(each, "name") === name);
  return textAt(container, "image");
}

/** In the order in which the containers start. */
export function containerStatuses(pod: KubeObject): unknown[] {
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
    // A hook's message quotes its output, which may hold secrets.
    const message =
      reason === "PostStartHookError" ? undefined : textAt(status, "state", "waiting", "message");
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
