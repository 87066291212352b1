import { mkdirSync, writeFileSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { useSharedCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";
import { createWebhook } from "../../support/webhook.js";
import {
  actionsOf,
  applierFor,
  configMap,
  crdVersion,
  deadlineAfter,
  deployment,
  failureOf,
  inNamespace,
  job,
  widget,
  widgetCrd,
} from "./objects.js";

const local = useSharedCluster();

/** A namespace and an applier that plans before each apply, and checks that the two agree. */
async function setUp() {
  const namespace = await local.namespace();
  const { applier, cluster, events } = applierFor(local);
  const common = { namespace, waitForRollout: false };
  return {
    namespace,
    events,
    read: (object) => local.api.get(inNamespace(namespace, object)),
    kubectlApply: (object, ...flags) =>
      local.kubectl(["apply", "-n", namespace, "-f", "-", ...flags], {
        input: JSON.stringify(object),
      }),
    async apply(input, options = {}) {
      const plan = await applier.plan(input, { ...common, ...options });
      const { changes } = await applier.apply(input, { ...common, ...options });
      expect(plan.changes.map(({ before, after, ...change }) => change)).toEqual(changes);
      return changes.at(-1);
    },
    async refuse(input, options = {}) {
      const planned = await applier.plan(input, { ...common, ...options }).then(
        ({ changes }) => changes[0].conflicts && "FIELD_CONFLICT",
        ({ code }) => code,
      );
      const error = await failureOf(applier.apply(input, { ...common, ...options }));
      expect(planned).toBe(error.code);
      return error;
    },
    applier,
    cluster,
    common,
  };
}

const pathsOf = (change) => change.fields.map(({ path }) => path);

describe("conflicts", () => {
  it("names the fields and their managers, until it is forced", async () => {
    const { namespace, apply, refuse, read } = await setUp();
    await local.api.apply(inNamespace(namespace, configMap("c", { a: "1" })), "alpha");
    await local.api.apply(inNamespace(namespace, configMap("c", { b: "1" })), "beta");
    const ours = configMap("c", { a: "2", b: "2" });
    const error = await refuse(ours);
    expect(error.code).toBe("FIELD_CONFLICT");
    expect(error.message).toMatch(/data\.a.*"alpha"[^]*force: true/);
    expect(error.message).toMatch(/data\.b.*"beta"/);
    await apply(ours, { force: true });
    expect((await read(ours)).data).toEqual(ours.data);
  });
});

describe("a list that is shared with another manager", () => {
  it("counts the removal of our last item as an update", async () => {
    const { namespace, apply } = await setUp();
    await apply(deployment("web", {}, { env: [{ name: "OURS" }] }));
    const theirs = deployment("web", {}, { env: [{ name: "THEIRS" }] });
    await local.api.apply(inNamespace(namespace, theirs), "injector");
    expect(pathsOf(await apply(deployment("web")))).toEqual([
      "spec.template.spec.containers[0].env",
    ]);
  });
});

describe("a local comparison", () => {
  it("sees a zero value that is new, and not one that the server has dropped", async () => {
    const { applier, apply, common } = await setUp();
    await apply(
      deployment("web", { paused: false }, { args: [], securityContext: { runAsGroup: 1 } }),
    );
    const securityContext = { runAsGroup: 1, runAsUser: 0 };
    const next = deployment("web", { paused: false }, { args: [], securityContext });
    const plan = await applier.plan(next, { ...common, compare: "local" });
    expect(pathsOf(plan.changes[0])).toEqual([
      "spec.template.spec.containers[0].securityContext.runAsUser",
    ]);
  });
});

describe("an object that appears between the read and the write", () => {
  async function applyRacing(onWrite) {
    const namespace = await local.namespace();
    const faults = [onWrite];
    const proxy = await local.proxy({
      rule: ({ isWrite, path }) =>
        isWrite && path.endsWith("/configmaps/c") ? faults.shift()?.(namespace) : undefined,
    });
    return applierFor(proxy).applier.apply(configMap("c", { a: "1" }), { namespace, set: "s" });
  }
  const create = (metadata) => async (namespace) => {
    await local.api.create(configMap("c", {}, { namespace, ...metadata }));
  };

  it("is borrowed, and not taken for the set's own", async () => {
    const { changes } = await applyRacing(create({}));
    expect(changes).toMatchObject([{ action: "update", ownership: "borrowed" }]);
  });

  it("is refused if another set made it", async () => {
    const call = applyRacing(create({ annotations: { "kubewright.dev/set": "default/other" } }));
    expect((await failureOf(call)).code).toBe("OWNED_BY_OTHER");
  });

  it("counts as created if it is our own write, whose answer was lost", async () => {
    expect(actionsOf(await applyRacing(() => ({ after: () => "reset" })))).toEqual(["create"]);
  });
});

describe("taking over", () => {
  it("removes what client-side kubectl wrote and the manifest drops, but not a controller's field", async () => {
    const { namespace, apply, read, kubectlApply } = await setUp();
    await kubectlApply(configMap("c", { a: "1", b: "1" }));
    await local.api.patch(inNamespace(namespace, configMap("c")), { data: { theirs: "1" } });
    await apply(configMap("c", { a: "1", b: "1" }));
    expect(pathsOf(await apply(configMap("c", { a: "1" })))).toEqual(["data.b"]);
    expect((await read(configMap("c"))).data).toEqual({ a: "1", theirs: "1" });
  });

  it("changes and drops kubectl's fields at once, and leaves the defaults out of the plan", async () => {
    const { apply, kubectlApply } = await setUp();
    const ports = [{ containerPort: 80 }];
    await kubectlApply(deployment("web", { minReadySeconds: 5 }, { ports }));
    expect(pathsOf(await apply(deployment("web", {}, { image: "app:2", ports })))).toEqual([
      'metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]',
      "spec.minReadySeconds",
      "spec.template.spec.containers[0].image",
    ]);
  });

  it("still reports a conflict with anyone else", async () => {
    const { namespace, refuse, kubectlApply } = await setUp();
    await kubectlApply(configMap("c", { a: "1" }));
    await local.api.apply(inNamespace(namespace, configMap("c", { b: "1" })), "operator");
    expect((await refuse(configMap("c", { a: "2", b: "2" }))).message).toContain('"operator"');
  });

  it("takes over from the managers that it is told of", async () => {
    const { apply, refuse, read, kubectlApply } = await setUp();
    await kubectlApply(configMap("c", { a: "1", b: "1" }), "--server-side");
    expect((await refuse(configMap("c", { a: "2" }))).code).toBe("FIELD_CONFLICT");
    await apply(configMap("c", { a: "2" }), { takeOverFrom: ["kubectl"] });
    expect((await read(configMap("c"))).data).toEqual({ a: "2" });
  });

  it("adopts from client-side Helm, and removes its marks and dropped fields", async () => {
    const { namespace, apply, refuse, read } = await setUp();
    const chart = tempFolder();
    mkdirSync(`${chart}/templates`);
    writeFileSync(`${chart}/Chart.yaml`, "{apiVersion: v2, name: c, version: 1.0.0}");
    writeFileSync(`${chart}/templates/c.yaml`, JSON.stringify(configMap("c", { a: "1", b: "1" })));
    await local.helm3(["install", "old", chart, "-n", namespace]);
    expect((await refuse(configMap("c", { a: "2" }))).code).toBe("OWNED_BY_OTHER");
    const change = await apply(configMap("c", { a: "2" }), { set: "new", adopt: true });
    expect(change.ownership).toBe("adopted");
    const live = await read(configMap("c"));
    expect(live.data).toEqual({ a: "2" });
    expect(live.metadata.annotations).toEqual({ "kubewright.dev/set": `${namespace}/new` });
  });

  it.each(["kubewright", "kubectl"])(
    "removes a key that %s applied as stringData",
    async (manager) => {
      const { namespace, apply, read } = await setUp();
      const secret = (stringData) => ({
        ...configMap("s"),
        kind: "Secret",
        data: undefined,
        stringData,
      });
      await local.api.apply(inNamespace(namespace, secret({ a: "1", b: "2" })), manager);
      const change = await apply(secret({ a: "1" }), { takeOverFrom: ["kubectl"] });
      expect(pathsOf(change)).toEqual(["data.b"]);
      expect((await read(secret({}))).data).toEqual({ a: btoa("1") });
    },
  );

  it("takes nothing from an operator that has copied kubectl's annotation", async () => {
    const { namespace, apply, read } = await setUp();
    const parent = JSON.stringify({ kind: "Widget", metadata: { name: "c" } });
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": parent };
    await local.api.create(configMap("c", { theirs: "1" }, { namespace, annotations }));
    await apply(configMap("c", { ours: "1" }));
    expect((await read(configMap("c"))).data).toEqual({ ours: "1", theirs: "1" });
  });

  it("follows a set to a new field manager", async () => {
    const { apply, read } = await setUp();
    await apply(configMap("c", { a: "1", b: "1" }), { set: "s" });
    await apply(configMap("c", { a: "2" }), { set: "s", fieldManager: "renamed" });
    expect((await read(configMap("c"))).data).toEqual({ a: "2" });
  });
});

describe("ignored fields", () => {
  const ignoreFields = [{ kind: "Deployment", paths: ["spec.replicas"] }];

  it("sets replicas at creation, and then leaves them to the autoscaler", async () => {
    const { namespace, apply, refuse, read } = await setUp();
    await apply(deployment("web", { replicas: 2 }), { ignoreFields });
    expect((await read(deployment("web"))).spec.replicas).toBe(2);
    await local.kubectl(["scale", "deployment/web", "--replicas=5", "-n", namespace]);
    const next = deployment("web", { replicas: 2 }, { image: "app:2" });
    expect((await refuse(next)).code).toBe("FIELD_CONFLICT");
    expect(pathsOf(await apply(next, { ignoreFields, force: true }))).toEqual([
      "spec.template.spec.containers[0].image",
    ]);
    expect((await read(next)).spec.replicas).toBe(5);
  });

  it("shows that dropped replicas fall to 1, unless they are ignored", async () => {
    const { apply } = await setUp();
    await apply(deployment("web", { replicas: 3 }));
    expect((await apply(deployment("web"), { ignoreFields })).action).toBe("unchanged");
    expect((await apply(deployment("web"))).fields).toEqual([
      { path: "spec.replicas", before: 3, after: 1 },
    ]);
  });

  it("leaves an injected CA bundle, in whichever order the webhooks come", async () => {
    const { namespace, apply } = await setUp();
    const [ours, injected] = await Promise.all([createWebhook(), createWebhook()]);
    const configuration = ours.configuration({ namespace, resources: ["pods"] });
    const [hook] = configuration.webhooks;
    await apply(configuration);
    const value = injected.clientConfig.caBundle;
    const path = "/webhooks/0/clientConfig/caBundle";
    await local.api.patch(configuration, [{ op: "replace", path, value }], "json");
    await apply(
      { ...configuration, webhooks: [{ ...hook, name: "first.example.com" }, hook] },
      { ignoreFields: ["webhooks[*].clientConfig.caBundle"] },
    );
    const { webhooks } = await local.api.get(configuration);
    expect(webhooks.map((each) => each.clientConfig.caBundle)).toEqual([
      ours.clientConfig.caBundle,
      value,
    ]);
  });

  it("leaves a Secret's key that is named as the manifest has it", async () => {
    const { apply } = await setUp();
    const secret = (password) => ({ ...configMap("s"), kind: "Secret", stringData: { password } });
    await apply(secret("first"));
    const change = await apply(secret("second"), { ignoreFields: ["stringData.password"] });
    expect(change.action).toBe("unchanged");
  });

  it("leaves a field inside a value that is owned whole", async () => {
    const { apply, read } = await setUp();
    await apply(deployment("web", {}, { args: ["--a", "--b"] }));
    await apply(deployment("web", {}, { args: ["--x", "--y"] }), {
      ignoreFields: ["spec.template.spec.containers[name=app].args[1]"],
    });
    const { spec } = await read(deployment("web"));
    expect(spec.template.spec.containers[0].args).toEqual(["--x", "--b"]);
  });
});

describe("a change of strategy", () => {
  it("moves a Deployment to Recreate and back, without deleting it", async () => {
    const { apply, read } = await setUp();
    await apply(deployment("web"));
    const { uid } = (await read(deployment("web"))).metadata;
    await apply(deployment("web", { strategy: { type: "Recreate" } }, { image: "app:2" }));
    expect((await read(deployment("web"))).spec.strategy).toEqual({ type: "Recreate" });
    await apply(deployment("web", { strategy: { type: "RollingUpdate" } }));
    expect(await read(deployment("web"))).toMatchObject({
      metadata: { uid },
      spec: { strategy: { type: "RollingUpdate" } },
    });
  });

  it("moves a StatefulSet to OnDelete", async () => {
    const { apply, read } = await setUp();
    const set = (spec) => ({ ...deployment("db", spec), kind: "StatefulSet" });
    await apply(set({}));
    await apply(set({ updateStrategy: { type: "OnDelete" } }));
    expect((await read(set({}))).spec.updateStrategy).toEqual({ type: "OnDelete" });
  });
});

describe("immutable fields", () => {
  const service = (spec) => ({ apiVersion: "v1", kind: "Service", metadata: { name: "s" }, spec });

  it("replaces a Job only on request", async () => {
    const { apply, refuse, read } = await setUp();
    await apply(job("migrate"));
    const { uid } = (await read(job("migrate"))).metadata;
    const error = await refuse(job("migrate", "migrate:2"));
    expect(error.code).toBe("IMMUTABLE_FIELD");
    expect(error.message).toContain("replace: true");
    expect(error.message.length).toBeLessThan(600);
    const change = await apply(job("migrate", "migrate:2"), { replace: true });
    expect(change.action).toBe("replace");
    expect(pathsOf(change)).toEqual(["spec.template.spec.containers[0].image"]);
    expect((await read(job("migrate"))).metadata.uid).not.toBe(uid);
  });

  it.each([
    ["has a typo", service({})],
    [
      "changes an immutable field and has a typo",
      service({ clusterIP: "None", ports: [{ port: 0 }] }),
    ],
  ])("deletes nothing for a manifest that %s", async (_, broken) => {
    const { apply, refuse, read } = await setUp();
    await apply(service({ ports: [{ port: 80 }] }));
    const { uid } = (await read(broken)).metadata;
    expect((await refuse(broken, { replace: true })).code).toBe("INVALID_OBJECT");
    expect((await read(broken)).metadata.uid).toBe(uid);
  });

  it("is not misled by a name that says immutable", async () => {
    const { apply, refuse } = await setUp();
    await apply(configMap("immutable", { a: "1" }));
    expect((await refuse(configMap("immutable", { "a b": "1" }))).code).toBe("INVALID_OBJECT");
  });

  it("replaces a Service that keeps its node port", async () => {
    const { apply } = await setUp();
    const exposed = (clusterIP) =>
      service({ type: "NodePort", clusterIP, ports: [{ port: 80, nodePort: 30080 }] });
    await apply(exposed("127.96.0.20"));
    expect((await apply(exposed("127.96.0.21"), { replace: true })).action).toBe("replace");
  });

  it("reports the deletion when a replacement gets no further", async () => {
    const { applier, cluster, apply, common } = await setUp();
    const held = (a) => ({
      ...configMap("c", { a }, { finalizers: ["example.com/hold"] }),
      immutable: true,
    });
    await apply(held("1"));
    const signal = deadlineAfter(cluster, /finalizer/);
    const call = applier.apply(held("2"), { ...common, replace: true, signal });
    expect(actionsOf(await failureOf(call))).toEqual(["delete"]);
  });

  it("replaces a claim only when allowDelete lists it", async () => {
    const { namespace, apply, refuse } = await setUp();
    const claim = (mode) => ({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: { accessModes: [mode], resources: { requests: { storage: "1Gi" } } },
    });
    await apply(claim("ReadWriteOnce"));
    // No controller runs here to take the protection off.
    await local.api.patch(inNamespace(namespace, claim("")), { metadata: { finalizers: null } });
    expect((await refuse(claim("ReadWriteMany"), { replace: true })).code).toBe("IMMUTABLE_FIELD");
    const allowDelete = ["PersistentVolumeClaim"];
    const change = await apply(claim("ReadWriteMany"), { replace: true, allowDelete });
    expect(change.action).toBe("replace");
  });

  it("does not replace what a set has only borrowed", async () => {
    const { namespace, refuse } = await setUp();
    await local.api.create(
      inNamespace(namespace, { ...configMap("c", { a: "1" }), immutable: true }),
    );
    const options = { set: "s", replace: true, force: true };
    expect((await refuse(configMap("c", { a: "2" }), options)).code).toBe("IMMUTABLE_FIELD");
  });

  it("sees immutability that a webhook enforces", async ({ onTestFinished }) => {
    const { namespace, apply } = await setUp();
    await apply(configMap("c", { a: "1" }));
    const webhook = await createWebhook(({ operation }) =>
      operation === "UPDATE" ? { deny: "data is immutable" } : undefined,
    );
    await webhook.start();
    onTestFinished(() => webhook.stop());
    await local.api.apply(webhook.configuration({ namespace, resources: ["configmaps"] }));
    await vi.waitUntil(async () => {
      await local.api.apply(inNamespace(namespace, configMap(`probe-${Date.now()}`)));
      return webhook.requests.length > 0;
    }, 20_000);
    expect((await apply(configMap("c", { a: "2" }), { replace: true })).action).toBe("replace");
  });
});

describe("an object that is being deleted", () => {
  const held = configMap("c", { a: "1" }, { finalizers: ["example.com/hold"] });

  it("is waited out, and then created", async () => {
    const { namespace, applier, common, events, read } = await setUp();
    await local.api.create(inNamespace(namespace, held));
    await local.api.delete(inNamespace(namespace, held));
    const call = applier.apply(configMap("c", { a: "2" }), common);
    await vi.waitUntil(() => events.some(({ type }) => type === "waiting"), 20_000);
    await local.api.patch(inNamespace(namespace, held), { metadata: { finalizers: null } });
    expect(actionsOf(await call)).toEqual(["create"]);
    expect((await read(held)).data).toEqual({ a: "2" });
  });

  it("is named with its finalizer at the deadline", async () => {
    const { namespace, applier, cluster, common } = await setUp();
    await local.api.create(inNamespace(namespace, held));
    await local.api.delete(inNamespace(namespace, held));
    const signal = deadlineAfter(cluster, /finalizer/);
    const error = await failureOf(applier.apply(configMap("c"), { ...common, signal }));
    expect(error.code).toBe("TIMEOUT");
    expect(error.message).toContain("example.com/hold");
  });
});

describe("a custom resource whose CRD changes", () => {
  const size = { type: "integer" };

  it("moves to a version that defaults a new field", async () => {
    const { applier, common, read } = await setUp();
    const group = "versions.example.com";
    const mode = { type: "string", default: "auto" };
    await applier.apply(
      [widgetCrd(group, { versions: [crdVersion("v1", { size })] }), widget(group, { size: 1 })],
      common,
    );
    const versions = [crdVersion("v1", { size }, false), crdVersion("v2", { size, mode })];
    const input = (spec) => [widgetCrd(group, { versions }), widget(group, spec, "v2")];
    expect(actionsOf(await applier.plan(input({ size: 2 }), common))).toEqual(["update", "update"]);
    expect(actionsOf(await applier.apply(input({ size: 2 }), common))).toEqual([
      "update",
      "update",
    ]);
    const again = await applier.apply(input({ size: 2 }), common);
    expect(actionsOf(again)).toEqual(["unchanged", "unchanged"]);
    expect((await read(widget(group, {}, "v2"))).spec).toEqual({ size: 2, mode: "auto" });
  });
});
