import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { refOf } from "../../../src/manifest/object.js";
import { startFaultProxy } from "../../../tools/local-cluster/fault-proxy.js";
import { tooManyRequests } from "../../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../../support/cluster.js";
import { claim, eventually, image, session, settled, workload } from "./support.js";

// With no controllers, the tests write each status themselves.
const local = useSharedCluster();

async function begin(context, waiterOptions?) {
  return {
    namespace: await local.namespace(),
    ...session(context, { kubeconfig: local.kubeconfig }, waiterOptions),
  };
}

const pods = (observedGeneration, available, replicas = 1) => ({
  observedGeneration,
  replicas,
  updatedReplicas: replicas,
  readyReplicas: available,
  availableReplicas: available,
});
const condition = (type, status, rest = {}) => ({ conditions: [{ type, status, ...rest }] });
const plain = (kind, namespace, name, metadata = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace, ...metadata },
});
const held = { finalizers: ["example.com/hold"] };
const release = (object) => local.api.patch(object, { metadata: { finalizers: null } });
const widget = (namespace, name = "w") => ({
  apiVersion: `${namespace}.example.com/v1`,
  kind: "Widget",
  metadata: { name, namespace },
});

function definition(namespace, showsReady = false) {
  const group = `${namespace}.example.com`;
  const column = {
    name: "Ready",
    type: "string",
    jsonPath: '.status.conditions[?(@.type=="Ready")].status',
  };
  const version = {
    name: "v1",
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: showsReady ? [column] : [],
    schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [version],
    },
  };
}

async function install(crd) {
  await local.api.apply(crd);
  await eventually(
    async () => (await local.api.request("GET", `/apis/${crd.spec.group}/v1`)).status === 200,
  );
}

async function complete(job) {
  const time = "2026-01-01T00:00:00Z";
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  await local.api.setStatus(job, {
    conditions,
    succeeded: 1,
    startTime: time,
    completionTime: time,
  });
}

const remove = (object) => local.api.delete(object, { propagationPolicy: "Background" });

describe.concurrent("rollout", () => {
  it("trusts neither success nor failure from an older generation", async (context) => {
    const { namespace, apply, rollout, hears, events } = await begin(context);
    const first = await apply(workload("Deployment", namespace, "web"));
    const late = condition("Progressing", "False", { reason: "ProgressDeadlineExceeded" });
    await local.api.setStatus(first, { ...pods(1, 1), ...late });

    const result = rollout(
      await apply(workload("Deployment", namespace, "web", {}, image("app:2"))),
    );
    await hears("has not seen the latest change");
    await local.api.setStatus(first, pods(2, 0));
    await hears("0 of 1 pod available");
    await local.api.setStatus(first, pods(2, 1));
    expect((await result).status.observedGeneration).toBe(2);
    expect(events.at(-1)).toMatchObject({ type: "waited", outcome: "done", ref: refOf(first) });
  });

  it("finishes a partitioned StatefulSet, and holds an OnDelete one until its pods are ready", async (context) => {
    const { namespace, apply, rollout, hears } = await begin(context);
    const make = (name, updateStrategy) =>
      apply(
        workload("StatefulSet", namespace, name, {
          replicas: 3,
          serviceName: name,
          updateStrategy,
        }),
      );
    const sets = [
      await make("a", { rollingUpdate: { partition: 3 } }),
      await make("b", { type: "OnDelete" }),
    ];
    const results = sets.map((set) => rollout(set));
    await local.api.setStatus(sets[0], { ...pods(1, 3, 3), updatedReplicas: 0 });
    await local.api.setStatus(sets[1], { ...pods(1, 0, 3), updatedReplicas: 0 });
    expect((await results[0]).kind).toBe("StatefulSet");
    await hears("0 of 3 pods available");
    await local.api.setStatus(sets[1], { readyReplicas: 3, availableReplicas: 3 });
    expect((await results[1]).status.readyReplicas).toBe(3);
  });

  it("counts a Job that completed and was deleted before its wait began", async (context) => {
    const { namespace, waiter, signal, apply, rollout } = await begin(context);
    const job = workload("Job", namespace, "migrate");
    await waiter.beforeWrite(refOf(job), signal);
    const applied = await apply(job);
    await complete(job);
    await remove(job);
    expect((await rollout(applied)).status.succeeded).toBe(1);
  });

  it("does not take a Job's predecessor for the Job", async (context) => {
    const { namespace, waiter, signal, apply, rollout } = await begin(context);
    const job = workload("Job", namespace, "hook");
    await waiter.beforeWrite(refOf(job), signal);
    const old = await apply(job);
    await complete(job);
    await rollout(old);
    await remove(job);
    const result = rollout(await apply(job));
    await remove(job);
    expect(await result).toMatchObject({
      code: "WAIT_FAILED",
      message: expect.stringContaining("was deleted"),
    });
  });

  it("fails when the object is deleted, before or after the watch opens", async (context) => {
    const { namespace, apply, rollout, hears } = await begin(context);
    const [early, late, unseen] = await Promise.all(
      ["a", "b", "c"].map((name) => apply(workload("Deployment", namespace, name))),
    );
    await remove(early);
    await remove(unseen);
    const results = [rollout(early), rollout(late)];
    await local.api.setStatus(late, pods(1, 0));
    await hears("0 of 1 pod available");
    await remove(late);
    for (const error of await Promise.all([...results, rollout(unseen)])) {
      expect(error).toMatchObject({
        code: "WAIT_FAILED",
        message: expect.stringContaining("was deleted"),
      });
    }
  });

  it("shares one watch among many objects, and narrows it for one", async (context) => {
    const { namespace, cluster, signal, apply, rollout } = await begin(context);
    const watch = vi.spyOn(cluster, "watch");
    const objects = await Promise.all(
      Array.from({ length: 41 }, (_, index) =>
        apply(workload("Deployment", namespace, `web-${index}`)),
      ),
    );
    const finish = (some) =>
      Promise.all(
        some.map(
          async (object) =>
            (await Promise.all([rollout(object), local.api.setStatus(object, pods(1, 1))]))[0].kind,
        ),
      );
    expect(await finish(objects.slice(0, 1))).toEqual(["Deployment"]);
    expect(await finish(objects.slice(1))).toEqual(Array(40).fill("Deployment"));
    expect(watch.mock.calls.map(([query]) => query.name)).toEqual(["web-0", undefined]);
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  it("asks nothing about what is ready as written", async (context) => {
    const { rollout, events } = session(context, { kubeconfig: "not a kubeconfig" });
    for (const applied of [plain("ConfigMap", "a", "b"), plain("Service", "a", "b")]) {
      expect(await rollout(applied)).toBe(applied);
    }
    expect(events).toEqual([]);
  });

  it("waits for a load balancer's address", async (context) => {
    const { namespace, apply, rollout, hears } = await begin(context);
    const service = await apply({
      ...plain("Service", namespace, "lb"),
      spec: { type: "LoadBalancer", ports: [{ port: 80 }] },
    });
    const result = rollout(service);
    await hears("no address");
    await local.api.setStatus(service, {
      loadBalancer: { ingress: [{ hostname: "lb.example.com" }] },
    });
    expect((await result).status.loadBalancer.ingress).toHaveLength(1);
  });

  it("lets a claim stay Pending once its class turns out to wait for a consumer", async (context) => {
    const { namespace, apply, rollout, hears } = await begin(context);
    const result = rollout(await apply(claim(namespace, "data", "lazy")));
    await hears("not bound");
    await apply({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "lazy" },
      provisioner: "example.com/disk",
      volumeBindingMode: "WaitForFirstConsumer",
    });
    expect((await result).status.phase).toBe("Pending");
  });

  it("waits for the Ready condition that a CRD promises, and reads that CRD once", async (context) => {
    const { namespace, cluster, apply, rollout, hears } = await begin(context);
    await install(definition(namespace, true));
    const get = vi.spyOn(cluster, "get");
    const objects = [await apply(widget(namespace, "a")), await apply(widget(namespace, "b"))];
    const results = objects.map((object) => rollout(object));
    await hears("no Ready condition");
    await local.api.setStatus(objects[0], condition("Ready", "True"));
    await local.api.setStatus(objects[1], condition("Stalled", "True", { message: "bad key" }));
    expect((await results[0]).kind).toBe("Widget");
    expect(await results[1]).toMatchObject({
      code: "WAIT_FAILED",
      message: expect.stringContaining("bad key"),
    });
    expect(get.mock.calls.filter(([ref]) => ref.kind === "CustomResourceDefinition")).toHaveLength(
      1,
    );
  });

  it("waits for a CRD, after which its resources need no condition", async (context) => {
    const { namespace, apply, rollout } = await begin(context);
    const { status } = await rollout(await apply(definition(namespace)));
    expect(status.conditions).toContainEqual(
      expect.objectContaining({ type: "Established", status: "True" }),
    );
    await install(definition(namespace));
    const applied = await apply(widget(namespace));
    expect(await rollout(applied)).toBe(applied);
  });

  it("follows a user's rule, even for a kind with nothing to wait for", async (context) => {
    const rules = [{ apiVersion: "v1", kind: "ConfigMap", ready: { field: "data.bundle" } }];
    const { namespace, apply, rollout, hears } = await begin(context, { rules });
    const applied = await apply(plain("ConfigMap", namespace, "trust"));
    const result = rollout(applied);
    await hears("data.bundle is not set");
    await local.api.patch(applied, { data: { bundle: "pem" } });
    expect((await result).data.bundle).toBe("pem");
  });

  it("ends when the Waiter is closed", async (context) => {
    const { namespace, waiter, apply, rollout, hears, events } = await begin(context);
    const result = rollout(await apply(workload("Deployment", namespace, "web")));
    await hears("has not seen");
    waiter.close();
    expect((await result).code).toBe("ABORTED");
    expect(events.at(-1)).toMatchObject({ type: "waited", outcome: "failed" });
  });
});

describe.concurrent("until", () => {
  it("waits through a missing kind, a missing object and a missing status", async (context) => {
    const { namespace, waiter, signal, hears } = await begin(context);
    const object = widget(namespace);
    const wait = () => settled(waiter.until(refOf(object), { condition: "Ready" }, { signal }));
    const result = wait();
    await hears("Widget");
    await install(definition(namespace));
    await hears("it does not exist");
    await local.api.apply(object);
    await hears("no Ready condition");
    const conditions = [
      { type: "Synced", status: "True" },
      { type: "Ready", status: "False" },
    ];
    await local.api.setStatus(object, { conditions });
    await hears("Ready is False");
    await local.api.setStatus(object, {
      conditions: [{ type: "Ready", status: "True" }, conditions[0]],
    });
    expect((await result).kind).toBe("Widget");
    expect((await wait()).kind).toBe("Widget");
  });

  it("refuses a misspelt built-in kind at once", async (context) => {
    const { waiter, signal } = await begin(context);
    const ref = { apiVersion: "apps/v1", kind: "Deploymnet", name: "web" };
    expect((await settled(waiter.rollout(ref, { signal }))).code).toBe("UNKNOWN_KIND");
  });

  it("looks only in the context's namespace when the reference names none", async (context) => {
    const [namespace, other] = [await local.namespace(), await local.namespace()];
    const { waiter, signal, hears } = session(context, {
      kubeconfig: local.kubeconfigWith({ namespace }),
    });
    const result = waiter.rollout(
      { apiVersion: "v1", kind: "ConfigMap", name: "twin" },
      { signal },
    );
    await hears("it does not exist");
    await local.api.apply(plain("ConfigMap", other, "twin"));
    await local.api.apply(plain("ConfigMap", namespace, "twin"));
    expect((await result).metadata.namespace).toBe(namespace);
  });

  it("never shows a Secret's value, nor the one that is wanted", async (context) => {
    const { namespace, waiter, signal, apply, hears, timeOut, events } = await begin(context);
    const applied = await apply({
      ...plain("Secret", namespace, "key"),
      data: { key: "aHVudGVyMg==" },
    });
    const result = settled(
      waiter.until(refOf(applied), { field: "data.key", equals: "b3RoZXI=" }, { signal }),
    );
    await hears("data.key");
    timeOut();
    const error = await result;
    expect(error).toMatchObject({ code: "TIMEOUT", ref: refOf(applied) });
    expect(error.stack + JSON.stringify([error, events])).not.toMatch(/aHVudGVyMg|hunter2|b3RoZXI/);
  });

  it("fails with the error of a predicate that throws", async (context) => {
    const { namespace, waiter, signal, apply } = await begin(context);
    const ref = refOf(await apply(plain("ConfigMap", namespace, "a")));
    const error = await settled(
      waiter.until(ref, { predicate: (object) => object.status.up }, { signal }),
    );
    expect(error).toMatchObject({ code: "WAIT_FAILED", ref, cause: expect.any(TypeError) });
  });
});

describe.concurrent("gone", () => {
  it("waits for finalizers, and names them on a timeout", async (context) => {
    const { namespace, waiter, signal, apply, hears, timeOut } = await begin(context);
    const objects = await Promise.all(
      ["a", "b"].map((name) => apply(plain("ConfigMap", namespace, name, held))),
    );
    await Promise.all(objects.map(remove));
    const [first, second] = objects.map((object) =>
      settled(waiter.until(refOf(object), { deleted: true }, { signal })),
    );
    await hears("example.com/hold");
    await release(objects[0]);
    expect(await first).toBeUndefined();
    timeOut();
    expect(await second).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("finalizer example.com/hold"),
    });
  });

  it("counts a successor, and a kind that is not served, but not a version that is not", async (context) => {
    const { namespace, waiter, signal, apply, hears } = await begin(context);
    await waiter.gone(refOf(await apply(plain("ConfigMap", namespace, "a"))), {
      signal,
      uid: "older",
    });
    await waiter.gone(
      { ...refOf(widget(namespace)), apiVersion: "removed.example.com/v1" },
      { signal },
    );

    await install(definition(namespace));
    const object = await local.api.apply(widget(namespace));
    const result = waiter.gone(
      { ...refOf(object), apiVersion: `${namespace}.example.com/v1beta1` },
      { signal },
    );
    await hears("nothing has deleted it");
    await remove(object);
    await result;
  });

  it("needs one watch for 10,000 objects, and nothing more for those that follow", async (context) => {
    const { namespace, cluster, waiter, signal } = await begin(context);
    const [watch, get] = [vi.spyOn(cluster, "watch"), vi.spyOn(cluster, "get")];
    const gone = (index) =>
      waiter.gone(refOf(plain("ConfigMap", namespace, `c${index}`)), { signal, uid: "u" });
    await Promise.all(Array.from({ length: 10_000 }, (_, index) => gone(index)));
    await gone("late");
    expect(watch).toHaveBeenCalledTimes(1);
    expect(get).not.toHaveBeenCalled();
  });
});

describe.concurrent("on a bad network", () => {
  async function beginProxied(context) {
    const proxy = await startFaultProxy(local);
    context.onTestFinished(() => proxy.stop());
    const options = { kubeconfig: proxy.kubeconfig, watchTimeoutMs: 3000, outageTimeoutMs: 50 };
    const watching = () =>
      eventually(() => proxy.requests.some(({ isWatch, status }) => isWatch && status));
    return { proxy, watching, namespace: await local.namespace(), ...session(context, options) };
  }

  it("sees a Job complete and vanish while its watch is silent", async (context) => {
    const { proxy, watching, namespace, waiter, signal, rollout } = await beginProxied(context);
    const job = workload("Job", namespace, "migrate");
    await waiter.beforeWrite(refOf(job), signal);
    await watching();
    proxy.silenceConnections();
    const result = rollout(await local.api.apply(job));
    await complete(job);
    await remove(job);
    expect((await result).status.succeeded).toBe(1);
  });

  it("is not fooled by a watch that is behind the write", async (context) => {
    const { proxy, watching, namespace, waiter, signal, rollout } = await beginProxied(context);
    const service = (name, type) =>
      local.api.apply({
        ...plain("Service", namespace, name),
        spec: { type, ports: [{ port: 80 }] },
      });
    const before = await service("web", "ClusterIP");
    const others = await Promise.all(["a", "b"].map((name) => service(name, "LoadBalancer")));
    for (const other of others) void rollout(other);
    await watching();
    proxy.silenceConnections();

    await waiter.beforeWrite(refOf(before), signal);
    const result = rollout(await service("web", "LoadBalancer"));
    await local.api.setStatus(before, { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } });
    expect((await result).spec.type).toBe("LoadBalancer");
  });

  it("does not ask for each object while the list of them is slow", async (context) => {
    const { proxy, namespace, waiter, signal } = await beginProxied(context);
    let delay;
    proxy.setRule(({ path }) =>
      path.endsWith("/configmaps") ? (delay ??= sleep(2500)) : undefined,
    );
    const refs = Array.from({ length: 3000 }, (_, index) =>
      refOf(plain("ConfigMap", namespace, `c${index}`)),
    );
    await Promise.all(refs.map((ref) => waiter.gone(ref, { signal })));
    expect(proxy.requests.filter(({ path }) => path.includes("/configmaps/"))).toEqual([]);
  });

  it("asks for the object if the list never comes", async (context) => {
    const { proxy, namespace, waiter, signal } = await beginProxied(context);
    proxy.setRule(({ path }) => (path.endsWith("/configmaps") ? tooManyRequests(1) : undefined));
    await waiter.gone(refOf(plain("ConfigMap", namespace, "a")), { signal });
    expect(proxy.requests.filter(({ path }) => path.endsWith("/a"))).toMatchObject([
      { status: 404 },
    ]);
  });

  it("waits through an outage, and does not take it for a deletion", async (context) => {
    const { proxy, namespace, waiter, signal, apply, rollout, hears } = await beginProxied(context);
    const applied = await apply(workload("Deployment", namespace, "web"));
    proxy.setRule(() => ({ status: 502, body: "Bad Gateway" }));
    const result = rollout(applied);
    const deletion = settled(waiter.gone(refOf(applied), { signal }));
    await hears("502");
    expect((await deletion).code).toMatch(/SERVER_ERROR|UNREACHABLE/);
    await local.api.setStatus(applied, pods(1, 1));
    proxy.setRule();
    expect((await result).kind).toBe("Deployment");
  });

  it("reports a timeout even if the diagnosis gets no answer", async (context) => {
    const { proxy, namespace, apply, rollout, hears, timeOut } = await beginProxied(context);
    const result = rollout(await apply(workload("Deployment", namespace, "web")));
    await hears("has not seen");
    proxy.setRule(() => "silence");
    timeOut();
    expect(await result).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("has not seen"),
    });
  });
});

describe.concurrent("with rights in one namespace", () => {
  it.for(["get list watch", "get list", "get"])("waits with %s", async (allowed, context) => {
    const verbs = allowed.split(" ");
    const namespace = await local.namespace();
    const rbac = (kind, rest) =>
      local.api.apply({
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind,
        metadata: { name: "user", namespace },
        ...rest,
      });
    await rbac("Role", {
      rules: [
        {
          apiGroups: ["*"],
          resources: ["deployments", "persistentvolumeclaims"],
          verbs,
        },
      ],
    });
    await rbac("RoleBinding", {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "user" },
      subjects: [{ kind: "ServiceAccount", name: "user", namespace }],
    });
    const token = await local.serviceAccountToken(namespace, "user");
    const { cluster, waiter, signal, rollout, hears, timeOut, events } = session(context, {
      kubeconfig: local.kubeconfigWith({ credentials: { token } }),
    });
    const web = await local.api.apply(workload("Deployment", namespace, "web"));
    await eventually(() => cluster.get(refOf(web)).catch(() => undefined));

    const result = rollout(web);
    await local.api.setStatus(web, pods(1, 0));
    await hears("0 of 1 pod available");
    await local.api.setStatus(web, pods(1, 1));
    expect((await result).kind).toBe("Deployment");
    await remove(web);
    await waiter.gone(refOf(web), { signal, uid: web.metadata.uid });

    expect((await rollout(await local.api.apply(claim(namespace, "data", "any")))).kind).toBe(
      "PersistentVolumeClaim",
    );
    expect(events.at(-1)).toMatchObject({
      type: "warning",
      message: expect.stringContaining("StorageClass"),
    });

    const stuck = rollout(await local.api.apply(workload("Deployment", namespace, "stuck")));
    await eventually(() => events.at(-1).ref.name === "stuck");
    timeOut();
    expect(await stuck).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("has not seen"),
    });
  });
});
