const INSTALL_ORDER = `
  PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy
  PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume
  PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding
  ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet Pod
  ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob
  IngressClass Ingress APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration
`
  .trim()
  .split(/\s+/);

/** The order of a release's manifest: the kinds that Helm knows, then the rest by name. */
export function compareKinds(a: string, b: string): number {
  return rankOf(a) - rankOf(b) || Number(a > b) - Number(a < b);
}

function rankOf(kind: string): number {
  const rank = INSTALL_ORDER.indexOf(kind);
  return rank === -1 ? INSTALL_ORDER.length : rank;
}
