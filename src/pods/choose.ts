// Which pod, container and port a call means.
import {
  asRecord,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  objectRef,
  optionError,
  printable,
} from "../core/internal.js";
import {
  fieldAt,
  formatRef,
  groupKind,
  isPodOf,
  listAt,
  numberAt,
  oldestFirst,
  refOf,
  selectorOf,
  textAt,
} from "../manifest/internal.js";
import type { PodAccess } from "./access.js";

const POD_SOURCES = [
  "Pod",
  "Service",
  "ReplicationController",
  "Deployment.apps",
  "StatefulSet.apps",
  "DaemonSet.apps",
  "ReplicaSet.apps",
  "Job.batch",
];

export interface Choice {
  /** The object that the caller named. */
  readonly named: KubeObject;
  readonly pod: KubeObject;
}

export function parsePodSource(given: unknown): ObjectRef {
  const ref = objectRef(given, "ref");
  if (POD_SOURCES.includes(groupKind(ref))) return ref;
  throw optionError(
    `${formatRef(ref)} has no pods of its own. Name a Pod, a Service, a Deployment, a StatefulSet, a DaemonSet or a Job.`,
  );
}

/** The named Pod, or else the healthiest and newest pod of the workload or Service. */
export async function choosePod(
  { reader }: PodAccess,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<Choice> {
  const named = await reader.get(ref, { signal });
  if (!named) {
    const message = `${formatRef(ref)} does not exist. Check its name and namespace.`;
    throw new KubewrightError("NOT_FOUND", message, { ref });
  }
  if (named.kind === "Pod") return { named, pod: named };
  const isService = named.kind === "Service";
  const labelSelector = selectorOf([named]);
  if (isService && labelSelector === "") throw unavailable(named, "has no selector. Name a pod");
  const query = {
    apiVersion: "v1",
    kind: "Pod",
    namespace: named.metadata.namespace,
    labelSelector,
  };
  const [pod] = (await reader.list(query, { signal }))
    .filter((each) => isService || isPodOf(named, each))
    .sort((a, b) => healthOf(b) - healthOf(a) || oldestFirst(b, a));
  if (!pod) throw unavailable(named, "has no pods. Wait for its rollout, or scale it up");
  return { named, pod };
}

/** As `choosePod`, for a call that needs a live process. */
export async function chooseLivePod(
  access: PodAccess,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<Choice> {
  const choice = await choosePod(access, ref, signal);
  if (hasEnded(choice.pod)) {
    throw unavailable(choice.pod, "has ended. Only its logs can still be read");
  }
  return choice;
}

export function hasEnded(pod: KubeObject): boolean {
  const phase = textAt(pod, "status", "phase");
  return phase === "Succeeded" || phase === "Failed";
}

function healthOf(pod: KubeObject): number {
  if (pod.metadata.deletionTimestamp) return -1;
  const isReady = listAt(pod, "status", "conditions").some(
    (condition) => textAt(condition, "type") === "Ready" && textAt(condition, "status") === "True",
  );
  const phase = textAt(pod, "status", "phase");
  return isReady ? 3 : phase === "Running" ? 2 : phase === "Pending" ? 0 : 1;
}

export function unavailable(object: KubeObject, problem: string): KubewrightError {
  const ref = refOf(object);
  return new KubewrightError("POD_UNAVAILABLE", `${formatRef(ref)} ${problem}.`, { ref });
}

/** The container that is wanted or, as for kubectl, the annotated one or else the first. */
export function chooseContainer(pod: KubeObject, wanted: string | undefined): string {
  const names = ["containers", "initContainers", "ephemeralContainers"]
    .flatMap((list) => listAt(pod, "spec", list))
    .flatMap((container) => textAt(container, "name") ?? []);
  const annotated = pod.metadata.annotations?.["kubectl.kubernetes.io/default-container"];
  const name = wanted ?? names.find((each) => each === annotated) ?? names[0] ?? "";
  if (names.includes(name)) return name;
  throw optionError(
    `${formatRef(refOf(pod))} has no container ${printable(name)}. It has ${names.join(", ")}.`,
  );
}

/** The pod's port number. For a Service, `port` is one of the Service's own. */
export function choosePort({ named, pod }: Choice, port: number | string): number {
  let target = port;
  if (named.kind === "Service") {
    const entry = findPort(named, listAt(named, "spec", "ports"), "port", port);
    target = entry.targetPort as number | string;
  }
  if (typeof target === "number") return target;
  const ports = ["containers", "initContainers"]
    .flatMap((list) => listAt(pod, "spec", list))
    .flatMap((container) => listAt(container, "ports"));
  return findPort(pod, ports, "containerPort", target).containerPort as number;
}

function findPort(
  object: KubeObject,
  ports: readonly unknown[],
  numberKey: string,
  wanted: number | string,
): Record<string, unknown> {
  const tcp = ports.filter((port) => textAt(port, "protocol") === "TCP");
  const key = typeof wanted === "number" ? numberKey : "name";
  const found = tcp.find((port) => fieldAt(port, [key]) === wanted);
  if (found) return asRecord(found);
  const known = tcp.map((port) =>
    [numberAt(port, numberKey), textAt(port, "name")].filter(Boolean).join(" or "),
  );
  throw optionError(
    `${formatRef(refOf(object))} has no TCP port ${printable(String(wanted))}. It has ${known.join(", ") || "none"}.`,
  );
}
