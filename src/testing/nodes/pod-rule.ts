import {
  duration,
  invalidOption,
  nonEmptyString,
  numberWhere,
  oneOf,
  required,
  shape,
  string,
} from "../../core/internal.js";

/** A pod that has been bound to a node, as the API server has it. */
export interface SimulatedPod {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly generation?: number;
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly deletionTimestamp?: string;
  };
  readonly spec: {
    readonly nodeName: string;
    readonly restartPolicy: string;
    readonly containers: readonly [SimulatedContainer, ...SimulatedContainer[]];
    readonly initContainers?: readonly SimulatedContainer[];
    readonly [field: string]: unknown;
  };
  readonly status: { readonly phase: string; readonly [field: string]: unknown };
}

/** A container in a pod's spec. */
export interface SimulatedContainer {
  readonly name: string;
  readonly image: string;
  readonly [field: string]: unknown;
}

/** What becomes of a pod. `unready` runs but fails its probe; `untouched` is left to the test. */
export type PodState =
  | "ready"
  | "unready"
  | "pending"
  | "imagePullFailure"
  | "crashLoop"
  | "failed"
  | "succeeded"
  | "untouched";

/** A state with its details. */
export interface PodOutcome {
  readonly state: PodState;
  /**
   * The container that the state is about, which may be an init container. The others then do
   * well. By default it is about all containers but the init containers.
   */
  readonly container?: string;
  /** How long the pod first stays as it is. */
  readonly afterMs?: number;
  /** For `failed` and `crashLoop`. The default is 1. */
  readonly exitCode?: number;
  /** The termination message, or why the pod is pending or its pull or probe failed. */
  readonly message?: string;
}

/** Returns undefined to leave the pod to older rules, and at last to the default. */
export type PodRule = (pod: SimulatedPod) => PodState | PodOutcome | undefined;

const state = oneOf<PodState>([
  "ready",
  "unready",
  "pending",
  "imagePullFailure",
  "crashLoop",
  "failed",
  "succeeded",
  "untouched",
]);

const outcome = shape<PodOutcome>({
  state: required(state),
  container: nonEmptyString,
  afterMs: duration,
  exitCode: numberWhere((code) => Number.isInteger(code) && code > 0 && code < 256, "1 to 255"),
  message: string,
});

/** What the first rule that answers says. Without one, the pod does what it is meant to. */
export function decide(pod: SimulatedPod, rules: readonly PodRule[]): PodOutcome {
  for (const rule of rules) {
    const answer = rule(pod);
    if (!answer) continue;
    const parsed = outcome(typeof answer === "string" ? { state: answer } : answer, "rule(pod)");
    const { containers, initContainers = [] } = pod.spec;
    const names = [...initContainers, ...containers].map(({ name }) => name);
    if (parsed.container && !names.includes(parsed.container)) {
      throw invalidOption("rule(pod).container", parsed.container, `one of ${names.join(", ")}`);
    }
    return parsed;
  }
  return { state: pod.spec.restartPolicy === "Always" ? "ready" : "succeeded" };
}
