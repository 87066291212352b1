import type { Gvk } from "./field-spec.js";

/** Kinds that others depend on, which kustomize puts first. */
export const FIRST_KINDS: readonly string[] = [
  "Namespace",
  "ResourceQuota",
  "StorageClass",
  "CustomResourceDefinition",
  "ServiceAccount",
  "PodSecurityPolicy",
  "Role",
  "ClusterRole",
  "RoleBinding",
  "ClusterRoleBinding",
  "ConfigMap",
  "Secret",
  "Endpoints",
  "Service",
  "LimitRange",
  "PriorityClass",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "Deployment",
  "StatefulSet",
  "CronJob",
  "PodDisruptionBudget",
];

export const LAST_KINDS: readonly string[] = [
  "MutatingWebhookConfiguration",
  "ValidatingWebhookConfiguration",
];

const RANKS = new Map([
  ...FIRST_KINDS.map((kind, index) => [kind, index - FIRST_KINDS.length] as const),
  ...LAST_KINDS.map((kind, index) => [kind, index + 1] as const),
]);

/** Among kinds of one rank, a part that is left out comes last. */
export function compareKinds(a: Gvk, b: Gvk): number {
  const rank = ({ kind = "" }: Gvk): number => RANKS.get(kind) ?? 0;
  const text = ({ group, version, kind }: Gvk): string =>
    `${group || "~G"}_${version || "~V"}_${kind || "~K"}`;
  return rank(a) - rank(b) || Number(text(a) > text(b)) - Number(text(a) < text(b));
}
