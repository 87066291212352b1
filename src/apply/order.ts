import type { KindRef } from "../core/object.js";
import { isBuiltInGroup } from "../discovery/built-in-groups.js";
import { groupKind, groupOf } from "../manifest/ref.js";

export const NAMESPACE = "Namespace";
export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";
export const API_SERVICE = "APIService.apiregistration.k8s.io";

/** Objects of one stage are written at once, and each stage costs a round trip. */
const Stage = {
  definitions: 0,
  /** Accounts, roles, configuration, classes, quotas, claims, Services: every other built-in. */
  prerequisites: 1,
  /** A user without the `bind` verb can bind only roles that exist. */
  bindings: 2,
  workloads: 3,
  aggregatedApis: 4,
  customResources: 5,
  /** Last, where they cannot refuse what they arrive with. */
  gatekeepers: 6,
} as const;

const STAGE_OF_KIND: ReadonlyMap<string, number> = new Map([
  [NAMESPACE, Stage.definitions],
  [CRD, Stage.definitions],
  ["RoleBinding.rbac.authorization.k8s.io", Stage.bindings],
  ["ClusterRoleBinding.rbac.authorization.k8s.io", Stage.bindings],
  // Admission fills in a claim's default class, which may be among the prerequisites.
  ["PersistentVolumeClaim", Stage.bindings],
  ["Ingress.networking.k8s.io", Stage.workloads],
  ["HorizontalPodAutoscaler.autoscaling", Stage.workloads],
  [API_SERVICE, Stage.gatekeepers],
]);

export function isWorkload(ref: KindRef): boolean {
  const group = groupOf(ref.apiVersion);
  if (group === "") return ref.kind === "Pod" || ref.kind === "ReplicationController";
  return group === "apps" || group === "batch";
}

function writeStage(ref: KindRef): number {
  const group = groupOf(ref.apiVersion);
  if (!isBuiltInGroup(group)) return Stage.customResources;
  if (group === "admissionregistration.k8s.io") return Stage.gatekeepers;
  if (isWorkload(ref)) return Stage.workloads;
  return STAGE_OF_KIND.get(groupKind(ref)) ?? Stage.prerequisites;
}

function deleteStage(ref: KindRef): number {
  // Objects cannot be reached once the APIService that serves them has gone.
  return -(groupKind(ref) === API_SERVICE ? Stage.aggregatedApis : writeStage(ref));
}

function inStages<T extends { ref: KindRef }>(
  items: readonly T[],
  stageOf: (ref: KindRef) => number,
): T[][] {
  const stages = items.map((item) => stageOf(item.ref));
  return [...new Set(stages)]
    .sort((a, b) => a - b)
    .map((stage) => items.filter((_, index) => stages[index] === stage));
}

export function inWriteOrder<T extends { ref: KindRef }>(items: readonly T[]): T[][] {
  return inStages(items, writeStage);
}

export function inDeleteOrder<T extends { ref: KindRef }>(items: readonly T[]): T[][] {
  return inStages(items, deleteStage);
}
