import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { Applier, connect } from "kubewright";
import { failureOf } from "../helm/release/support.js";
import { useCluster } from "../support/cluster.js";
import { client, configMap, deployment, scene, summary, userWith } from "./set/support.js";

const local = useCluster({ controllers: false });

const ref = { apiVersion: "v1", kind: "ConfigMap", name: "a" };
const objects = [configMap("a", {}, { token: "t" }), deployment("web")];

describe("an option that would not be obeyed", () => {
  it.each([
    [{ kubeContext: "staging" }, "Did you mean context?"],
    [{ kubeConfig: "hunter2" }, "Did you mean kubeconfig?"],
    [{ namespace: "shop" }, "Pass namespace to each call"],
    [{ server: "https://127.0.0.1", token: "hunter2" }, "as { kubeconfig }"],
    ["out/kubeconfig", "as { kubeconfigPath }"],
    [Promise.resolve({ context: "staging" }), "not a Promise"],
    [{ kubeconfig: { server: "https://127.0.0.1", tokn: "hunter2" } }, "Did you mean token?"],
    [{ impersonate: { user: "me", group: ["a"] } }, "Did you mean groups?"],
    [{ concurrency: "10" }, "concurrency must be at least 1"],
  ])("is refused by connect: %j", async (options, advice) => {
    const error = await failureOf((async () => connect(options))());
    expect([error.code, error.message]).toEqual([
      "INVALID_OPTION",
      expect.stringContaining(advice),
    ]);
    expect(error.message).not.toContain("hunter2");
  });

  const apply = (options) => (made) => made.applier.apply(objects, options);
  const sensitive = (rule) => apply({ sensitiveFields: [rule] });

  it.each([
    ["Pass context to connect", apply({ context: "staging" })],
    ["Did you mean namespace?", apply({ ns: "db" })],
    ["Call plan", apply({ dryRun: true })],
    ["Did you mean timeoutMs?", apply({ timeout: 60 })],
    ["has no option frobnicate", apply({ frobnicate: true })],
    ["must be true or false", apply({ set: "shop", prune: "false" })],
    ["prune needs a set", apply({ prune: true })],
    ["allowDelete[0] must be one of", apply({ allowDelete: ["namespace"] })],
    ["Did you mean paths?", sensitive({ kind: "ConfigMap", path: "data.token" })],
    ["one path or more", sensitive({ kind: "ConfigMap", paths: [] })],
    ["Did you mean ConfigMap?", sensitive({ kind: "configmap", paths: ["data.token"] })],
    ["Did you mean token?", sensitive("data.tokn")],
    ["Did you mean template?", apply({ ignoreFields: ["spec.tempalte.metadata"] })],
    [
      "waitFor[0].ref has no option ns",
      apply({ waitFor: [{ ref: { ...ref, ns: "a" }, deleted: true }] }),
    ],
    [
      "Did you mean Deployment?",
      apply({
        readinessRules: [{ apiVersion: "apps/v1", kind: "Deployments", ready: { condition: "A" } }],
      }),
    ],
    ["Did you mean namespace?", ({ applier }) => applier.delete({ set: "shop", ns: "db" })],
    ["Call planDelete", ({ applier }) => applier.delete({ set: "shop" }, { dryRun: true })],
    ["in place of the manifests", ({ applier }) => applier.delete(objects, { set: "shop" })],
    [
      "Put namespace in the reference",
      ({ applier }) => applier.waitForRollout(ref, { namespace: "db" }),
    ],
    ["Did you mean namespace?", ({ applier }) => applier.listSets({ namespaces: "db" })],
    ["takes a cluster and no options", ({ cluster }) => new Applier(cluster, { namespace: "db" })],
    ["Did you mean dryRun?", ({ cluster }) => cluster.delete(ref, { dryrun: true })],
    ["Did you mean dryRun?", ({ cluster }) => cluster.patch(ref, {}, { dry_run: true })],
    ["ref has no option ns", ({ cluster }) => cluster.delete({ ...ref, ns: "db" })],
    ["has no option namespace", ({ cluster }) => cluster.get(ref, { namespace: "db" })],
    [
      "Did you mean labelSelector?",
      ({ cluster }) => cluster.list({ apiVersion: "v1", kind: "Pod", selector: "app=web" }),
    ],
    ["Did you mean fresh?", ({ cluster }) => cluster.discovery.resources({ refresh: true })],
    ["type must be one of", ({ cluster }) => cluster.on("warn", () => undefined)],
  ])("is refused before any request: %s", async (advice, call) => {
    const proxy = await local.proxy();
    const error = await failureOf((async () => call(client(proxy.kubeconfig)))());
    expect([error.code, error.message]).toEqual([
      "INVALID_OPTION",
      expect.stringContaining(advice),
    ]);
    expect(proxy.requests).toEqual([]);
  });

  it("lets one object serve plan, apply and delete, and warns of a rule that is idle", async () => {
    const { applier, options, names } = await scene(local);
    const sensitiveFields = [{ kind: "Ingress", paths: ["spec"] }];
    const shared = { ...options, compare: "local", force: true, sensitiveFields };
    const warnings = ["The rule sensitiveFields[0] matches no object."];
    expect((await applier.plan([configMap("a")], shared)).warnings).toEqual(warnings);
    expect((await applier.apply([configMap("a")], shared)).warnings).toEqual(warnings);
    expect(await applier.delete(shared)).toMatchObject({ warnings: [] });
    expect(await names()).toEqual([]);
  });

  it("gives each of two calls at once its own warnings", async () => {
    const { applier, namespace } = await scene(local);
    const tiny = deployment("web", { resources: { limits: { memory: "1m" } } });
    const [quiet, warned] = await Promise.all([
      applier.apply([configMap("a")], { namespace }),
      applier.apply([tiny], { namespace, waitForRollout: false }),
    ]);
    expect(quiet.warnings).toEqual([]);
    expect(warned.warnings).toContainEqual(
      expect.stringMatching(/^Deployment .*web: .*fractional byte/),
    );
  });
});

describe.concurrent("a set whose call names no namespace", () => {
  const inContext = (namespace: string) => client(local.kubeconfigWith({ namespace })).applier;
  const get = (namespace: string, name: string) =>
    local.api.get(`/api/v1/namespaces/${namespace}/configmaps/${name}`);

  it("lives in its context's namespace, and leaves another context's alone", async () => {
    const [prod, staging] = [await local.namespace(), await local.namespace()];
    const set = { set: "shop" };
    await inContext(prod).apply([configMap("a"), configMap("b")], set);
    expect(summary(await inContext(staging).plan([configMap("a")], set))).toEqual(["create a"]);
    expect(summary(await inContext(staging).apply([configMap("a")], set))).toEqual(["create a"]);
    expect((await inContext(prod).getSet(set)).members).toHaveLength(2);

    expect(summary(await inContext(staging).delete(set))).toEqual(["delete a"]);
    expect(await get(prod, "a")).toBeDefined();
    expect(await get(prod, "b")).toBeDefined();
    expect(await get("default", "kubewright-set-shop")).toBeUndefined();
  });

  it("is refused where version 0.1 left its inventory in default", async () => {
    const [prod, staging] = [await local.namespace(), await local.namespace()];
    const [set, applier] = [{ set: "left" }, inContext(prod)];
    const selected = { ...set, setNamespace: "default" };
    await applier.apply([configMap("a"), configMap("b")], selected);

    for (const call of [
      () => applier.apply([configMap("a")], set),
      () => applier.plan([configMap("a")], set),
      () => applier.delete(set),
      () => applier.getSet(set),
    ]) {
      const error = await failureOf(call());
      expect(error.code).toBe("INVALID_OPTION");
      expect(error.message).toContain('setNamespace: "default"');
    }
    expect(summary(await inContext(staging).apply([configMap("a")], set))).toEqual(["create a"]);
    expect(summary(await applier.apply([configMap("a")], selected))).toEqual([
      "unchanged a",
      "delete b",
    ]);
  });

  it("does not prune another context's objects through an inventory that both reach", async () => {
    const [prod, staging] = [await local.namespace(), await local.namespace()];
    const shared = { set: "shared", setNamespace: "default" };
    await inContext(prod).apply([configMap("a"), configMap("b")], shared);

    for (const call of [
      () => inContext(staging).plan([configMap("a")], shared),
      () => inContext(staging).apply([configMap("a")], shared),
      () => inContext("default").apply([configMap("a")], { set: "shared" }),
    ]) {
      expect((await failureOf(call())).message).toContain(`Pass namespace: "${prod}"`);
    }
    expect(await get(staging, "a")).toBeUndefined();
    const moved = await inContext(staging).apply(configMap("a"), { ...shared, namespace: staging });
    expect(summary(moved).sort()).toEqual(["create a", "delete a", "delete b"]);
  });

  it("is not deleted by two arguments that disagree", async () => {
    const call = inContext("default").delete({ set: "s", namespace: "a" }, { namespace: "b" });
    expect((await failureOf(call)).message).toContain("two values for namespace");
  });

  it("needs no right in default", async () => {
    const namespace = await local.namespace();
    const kubeconfig = parse(await userWith(local, { namespace, verbs: ["*"] }));
    kubeconfig.contexts[0].context.namespace = namespace;
    await client(JSON.stringify(kubeconfig)).applier.apply([configMap("a")], { set: "own" });
    expect(await get(namespace, "kubewright-set-own")).toBeDefined();
  });
});
