import { Applier, connect, formatPlan, type Plan } from "kubewright";
import { describe, expect, it } from "vitest";
import { freePort } from "../../../tools/local-cluster/loopback.js";
import { useSharedCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";
import {
  client,
  configMap,
  configMaps,
  crd,
  deployment,
  KEEP,
  namespaceObject,
  scene,
  summary,
  userWith,
  widget,
  writes,
} from "../set/support.js";

const local = useSharedCluster();

const causes = ({ unchecked }: Plan) => unchecked.map(({ ref, cause }) => `${ref.name}: ${cause}`);
const fieldsOf = ({ changes }: Plan) => changes.flatMap((c) => ("fields" in c ? c.fields : []));
const base64 = (text: string) => Buffer.from(text).toString("base64");

describe.concurrent("a plan", () => {
  it("lists creates, updates, replacements and prunes as plain data, and writes nothing", async () => {
    const { applier, proxy, events, ...rest } = await scene(local);
    const options = { ...rest.options, replace: true };
    const frozen = (a: string) => ({ ...configMap("frozen", {}, { a }), immutable: true });
    await applier.apply([...configMaps("same", "edited", "dropped"), frozen("1")], options);
    proxy.requests.length = events.length = 0;
    const input = [...configMaps("new", "same"), configMap("edited", {}, { b: "2" }), frozen("2")];
    const plan = await applier.plan(input, options);
    expect(summary(plan)).toEqual([
      "create new",
      "unchanged same",
      "update edited",
      "replace frozen",
      "delete dropped",
    ]);
    expect(fieldsOf(plan)).toEqual([
      { path: "data.a", before: "1" },
      { path: "data.b", after: "2" },
      { path: "data.a", before: "1", after: "2" },
    ]);
    expect(plan).toMatchObject({ hasChanges: true, unchecked: [] });
    expect(JSON.parse(JSON.stringify(plan))).toStrictEqual(plan);
    expect(writes(proxy)).toEqual([]);
    expect(events).toEqual([]);
    expect(summary(await applier.apply(input, options))).toEqual(summary(plan));
  });

  it("shows an integer past 2^53 as text", async () => {
    const { applier, options } = await scene(local);
    const input = (size: bigint) => [crd("big.test"), widget("big.test", "w", {}, { size })];
    await applier.apply(input(1n), options);
    expect(fieldsOf(await applier.plan(input(2n ** 53n + 1n), options))).toEqual([
      { path: "spec.size", before: 1, after: "9007199254740993" },
    ]);
    expect(fieldsOf(await applier.plan(input(2n ** 53n - 1n), options))).toEqual([
      { path: "spec.size", before: 1, after: Number.MAX_SAFE_INTEGER },
    ]);
  });

  it("has no changes for what is unchanged or kept, and has them for drift", async () => {
    const { applier, options, path } = await scene(local);
    await applier.apply(
      [configMap("a"), configMap("b"), configMap("kept", { annotations: KEEP })],
      options,
    );
    await local.api.patch(`${path}/a`, { data: { theirs: "1" } });
    const calm = await applier.plan(configMaps("a", "b"), options);
    expect(summary(calm)).toEqual(["unchanged a", "unchanged b", "skip kept"]);
    expect(calm.hasChanges).toBe(false);

    await local.api.delete(`${path}/b`);
    expect((await applier.plan(configMaps("a", "b"), options)).hasChanges).toBe(true);
    await local.api.patch(`${path}/a`, { data: { a: "edited" } });
    const edited = await applier.plan(configMap("a"), options);
    expect(fieldsOf(edited)).toEqual([{ path: "data.a", before: "edited", after: "1" }]);
    expect(edited.changes[0].conflicts).toEqual([{ path: "data.a", manager: "test" }]);
    expect(formatPlan(edited)).toMatch(/1 in conflict[^]*without force: "test" holds data\.a/);
    const forced = await applier.plan(configMap("a"), { ...options, force: true });
    expect(forced.changes[0].conflicts).toBeUndefined();
  });

  it("fails as the apply would on an object that the server refuses", async () => {
    const { applier, options } = await scene(local);
    await expect(applier.plan(deployment("web", { imagee: "x" }), options)).rejects.toMatchObject({
      code: "INVALID_OBJECT",
      ref: { name: "web" },
    });
  });

  it("lists what waits for a namespace or a kind as unchecked", async () => {
    const { applier, proxy } = await scene(local);
    const input = [
      namespaceObject("new"),
      crd("new.test"),
      widget("new.test", "w"),
      configMap("a"),
      configMap("b", { namespace: "elsewhere" }),
      widget("typo.test", "stray"),
    ];
    const plan = await applier.plan(input, { set: "app", namespace: "new" });
    expect(plan.changes.map(({ action }) => action)).toEqual(Array(6).fill("create"));
    expect(causes(plan)).toEqual([
      "w: pending-kind",
      "a: pending-namespace",
      "b: pending-namespace",
      "stray: unknown-kind",
    ]);
    expect(plan.unchecked[1]?.reason).toBe("namespace new does not exist yet");
    expect(formatPlan(plan)).toMatch(/may be typos:\n.*\n.*stray/);
    expect(writes(proxy)).toEqual([]);
  });

  it("plans a resource that uses a field or a version which its CRD is about to gain", async () => {
    const { applier, options } = await scene(local);
    await applier.apply(
      [crd("grow.test"), widget("grow.test", "field"), widget("grow.test", "version")],
      options,
    );
    const grown = crd("grow.test", {
      versions: ["v1", "v2"],
      fields: { colour: { type: "string" } },
    });
    const coloured = widget("grow.test", "field", {}, { colour: "red" });
    const plan = await applier.plan(
      [
        grown,
        coloured,
        { ...widget("grow.test", "version", {}, { size: 1 }), apiVersion: "grow.test/v2" },
      ],
      options,
    );
    expect(summary(plan)).toEqual(["update widgets.grow.test", "update field", "update version"]);
    expect(causes(plan)).toEqual(["field: pending-kind", "version: pending-kind"]);
    expect(fieldsOf(plan)).toContainEqual({ path: "spec.colour", after: "red" });
    await expect(applier.plan([crd("grow.test"), coloured], options)).rejects.toMatchObject({
      code: "INVALID_OBJECT",
    });
  });

  it("plans a pod whose service account is in the input", async () => {
    const { applier, options } = await scene(local);
    const spec = { ...deployment("web").spec.template.spec, serviceAccountName: "web" };
    const metadata = { name: "web" };
    const plan = await applier.plan(
      [
        { apiVersion: "v1", kind: "Pod", metadata, spec },
        { apiVersion: "v1", kind: "ServiceAccount", metadata },
      ],
      options,
    );
    expect(summary(plan)).toEqual(["create web", "create web"]);
  });
});

describe.concurrent("a plan with no cluster", () => {
  const input = [
    namespaceObject("shop"),
    configMap("a"),
    crd("off.test", { scope: "Cluster" }),
    widget("off.test", "w"),
  ];
  const options = { set: "app", namespace: "shop" };

  it.for(["UNREACHABLE", "KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND"] as const)(
    "fails with %s, unless that is allowed",
    async (code) => {
      const connection = {
        UNREACHABLE: {
          kubeconfig: local.kubeconfigWith({ server: `https://127.0.0.1:${await freePort()}` }),
        },
        KUBECONFIG_NOT_FOUND: { kubeconfigPath: `${tempFolder()}/config` },
        CONTEXT_NOT_FOUND: { kubeconfig: local.kubeconfig, context: "next" },
      }[code];
      const applier = new Applier(connect(connection));
      await expect(applier.plan(input, options)).rejects.toMatchObject({ code });
      const plan = await applier.plan(input, { ...options, allowUnreachable: true });
      expect(plan.changes.map(({ action, ref }) => [action, ref.namespace])).toEqual([
        ["create", undefined],
        ["create", "shop"],
        ["create", undefined],
        ["create", undefined],
      ]);
      expect(plan.unchecked.map(({ cause }) => cause)).toEqual(Array(4).fill("no-cluster"));
    },
  );

  it("is not what a refused login or a working cluster gets", async () => {
    const allowed = { namespace: "default", allowUnreachable: true };
    const stranger = client(local.kubeconfigWith({ credentials: { token: "wrong" } }));
    await expect(stranger.applier.plan(configMap("a"), allowed)).rejects.toMatchObject({
      code: "UNAUTHORIZED",
    });
    expect(
      (await client(local.kubeconfig).applier.plan(configMap("a"), allowed)).unchecked,
    ).toEqual([]);
  });
});

describe.concurrent.for(["server", "local"] as const)("comparing on the %s side", (compare) => {
  /** A local comparison is made with a token that can only read. */
  async function planning() {
    const here = await scene(local);
    const { namespace, applier } = here;
    const options = { ...here.options, waitForRollout: false };
    const reader =
      compare === "local"
        ? client(await userWith(local, { namespace, verbs: ["get"] })).applier
        : applier;
    return { ...here, options, reader, planOptions: { ...options, compare } };
  }

  it("sees no change in equal quantities or in defaults, and sees a real one", async () => {
    const { applier, reader, options, planOptions } = await planning();
    const web = (memory: string) =>
      deployment("web", {
        ports: [{ containerPort: 80 }],
        resources: { limits: { cpu: "1000m", memory: "1.1Gi" }, requests: { cpu: 0.5, memory } },
      });
    await applier.apply(web("1024Mi"), options);
    const plan = await reader.plan(web("1024Mi"), planOptions);
    expect(fieldsOf(plan)).toEqual([]);
    expect(causes(plan)).toEqual(compare === "local" ? ["web: local-comparison"] : []);
    expect(fieldsOf(await reader.plan(web("512Mi"), planOptions))).toEqual([
      {
        path: "spec.template.spec.containers[0].resources.requests.memory",
        before: "1Gi",
        after: "512Mi",
      },
    ]);
  });

  it("does not take text for a quantity because of its key", async () => {
    const { applier, reader, options, planOptions } = await planning();
    const settings = (target: string) => configMap("a", { labels: { target } }, { target });
    await applier.apply(settings("1.1"), options);
    const fields = fieldsOf(await reader.plan(settings("1.10"), planOptions));
    expect(fields.map(({ path }) => path)).toEqual(["data.target", "metadata.labels.target"]);
  });

  it("finds edited, deleted and dropped objects and fields", async () => {
    const { applier, reader, options, planOptions, path } = await planning();
    await applier.apply(configMaps("edited", "deleted", "shrunk", "dropped"), options);
    await local.api.patch(`${path}/edited`, { data: { a: "2", theirs: "1" } });
    await local.api.delete(`${path}/deleted`);
    const input = [...configMaps("edited", "deleted"), configMap("shrunk", {}, { b: "1" })];
    const plan = await reader.plan(input, { ...planOptions, force: true });
    expect(summary(plan)).toEqual([
      "update edited",
      "create deleted",
      "update shrunk",
      "delete dropped",
    ]);
    expect(fieldsOf(plan)).toEqual([
      { path: "data.a", before: "2", after: "1" },
      { path: "data.a", before: "1" },
      { path: "data.b", after: "1" },
    ]);
  });

  it("masks Secrets, their copies and marked paths, but shows which keys changed", async () => {
    const { applier, reader, options, planOptions, namespace, events } = await planning();
    const secret = (name: string, stringData: object, annotations = {}) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name, namespace, annotations },
      stringData,
    });
    const old = secret("db", { same: "hush-same", changed: "hush-old", removed: "hush-removed" });
    await local.kubectl([
      "apply",
      "-f",
      `${tempFolder({ "db.json": JSON.stringify(old) })}/db.json`,
    ]);
    await applier.apply(configMap("marked", {}, { token: "hush-token-old", open: "1" }), options);
    events.length = 0;
    const input = [
      secret(
        "db",
        { same: "hush-same", changed: "hush-new", added: "hush-added" },
        { dsn: "db://u:hush-new@db" },
      ),
      secret("fresh", { key: "hush-fresh" }),
      configMap("marked", {}, { token: "hush-token-new", open: "2" }),
    ];
    const sensitiveFields = [{ kind: "ConfigMap", paths: ["data.token"] }];
    const plan = await reader.plan(input, { ...planOptions, sensitiveFields, adopt: true });
    const result = await applier.apply(input, { ...options, sensitiveFields, adopt: true });
    const texts = [
      JSON.stringify([plan, result, events]),
      formatPlan(plan, { context: Infinity }),
      formatPlan(plan, { format: "markdown" }),
    ];
    for (const text of texts) {
      expect(text).not.toContain("hush");
      expect(text).not.toContain(base64("hush-x").slice(0, 6));
      expect(text).toContain("changed");
    }
    const fields = fieldsOf(plan);
    expect(fields).toContainEqual({
      path: "data.changed",
      before: "*** (before)",
      after: "*** (after)",
    });
    expect(fields).toContainEqual({ path: "data.added", after: "***" });
    expect(fields).toContainEqual({
      path: "data.token",
      before: "*** (before)",
      after: "*** (after)",
    });
    expect(fields).toContainEqual({ path: "data.open", before: "1", after: "2" });
    expect(fields.map(({ path }) => path)).not.toContain("data.same");
  });
});

it("tells a read-only token how to plan", async () => {
  const { namespace, options } = await scene(local);
  const { applier } = client(await userWith(local, { namespace, verbs: ["get"] }));
  await expect(applier.plan(configMap("a"), options)).rejects.toMatchObject({
    code: "FORBIDDEN",
    message: expect.stringContaining('compare: "local"'),
  });
});
