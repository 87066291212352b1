import type { KubeObject } from "../../core/internal.js";
import { listAt, numberAt, textAt, valueAt } from "../../manifest/internal.js";
import { isActive, isSelected, runningContainers } from "../wait/pods.js";
import { conditionOf } from "../wait/status.js";
import { type QuotaRefusal, wouldFit } from "./quota.js";

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

/** A workload with its pods. */
export interface Occupant {
  readonly object: KubeObject;
  readonly pods: readonly KubeObject[];
}

/** A workload that stands in another's way. */
export interface Blocker {
  readonly object: KubeObject;
  /** Completes "it holds ...". */
  readonly holds: string;
}

/** As few of the occupants as must go for the quota to suffice, and none if it still would not. */
export function quotaBlockers(
  need: { refusal: QuotaRefusal; quota: KubeObject | undefined; copies: number },
  occupants: readonly Occupant[],
  leaving: readonly KubeObject[],
): Blocker[] {
  const { refusal, quota, copies } = need;
  const suffices = (going: readonly Occupant[]): boolean => {
    const freed = going.flatMap(({ object, pods }) => [
      ...new Set([object, ...pods.filter(isActive)]),
    ]);
    return wouldFit(refusal, quota, { copies, without: [...leaving, ...freed] });
  };
  if (!suffices(occupants)) return [];
  let going = occupants;
  for (const occupant of occupants) {
    const others = going.filter((each) => each !== occupant);
    if (suffices(others)) going = others;
  }
  return going.map(({ object }) => ({ object, holds: `the quota ${refusal.name}` }));
}

/** The first occupant that keeps a pod from starting. `events` are the namespace's failures to attach. */
export function podBlocker(
  pod: KubeObject,
  occupants: readonly Occupant[],
  events: readonly KubeObject[],
): Blocker | undefined {
  for (const { object, pods } of occupants) {
    for (const holder of pods.filter((each) => isActive(each) && nodeOf(each))) {
      const holds =
        heldPort(pod, holder) ?? heldPlace(pod, holder) ?? heldClaim(pod, holder, events);
      if (holds) return { object, holds };
    }
  }
  return undefined;
}

export function nodeOf(pod: KubeObject): string | undefined {
  return textAt(pod, "spec", "nodeName");
}

export function claimsOf(pod: KubeObject): string[] {
  return listAt(pod, "spec", "volumes").flatMap(
    (volume) => textAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
}

function heldPort(pod: KubeObject, holder: KubeObject): string | undefined {
  if (!isUnschedulable(pod, "free ports") || !mayRunBeside(pod, holder)) return undefined;
  const taken = hostPortsOf(holder);
  const clash = hostPortsOf(pod).find(({ port, address }) =>
    taken.some(
      (other) => other.port === port && (!address || !other.address || address === other.address),
    ),
  );
  return clash && `the host port ${clash.port}`;
}

/** A port with no address is bound on all of them. */
function hostPortsOf({ spec }: KubeObject): { port: string; address: string | undefined }[] {
  return runningContainers(spec)
    .flatMap((container) => listAt(container, "ports"))
    .filter((port) => numberAt(port, "hostPort"))
    .map((port) => ({
      port: `${numberAt(port, "hostPort") ?? 0}/${textAt(port, "protocol") ?? "TCP"}`,
      address: textAt(port, "hostIP")?.replace(/^0\.0\.0\.0$/, ""),
    }));
}

function heldPlace(pod: KubeObject, holder: KubeObject): string | undefined {
  if (!isUnschedulable(pod, "anti-affinity") || !mayRunBeside(pod, holder)) return undefined;
  const repels = (one: KubeObject, other: KubeObject): boolean =>
    listAt(one, "spec", "affinity", "podAntiAffinity", REQUIRED).some((term) =>
      isSelected(other, valueAt(term, "labelSelector")),
    );
  const isRepelled = isNeighbour(pod, holder) && (repels(pod, holder) || repels(holder, pod));
  return isRepelled ? "the node, under a pod anti-affinity," : undefined;
}

function heldClaim(
  pod: KubeObject,
  holder: KubeObject,
  events: readonly KubeObject[],
): string | undefined {
  // Access modes prove nothing: some drivers mount a ReadWriteOnce volume on many nodes.
  const isAttachedElsewhere = events.some(
    (event) =>
      textAt(event, "involvedObject", "uid") === pod.metadata.uid &&
      textAt(event, "message")?.includes("Multi-Attach"),
  );
  if (!isAttachedElsewhere && !isUnschedulable(pod, "ReadWriteOncePod")) return undefined;
  const shared = claimsOf(pod).find((name) => claimsOf(holder).includes(name));
  return shared && isNeighbour(pod, holder) ? `the volume of the claim ${shared}` : undefined;
}

function isUnschedulable(pod: KubeObject, cause: string): boolean {
  const scheduled = conditionOf(pod, "PodScheduled");
  return scheduled?.status === "False" && !!scheduled.message?.includes(cause);
}

/** A DaemonSet ties each of its pods to one node, by name. */
function mayRunBeside(pod: KubeObject, holder: KubeObject): boolean {
  const nodes = listAt(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    .flatMap((term) => listAt(term, "matchFields"))
    .filter((field) => textAt(field, "operator") === "In")
    .flatMap((field) => listAt(field, "values"));
  return nodes.length === 0 || nodes.includes(nodeOf(holder));
}

function isNeighbour(pod: KubeObject, other: KubeObject): boolean {
  return pod.metadata.namespace === other.metadata.namespace;
}
