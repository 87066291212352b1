import { describe, expect, it, type TestContext, vi } from "vitest";
import { KubewrightError } from "kubewright";
import { Helm } from "kubewright/helm";
import { chartOf } from "../helm/release/support.js";
import { useCluster } from "../support/cluster.js";
import { claim, workload } from "./wait/support.js";
import {
  actionsOf,
  applierFor,
  crdVersion,
  deadlineAfter,
  failureOf,
  widget,
  widgetCrd,
} from "./write/objects.js";

const local = useCluster({ nodes: 2 });

const PROBE = { readinessProbe: { tcpSocket: { port: 80 } } };
const ON_FIRST_NODE = { nodeSelector: { "kubernetes.io/hostname": "node-1" } };

async function begin({ onTestFinished }: TestContext) {
  const namespace = await local.namespace();
  const { applier, cluster, events } = applierFor(local, onTestFinished);
  const pods = () => local.api.list(`/api/v1/namespaces/${namespace}/pods`);
  return {
    namespace,
    applier,
    cluster,
    events,
    pods,
    podUids: async () => (await pods()).map(({ metadata }) => metadata.uid),
    helm: new Helm(cluster),
    /** A workload or a bare Pod. */
    make(kind, name, container: object = PROBE, podSpec = {}, spec = {}) {
      const containers = [{ name: "app", image: "app:1", ...container }];
      const object = workload(kind, namespace, name, spec, { containers, ...podSpec });
      if (kind !== "Pod") return object;
      return { apiVersion: "v1", kind, metadata: object.metadata, spec: object.spec.template.spec };
    },
    async limit(hard) {
      const metadata = { name: "limit", namespace };
      const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard } };
      await local.api.create(quota);
      await eventually(async () => (await local.api.get(quota)).status.used);
    },
    /** A client for a user who may do anything to these resources, in the namespace alone. */
    async userOf(...resources: string[]) {
      const rbac = {
        apiVersion: "rbac.authorization.k8s.io/v1",
        metadata: { name: "user", namespace },
      };
      await local.api.create({
        ...rbac,
        kind: "Role",
        rules: [{ apiGroups: ["*"], resources, verbs: ["*"] }],
      });
      await local.api.create({
        ...rbac,
        kind: "RoleBinding",
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "user" },
        subjects: [{ kind: "ServiceAccount", name: "user", namespace }],
      });
      const token = await local.serviceAccountToken(namespace, "user");
      return applierFor(
        { kubeconfig: local.kubeconfigWith({ credentials: { token } }) },
        onTestFinished,
      );
    },
  };
}

const eventually = (check) => vi.waitUntil(check, { timeout: 40_000, interval: 50 });
const core = (kind, name, namespace, rest = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace, ...metadata },
  ...rest,
});
const summaryOf = ({ changes }) => changes.map(({ action, ref }) => `${action} ${ref.name}`);

describe.concurrent("a pod with no readiness probe", () => {
  /** Once a wait holds the pods back they crash, and once it notices that, time runs out. */
  function crashWhenHeld({ cluster, namespace }) {
    const deadline = new AbortController();
    let isCrashing = false;
    cluster.on("waiting", ({ reason }) => {
      if (!reason.includes("minReadyMs")) {
        if (isCrashing) deadline.abort(new KubewrightError("TIMEOUT", "Timed out."));
      } else if (!isCrashing) {
        isCrashing = true;
        local.kubelet.addRule((pod) =>
          pod.metadata.namespace === namespace ? "crashLoop" : undefined,
        );
      }
    });
    return deadline.signal;
  }

  it.for(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod"])(
    "does not roll out a %s by being Ready for a moment",
    async (kind, context) => {
      const site = await begin(context);
      const object = site.make(kind, "web", {}, ON_FIRST_NODE);
      const signal = crashWhenHeld(site);
      const error = await failureOf(site.applier.apply([object], { signal, minReadyMs: 600_000 }));
      expect(error.message).toContain("CrashLoopBackOff");
    },
  );

  it("is held back by default, in a release, and not again once it is unchanged", async (context) => {
    const { helm, make, namespace, events } = await begin(context);
    const release = {
      name: "web",
      namespace,
      chart: chartOf({ "web.yaml": make("Deployment", "web", {}) }),
    };
    const isHeld = () =>
      events.splice(0).some((event) => JSON.stringify(event).includes("5000 ms"));
    await helm.install(release);
    expect(isHeld()).toBe(true);
    await helm.install(release);
    expect(isHeld()).toBe(false);
  });

  it("is held back by a retry that finds it Ready between two crashes", async (context) => {
    const site = await begin(context);
    const objects = [site.make("Deployment", "web", {})];
    await site.applier.apply(objects, { minReadyMs: 0 });
    const [pod] = await site.pods();
    const { containerStatuses } = pod!.status;
    await local.api.setStatus(
      { ...pod!, apiVersion: "v1", kind: "Pod" },
      {
        containerStatuses: [{ ...containerStatuses[0], restartCount: 2 }],
      },
    );
    const signal = deadlineAfter(site.cluster, /after 2 restarts/);
    expect((await failureOf(site.applier.apply(objects, { signal }))).code).toBe("TIMEOUT");
  });

  it("is held back for a user who may not list pods", async (context) => {
    const site = await begin(context);
    const { applier, cluster } = await site.userOf("deployments");
    const signal = crashWhenHeld({ ...site, cluster });
    const objects = [site.make("Deployment", "web", {})];
    const error = await failureOf(applier.apply(objects, { signal, minReadyMs: 600_000 }));
    expect(error.message).toContain("0 of 1 pod available");
  });

  it("is not held back in a Job, a hook, or under minReadySeconds", async (context) => {
    const { helm, make, namespace } = await begin(context);
    const hook = make("Deployment", "hook", {});
    hook.metadata.annotations = { "helm.sh/hook": "pre-install" };
    const chart = chartOf({
      "hook.yaml": hook,
      "job.yaml": make("Job", "job", {}),
      "own.yaml": make("Deployment", "own", {}, {}, { minReadySeconds: 1 }),
      "probed.yaml": make("Deployment", "probed"),
    });
    const result = await helm.install({ name: "web", namespace, chart, minReadyMs: 600_000 });
    expect(actionsOf(result)).toEqual(["create", "create", "create"]);
  });
});

describe.concurrent("an object that a controller would delete", () => {
  const tokenOf = (namespace, annotations = {}) =>
    core(
      "Secret",
      "token",
      namespace,
      { type: "kubernetes.io/service-account-token" },
      {
        annotations: { "kubernetes.io/service-account.name": "robot", ...annotations },
      },
    );

  it("is a token that is written only after its account", async (context) => {
    const namespace = await local.namespace();
    const proxy = await local.proxy();
    const accountsSeen: unknown[] = [];
    const account = core("ServiceAccount", "robot", namespace);
    proxy.setRule(async ({ isWrite, path }) => {
      if (isWrite && path.includes("/secrets/")) accountsSeen.push(await local.api.get(account));
      else if (isWrite) await new Promise((resolve) => setTimeout(resolve, 500));
      return undefined;
    });
    await applierFor(proxy, context.onTestFinished).applier.apply([tokenOf(namespace), account]);
    expect(accountsSeen).toMatchObject([{ kind: "ServiceAccount" }]);
    await eventually(async () => (await local.api.get(tokenOf(namespace))).data?.token);
  });

  it("is refused if it is the token of a missing or an earlier account", async (context) => {
    const { applier, namespace } = await begin(context);
    expect((await failureOf(applier.apply([tokenOf(namespace)]))).message).toContain(
      "robot does not exist",
    );
    const stale = tokenOf(namespace, { "kubernetes.io/service-account.uid": "earlier" });
    const error = await failureOf(
      applier.apply([stale, core("ServiceAccount", "robot", namespace)]),
    );
    expect(error.message).toContain("token of an earlier");
  });

  it("is refused if its owner is gone, and written if it is not", async (context) => {
    const { applier, namespace } = await begin(context);
    const owner = await local.api.create(core("ConfigMap", "owner", namespace));
    const child = (uid) =>
      core(
        "ConfigMap",
        "child",
        namespace,
        {},
        {
          ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }],
        },
      );
    expect((await failureOf(applier.apply([child("earlier")]))).message).toContain(
      "ownerReferences",
    );
    expect(actionsOf(await applier.apply([child(owner.metadata.uid)]))).toEqual(["create"]);
  });
});

it.concurrent(
  "writes workloads while another Namespace is still being deleted",
  async (context) => {
    const { applier, make } = await begin(context);
    const home = core("Namespace", "held", undefined);
    await local.api.create({
      ...home,
      metadata: { name: "held", finalizers: ["example.com/agent"] },
    });
    await local.api.delete(home);
    const agent = make("DaemonSet", "agent");
    const applied = applier.apply([home, core("ConfigMap", "settings", "held"), agent]);
    await eventually(() => local.api.get(agent));
    await local.api.patch(home, { metadata: { finalizers: null } });
    expect(actionsOf(await applied)).toEqual(["create", "create", "create"]);
  },
);

describe.concurrent("a dropped workload", () => {
  const requesting = (cpu) => ({ ...PROBE, resources: { requests: { cpu } } });

  it.for(["Deployment", "StatefulSet", "Pod"])(
    "goes early if it holds the quota that a %s needs",
    async (kind, context) => {
      const { applier, make, namespace, limit } = await begin(context);
      await limit({ pods: "1" });
      await applier.apply([make(kind, "old")], { set: "shop", namespace });
      const result = await applier.apply([make(kind, "new")], { set: "shop", namespace });
      expect(summaryOf(result)).toEqual(["create new", "delete old"]);
      expect(result.warnings.join()).toMatch(/old was pruned early: it held the quota limit/);
    },
  );

  it("goes early from a release, and alone, if it holds the host port", async (context) => {
    const { helm, make, namespace } = await begin(context);
    const port = { ...PROBE, ports: [{ containerPort: 80, hostPort: 8080 }] };
    const release = { name: "shop", namespace };
    await helm.install({
      ...release,
      chart: chartOf({
        "a.yaml": make("DaemonSet", "old", port),
        "b.yaml": make("Deployment", "other"),
      }),
    });
    const chart = chartOf({ "a.yaml": make("DaemonSet", "new", port) });
    const result = await helm.install({ ...release, chart });
    expect(summaryOf(result)).toEqual(["create new", "delete old", "delete other"]);
    expect(result.warnings).toEqual([expect.stringContaining("the host port 8080/TCP")]);
  });

  it("goes early if it holds a volume that only one pod may use", async (context) => {
    await local.skipBefore(29, context);
    const { applier, make, namespace } = await begin(context);
    const data = claim(namespace, "data", namespace);
    data.spec.accessModes = ["ReadWriteOncePod"];
    const { accessModes } = data.spec;
    const csi = { driver: "disk.example.com", volumeHandle: namespace };
    const spec = { accessModes, storageClassName: namespace, capacity: { storage: "1Gi" }, csi };
    await local.api.create(core("PersistentVolume", namespace, undefined, { spec }));
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
    const apply = (name) =>
      applier.apply([data, make("Deployment", name, PROBE, { volumes })], {
        set: "shop",
        namespace,
      });
    await apply("old");
    expect((await apply("new")).warnings.join()).toContain("the volume of the claim data");
  });

  it("goes early if its volume is attached to another node", async (context) => {
    const { applier, make, namespace, pods } = await begin(context);
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
    const apply = (name, nodeName) =>
      applier.apply([make("Deployment", name, PROBE, { volumes, nodeName })], {
        set: "shop",
        namespace,
      });
    await apply("old", "node-1");
    const attach = local.kubelet.addRule(({ metadata, spec }) =>
      metadata.namespace === namespace && spec.nodeName === "node-2" ? "pending" : undefined,
    );
    const applied = apply("new", "node-2");
    const { metadata } = await eventually(async () =>
      (await pods()).find((pod) => pod.metadata.name.startsWith("new")),
    );
    await local.api.create(
      core("Event", "attach", namespace, {
        involvedObject: { kind: "Pod", namespace, name: metadata.name, uid: metadata.uid },
        reason: "FailedAttachVolume",
        message: 'Multi-Attach error for volume "disk" Volume is already used by pod(s) old',
      }),
    );
    await eventually(async () => (await pods()).length === 1);
    attach();
    expect((await applied).warnings.join()).toContain("the volume of the claim data");
  });

  it("goes early if an anti-affinity keeps the new one off its node", async (context) => {
    const { applier, make, namespace } = await begin(context);
    const labelSelector = { matchExpressions: [{ key: "app", operator: "Exists" }] };
    const terms = [{ labelSelector, topologyKey: "kubernetes.io/hostname" }];
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } };
    const apply = (name) =>
      applier.apply([make("Deployment", name, PROBE, { affinity, ...ON_FIRST_NODE })], {
        set: "shop",
        namespace,
      });
    await apply("old");
    expect((await apply("new")).warnings.join()).toContain("anti-affinity");
  });

  it.for([
    ["the quota would still be too small", requesting("2"), {}],
    ["it is marked to be kept", requesting("1"), { "kubewright.dev/keep": "true" }],
  ] as const)("stays if %s", async ([, container, annotations], context) => {
    const { applier, make, namespace, limit } = await begin(context);
    await limit({ "requests.cpu": "1500m" });
    const old = make("Deployment", "old", requesting("1"));
    old.metadata.annotations = annotations;
    await applier.apply([old], { set: "shop", namespace });
    const next = [make("Deployment", "new", container)];
    const error = await failureOf(applier.apply(next, { set: "shop", namespace, timeoutMs: 6000 }));
    expect(error.code).toBe("TIMEOUT");
    expect(await local.api.get(old)).toBeDefined();
  });
});

describe.concurrent("a custom resource whose CRD shows Ready", () => {
  function define(group, kind) {
    const version = crdVersion("v1");
    version.subresources = { status: {} };
    version.additionalPrinterColumns = [
      { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    ];
    version.schema.openAPIV3Schema.properties.status = {
      type: "object",
      "x-kubernetes-preserve-unknown-fields": true,
      ...(group.endsWith("fluxcd.io") && { default: { observedGeneration: -1 } }),
    };
    const plural = `${kind.toLowerCase()}s`;
    const crd = widgetCrd(group, { versions: [version] });
    crd.metadata.name = `${plural}.${group}`;
    crd.spec.names = { kind, plural };
    return crd;
  }

  it("is ready if Flux never reports on it, and otherwise names readinessRules", async (context) => {
    const { applier, cluster, namespace } = await begin(context);
    const group = "source.toolkit.fluxcd.io";
    const crd = define(group, "HelmRepository");
    const apply = (spec, signal?) =>
      applier.apply([crd, { ...widget(group, spec), kind: "HelmRepository" }], {
        namespace,
        signal,
      });
    expect((await apply({ type: "oci" })).warnings).toEqual([]);
    expect((await apply({ suspend: true })).warnings.join()).toContain("suspended");
    const error = await failureOf(
      apply({ type: "default" }, deadlineAfter(cluster, /controller has not seen/)),
    );
    expect(error.message).toContain("give HelmRepository a rule in readinessRules");
  });

  it("is waited for by a user who may not read the CRD", async (context) => {
    const site = await begin(context);
    await site.applier.apply([define("tenant.example.com", "Widget")]);
    const { applier, cluster } = await site.userOf("widgets");
    const options = {
      namespace: site.namespace,
      signal: deadlineAfter(cluster, /no Ready condition/),
    };
    const error = await failureOf(applier.apply([widget("tenant.example.com")], options));
    expect(error.message).toContain("readinessRules");
  });
});

it.concurrent(
  "tells by Events whether a claim of an unreadable class awaits a pod",
  async (context) => {
    const { namespace, userOf } = await begin(context);
    await local.api.create({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "lazy" },
      provisioner: "disk.example.com",
      volumeBindingMode: "WaitForFirstConsumer",
    });
    const { applier } = await userOf("persistentvolumeclaims", "events");
    expect((await applier.apply([claim(namespace, "lazy", "lazy")])).warnings).toEqual([]);
    const stuck = applier.apply([claim(namespace, "stuck", "missing")], { timeoutMs: 3000 });
    expect((await failureOf(stuck)).code).toBe("TIMEOUT");
  },
);

describe.concurrent("a replacement", () => {
  async function withDatabase(context: TestContext) {
    await local.skipBefore(27, context);
    const site = await begin(context);
    const { namespace, make } = site;
    const database = (storage, spec = {}) => {
      const template = {
        ...claim(undefined, "data", "").spec,
        resources: { requests: { storage } },
      };
      // A pod that names its node needs no scheduler, and so no bound claim.
      return make(
        "StatefulSet",
        "db",
        PROBE,
        { nodeName: "node-1" },
        {
          serviceName: "db",
          persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
          volumeClaimTemplates: [{ metadata: { name: "data" }, spec: template }],
          ...spec,
        },
      );
    };
    const claims = async () =>
      (await local.api.list(`/api/v1/namespaces/${namespace}/persistentvolumeclaims`))
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(({ metadata }) => metadata.uid);
    return { ...site, database, claims };
  }

  it("leaves a StatefulSet's claims and pods, and an autoscaler's count", async (context) => {
    const { applier, database, claims, podUids, namespace } = await withDatabase(context);
    await applier.apply([database("1Gi")]);
    const scale = `/apis/apps/v1/namespaces/${namespace}/statefulsets/db/scale?fieldManager=autoscaler`;
    await local.api.patch(scale, { spec: { replicas: 2 } });
    await applier.apply([database("1Gi")]);
    const before = [await claims(), await podUids()];
    expect(before.flat()).toHaveLength(4);
    expect(actionsOf(await applier.apply([database("2Gi")], { replace: true }))).toEqual([
      "replace",
    ]);
    expect(actionsOf(await applier.apply([database("2Gi")]))).toEqual(["unchanged"]);
    expect([await claims(), await podUids()]).toEqual(before);
  });

  it("leaves the claims where the pods cannot stay, in a release too", async (context) => {
    const { helm, database, claims, pods, namespace } = await withDatabase(context);
    const install = (object) =>
      helm.install({ name: "db", namespace, replace: true, chart: chartOf({ "db.yaml": object }) });
    await install(database("1Gi"));
    const before = await claims();
    const relabelled = database("1Gi", { selector: { matchLabels: { app: "next" } } });
    relabelled.spec.template.metadata = { labels: { app: "next" } };
    await install(relabelled);
    expect(await pods()).toMatchObject([{ metadata: { labels: { app: "next" } } }]);
    expect(await claims()).toEqual(before);
  });

  it("leaves a claim that the object owns", async (context) => {
    const { applier, namespace } = await begin(context);
    const anchor = (key) =>
      core("ConfigMap", "anchor", namespace, { immutable: true, data: { key } });
    const { uid } = (await local.api.apply(anchor("a"), "kubewright")).metadata;
    const data = claim(namespace, "data", "");
    data.metadata.ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "anchor", uid }];
    await local.api.create(data);
    await applier.apply([anchor("b")], { replace: true, force: true });
    expect((await local.api.get(data)).metadata).not.toHaveProperty("ownerReferences");
  });

  it("is not refused for a claim whose own owner is on its way out", async (context) => {
    const { applier, namespace } = await begin(context);
    const leaving = core("ConfigMap", "leaving", namespace, {});
    leaving.metadata.finalizers = ["example.com/hold"];
    const { uid } = (await local.api.create(leaving)).metadata;
    const data = claim(namespace, "data", "");
    data.metadata.ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "leaving", uid }];
    await local.api.create(data);
    await local.kubectl(["delete", "configmap/leaving", "-n", namespace, "--wait=false"]);
    const runner = (completions) => ({
      ...core("Job", "runner", namespace, job(completions)),
      apiVersion: "batch/v1",
    });
    const options = { replace: true, waitForRollout: false };
    await applier.apply([runner(2)], options);
    expect(actionsOf(await applier.apply([runner(3)], options))).toEqual(["replace"]);
  });

  it("is refused for a volume that a claim uses", async (context) => {
    const { applier, namespace } = await begin(context);
    const volume = (path) =>
      core("PersistentVolume", namespace, undefined, {
        spec: {
          accessModes: ["ReadWriteOnce"],
          capacity: { storage: "1Gi" },
          claimRef: { namespace, name: "data" },
          hostPath: { path },
        },
      });
    await applier.apply([volume("/a"), claim(namespace, "data", "")], { waitForRollout: false });
    const error = await failureOf(
      applier.apply([volume("/b")], { replace: true, timeoutMs: 20_000 }),
    );
    expect(error.message).toContain("it is the volume of PersistentVolumeClaim");
    expect((await local.api.get(volume("/a"))).metadata.deletionTimestamp).toBeUndefined();
  });

  const app = { name: "app", image: "app:1" };
  const pod = (spec) => ({ spec: { containers: [app], nodeSelector: { absent: "a" }, ...spec } });
  const gate = (name) => ({ schedulingGates: [{ name }] });
  const job = (completions) => ({
    spec: {
      completionMode: "Indexed",
      completions,
      suspend: true,
      template: pod({ restartPolicy: "Never" }),
    },
  });
  const storage = (more) => ({ provisioner: "example.com/a", ...more });
  const service = (spec) => ({ spec: { ports: [{ port: 80 }], ...spec } });
  const balancer = (loadBalancerClass) => service({ type: "LoadBalancer", loadBalancerClass });
  const binding = (name) => ({
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
  });

  it.for([
    ["scheduling.k8s.io/v1", "PriorityClass", { value: 1 }, { value: 2 }],
    ["v1", "Pod", pod({}), pod({ containers: [app, { ...app, name: "second" }] })],
    ["v1", "Pod", pod({}), pod({ containers: [{ ...app, args: ["-v"] }] })],
    ["v1", "Pod", pod({ activeDeadlineSeconds: 600 }), pod({ activeDeadlineSeconds: 900 })],
    ["v1", "Pod", pod({ activeDeadlineSeconds: 600 }), pod({})],
    ["v1", "Pod", pod({ tolerations: [{ key: "a" }] }), pod({ tolerations: [{ key: "b" }] })],
    ["v1", "Pod", pod(gate("a")), pod(gate("b"))],
    ["v1", "Pod", pod(gate("a")), pod({ ...gate("a"), nodeSelector: { absent: "b" } })],
    ["batch/v1", "Job", job(2), job(3)],
    [
      "v1",
      "Node",
      {
        spec: { providerID: "a", unschedulable: true, taints: [{ key: "a", effect: "NoExecute" }] },
      },
      {
        spec: { providerID: "b", unschedulable: true, taints: [{ key: "a", effect: "NoExecute" }] },
      },
    ],
    ["v1", "Service", service({}), service({ clusterIP: "None" })],
    ["v1", "Service", balancer("example.com/a"), balancer("example.com/b")],
    ["v1", "Secret", { type: "a" }, { type: "b" }],
    [
      "v1",
      "ResourceQuota",
      { spec: { scopes: ["Terminating"] } },
      { spec: { scopes: ["BestEffort"] } },
    ],
    ["storage.k8s.io/v1", "StorageClass", storage({}), storage({ reclaimPolicy: "Retain" })],
    ["storage.k8s.io/v1", "CSIDriver", { spec: {} }, { spec: { attachRequired: false } }],
    ["node.k8s.io/v1", "RuntimeClass", { handler: "a" }, { handler: "b" }],
    [
      "networking.k8s.io/v1",
      "IngressClass",
      { spec: { controller: "a.io/a" } },
      { spec: { controller: "a.io/b" } },
    ],
    ["discovery.k8s.io/v1", "EndpointSlice", { addressType: "IPv4" }, { addressType: "IPv6" }],
    ["rbac.authorization.k8s.io/v1", "RoleBinding", binding("a"), binding("b")],
  ] as const)(
    "follows a refused change of a %s %s (%#)",
    async ([apiVersion, kind, before, after], context) => {
      if (JSON.stringify(before).includes("Gates")) await local.skipBefore(27, context);
      const { applier, namespace } = await begin(context);
      const apply = (content, replace?) =>
        applier.apply([{ apiVersion, kind, metadata: { name: namespace }, ...content }], {
          namespace,
          replace,
          waitForRollout: false,
        });
      await apply(before);
      expect((await failureOf(apply(after))).code).toBe("IMMUTABLE_FIELD");
      expect(actionsOf(await apply(after, true))).toEqual(["replace"]);
    },
  );
});
