// The fields that kustomize knows without being told. The gaps are its own: it renames a
// ReplicaSet's ConfigMaps and not its ServiceAccount. Filling one would change users' objects.
import type { FieldSpec, Gvk, NameReference } from "./field-spec.js";

/** Reads `Kind`, `version/Kind` and `group/version/Kind`. An empty part matches anything. */
function gvk(text: string): Required<Gvk> {
  const [kind = "", version = "", group = ""] = text.split("/").reverse();
  return { group, version, kind };
}

function fields(kind: string, ...paths: string[]): FieldSpec[] {
  return paths.map((path) => ({ ...gvk(kind), path, create: false }));
}

function created(kind: string, ...paths: string[]): FieldSpec[] {
  return paths.map((path) => ({ ...gvk(kind), path, create: true }));
}

const POD_SPEC: Readonly<Record<string, string>> = {
  Pod: "spec",
  PodTemplate: "template/spec",
  CronJob: "spec/jobTemplate/spec/template/spec",
};

/** The same paths below the pod spec of each kind. */
function inPods(kinds: readonly string[], ...paths: string[]): FieldSpec[] {
  return kinds.flatMap((kind) => {
    const podSpec = POD_SPEC[gvk(kind).kind] ?? "spec/template/spec";
    return fields(kind, ...paths.map((path) => `${podSpec}/${path}`));
  });
}

function inContainers(...paths: string[]): string[] {
  return paths.flatMap((path) => [`containers/${path}`, `initContainers/${path}`]);
}

/** The labels or annotations of an object and of its templates. */
function inMetadata(map: string, statefulSet: string): FieldSpec[] {
  const owners = ["v1/ReplicationController", "Deployment", "ReplicaSet", "DaemonSet"];
  return [
    ...created("", `metadata/${map}`),
    ...[...owners, statefulSet, "batch//Job"].flatMap((kind) =>
      created(kind, `spec/template/metadata/${map}`),
    ),
    ...created("batch//CronJob", `spec/jobTemplate/metadata/${map}`),
    ...created("batch//CronJob", `spec/jobTemplate/spec/template/metadata/${map}`),
  ];
}

export const NAME: readonly FieldSpec[] = fields("", "metadata/name");

export const NAMESPACE: readonly FieldSpec[] = [
  ...created("Namespace", "metadata/name"),
  ...created("apiregistration.k8s.io//APIService", "spec/service/namespace"),
  ...fields(
    "apiextensions.k8s.io//CustomResourceDefinition",
    "spec/conversion/webhook/clientConfig/service/namespace",
  ),
];

export const ANNOTATIONS: readonly FieldSpec[] = inMetadata("annotations", "StatefulSet");

export const OWN_LABELS: readonly FieldSpec[] = created("", "metadata/labels");

export const TEMPLATE_LABELS: readonly FieldSpec[] = [
  ...inMetadata("labels", "apps//StatefulSet"),
  ...created("apps//StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels"),
];

const SCHEDULING_SELECTORS = [
  ...["podAffinity", "podAntiAffinity"].flatMap((affinity) => [
    `affinity/${affinity}/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm`,
    `affinity/${affinity}/requiredDuringSchedulingIgnoredDuringExecution`,
  ]),
  "topologySpreadConstraints",
].map((term) => `${term}/labelSelector/matchLabels`);

export const COMMON_LABELS: readonly FieldSpec[] = [
  ...["v1/Service", "v1/ReplicationController"].flatMap((kind) => created(kind, "spec/selector")),
  ...["Deployment", "ReplicaSet", "DaemonSet", "apps//StatefulSet"].flatMap((kind) =>
    created(kind, "spec/selector/matchLabels"),
  ),
  ...inPods(["apps//Deployment", "apps//StatefulSet"], ...SCHEDULING_SELECTORS),
  ...fields("batch//Job", "spec/selector/matchLabels"),
  ...fields("batch//CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
  ...fields("policy//PodDisruptionBudget", "spec/selector/matchLabels"),
  ...["spec", "spec/ingress/from", "spec/egress/to"].flatMap((peer) =>
    fields("networking.k8s.io//NetworkPolicy", `${peer}/podSelector/matchLabels`),
  ),
  ...TEMPLATE_LABELS,
];

export const IMAGES: readonly FieldSpec[] = ["spec", "spec/template/spec"].flatMap((pod) =>
  ["containers[]/image", "initContainers[]/image", "volumes[]/image/reference"].flatMap((image) =>
    created("", `${pod}/${image}`),
  ),
);

const SCALABLE = ["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"];

export const REPLICAS: readonly FieldSpec[] = SCALABLE.flatMap((kind) =>
  created(kind, "spec/replicas"),
);

const WORKLOADS = ["Deployment", "DaemonSet", "StatefulSet", "Job", "CronJob"];

export const VAR_REFERENCES: readonly FieldSpec[] = [
  ...inPods(
    ["Pod", "ReplicaSet", ...WORKLOADS],
    ...inContainers("args", "command", "env/value", "volumeMounts/mountPath"),
  ),
  ...inPods(["Pod", "ReplicaSet", "Deployment", "DaemonSet", "Job"], "volumes/nfs/server"),
  ...fields("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
  ...fields("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
  ...fields("PersistentVolume", "spec/nfs/server"),
  ...fields("Deployment", "spec/template/metadata/annotations"),
  ...fields("Ingress", "spec/rules/host", "spec/tls/hosts", "spec/tls/secretName"),
  ...fields("Service", "spec/ports/port", "spec/ports/targetPort"),
  ...fields("", "metadata/labels", "metadata/annotations"),
];

function referredToBy(kind: string, ...referrers: FieldSpec[][]): NameReference {
  return { ...gvk(kind), fieldSpecs: referrers.flat() };
}

function ingressAnnotations(...keys: string[]): FieldSpec[] {
  return fields("Ingress", ...keys.map((key) => `metadata/annotations/${key.replace("/", "\\/")}`));
}

const CONFIG_USERS = ["v1/Pod", "PodTemplate", "ReplicaSet", ...WORKLOADS];
const POD_RUNNERS = ["Pod", "ReplicationController", ...WORKLOADS];
const RBAC = "rbac.authorization.k8s.io/";
const ADMISSION = "admissionregistration.k8s.io/";
const RULES = ["Role", "ClusterRole"].flatMap((kind) => fields(kind, "rules/resourceNames"));

export const NAME_REFERENCES: readonly NameReference[] = [
  ...SCALABLE.map((kind) =>
    referredToBy(kind, fields("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")),
  ),
  referredToBy(
    "v1/ConfigMap",
    inPods(CONFIG_USERS, "volumes/configMap/name", "volumes/projected/sources/configMap/name"),
    inPods(
      CONFIG_USERS,
      ...inContainers("env/valueFrom/configMapKeyRef/name", "envFrom/configMapRef/name"),
    ),
    fields("Node", "spec/configSource/configMap"),
    ingressAnnotations("nginx.ingress.kubernetes.io/fastcgi-params-configmap"),
    RULES,
  ),
  referredToBy(
    "v1/Secret",
    inPods(CONFIG_USERS, "volumes/secret/secretName", "volumes/projected/sources/secret/name"),
    inPods(
      CONFIG_USERS,
      ...inContainers("env/valueFrom/secretKeyRef/name", "envFrom/secretRef/name"),
      "imagePullSecrets/name",
    ),
    inPods(["serving.knative.dev/v1/Service"], "containers/env/valueFrom/secretKeyRef/name"),
    // Kustomize lists this twice, so it follows two renames in a row.
    fields("Ingress", "spec/tls/secretName", "spec/tls/secretName"),
    ingressAnnotations(
      "ingress.kubernetes.io/auth-secret",
      "nginx.ingress.kubernetes.io/auth-secret",
      "nginx.ingress.kubernetes.io/auth-tls-secret",
    ),
    fields("ServiceAccount", "imagePullSecrets/name"),
    ["secretName", "adminSecretName", "userSecretName", "secretRef"].flatMap((parameter) =>
      fields("StorageClass", `parameters/${parameter}`),
    ),
    fields("PersistentVolume", "spec/azureFile/secretName"),
    RULES,
  ),
  referredToBy(
    "v1/Service",
    fields("apps//StatefulSet", "spec/serviceName"),
    fields("Ingress", "spec/rules/http/paths/backend/serviceName", "spec/backend/serviceName"),
    fields("Ingress", "spec/rules/http/paths/backend/service/name"),
    fields("Ingress", "spec/defaultBackend/service/name"),
    fields("apiregistration.k8s.io//APIService", "spec/service/name"),
    fields(`${ADMISSION}/ValidatingWebhookConfiguration`, "webhooks/clientConfig/service"),
    fields(`${ADMISSION}/MutatingWebhookConfiguration`, "webhooks/clientConfig/service"),
  ),
  referredToBy(`${RBAC}/Role`, fields(`${RBAC}/RoleBinding`, "roleRef/name")),
  referredToBy(
    `${RBAC}/ClusterRole`,
    fields(`${RBAC}/RoleBinding`, "roleRef/name"),
    fields(`${RBAC}/ClusterRoleBinding`, "roleRef/name"),
  ),
  referredToBy(
    "v1/ServiceAccount",
    fields(`${RBAC}/RoleBinding`, "subjects"),
    fields(`${RBAC}/ClusterRoleBinding`, "subjects"),
    inPods(POD_RUNNERS, "serviceAccountName"),
  ),
  referredToBy(
    "v1/PersistentVolumeClaim",
    inPods(POD_RUNNERS, "volumes/persistentVolumeClaim/claimName"),
  ),
  referredToBy(
    "v1/PersistentVolume",
    fields("PersistentVolumeClaim", "spec/volumeName"),
    fields("ClusterRole", "rules/resourceNames"),
  ),
  referredToBy(
    "storage.k8s.io/v1/StorageClass",
    fields("PersistentVolume", "spec/storageClassName"),
    fields("PersistentVolumeClaim", "spec/storageClassName"),
    fields("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
  ),
  referredToBy("scheduling.k8s.io/v1/PriorityClass", inPods(POD_RUNNERS, "priorityClassName")),
  // IngressClass is missing because kustomize's entry for it names a group that no object has.
  referredToBy(
    `${ADMISSION}/ValidatingAdmissionPolicy`,
    fields(`${ADMISSION}/ValidatingAdmissionPolicyBinding`, "spec/policyName"),
  ),
];
