import type { KindRef, KubeObject, ObjectRef } from "../core/internal.js";
import { isBuiltInGroup } from "../discovery/internal.js";
import { groupKind, groupOf } from "../manifest/internal.js";

export const NAMESPACE = "Namespace";
export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";
export const API_SERVICE = "APIService.apiregistration.k8s.io";

/** Objects of one stage are written at once, and each stage costs a round trip. */
const Stage = {
  definitions: 0,
  /** Accounts, roles, configuration, classes, quotas, Services: every other built-in. */
  prerequisites: 1,
  /** Objects that go wrong if they are written before a prerequisite. */
  dependants: 2,
  workloads: 3,
  aggregatedApis: 4,
  customResources: 5,
  /** Webhooks and policies come last, so that they cannot refuse the rest of the input. */
  admission: 6,
} as const;

const STAGE_OF_KIND: ReadonlyMap<string, number> = new Map([
  [NAMESPACE, Stage.definitions],
  [CRD, Stage.definitions],
  // A Service's fixed address must lie in a range that exists.
  ["ServiceCIDR.networking.k8s.io", Stage.definitions],
  // A user without the `bind` verb can bind only roles that exist.
  ["RoleBinding.rbac.authorization.k8s.io", Stage.dependants],
  ["ClusterRoleBinding.rbac.authorization.k8s.io", Stage.dependants],
  // Admission fills in a claim's default class, which may be among the prerequisites.
  ["PersistentVolumeClaim", Stage.dependants],
  // A controller overwrites these for as long as their Service has a selector.
  ["Endpoints", Stage.dependants],
  ["EndpointSlice.discovery.k8s.io", Stage.dependants],
  ["Ingress.networking.k8s.io", Stage.workloads],
  ["HorizontalPodAutoscaler.autoscaling", Stage.workloads],
  [API_SERVICE, Stage.admission],
]);

export function isWorkload(ref: KindRef): boolean {
  const group = groupOf(ref.apiVersion);
  if (group === "") return ref.kind === "Pod" || ref.kind === "ReplicationController";
  return group === "apps" || group === "batch";
}

/** The workloads whose pods run now, which leaves out a CronJob. */
export function runsPods(ref: KindRef): boolean {
  return isWorkload(ref) && !["CronJob", "ControllerRevision"].includes(ref.kind);
}

/** Workloads, and the kinds that are written before them. */
export function isUpToWorkloads(ref: KindRef): boolean {
  return writeStage(ref) <= Stage.workloads;
}

interface Placed {
  readonly ref: ObjectRef;
  readonly manifest: KubeObject;
}

/** The ServiceAccount whose token the object is, if it is such a Secret. */
export function accountOfToken({ ref, manifest }: Placed): ObjectRef | undefined {
  if (manifest["type"] !== "kubernetes.io/service-account-token") return undefined;
  const name = manifest.metadata.annotations?.["kubernetes.io/service-account.name"];
  if (!name || groupKind(ref) !== "Secret") return undefined;
  return { apiVersion: "v1", kind: "ServiceAccount", name, namespace: ref.namespace };
}

function writeStage(ref: KindRef): number {
  const group = groupOf(ref.apiVersion);
  if (!isBuiltInGroup(group)) return Stage.customResources;
  if (group === "admissionregistration.k8s.io") return Stage.admission;
  if (isWorkload(ref)) return Stage.workloads;
  return STAGE_OF_KIND.get(groupKind(ref)) ?? Stage.prerequisites;
}

function deleteStage(ref: KindRef): number {
  // Objects cannot be reached once the APIService that serves them has gone.
  return -(groupKind(ref) === API_SERVICE ? Stage.aggregatedApis : writeStage(ref));
}

function inStages<T>(items: readonly T[], stageOf: (item: T) => number): T[][] {
  const stages = items.map(stageOf);
  return [...new Set(stages)]
    .sort((a, b) => a - b)
    .map((stage) => items.filter((_, index) => stages[index] === stage));
}

export function inWriteOrder<T extends Placed>(items: readonly T[]): T[][] {
  return inStages(items, (item) =>
    accountOfToken(item) ? Stage.dependants : writeStage(item.ref),
  );
}

export function inDeleteOrder<T extends { ref: KindRef }>(items: readonly T[]): T[][] {
  return inStages(items, ({ ref }) => deleteStage(ref));
}
