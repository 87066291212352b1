import { formatPlan, type Plan, KubewrightError } from "kubewright";
import { describe, expect, it } from "vitest";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { useCluster } from "../../support/cluster.js";
import { createWebhook } from "../../support/webhook.js";
import {
  annotationsOf,
  client,
  configMap,
  configMaps,
  crd,
  deployment,
  KEEP,
  namespaceObject,
  recorded,
  scene,
  summary,
  until,
  userWith,
  widget,
  writes,
} from "../set/support.js";

const local = useCluster();

const HELD = { finalizers: ["example.test/hold"] };
const LET_GO = { metadata: { finalizers: null } };
const EVERYTHING = ["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim"] as const;

function claim(name: string) {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name }, spec };
}

/** The versions that a group's index lists. It follows a CRD later than the serving does. */
async function versionsOf(group: string) {
  const index = await local.api.get<{ versions: { version: string }[] }>(`/apis/${group}`);
  return index?.versions.map(({ version }) => version) ?? [];
}

describe.concurrent("deleting a set", () => {
  it("takes its own namespace last, and can be undone at once", async () => {
    const { applier, proxy } = await scene(local);
    const options = { set: "app", namespace: "own", allowDelete: EVERYTHING };
    const input = [
      namespaceObject("own"),
      crd("own.test"),
      widget("own.test", "w"),
      configMap("a"),
    ];
    await applier.apply(input, options);
    expect(summary(await applier.delete(options))).toEqual([
      "delete w",
      "delete a",
      "delete widgets.own.test",
      "delete own",
    ]);
    expect(proxy.requests.findLast((r) => r.method === "DELETE")?.path).toBe(
      "/api/v1/namespaces/own",
    );
    expect(await local.api.get(namespaceObject("own"))).toBeUndefined();
    expect(summary(await applier.apply(input, options))).toEqual([
      "create own",
      "create widgets.own.test",
      "create w",
      "create a",
    ]);
  });

  it("can be undone while its namespace is still going", async () => {
    const { applier } = await scene(local);
    const options = { set: "app", namespace: "going" };
    const input = [namespaceObject("going"), configMap("a")];
    await applier.apply(input, options);
    await local.api.delete(namespaceObject("going"));
    expect(summary(await applier.plan(input, options))).toEqual(["create going", "create a"]);
    expect(summary(await applier.apply(input, options))).toEqual(["create going", "create a"]);
    expect(await recorded(applier, options)).toEqual(["a", "going"]);
  });

  it("succeeds with a warning if there is none", async () => {
    const { applier, options, events, proxy } = await scene(local);
    expect(await applier.delete(options)).toMatchObject({ changes: [] });
    expect(await applier.delete({ set: "app", namespace: "nowhere" })).toMatchObject({
      changes: [],
    });
    expect(events[0]).toMatchObject({
      type: "warning",
      message: expect.stringContaining("There is no set"),
    });
    expect(writes(proxy)).toEqual([]);
  });

  it("keeps protected kinds and annotated objects, and says why", async () => {
    const { applier, options, namespace } = await scene(local);
    const input = [
      configMap("a", { annotations: KEEP }),
      configMap("b", { annotations: { "helm.sh/resource-policy": "keep" } }),
      claim("data"),
      crd("kept.test"),
      namespaceObject(`${namespace}-kept`),
    ];
    await applier.apply(input, { ...options, waitForRollout: false });
    const { changes } = await applier.delete(options);
    expect(changes.map((change) => change.action === "skip" && change.reason).sort()).toEqual([
      "allowDelete does not list CustomResourceDefinition",
      "allowDelete does not list Namespace",
      "allowDelete does not list PersistentVolumeClaim",
      "it is annotated helm.sh/resource-policy: keep",
      "it is annotated kubewright.dev/keep",
    ]);
    for (const { ref } of changes) {
      const kept = await local.api.get(ref);
      expect(kept?.metadata).not.toHaveProperty("deletionTimestamp");
      expect(annotationsOf(kept)).not.toHaveProperty(["kubewright.dev/set"]);
    }
    expect(await applier.getSet(options)).toBeUndefined();
  });

  it("never takes a namespace that existed before it", async () => {
    const { applier, options, namespace } = await scene(local);
    await applier.apply([namespaceObject(namespace), configMap("a")], options);
    expect(summary(await applier.delete({ ...options, allowDelete: EVERYTHING }))).toEqual([
      "delete a",
      `skip ${namespace}`,
    ]);
    expect(await applier.getSet(options)).toBeUndefined();
  });

  it("spares the namespace and CRD of a kept object, also at a second attempt", async () => {
    const { applier, proxy } = await scene(local);
    const options = { set: "app", namespace: "spared", allowDelete: EVERYTHING };
    await applier.apply(
      [
        namespaceObject("spared"),
        crd("spared.test"),
        widget("spared.test", "w", { annotations: KEEP }),
        configMap("a"),
      ],
      options,
    );
    proxy.setRule((r) => (r.method === "DELETE" ? statusReply(403, "Forbidden", "no") : undefined));
    await expect(applier.delete(options)).rejects.toMatchObject({ code: "FORBIDDEN" });
    proxy.setRule();
    const { changes } = await applier.delete(options);
    expect(summary({ changes })).toEqual([
      "skip w",
      "delete a",
      "skip spared",
      "skip widgets.spared.test",
    ]);
    expect(changes[2]).toMatchObject({ reason: "deleting it would also delete Widget spared/w" });
  });

  it("spares an object, and its namespace, that is annotated at the last moment", async () => {
    const { applier, proxy } = await scene(local);
    const options = { set: "app", namespace: "reprieved", allowDelete: EVERYTHING };
    await applier.apply([namespaceObject("reprieved"), configMap("a")], options);
    proxy.setRule(async ({ method, path }) => {
      if (method === "DELETE" && path.endsWith("/a"))
        await local.api.patch(path, { metadata: { annotations: KEEP } });
      return undefined;
    });
    expect(summary(await applier.delete(options))).toEqual(["skip a", "skip reprieved"]);
    expect(await applier.getSet(options)).toBeUndefined();
  });

  it("waits for a finalizer before its controller goes, and names it on timeout", async () => {
    const { applier, cluster, options, namespace, events } = await scene(local);
    const held = widget("held.test", "w", { ...HELD, namespace });
    await applier.apply([crd("held.test"), deployment("operator"), held], options);
    const removal = { ...options, allowDelete: EVERYTHING };
    // A timer could run out before the wait has begun.
    const deadline = new AbortController();
    cluster.on("waiting", ({ reason }) => {
      if (reason.includes("finalizer"))
        deadline.abort(new KubewrightError("TIMEOUT", "Timed out."));
    });
    await expect(applier.delete({ ...removal, signal: deadline.signal })).rejects.toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("example.test/hold"),
    });
    expect((await local.api.get(held))?.metadata).toMatchObject(HELD);
    expect(await recorded(applier, options)).toEqual(["widgets.held.test", "operator", "w"]);
    events.length = 0;
    const again = applier.delete(removal);
    await until(() => events.some((event) => event.type === "waiting" && event.ref.name === "w"));
    await local.api.patch(held, LET_GO);
    expect(summary(await again)).toEqual([
      "delete w",
      "delete operator",
      "delete widgets.held.test",
    ]);
  });
});

describe.concurrent("pruning", () => {
  it("waits for rollouts and finalizers with one Role that may not watch", async () => {
    const { namespace, options, path } = await scene(local);
    const verbs = ["get", "list", "create", "patch", "delete"];
    const { applier, events } = client(await userWith(local, { namespace, verbs }));
    await applier.apply([deployment("web"), configMap("held", HELD)], options);
    events.length = 0;
    const pruning = applier.apply(configMap("a"), options);
    await until(() =>
      events.some((event) => event.type === "waiting" && event.ref.name === "held"),
    );
    await local.api.patch(`${path}/held`, LET_GO);
    expect(summary(await pruning)).toEqual(["create a", "delete web", "delete held"]);
    expect(await applier.listSets({ namespace })).toMatchObject([{ members: [{ name: "a" }] }]);
  });

  it("does not take a new apiVersion or a stray namespace for another object", async () => {
    const { applier, options, namespace } = await scene(local);
    const input = (version: string, stray: object) => [
      {
        apiVersion: `autoscaling/${version}`,
        kind: "HorizontalPodAutoscaler",
        metadata: { name: "h" },
        spec: {
          maxReplicas: 2,
          scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
        },
      },
      {
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "ClusterRole",
        metadata: { name: namespace, ...stray },
      },
    ];
    await applier.apply(input("v1", { namespace }), options);
    const before = await applier.getSet(options);
    expect((await applier.apply(input("v2", {}), options)).changes).toHaveLength(2);
    expect(await applier.getSet(options)).toEqual(before);
  });

  it("leaves copies of a member, under another name or its own", async () => {
    const { applier, options, namespace, get, path, names } = await scene(local);
    await applier.apply(configMaps("a", "b", "c"), options);
    const annotations = annotationsOf(await get("a"));
    await local.api.create(configMap("copy", { namespace, annotations }));
    for (const name of ["b", "c"]) await local.api.delete(`${path}/${name}`);
    await local.api.create(configMap("b", { namespace, annotations }));
    await local.api.create(configMap("c", { namespace }));
    expect(summary(await applier.apply(configMap("a"), options))).toEqual([
      "unchanged a",
      "skip b",
      "skip c",
    ]);
    expect(await names()).toEqual(["a", "b", "c", "copy"]);
  });

  it.for(["recreated", "adopted"])(
    "leaves a member that is %s just before its deletion",
    async (race) => {
      const { applier, options, namespace, proxy, names } = await scene(local);
      await applier.apply(configMaps("a", "b"), options);
      proxy.setRule(async ({ method, path }) => {
        if (method !== "DELETE") return undefined;
        if (race === "adopted") {
          await client(local.kubeconfig).applier.apply(configMap("b"), {
            namespace,
            set: "b",
            adopt: true,
          });
        } else {
          await local.api.delete(path);
          await local.api.create(configMap("b", { namespace }));
        }
        return undefined;
      });
      await applier.apply(configMap("a"), options);
      expect(await names()).toEqual(["a", "b"]);
      expect(await recorded(applier, options)).toEqual(["a"]);
    },
  );

  it("does not begin unless the wait has succeeded", async () => {
    const { applier, options, namespace, names } = await scene(local);
    await applier.apply(configMap("old"), options);
    local.kubelet.addRule((pod) => (pod.metadata.namespace === namespace ? "failed" : undefined));
    const { template } = deployment("job").spec;
    const job = {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "job" },
      spec: { backoffLimit: 0, template: { spec: { ...template.spec, restartPolicy: "Never" } } },
    };
    await expect(applier.apply(job, options)).rejects.toMatchObject({ code: "WAIT_FAILED" });
    expect(await names()).toEqual(["old"]);
    expect(await recorded(applier, options)).toEqual(["old", "job"]);
  });

  it("keeps on record what admission would not let go", async ({ onTestFinished }) => {
    const { applier, options, namespace, path } = await scene(local);
    await applier.apply(configMaps("a", "b", "c"), options);
    let isDenying = true;
    const webhook = await createWebhook(({ operation, name }) =>
      isDenying && operation === "DELETE" && name === "b" ? { deny: "not today" } : undefined,
    );
    await webhook.start();
    onTestFinished(() => webhook.stop());
    await local.api.apply(webhook.configuration({ namespace, resources: ["configmaps"] }));
    await until(
      async () =>
        (await local.api.request("DELETE", `${path}/b`, { body: { dryRun: ["All"] } })).status >=
        400,
    );
    await expect(applier.apply(configMap("a"), options)).rejects.toMatchObject({
      code: "ADMISSION_DENIED",
      ref: { name: "b" },
      changes: [{ action: "unchanged" }, { action: "delete", ref: { name: "c" } }],
    });
    expect(await recorded(applier, options)).toEqual(["a", "b"]);
    isDenying = false;
    expect(summary(await applier.apply(configMap("a"), options))).toEqual([
      "unchanged a",
      "delete b",
    ]);
  });

  it("never takes the namespace that holds the inventory", async () => {
    const { applier, namespace } = await scene(local);
    const options = { set: "app", namespace, setNamespace: "home", allowDelete: EVERYTHING };
    await applier.apply([namespaceObject("home"), configMap("a")], options);
    expect(summary(await applier.apply(configMap("a"), options))).toEqual([
      "unchanged a",
      "skip home",
    ]);
  });

  it("is done with members whose kind has gone", async () => {
    const { applier, options } = await scene(local);
    await applier.apply(crd("gone.test"));
    await applier.apply([widget("gone.test", "w"), configMap("a")], options);
    await local.api.delete(crd("gone.test"));
    await until(async () => !(await local.api.get("/apis/gone.test/v1/widgets")));
    await until(async () => (await versionsOf("gone.test")).length === 0);
    expect(summary(await applier.apply(configMap("a"), options))).toEqual(["unchanged a"]);
    expect(await recorded(applier, options)).toEqual(["a"]);
    expect(
      await applier.delete(widget("gone.test", "w"), { namespace: options.namespace }),
    ).toMatchObject({ changes: [] });
  });

  it("uses a served version when the one that was applied has gone", async () => {
    const { applier, options } = await scene(local);
    const definition = crd("moved.test", { versions: ["v1", "v1beta1"] });
    await applier.apply(definition);
    await applier.apply([widget("moved.test", "w"), configMap("a")], options);
    definition.spec.versions[0]!.served = false;
    await local.api.apply(definition);
    await until(async () => !(await local.api.get("/apis/moved.test/v1/widgets")));
    await until(async () => (await versionsOf("moved.test")).join() === "v1beta1");
    const { changes } = await applier.apply(configMap("a"), options);
    expect(changes[1]).toMatchObject({
      action: "delete",
      ref: { apiVersion: "moved.test/v1beta1" },
    });
    expect(await local.api.list("/apis/moved.test/v1beta1/widgets")).toEqual([]);
  });
});

describe.concurrent("deleting manifests", () => {
  it("deletes what they name, with the same guards, and ignores what is absent", async () => {
    const { applier, namespace, names } = await scene(local);
    const input = [
      configMap("a"),
      configMap("kept", { annotations: KEEP }),
      namespaceObject(namespace),
    ];
    await applier.apply(input, { namespace });
    expect(summary(await applier.delete([...input, configMap("absent")], { namespace }))).toEqual([
      "delete a",
      "skip kept",
      `skip ${namespace}`,
    ]);
    expect(await names()).toEqual(["kept"]);
  });

  it("takes a set's member with adopt", async () => {
    const { applier, namespace, options } = await scene(local);
    await applier.apply(configMap("a"), options);
    expect(summary(await applier.delete(configMap("a"), { namespace, adopt: true }))).toEqual([
      "delete a",
    ]);
  });

  it("warns of a kind that the cluster does not serve", async () => {
    const { applier, namespace, events } = await scene(local);
    await applier.delete(widget("never.test", "w"), { namespace });
    expect(events).toMatchObject([
      { type: "warning", message: expect.stringContaining("Widget.never.test") },
    ]);
  });
});

// An unavailable group holds up the deletion of every namespace, so these come last.
describe.concurrent("planning a deletion", () => {
  const withoutContents = ({ changes }: Plan) =>
    changes.map((c) => ({ ...c, contents: undefined }));
  const contentsOf = ({ changes }: Plan, kind: string) =>
    changes.find(({ ref }) => ref.kind === kind)?.contents;

  it("says what a set's deletion then does, and writes nothing", async () => {
    const { applier, options, namespace, proxy } = await scene(local);
    const [held, free] = [`${namespace}-held`, `${namespace}-free`];
    const input = [
      namespaceObject(held),
      namespaceObject(free),
      configMap("kept", { namespace: held, annotations: KEEP }),
      configMap("a"),
      claim("data"),
    ];
    await applier.apply(input, { ...options, waitForRollout: false });
    const before = writes(proxy);
    const plan = await applier.planDelete(options, { allowDelete: ["Namespace"] });
    expect(writes(proxy)).toEqual(before);
    expect(summary(plan)).toEqual([
      "skip data",
      "delete a",
      "skip kept",
      `delete ${free}`,
      `skip ${held}`,
    ]);
    const result = await applier.delete(options, { allowDelete: ["Namespace"] });
    expect(withoutContents(plan)).toEqual(result.changes);
    expect([plan.hasChanges, result.hasChanges]).toEqual([true, true]);
    expect(await applier.planDelete(options)).toMatchObject({
      changes: [],
      hasChanges: false,
      unchecked: [],
      warnings: [expect.stringContaining("nothing would be deleted")],
    });
  });

  it("lists what goes with a Namespace and a CRD, also in the plan of a prune", async () => {
    const { applier, namespace } = await scene(local);
    const own = `${namespace}-own`;
    const options = { set: "app", namespace: own, allowDelete: EVERYTHING };
    const rest = [namespaceObject(own), configMap("member")];
    await applier.apply([...rest, crd("contents.test")], options);
    await applier.apply([widget("contents.test", "theirs", { namespace }), configMap("stray")], {
      namespace: own,
    });
    const widgets = {
      objects: [{ apiVersion: "contents.test/v1", kind: "Widget", namespace, name: "theirs" }],
      unlisted: [],
    };
    expect(contentsOf(await applier.plan(rest, options), "CustomResourceDefinition")).toEqual(
      widgets,
    );

    const plan = await applier.planDelete(options);
    expect(contentsOf(plan, "CustomResourceDefinition")).toEqual(widgets);
    const names = contentsOf(plan, "Namespace")?.objects.map(({ name }) => name);
    expect(names).toContain("stray");
    expect(names).not.toContain("member");
    expect(formatPlan(plan)).toContain(`- ConfigMap ${own}/stray`);
    expect(formatPlan(plan)).toContain(
      `(this also deletes 1 object)\n    - Widget ${namespace}/theirs`,
    );
    expect(withoutContents(plan)).toEqual((await applier.delete(options)).changes);
  });

  it("has changes for a set whose members all stay, since the set goes", async () => {
    const { applier, options } = await scene(local);
    await applier.apply(configMap("kept", { annotations: KEEP }), options);
    const plan = await applier.planDelete(options);
    expect(formatPlan(plan)).toContain("Plan: its records to delete");
    expect([plan.hasChanges, (await applier.delete(options)).hasChanges]).toEqual([true, true]);
    expect((await applier.delete(options)).hasChanges).toBe(false);
  });

  it("says what it may not list", async () => {
    const namespace = await local.namespace();
    const user = await userWith(local, { namespace, verbs: ["get"], clusterWide: true });
    const plan = await client(user).applier.planDelete(namespaceObject(namespace), {
      allowDelete: ["Namespace"],
    });
    expect(contentsOf(plan, "Namespace")).toEqual({
      objects: [],
      unlisted: expect.arrayContaining(["Secret", "Deployment.apps"]),
    });
    expect(formatPlan(plan)).toMatch(/cannot be listed: .*Secret/);
  });

  it("takes manifests, and refuses what the deletion would refuse", async () => {
    const { applier, options, namespace } = await scene(local);
    await applier.apply(configMap("owned"), options);
    await applier.apply([configMap("a"), configMap("b", { annotations: KEEP })], { namespace });
    await expect(applier.planDelete(configMap("owned"), { namespace })).rejects.toMatchObject({
      code: "OWNED_BY_OTHER",
    });
    const input = configMaps("a", "b", "absent");
    const plan = await applier.planDelete(input, { namespace });
    expect(summary(plan)).toEqual(["delete a", "skip b"]);
    expect(plan.changes).toEqual((await applier.delete(input, { namespace })).changes);
  });

  it("is named by the error for an empty input", async () => {
    const { applier, options } = await scene(local);
    await expect(applier.plan([], options)).rejects.toThrow("planDelete");
  });
});

it("tells the events of parallel calls apart", async () => {
  const { applier, options, namespace, events } = await scene(local);
  await Promise.all([
    applier.apply(configMap("a"), options),
    applier.apply(configMap("b"), { namespace }),
    applier.apply(configMap("c"), { namespace }),
  ]);
  const sources = ["a", "b", "c"].map(
    (name) => events.find((e) => e.type === "change" && e.change.ref.name === name)?.source,
  );
  const call = expect.any(Number);
  expect(sources).toEqual([{ call, type: "set", name: "app", namespace }, { call }, { call }]);
  expect(new Set(sources.map((source) => source?.call)).size).toBe(3);
  expect(events.filter(({ type }) => type === "start").map(({ source }) => source)).toEqual(
    expect.arrayContaining(sources),
  );
});

it("keeps on record the members of a group that is unavailable", async () => {
  const { applier, options, names } = await scene(local);
  await applier.apply(crd("down.test"));
  await applier.apply([widget("down.test", "w"), configMap("a"), configMap("b")], options);
  const path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.down.test";
  await until(() => local.api.get(path));
  await local.api.patch(path, {
    metadata: { labels: null },
    spec: { service: { namespace: "default", name: "missing" } },
  });
  await until(async () => (await local.api.request("GET", "/apis/down.test/v1")).status === 503);
  const { applier: fresh, cluster } = client(local.kubeconfig, { outageTimeoutMs: 300 });
  // Aggregated discovery marks the group stale only after it has begun to fail.
  await until(async () =>
    (await cluster.discovery.resources({ fresh: true })).unavailable.includes("down.test/v1"),
  );
  const unavailable = { code: "GROUP_UNAVAILABLE" };
  await expect(fresh.plan(configMap("a"), options)).rejects.toMatchObject(unavailable);
  await expect(fresh.apply(configMap("a"), options)).rejects.toMatchObject(unavailable);
  await expect(fresh.delete(options)).rejects.toMatchObject(unavailable);
  expect(await recorded(fresh, options)).toEqual(["a", "b", "w"]);
  expect(await names()).toEqual(["a", "b"]);
  await local.api.patch(path, { spec: { service: null } });
  await until(async () => (await local.api.request("GET", "/apis/down.test/v1")).status === 200);
  expect(summary(await applier.delete(options))).toEqual(["delete w", "delete a", "delete b"]);
});
