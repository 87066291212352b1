import {
  type ContainerStatus,
  describeContainer,
  type Fate,
  isImageName,
  type Warning,
} from "./containers.js";
import type { SimulatedContainer, SimulatedPod } from "./pod-rule.js";

interface Condition {
  readonly type: string;
  readonly status: string;
  readonly lastTransitionTime?: string;
}

/** A pod with the further fields that a kubelet reads. */
export type Pod = SimulatedPod & {
  readonly metadata: { readonly finalizers?: readonly string[] };
  readonly spec: {
    readonly hostNetwork?: boolean;
    readonly readinessGates?: readonly { readonly conditionType: string }[];
  };
  readonly status: {
    readonly startTime?: string;
    readonly conditions?: readonly Condition[];
    readonly containerStatuses?: readonly ContainerStatus[];
    readonly initContainerStatuses?: readonly ContainerStatus[];
  };
};

export interface Addresses {
  readonly hostIP: string;
  readonly podIP: string;
}

/** Why a condition is False. */
interface Obstacle {
  readonly reason: string;
  readonly message?: string;
}

interface Course {
  readonly container: SimulatedContainer;
  readonly isInit: boolean;
  readonly fate: Fate;
}

const isSidecar = (container: SimulatedContainer): boolean => container.restartPolicy === "Always";
const NOT_MADE = ["pending", "initializing", "imagePullFailure", "invalidImage"];

/** The readiness gates that nobody has opened yet. */
export function closedGates({ spec, status }: Pod): string[] {
  const open = status.conditions?.filter((each) => each.status === "True").map(({ type }) => type);
  const gates = spec.readinessGates?.map((gate) => gate.conditionType) ?? [];
  return gates.filter((gate) => !open?.includes(gate));
}

/** Each container's fate, in the order in which they start. */
function coursesOf({ spec }: Pod, outcome: Fate): Course[] {
  const { containers, initContainers = [] } = spec;
  const isOver = outcome.state === "failed" || outcome.state === "succeeded";
  const courses: Course[] = [];
  // Until the sandbox is there, no init container starts either.
  let isHeldUp = outcome.state === "pending" && !outcome.container && initContainers.length > 0;
  for (const container of [...initContainers, ...containers]) {
    const isInit = courses.length < initContainers.length;
    const endsWell = isOver || (isInit && !isSidecar(container));
    const isMeant = outcome.container ? outcome.container === container.name : !isInit;
    let fate: Fate = isMeant ? outcome : { state: endsWell ? "succeeded" : "ready" };
    if (isHeldUp)
      fate = {
        state: "initializing",
        message: outcome.state === "pending" ? outcome.message : undefined,
      };
    else if (!isImageName(container.image)) fate = { state: "invalidImage" };
    const course = { container, isInit, fate };
    isHeldUp ||= holdsUp(course);
    courses.push(course);
  }
  return courses;
}

/** Whether this is an init container that the later ones still wait for. */
function holdsUp({ container, isInit, fate: { state } }: Course): boolean {
  const runs = state === "ready" || state === "unready";
  return isInit && state !== "succeeded" && !(isSidecar(container) && runs);
}

function phaseOf(courses: readonly Course[]): string {
  const states = courses.map(({ fate }) => fate.state);
  const main = courses.filter(({ isInit }) => !isInit).map(({ fate }) => fate.state);
  if (states.includes("failed")) return "Failed";
  if (main.some((state) => NOT_MADE.includes(state))) return "Pending";
  return main.every((state) => state === "succeeded") ? "Succeeded" : "Running";
}

/** The conditions that a kubelet owns, each with what keeps it from being True. */
function obstaclesOf(pod: Pod, courses: readonly Course[]): Record<string, Obstacle | undefined> {
  const phase = phaseOf(courses);
  const among = (some: readonly Course[], reason: string, status: string): Obstacle | undefined => {
    const names = some.map(({ container }) => container.name).join(" ");
    return names ? { reason, message: `containers with ${status} status: [${names}]` } : undefined;
  };
  const unready = courses.filter(
    ({ container, isInit, fate }) => (!isInit || isSidecar(container)) && fate.state !== "ready",
  );
  const containersReady =
    { Succeeded: { reason: "PodCompleted" }, Failed: { reason: "PodFailed" } }[phase] ??
    among(unready, "ContainersNotReady", "unready");
  const gates = closedGates(pod).map((gate) => `readiness gate "${gate}" is not "True"`);
  const closed = { reason: "ReadinessGatesNotReady", message: gates.join(", ") };
  return {
    Initialized: among(courses.filter(holdsUp), "ContainersNotInitialized", "incomplete"),
    ContainersReady: containersReady,
    Ready: containersReady ?? (gates.length > 0 ? closed : undefined),
  };
}

/** The pod's status, as a strategic merge patch, and the Event that comes with it. */
export function describePod(
  pod: Pod,
  outcome: Fate,
  { hostIP, podIP }: Addresses,
  now: string,
): { status: object; event?: object } {
  const { conditions, startTime = now, containerStatuses, initContainerStatuses } = pod.status;
  const before = [...(initContainerStatuses ?? []), ...(containerStatuses ?? [])];
  const courses = coursesOf(pod, outcome);
  const reports = courses.map(({ container, isInit, fate }) => {
    const earlier = before.find(({ name }) => name === container.name);
    const { status, warning } = describeContainer(pod, container, fate, earlier, now);
    // For an ordinary init container, ready means finished.
    const ready = isInit && !isSidecar(container) ? fate.state === "succeeded" : status.ready;
    return { isInit, status: { ...status, ready }, warning };
  });

  const phase = phaseOf(courses);
  const { generation: observedGeneration } = pod.metadata;
  function condition(
    type: string,
    isTrue: boolean,
    { reason, message }: Partial<Obstacle> = {},
  ): object {
    const status = isTrue ? "True" : "False";
    const same = conditions?.find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? now;
    const why = { reason: reason ?? null, message: message ?? null };
    return { type, status, ...why, lastTransitionTime, observedGeneration };
  }
  const hasSandbox = outcome.state !== "pending" || !!outcome.container;
  const ip = pod.spec.hostNetwork ? hostIP : podIP;
  const status = {
    phase,
    observedGeneration,
    startTime,
    hostIP,
    hostIPs: [{ ip: hostIP }],
    ...((hasSandbox || pod.spec.hostNetwork) && { podIP: ip }),
    conditions: [
      condition("PodReadyToStartContainers", hasSandbox && ["Pending", "Running"].includes(phase)),
      ...Object.entries(obstaclesOf(pod, courses)).map(([type, obstacle]) =>
        condition(type, !obstacle, phase === "Succeeded" ? { reason: "PodCompleted" } : obstacle),
      ),
      condition("PodScheduled", true),
    ],
    containerStatuses: reports.filter(({ isInit }) => !isInit).map((each) => each.status),
    initContainerStatuses: reports.filter(({ isInit }) => isInit).map((each) => each.status),
  };
  const warned = reports.find(({ warning }) => warning);
  const list = warned?.isInit ? "initContainers" : "containers";
  const event =
    warned?.warning && eventOf(pod, `spec.${list}{${warned.status.name}}`, warned.warning, now);
  return { status, event };
}

function eventOf(pod: Pod, fieldPath: string, warning: Warning, now: string): object {
  const { name, namespace, uid } = pod.metadata;
  return {
    metadata: { generateName: `${name}.` },
    involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid, fieldPath },
    type: "Warning",
    ...warning,
    source: { component: "kubelet", host: pod.spec.nodeName },
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
}
