import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { readManifests } from "kubewright";
import { statusReply, tooManyRequests } from "../../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../../support/cluster.js";
import { tempFile } from "../../support/temp.js";
import {
  actionsOf,
  applierFor,
  configMap,
  crdVersion,
  deadlineAfter,
  deployment,
  failureOf,
  inNamespace,
  widget,
  widgetCrd,
} from "./objects.js";

const local = useSharedCluster();
const noWait = { waitForRollout: false };
const secret = (fields) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "s" },
  ...fields,
});

describe("what reaches the server", () => {
  it("reads file modes as octal and dates as text", async () => {
    const namespace = await local.namespace();
    const yaml = `
apiVersion: v1
kind: PodTemplate
metadata: {name: modes, labels: {day: 2024-01-02}}
template:
  spec:
    containers: [{name: app, image: app}]
    volumes:
      - {name: a, secret: {secretName: s, defaultMode: 0644}}
      - {name: b, secret: {secretName: s, defaultMode: 0400}}
`;
    const { changes } = await applierFor(local).applier.apply(yaml, { namespace });
    const live = await local.api.get(changes[0].ref);
    expect(live.template.spec.volumes.map((v) => v.secret.defaultMode)).toEqual([420, 256]);
    expect(live.metadata.labels).toEqual({ day: "2024-01-02" });
  });

  it("keeps awkward text as it is", async () => {
    const namespace = await local.namespace();
    const data = {
      ...Object.fromEntries(["yes", "on", "n", "0755", "1e3"].map((text) => [text, text])),
      controls: "a\u007fb\u009bc\ufffed\u0085e\u2028f",
      ["__proto__"]: "a key like any other",
    };
    const { applier } = applierFor(local);
    const { changes } = await applier.apply(configMap("text", data), { namespace });
    expect((await local.api.get(changes[0].ref)).data).toEqual(data);
    expect(actionsOf(await applier.apply(configMap("text", data), { namespace }))).toEqual([
      "unchanged",
    ]);
  });

  it("keeps integers past 2^53 whole, in the request and in the plan", async () => {
    const namespace = await local.namespace();
    const { applier } = applierFor(local);
    const yaml = (digits) =>
      `{apiVersion: big.example.com/v1, kind: Widget, metadata: {name: w}, spec: {id: ${digits}}}`;
    const crd = widgetCrd("big.example.com");
    const { changes } = await applier.apply([crd, yaml("9007199254740993")], { namespace });
    expect((await local.api.request("GET", changes[1].ref)).text).toContain(":9007199254740993");
    const plan = await applier.plan(yaml("9007199254740995"), { namespace });
    expect(JSON.parse(JSON.stringify(plan)).changes[0].fields).toEqual([
      { path: "spec.id", before: "9007199254740993", after: "9007199254740995" },
    ]);
  });

  it("loses none of the fields that generated models rename", async () => {
    const namespace = await local.namespace();
    const from = [{ podSelector: { matchLabels: { app: "web" } } }];
    const policy = (name, rule) => ({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { name },
      spec: { podSelector: {}, ingress: [rule] },
    });
    const limits = {
      apiVersion: "v1",
      kind: "LimitRange",
      metadata: { name: "limits" },
      spec: { limits: [{ type: "Container", default: { cpu: "1" } }] },
    };
    const size = { type: "string", default: "s", enum: ["s", "m"] };
    const crd = widgetCrd("models.example.com", { versions: [crdVersion("v1", { size })] });
    const input = [policy("plain", { from }), policy("typed", { _from: from }), limits, crd];
    const { changes } = await applierFor(local).applier.apply(input, { namespace });
    const [plain, typed, range, definition] = await Promise.all(
      changes.map(({ ref }) => local.api.get(ref)),
    );
    expect(plain.spec.ingress).toEqual([{ from }]);
    expect(typed.spec.ingress).toEqual([{ from }]);
    expect(range.spec.limits[0].default).toEqual({ cpu: "1" });
    expect(definition.spec.versions[0].schema).toEqual(crd.spec.versions[0].schema);
  });

  it("leaves its input untouched", async () => {
    const namespace = await local.namespace();
    const input = [secret({ stringData: { a: "1" } }), configMap("c")];
    const copy = structuredClone(input);
    await applierFor(local).applier.apply(input, { namespace, set: "untouched" });
    expect(input).toEqual(copy);
  });

  it("uses namespace as a default, and never as an override", async () => {
    const [namespace, other] = [await local.namespace(), await local.namespace()];
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "stray", namespace: other },
    };
    const input = [configMap("a"), configMap("b", {}, { namespace: other }), role];
    const { changes } = await applierFor(local).applier.apply(input, { namespace });
    expect(changes.map(({ ref }) => ref.namespace)).toEqual([namespace, other, undefined]);
  });

  it("falls back on the context's namespace", async () => {
    const namespace = await local.namespace();
    const { applier } = applierFor({ kubeconfig: local.kubeconfigWith({ namespace }) });
    expect((await applier.apply(configMap("a"))).changes[0].ref.namespace).toBe(namespace);
  });

  it("removes a key that is taken out of stringData", async () => {
    const namespace = await local.namespace();
    const { applier } = applierFor(local);
    await applier.apply(secret({ stringData: { a: "1", b: "2" } }), { namespace });
    const { changes } = await applier.apply(secret({ stringData: { a: "1" } }), { namespace });
    expect(changes[0].fields).toEqual([{ path: "data.b", before: "***" }]);
    expect((await local.api.get(changes[0].ref)).data).toEqual({ a: btoa("1") });
    const plan = await applier.plan(secret({ stringData: { a: "1" } }), { namespace });
    expect(plan.hasChanges).toBe(false);
  });

  it("writes as kubewright, or as the manager that it is given", async () => {
    const namespace = await local.namespace();
    const { applier } = applierFor(local);
    const managers = async (name, options) => {
      const { changes } = await applier.apply(configMap(name, { a: "1" }), options);
      return (await local.api.get(changes[0].ref)).metadata.managedFields.map((e) => e.manager);
    };
    expect(await managers("a", { namespace })).toEqual(["kubewright"]);
    expect(await managers("b", { namespace, fieldManager: "a&b=c" })).toEqual(["a&b=c"]);
  });
});

describe("the result", () => {
  it("has a change for each object, in input order, with the fields that differ", async () => {
    const namespace = await local.namespace();
    const { applier, events } = applierFor(local);
    await applier.apply([configMap("same"), configMap("edited", { a: "1" })], { namespace });
    const input = [deployment("new"), configMap("same"), configMap("edited", { a: "2" })];
    events.length = 0;
    const { changes } = await applier.apply(input, { namespace, ...noWait });
    expect(actionsOf({ changes })).toEqual(["create", "unchanged", "update"]);
    expect(changes[2].fields).toEqual([{ path: "data.a", before: "1", after: "2" }]);
    expect(events[0]).toEqual({
      type: "start",
      operation: "apply",
      total: 3,
      source: { call: expect.any(Number) },
    });
    expect(events.slice(1).map((event) => event.change)).toEqual(expect.arrayContaining(changes));
  });

  it("judges by content where the server raises the version for nothing", async () => {
    const namespace = await local.namespace();
    const { applier } = applierFor(local);
    const binding = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "RoleBinding",
      metadata: { name: "nobody" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" },
      subjects: [],
    };
    await applier.apply(binding, { namespace });
    await new Promise((resolve) => setTimeout(resolve, 1100));
    expect(actionsOf(await applier.apply(binding, { namespace }))).toEqual(["unchanged"]);
  });

  it("does not count a controller's write that lands between our read and our write", async () => {
    const namespace = await local.namespace();
    const proxy = await local.proxy();
    const { applier } = applierFor(proxy);
    const { changes } = await applier.apply(configMap("a", { a: "1" }), { namespace });
    proxy.setRule(async ({ isWrite }) => {
      if (isWrite) await local.api.patch(changes[0].ref, { metadata: { labels: { seen: "yes" } } });
      return undefined;
    });
    const again = await applier.apply(configMap("a", { a: "1" }), { namespace });
    expect(actionsOf(again)).toEqual(["unchanged"]);
  });

  it("reads many objects in one list, and still tells each change apart", async () => {
    const namespace = await local.namespace();
    const proxy = await local.proxy({ http2: true });
    const { applier } = applierFor(proxy);
    const maps = (count) => Array.from({ length: count }, (_, i) => configMap(`c${i}`, { a: "1" }));
    await applier.apply(maps(99), { namespace });
    proxy.requests.length = 0;
    const input = maps(100).with(0, configMap("c0", { a: "2" }));
    expect(actionsOf(await applier.apply(input, { namespace }))).toEqual([
      "update",
      ...Array(98).fill("unchanged"),
      "create",
    ]);
    expect(proxy.requests.filter(({ method }) => method === "GET")).toHaveLength(1);
  });
});

describe("bad input", () => {
  const writesOf = (proxy) => proxy.requests.filter(({ isWrite }) => isWrite);

  it("lists typos and removed versions in built-in groups, before the first write", async () => {
    const proxy = await local.proxy();
    const path = tempFile(
      "typos.yaml",
      [
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}",
        "{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: web}}",
        "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: web}}",
      ].join("\n---\n"),
    );
    const error = await failureOf(applierFor(proxy).applier.apply(await readManifests(path)));
    expect(error).toMatchObject({ code: "UNKNOWN_KIND", source: { file: path, line: 3 } });
    expect(error.message).toMatch(/Deployment[^]*typos.yaml:5[^]*networking.k8s.io\/v1/);
    expect(writesOf(proxy)).toEqual([]);
  });

  it("refuses a version that the input's own CRD does not serve", async () => {
    const proxy = await local.proxy();
    const input = [widgetCrd("typo.example.com"), widget("typo.example.com", {}, "v2")];
    const error = await failureOf(applierFor(proxy).applier.apply(input));
    expect(error.message).toContain("as typo.example.com/v1, not as typo.example.com/v2");
    expect(writesOf(proxy)).toEqual([]);
  });

  it("sees that the default namespace makes two objects one", async () => {
    const proxy = await local.proxy();
    const input = [configMap("a"), inNamespace("shop", configMap("a"))];
    const error = await failureOf(applierFor(proxy).applier.apply(input, { namespace: "shop" }));
    expect(error.code).toBe("INVALID_MANIFEST");
    expect(writesOf(proxy)).toEqual([]);
  });

  it.each([
    { namespace: "" },
    { namespace: "a/b" },
    { fieldManager: "" },
    { timeoutMs: 0 },
    { kindGraceMs: -1 },
    { prune: true },
    { dryRun: true },
    { "dry-run": true },
    { adopt: "false" },
    { allowDelete: true },
    { nameSpace: "shop" },
    { waitFor: [{ condition: "Ready" }] },
    { set: "Not A Name" },
    { allowDelete: ["Pod"] },
    { ignoreFields: ["spec..replicas"] },
    { waitFor: [{ ref: { apiVersion: "v1", kind: "Pod", name: "a" } }] },
  ])("refuses the options %j without a request", async (options) => {
    const proxy = await local.proxy();
    const error = await failureOf(applierFor(proxy).applier.apply(configMap("a"), options));
    expect(error.code).toBe("INVALID_OPTION");
    expect(proxy.requests).toEqual([]);
  });

  it("names the object, field and line of a refusal, and what was done before it", async () => {
    const namespace = await local.namespace();
    const yaml = `apiVersion: v1
kind: ConfigMap
metadata: {name: fine}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: app
          imagePullPolicy: Sometimes
`;
    const error = await failureOf(applierFor(local).applier.apply(yaml, { namespace }));
    expect(error).toMatchObject({
      code: "INVALID_OBJECT",
      ref: { kind: "Deployment", name: "web", namespace },
      source: { line: 16 },
      changes: [{ action: "create", ref: { name: "fine" } }],
    });
    expect(error.message).toContain("spec.template.spec.containers[0].imagePullPolicy");
  });

  it.each([
    ["a misspelt field", deployment("web", { replicsa: 2 }), "replicsa"],
    [
      "an env name given twice",
      deployment("web", {}, { env: [{ name: "A" }, { name: "A" }] }),
      "env",
    ],
  ])("fails at once on %s", async (_, manifest, field) => {
    const proxy = await local.proxy();
    const namespace = await local.namespace();
    const error = await failureOf(applierFor(proxy).applier.apply(manifest, { namespace }));
    expect(error.code).toBe("INVALID_OBJECT");
    expect(error.message).toContain(field);
    expect(writesOf(proxy)).toHaveLength(1);
  });

  it("reports every refusal of a stage, and starts no later one", async () => {
    const namespace = await local.namespace();
    const input = [configMap("a", { "a b": "" }), configMap("b", { "c d": "" }), deployment("web")];
    const error = await failureOf(applierFor(local).applier.apply(input, { namespace }));
    expect(error.message).toMatch(/a b[^]*c d|c d[^]*a b/);
    expect(await local.api.get(inNamespace(namespace, deployment("web")))).toBeUndefined();
  });

  it("refuses to delete a misspelt built-in kind", async () => {
    const call = applierFor(local).applier.delete({ ...deployment("web"), kind: "Deploymnet" });
    expect((await failureOf(call)).message).toContain("Deployment");
  });

  it("says what to do about a namespace that does not exist", async () => {
    const call = applierFor(local).applier.apply(configMap("a"), { namespace: "nowhere" });
    const error = await failureOf(call);
    expect(error.code).toBe("NOT_FOUND");
    expect(error.message).toMatch(/"nowhere" not found[^]*create it first/);
  });

  it.each([
    ["a wrong type", secret({ stringData: { pin: 918273645 } }), {}],
    ["bad base64", secret({ data: { pin: "918273645!" } }), {}],
    ["broken YAML", 'kind: Secret\nstringData: {pin: "918273645}', {}],
    [
      "a marked field",
      configMap("c", {}, { labels: { pin: "918273645 !" } }),
      { sensitiveFields: ["metadata.labels.pin"] },
    ],
  ])("keeps a secret with %s out of the error and the events", async (_, manifest, options) => {
    const namespace = await local.namespace();
    const { applier, events } = applierFor(local);
    const error = await failureOf(applier.apply(manifest, { namespace, ...options }));
    const shown = inspect([error, events], { depth: null });
    expect(shown).not.toContain("918273645");
    expect(shown).not.toContain(btoa("918273645"));
  });
});

describe("a secret in an odd place", () => {
  it("is masked in a misspelt field of a Secret that the server cannot check", async () => {
    const input = secret({ stringdata: { pin: "918273645" } });
    const plan = await applierFor(local).applier.plan(input, { compare: "local" });
    expect(plan.changes[0].after.stringdata).toEqual({ pin: "***" });
  });

  it("does not hide a missing namespace that it happens to spell", async () => {
    const input = secret({ stringData: { user: "grafana" } });
    const plan = await applierFor(local).applier.plan(input, { namespace: "grafana" });
    expect(plan.unchecked).toMatchObject([{ cause: "pending-namespace" }]);
  });

  const ref = { apiVersion: "v1", kind: "ConfigMap", name: "c" };
  const unmet = { field: "data.pin", equals: "other" };
  it.concurrent.for([
    ["wait", { waitFor: [{ ref, ...unmet }] }],
    ["readiness rule", { readinessRules: [{ apiVersion: "v1", kind: "ConfigMap", ready: unmet }] }],
  ])("is not shown by a %s on a marked field", async ([, options], { onTestFinished }) => {
    const namespace = await local.namespace();
    const { applier, cluster } = applierFor(local, onTestFinished);
    const call = applier.apply(configMap("c", { pin: "918273645" }), {
      namespace,
      sensitiveFields: ["data.pin"],
      ...options,
      signal: deadlineAfter(cluster, /data.pin/),
    });
    expect((await failureOf(call)).message).toMatch(/data.pin does not have the wanted value/);
  });
});

describe("a server in trouble", () => {
  it("outlasts a leader change, throttling and a lost answer", async () => {
    const namespace = await local.namespace();
    const faults = [
      statusReply(500, "InternalError", "etcdserver: leader changed"),
      tooManyRequests(1),
      { after: () => "reset" },
    ];
    const proxy = await local.proxy({
      rule: ({ isWrite }) => (isWrite ? faults.shift() : undefined),
    });
    const result = await applierFor(proxy).applier.apply(configMap("a"), { namespace });
    expect(actionsOf(result)).toEqual(["create"]);
    expect(faults).toEqual([]);
  });

  it("reports why an inventory cannot be stored", async () => {
    const full = statusReply(500, "InternalError", "database space exceeded");
    const proxy = await local.proxy({ rule: ({ isWrite }) => (isWrite ? full : undefined) });
    const error = await failureOf(applierFor(proxy).applier.apply(configMap("a"), { set: "s" }));
    expect(error.message).toContain("database space exceeded");
  });

  it("reports a wrong token as that, and not as an unknown kind", async () => {
    const kubeconfig = local.kubeconfigWith({ credentials: { token: "wrong" } });
    const error = await failureOf(applierFor({ kubeconfig }).applier.apply(configMap("a")));
    expect(error.code).toBe("UNAUTHORIZED");
  });

  it("stops when it is aborted, and says what it had done", async () => {
    const namespace = await local.namespace();
    const { applier, cluster } = applierFor(local);
    const abort = new AbortController();
    cluster.on("change", () => abort.abort());
    const call = applier.apply([deployment("web"), configMap("a")], {
      namespace,
      signal: abort.signal,
    });
    expect(await failureOf(call)).toMatchObject({
      code: "ABORTED",
      changes: [{ action: "create", ref: { name: "a" } }],
    });
  });
});
