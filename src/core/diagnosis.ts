import type { ObjectRef } from "./object.js";

/** Why a wait for an object failed. The error's message says the same. */
export interface Diagnosis {
  /** What the object's own status says, such as `0 of 1 pod available`. */
  readonly reason: string;
  /** Up to three of its pods that are not ready. For a Pod, that Pod. */
  readonly pods: readonly PodDiagnosis[];
  /** How many more of its pods are not ready. */
  readonly morePods: number;
  /** Its own latest warning Events. */
  readonly events: readonly string[];
  /** For a StatefulSet: a broken pod of an old revision, which holds it up until it is deleted. */
  readonly podToDelete?: ObjectRef;
}

/** What is wrong with one pod. */
export interface PodDiagnosis {
  /** The pod, which may be gone by now. */
  readonly ref: ObjectRef;
  /** Such as `container app exited with code 1`. */
  readonly problem: string;
  /** Its latest warning Events. */
  readonly events: readonly string[];
  /** The container at fault, if one has run. */
  readonly log?: ContainerLog;
}

/** The end of one container's log, without control codes, and with the pod's Secrets masked. */
export interface ContainerLog {
  /** The container's name. */
  readonly container: string;
  /** Whether this is its run before the last restart. */
  readonly previous: boolean;
  /** Absent if that run has not ended. */
  readonly exitCode?: number;
  /** Empty if the container wrote nothing, or if the log is withheld. */
  readonly lines: readonly string[];
  /** Why the log is left out, if it is. */
  readonly withheld?: string;
}

/** A copy in which all that the cluster's programs wrote has passed through `mask`. */
export function maskDiagnosis(diagnosis: Diagnosis, mask: (text: string) => string): Diagnosis {
  const pods = diagnosis.pods.map(({ log, ...pod }) => ({
    ...pod,
    problem: mask(pod.problem),
    events: pod.events.map(mask),
    ...(log && { log: { ...log, lines: log.lines.map(mask) } }),
  }));
  return { ...diagnosis, reason: mask(diagnosis.reason), events: diagnosis.events.map(mask), pods };
}
