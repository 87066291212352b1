import type { Random } from "../../support/random.js";
import { anyScalar, raw } from "./yaml.js";

export type Fields = Record<string, unknown>;

export interface Manifest extends Fields {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Fields; annotations?: Fields };
}

/** Ordinary entries for the lists of that name. They overlap, so that a patch may meet its like. */
export function entriesOf(random: Random, list: string, app: string): Fields[] {
  const protocol = (): Fields =>
    random.chance(0.6) ? { protocol: random.pick(["TCP", "TCP", "UDP"]) } : {};
  const choices: Record<string, () => Fields[]> = {
    containers: () => ["main", "proxy", "logs"].map((name) => container(random, name, app)),
    initContainers: () => [container(random, "setup", app)],
    env: () => [
      ...["A", "B", "C", "A"]
        .slice(0, random.chance(0.1) ? 4 : 3)
        .map((name) => ({ name, value: anyScalar(random) })),
      { name: "KEY", valueFrom: { secretKeyRef: { name: `${app}-secret`, key: "key" } } },
      { name: "MODE", valueFrom: { configMapKeyRef: { name: `${app}-config`, key: "mode" } } },
    ],
    containerPorts: () =>
      [80, 53, 53, 9090].map((containerPort, i) => ({
        containerPort,
        ...protocol(),
        ...random.someOf({ name: `p${i}` }),
      })),
    servicePorts: () =>
      [80, 53, 53, 443].map((port, i) => ({
        port,
        ...protocol(),
        ...random.someOf({ name: `p${i}`, targetPort: 8080 }),
      })),
    volumeMounts: () =>
      ["config", "data", "certs"].map((name) => ({ name, mountPath: `/${name}` })),
    volumes: () => [
      {
        name: "config",
        configMap: { name: `${app}-config`, ...random.someOf({ defaultMode: raw("0644") }) },
      },
      { name: "certs", secret: { secretName: `${app}-secret` } },
      { name: "data", persistentVolumeClaim: { claimName: app } },
      { name: "scratch", emptyDir: {} },
    ],
    imagePullSecrets: () => [{ name: `${app}-secret` }, { name: "registry" }],
    topologySpreadConstraints: () =>
      ["zone", "host"].map((topologyKey) => ({
        topologyKey,
        whenUnsatisfiable: random.pick(["DoNotSchedule", "ScheduleAnyway"]),
        labelSelector: { matchLabels: { app } },
      })),
    tolerations: () => ["gpu", "spot"].map((key) => ({ key, operator: "Exists" })),
    resourceClaims: () => ["gpu", "nic"].map((name) => ({ name, resourceClaimName: name })),
  };
  const all =
    choices[list]?.() ?? ["x", "y", "z"].map((name) => ({ name, size: anyScalar(random) }));
  const chosen = random.some(all);
  return chosen.length > 0 ? chosen : [random.pick(all)];
}

function container(random: Random, name: string, app: string): Fields {
  return {
    name,
    image: random.pick([
      "nginx",
      "nginx:1.25",
      "example.com:5000/team/app:v1",
      "busybox@sha256:abc1",
    ]),
    ...random.someOf({
      args: ["--mode", "fast"],
      env: entriesOf(random, "env", app),
      envFrom: [{ configMapRef: { name: `${app}-config` } }],
      ports: entriesOf(random, "containerPorts", app),
      volumeMounts: entriesOf(random, "volumeMounts", app),
      resources: random.pick([{ limits: { cpu: "1", memory: "1Gi" } }, {}, raw(""), null]),
    }),
  };
}

function podTemplate(random: Random, app: string): Fields {
  const lists = [
    "initContainers",
    "volumes",
    "imagePullSecrets",
    "topologySpreadConstraints",
    "tolerations",
    "resourceClaims",
  ];
  return {
    metadata: {
      labels: { app },
      ...random.someOf({ annotations: { note: "x" }, creationTimestamp: null }, 0.2),
    },
    spec: {
      containers: entriesOf(random, "containers", app),
      ...random.someOf({ serviceAccountName: app }),
      ...Object.fromEntries(
        random.some(lists, 0.3).map((list) => [list, entriesOf(random, list, app)]),
      ),
    },
  };
}

function workload(random: Random, app: string): Fields {
  const template = podTemplate(random, app);
  return { ...random.someOf({ replicas: 2 }), selector: { matchLabels: { app } }, template };
}

function binding(random: Random, app: string, kind: string, namespace: string | undefined): Fields {
  const account = { kind: "ServiceAccount", name: app, ...(namespace && { namespace }) };
  const others = [
    { kind: "ServiceAccount", name: "default" },
    { kind: "Group", name: app },
    { kind: "ServiceAccount", name: "other", namespace: "far" },
  ];
  return {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: app },
    subjects: [account, ...random.some(others, 0.3)],
  };
}

function customSpec(random: Random, app: string): Fields {
  return {
    size: anyScalar(random),
    parts: entriesOf(random, "parts", app),
    ...random.someOf({
      settings: { level: anyScalar(random), depth: { most: anyScalar(random) } },
      secretRef: { name: `${app}-secret` },
      template: podTemplate(random, app),
      embedded: { apiVersion: "v1", kind: "Pod", ...podTemplate(random, app) },
    }),
  };
}

const RBAC = "rbac.authorization.k8s.io/v1";
const CLUSTER_SCOPED = /^(?:Cluster|Namespace|CustomResource|Validating)/;

/** Objects that refer to each other. Most are named `app`. */
export function application(random: Random, app: string, namespace?: string): Manifest[] {
  const rules = [
    {
      apiGroups: [""],
      resources: ["configmaps"],
      resourceNames: [`${app}-config`],
      verbs: ["get"],
    },
  ];
  const service = { name: app, namespace: namespace ?? "default" };
  const makers: [apiVersion: string, kind: string, body: () => Fields, name?: string][] = [
    ["apps/v1", "Deployment", () => ({ spec: workload(random, app) })],
    [
      "apps/v1",
      "StatefulSet",
      () => ({
        spec: {
          serviceName: app,
          ...workload(random, app),
          ...random.someOf({ volumeClaimTemplates: [{ metadata: { name: "data" } }] }),
        },
      }),
    ],
    ["apps/v1", "DaemonSet", () => ({ spec: workload(random, app) })],
    [
      "batch/v1",
      "CronJob",
      () => ({
        spec: {
          schedule: "* * * * *",
          jobTemplate: { spec: { template: podTemplate(random, app) } },
        },
      }),
    ],
    ["v1", "Pod", () => ({ spec: podTemplate(random, app).spec })],
    [
      "v1",
      "Service",
      () => ({
        spec: {
          ...random.someOf({ selector: { app } }, 0.8),
          ports: entriesOf(random, "servicePorts", app),
        },
      }),
    ],
    [
      "v1",
      "ConfigMap",
      () => ({ data: { mode: "fast", extra: anyScalar(random) } }),
      `${app}-config`,
    ],
    ["v1", "Secret", () => ({ stringData: { key: "open" } }), `${app}-secret`],
    [
      "v1",
      "ServiceAccount",
      () => random.someOf({ imagePullSecrets: [{ name: `${app}-secret` }] }),
    ],
    ["v1", "PersistentVolumeClaim", () => ({ spec: { accessModes: ["ReadWriteOnce"] } })],
    ["v1", "Namespace", () => ({})],
    [RBAC, "Role", () => ({ rules })],
    [
      RBAC,
      "RoleBinding",
      () => binding(random, app, random.pick(["Role", "ClusterRole"]), namespace),
    ],
    [RBAC, "ClusterRole", () => ({ rules })],
    [RBAC, "ClusterRoleBinding", () => binding(random, app, "ClusterRole", namespace)],
    [
      "networking.k8s.io/v1",
      "Ingress",
      () => ({
        spec: {
          defaultBackend: { service: { name: app } },
          tls: [{ secretName: `${app}-secret` }],
        },
      }),
    ],
    [
      "networking.k8s.io/v1",
      "NetworkPolicy",
      () => ({
        spec: { podSelector: { matchLabels: { app } }, ingress: [{ from: [{ podSelector: {} }] }] },
      }),
    ],
    ["policy/v1", "PodDisruptionBudget", () => ({ spec: { selector: { matchLabels: { app } } } })],
    [
      "autoscaling/v2",
      "HorizontalPodAutoscaler",
      () => ({
        spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: app } },
      }),
    ],
    [
      "admissionregistration.k8s.io/v1",
      "ValidatingWebhookConfiguration",
      () => ({ webhooks: [{ name: "check.example.com", clientConfig: { service } }] }),
    ],
    [
      "apiextensions.k8s.io/v1",
      "CustomResourceDefinition",
      () => ({ spec: { conversion: { webhook: { clientConfig: { service } } } } }),
      `${app}s.example.com`,
    ],
    ["example.com/v1", "Widget", () => ({ spec: customSpec(random, app) })],
    [
      "cert-manager.io/v1",
      "ClusterIssuer",
      () => ({ spec: { ca: { secretName: `${app}-secret` } } }),
    ],
  ];
  const chosen = makers.filter(([, kind]) =>
    random.chance(
      kind === "Deployment" ? 0.8 : kind === "Widget" || kind === "Service" ? 0.5 : 0.2,
    ),
  );
  return (chosen.length > 0 ? chosen : makers.slice(0, 1)).map(
    ([apiVersion, kind, body, name = app]) => ({
      apiVersion,
      kind,
      metadata: {
        name,
        ...(namespace && !CLUSTER_SCOPED.test(kind) && { namespace }),
        ...random.someOf({ labels: { app, tier: random.pick(["edge", "core"]) } }),
        ...random.someOf(
          {
            annotations: random.pick([{ owner: "ops" }, { owner: anyScalar(random) }, {}]),
            finalizers: ["a", "b"],
          },
          0.25,
        ),
      },
      ...body(),
    }),
  );
}
