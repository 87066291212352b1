import { podTrouble, readinessOf, trueCondition } from "../../../apply/internal.js";
import { count, type KubeObject, type ObjectRef } from "../../../core/internal.js";
import { listAt, numberAt, textAt } from "../../../manifest/internal.js";
import type { ComponentStatus, PodCounts } from "./status.js";

/** A pod that its node turned out stays Failed until it is collected, long after it was replaced. */
const TURNED_OUT = new Set([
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
  // With the OnDelete strategy, a rollout is as done as it will ever be by itself.
  if (readiness.state === "ready" && counts.updated < counts.desired) {
    warnings.push(`${counts.updated} of ${count(counts.desired, "pod")} updated`);
  }
  for (const pod of pods) {
    const finding = judgePod(pod);
    const findings = finding?.isError ? errors : warnings;
    if (finding) findings.push(`Pod ${pod.metadata.name}: ${finding.text}`);
  }
  return {
    state: errors.length > 0 ? "error" : warnings.length > 0 ? "warning" : "ok",
    ref,
    pods: counts,
    phases: tally(pods.map(phaseOf)),
    images: tally(pods.flatMap(imagesOf)),
    errors,
    warnings,
  };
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
      if (TURNED_OUT.has(textAt(pod, "status", "reason") ?? "")) return undefined;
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

function tally(words: readonly string[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const word of words.toSorted()) counts.set(word, (counts.get(word) ?? 0) + 1);
  return Object.fromEntries(counts);
}
