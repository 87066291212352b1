// The state of one workload, from its counters and its pods.
import { podTrouble, readinessOf, trueCondition } from "../../../apply/internal.js";
import { count, type KubeObject, type ObjectRef } from "../../../core/internal.js";
import { listAt, numberAt, selectorOf, textAt } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { type ComponentName, workloadRef } from "../../workloads/components.js";
import type { Findings } from "../agents/findings.js";
import type { ReadIfAllowed } from "./allowed.js";
import type { ComponentStatus, PodCounts } from "./result.js";

/** A workload's status and its pods, which are undefined if they may not be listed. */
export interface Component {
  readonly status: ComponentStatus;
  readonly pods: readonly KubeObject[] | undefined;
}

/** An evicted pod stays Failed long after it was replaced, so it is not counted as an error. */
const EVICTION_REASONS = new Set([
  "Evicted",
  "NodeAffinity",
  "NodeLost",
  "NodeShutdown",
  "Preempting",
  "Shutdown",
  "TaintToleration",
  "Terminated",
  "UnexpectedAdmissionError",
]);

/** Undefined if the workload does not exist. */
export async function readComponent(
  { cluster, namespace }: Installation,
  name: ComponentName,
  signal: AbortSignal,
  ifAllowed: ReadIfAllowed,
): Promise<Component | undefined> {
  const ref = workloadRef(name, namespace);
  const workload = await cluster.get(ref, { signal });
  if (!workload) return undefined;
  const query = { apiVersion: "v1", kind: "Pod", namespace, labelSelector: selectorOf([workload]) };
  const pods = await ifAllowed(`the pods in ${namespace}`, cluster.list(query, { signal }));
  return { status: judgeComponent(ref, workload, pods ?? []), pods };
}

export function absentComponent(ref: ObjectRef, isExpected: boolean): ComponentStatus {
  const errors = isExpected ? ["it does not exist"] : [];
  const state = isExpected ? "error" : "disabled";
  return { state, ref, phases: {}, images: {}, errors, warnings: [] };
}

export function judgeComponent(
  ref: ObjectRef,
  workload: KubeObject,
  allPods: readonly KubeObject[],
): ComponentStatus {
  const pods = allPods.filter((pod) => !pod.metadata.deletionTimestamp);
  const counts = countsOf(workload);
  const readiness = readinessOf(workload);
  const errors = readiness.state === "ready" ? [] : [readiness.reason];
  const warnings: string[] = [];
  // With the OnDelete strategy, a rollout counts as ready although pods are out of date.
  if (readiness.state === "ready" && counts.updated < counts.desired) {
    warnings.push(`${counts.updated} of ${count(counts.desired, "pod")} updated`);
  }
  for (const pod of pods) {
    const finding = judgePod(pod);
    const findings = finding?.isError ? errors : warnings;
    if (finding) findings.push(`Pod ${pod.metadata.name}: ${finding.text}`);
  }
  return {
    state: stateOf({ errors, warnings }),
    ref,
    pods: counts,
    phases: tally(pods.map(phaseOf)),
    images: tally(pods.flatMap(imagesOf)),
    errors,
    warnings,
  };
}

export function withFindings(component: ComponentStatus, found: Findings): ComponentStatus {
  if (component.state === "disabled") return component;
  const errors = [...component.errors, ...found.errors];
  const warnings = [...component.warnings, ...found.warnings];
  return { ...component, state: stateOf({ errors, warnings }), errors, warnings };
}

function stateOf({ errors, warnings }: Findings): ComponentStatus["state"] {
  return errors.length > 0 ? "error" : warnings.length > 0 ? "warning" : "ok";
}

function countsOf(workload: KubeObject): PodCounts {
  const counter = (name: string): number => numberAt(workload, "status", name) ?? 0;
  return workload.kind === "DaemonSet"
    ? {
        desired: counter("desiredNumberScheduled"),
        ready: counter("numberReady"),
        available: counter("numberAvailable"),
        updated: counter("updatedNumberScheduled"),
      }
    : {
        desired: numberAt(workload, "spec", "replicas") ?? 1,
        ready: counter("readyReplicas"),
        available: counter("availableReplicas"),
        updated: counter("updatedReplicas"),
      };
}

function judgePod(pod: KubeObject): { isError: boolean; text: string } | undefined {
  const trouble = podTrouble(pod);
  switch (phaseOf(pod)) {
    case "Pending":
      return { isError: false, text: trouble ?? "it is Pending" };
    case "Failed":
      if (EVICTION_REASONS.has(textAt(pod, "status", "reason") ?? "")) return undefined;
      return { isError: true, text: trouble ?? "it has failed" };
    case "Running":
      if (trueCondition(pod, "Ready")) return undefined;
      return { isError: true, text: trouble ?? "it is running but not ready" };
    default:
      return undefined;
  }
}

function phaseOf(pod: KubeObject): string {
  return textAt(pod, "status", "phase") ?? "Pending";
}

function imagesOf(pod: KubeObject): string[] {
  return listAt(pod, "spec", "containers").flatMap((container) => textAt(container, "image") ?? []);
}

export function tally(words: readonly string[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const word of words.toSorted()) counts.set(word, (counts.get(word) ?? 0) + 1);
  return Object.fromEntries(counts);
}
