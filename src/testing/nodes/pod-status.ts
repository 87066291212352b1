import type {
  PodOutcome,
  SimulatedContainer as Container,
  SimulatedPod as Pod,
} from "./pod-rule.js";

/** What a kubelet reports about a pod in some state. */
interface Report {
  readonly phase: string;
  readonly containerStatus: (container: Container) => object;
  readonly warning?: { readonly reason: string; readonly message: string };
}

function reportOf(pod: Pod, outcome: PodOutcome, now: string): Report {
  const { state, exitCode = 1, message } = outcome;
  const { name, namespace, uid } = pod.metadata;
  const podId = `${name}_${namespace}(${uid})`;
  const [first] = pod.spec.containers;
  const running = { started: true, state: { running: { startedAt: now } } };
  const times = { startedAt: now, finishedAt: now };
  const crashed = { terminated: { exitCode, reason: "Error", message, ...times } };

  switch (state) {
    case "ready":
      return { phase: "Running", containerStatus: () => ({ ...running, ready: true }) };
    case "unready":
      return {
        phase: "Running",
        containerStatus: () => running,
        warning: {
          reason: "Unhealthy",
          message: `Readiness probe failed: ${message ?? "connection refused"}`,
        },
      };
    case "pending":
    case "untouched":
      return {
        phase: "Pending",
        containerStatus: () => ({ state: { waiting: { reason: "ContainerCreating", message } } }),
      };
    case "imagePullFailure":
      return {
        phase: "Pending",
        containerStatus: ({ image }) => ({
          state: {
            waiting: { reason: "ImagePullBackOff", message: `Back-off pulling image "${image}"` },
          },
        }),
        warning: {
          reason: "Failed",
          message: `Failed to pull image "${first.image}": ${message ?? "not found"}`,
        },
      };
    case "crashLoop":
      return {
        phase: "Running",
        containerStatus: (container) => ({
          restartCount: 3,
          lastState: crashed,
          state: {
            waiting: {
              reason: "CrashLoopBackOff",
              message: `back-off 40s restarting failed container=${container.name} pod=${podId}`,
            },
          },
        }),
        warning: {
          reason: "BackOff",
          message: `Back-off restarting failed container ${first.name} in pod ${podId}`,
        },
      };
    case "failed":
      return { phase: "Failed", containerStatus: () => ({ state: crashed }) };
    case "succeeded":
      return { phase: "Succeeded", containerStatus: () => ({ state: completed(now) }) };
  }
}

function completed(now: string): object {
  return { terminated: { exitCode: 0, reason: "Completed", startedAt: now, finishedAt: now } };
}

/** The pod's status, as a strategic merge patch, and the Event that comes with it. */
export function describePod(
  pod: Pod,
  outcome: PodOutcome,
  podIP: string,
  now: string,
): { status: object; event?: object } {
  const { phase, containerStatus, warning } = reportOf(pod, outcome, now);
  const { containers, initContainers = [] } = pod.spec;
  const statusOf = (container: Container, details: object): object => ({
    name: container.name,
    image: container.image,
    imageID: "",
    ready: false,
    started: false,
    restartCount: 0,
    ...details,
  });
  const names = containers.map((container) => container.name).join(" ");
  const notReady = {
    Succeeded: { reason: "PodCompleted", message: null },
    Failed: { reason: "PodFailed", message: null },
  }[phase] ?? {
    reason: "ContainersNotReady",
    message: `containers with unready status: [${names}]`,
  };
  const readiness =
    outcome.state === "ready"
      ? { status: "True", reason: null, message: null }
      : { status: "False", ...notReady };

  const status = {
    phase,
    podIP,
    startTime: now,
    conditions: [
      { type: "Initialized", status: "True", lastTransitionTime: now },
      { type: "ContainersReady", ...readiness, lastTransitionTime: now },
      { type: "Ready", ...readiness, lastTransitionTime: now },
    ],
    containerStatuses: containers.map((each) => statusOf(each, containerStatus(each))),
    initContainerStatuses: initContainers.map((each) => {
      const isSidecar = each.restartPolicy === "Always";
      const details = isSidecar ? containerStatus(each) : { ready: true, state: completed(now) };
      return statusOf(each, details);
    }),
  };
  const { name, namespace, uid } = pod.metadata;
  const fieldPath = `spec.containers{${containers[0].name}}`;
  const event = warning && {
    metadata: { generateName: `${name}.` },
    involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid, fieldPath },
    type: "Warning",
    ...warning,
    source: { component: "kubelet", host: pod.spec.nodeName },
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
  return { status, event };
}
