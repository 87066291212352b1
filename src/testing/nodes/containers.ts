import type { PodOutcome, SimulatedContainer, SimulatedPod } from "./pod-rule.js";

const CRASH_LOOP_RESTARTS = 3;

export interface ContainerStatus {
  readonly name: string;
  readonly image: string;
  readonly imageID: string;
  readonly containerID?: string;
  readonly ready: boolean;
  readonly started: boolean;
  readonly restartCount: number;
  readonly state: { readonly running?: object; readonly waiting?: object; terminated?: object };
  readonly lastState?: object;
}

export interface Warning {
  readonly reason: string;
  readonly message: string;
}

/** What becomes of one container: a pod's outcome, or one that no rule can ask for. */
export interface Fate extends Omit<PodOutcome, "state"> {
  readonly state: Exclude<PodOutcome["state"], "untouched"> | "initializing" | "invalidImage";
}

/** What a kubelet reports about a container, and the Event that comes with it. */
export function describeContainer(
  pod: SimulatedPod,
  { name, image }: SimulatedContainer,
  { state, exitCode = 1, message }: Fate,
  before: ContainerStatus | undefined,
  now: string,
): { status: ContainerStatus; warning?: Warning } {
  const { uid, namespace } = pod.metadata;
  const podId = `${pod.metadata.name}_${namespace}(${uid})`;
  const containerID = `simulated://${uid}-${name}`;
  const { restartCount = 0, lastState } = before ?? {};
  const idle = { name, image, imageID: "", ready: false, started: false, restartCount, lastState };
  const made = { ...idle, imageID: image, containerID };
  const waiting = (reason: string, why?: string): ContainerStatus["state"] => ({
    waiting: { reason, message: why },
  });
  const ended = (code: number, why?: string): ContainerStatus["state"] => {
    const reason = code === 0 ? "Completed" : "Error";
    const times = { startedAt: now, finishedAt: now };
    return { terminated: { containerID, exitCode: code, reason, message: why, ...times } };
  };
  const running = before?.state.running ?? { startedAt: now };
  const started = { ...made, started: true, state: { running } };

  switch (state) {
    case "ready":
      return { status: { ...started, ready: true } };
    case "unready": {
      const failure = `Readiness probe failed: ${message ?? "connection refused"}`;
      return { status: started, warning: { reason: "Unhealthy", message: failure } };
    }
    case "pending":
      return { status: { ...idle, state: waiting("ContainerCreating", message) } };
    case "initializing":
      return { status: { ...idle, state: waiting("PodInitializing", message) } };
    case "invalidImage": {
      const failure = `Failed to apply default image tag "${image}": invalid reference format`;
      return {
        status: { ...idle, state: waiting("InvalidImageName", failure) },
        warning: { reason: "InspectFailed", message: failure },
      };
    }
    case "imagePullFailure": {
      const failure = `Failed to pull image "${image}": ${message ?? "not found"}`;
      return {
        status: {
          ...idle,
          state: waiting("ImagePullBackOff", `Back-off pulling image "${image}"`),
        },
        warning: { reason: "Failed", message: failure },
      };
    }
    case "crashLoop": {
      const backOff = `back-off 40s restarting failed container=${name} pod=${podId}`;
      return {
        status: {
          ...made,
          restartCount: CRASH_LOOP_RESTARTS,
          lastState: ended(exitCode, message),
          state: waiting("CrashLoopBackOff", backOff),
        },
        warning: {
          reason: "BackOff",
          message: `Back-off restarting failed container ${name} in pod ${podId}`,
        },
      };
    }
    case "failed":
      return { status: { ...made, state: ended(exitCode, message) } };
    case "succeeded":
      return { status: { ...made, state: ended(0, message) } };
  }
}

const HOST = /^(?:[a-z\d][a-z\d.-]*|\[[\da-f:]+\])(?::\d+)?$/i;
const PATH_PART = /^[a-z\d]+(?:(?:\.|_{1,2}|-+)[a-z\d]+)*$/;
const TAG_AND_DIGEST = /(?::\w[\w.-]{0,127})?(?:@sha\d+:[\da-f]{64,128})?$/;

/** Whether a kubelet would try to pull it: `[host/]path[:tag][@digest]`, its path in lower case. */
export function isImageName(image: string): boolean {
  const [first = "", ...rest] = image.replace(TAG_AND_DIGEST, "").split("/");
  const hasHost = rest.length > 0 && HOST.test(first);
  return (hasHost ? rest : [first, ...rest]).every((part) => PATH_PART.test(part));
}
