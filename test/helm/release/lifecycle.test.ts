import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { describe, expect, it, vi } from "vitest";
import { connect, formatPlan, type Cluster, type ClusterEvent } from "kubewright";
import { Helm, type InstallOptions } from "kubewright/helm";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { useCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";
import {
  chartOf,
  configMap,
  crd,
  deployment,
  failureOf,
  outline,
  runScript,
  useHelm,
} from "./support.js";

const local = useCluster({ controllers: false });
const ours = useHelm(local);

const settings = configMap("settings", { colour: "{{ .Values.colour }}" });
const simple = chartOf({ "./values.yaml": "colour: red", "settings.yaml": settings });
const hook = (events: string, name = "hook", data = {}) =>
  configMap(name, data, { "helm.sh/hook": events });
/** The server refuses it, and only once the ConfigMaps beside it have been written. */
const refused = { ...deployment("refused"), spec: {} };

async function scene({ proxied = false } = {}) {
  const namespace = await local.namespace();
  const release = { name: "demo", namespace };
  const proxy = proxied ? await local.proxy() : undefined;
  const cluster = proxy ? connect({ kubeconfig: proxy.kubeconfig }) : ours.cluster;
  const helm = new Helm(cluster);
  const path = `/api/v1/namespaces/${namespace}`;
  return {
    namespace,
    release,
    cluster,
    helm,
    path,
    proxy: proxy!,
    writes: () => proxy!.requests.filter(({ isWrite }) => isWrite),
    install: (chart: string, more: Partial<InstallOptions> = {}) =>
      helm.install({ ...release, chart, ...more }),
    statuses: async () => (await helm.history(release)).map((r) => `${r.revision} ${r.status}`),
    names: async () => (await local.api.list(`${path}/configmaps`)).map((o) => o.metadata.name),
    data: async (name = "settings") => (await local.api.get(`${path}/configmaps/${name}`))?.data,
  };
}

/** Holds back the next write until `other` has run. */
function beforeFirstWrite(
  proxy: Awaited<ReturnType<typeof local.proxy>>,
  other: () => Promise<unknown>,
) {
  let crossed: Promise<unknown> | undefined;
  proxy.setRule(async ({ isWrite }) => void (isWrite && (await (crossed ??= other()))));
}

describe.concurrent("an interrupted release", () => {
  it("recovers by itself after a kill, and prunes what the killed run made", async () => {
    const { release, install, statuses, names, path } = await scene();
    await install(simple);
    // No controller runs, so the Deployment is waited for until the kill.
    const chart = chartOf({ "a.yaml": configMap("orphan"), "b.yaml": deployment("slow") });
    const script = ["test/helm/release/install-script.ts", JSON.stringify({ ...release, chart })];
    const running = runScript(script, local.kubeconfigPath);
    const slow = `${path.replace("api/", "apis/apps/")}/deployments/slow`;
    await Promise.race([running, vi.waitUntil(() => local.api.get(slow), { timeout: 100_000 })]);
    running.child.kill("SIGKILL");
    await expect(running).rejects.toMatchObject({ signal: "SIGKILL" });
    expect(await statuses()).toEqual(["1 deployed", "2 pending-upgrade"]);

    await install(simple);
    expect(await statuses()).toEqual(["1 superseded", "2 failed", "3 deployed"]);
    expect(await names()).toEqual(["settings"]);
    expect(await local.api.get(slow)).toBeUndefined();
  }, 150_000);

  it("is marked failed when its call is aborted, and is not rolled back", async () => {
    const { install, statuses, cluster } = await scene({ proxied: true });
    const controller = new AbortController();
    cluster.on("waiting", () => controller.abort());
    const chart = chartOf({ "a.yaml": deployment("slow") });
    const options = { signal: controller.signal, rollbackOnFailure: true };
    expect((await failureOf(install(chart, options))).code).toBe("ABORTED");
    expect(await statuses()).toEqual(["1 failed"]);
  });

  it.for(["uninstall", "upgrade"])("is safe from the late deletions of an %s", async (verb) => {
    const { install, helm, release, proxy, names } = await scene({ proxied: true });
    const chart = chartOf({ "a.yaml": configMap("same"), "b.yaml": settings });
    await install(chart, { values: { colour: "red" } });
    proxy.setRule(({ method }) => (method === "DELETE" ? { status: 403, body: "no" } : undefined));
    await failureOf(verb === "upgrade" ? install(simple) : helm.uninstall(release));
    proxy.setRule();
    const late = proxy.requests.filter(({ method }) => method === "DELETE");
    expect(late.some(({ path }) => path.endsWith("/same"))).toBe(true);

    const again = await install(chart, { values: { colour: "blue" } });
    expect(outline(again)).toContain("unchanged ConfigMap same");
    for (const { path, body } of late) await local.api.request("DELETE", path, { body });
    expect(await names()).toEqual(["same", "settings"]);
  });

  it("rolls back although a webhook refuses to let a dropped object be touched", async () => {
    const { install, helm, release, proxy, statuses } = await scene({ proxied: true });
    await install(chartOf({ "a.yaml": configMap("same") }));
    await failureOf(install(chartOf({ "b.yaml": refused })));
    const down = statusReply(500, "InternalError", 'failed calling webhook "w": refused');
    const isTouch = ({ body }) => body.includes("kubewright.dev/recalled");
    proxy.setRule((request) => (isTouch(request) ? down : undefined));
    await helm.rollback(release);
    expect(proxy.requests.filter(isTouch)).toHaveLength(1);
    expect((await statuses()).at(-1)).toBe("3 deployed");
  });

  it("succeeds when the release is made anew before it has superseded the last revision", async () => {
    const { install, release, proxy, statuses } = await scene({ proxied: true });
    await install(simple);
    const other = new Helm(ours.cluster);
    proxy.setRule(async ({ body }) => {
      if (!body.includes('"status":"superseded"')) return;
      await other.uninstall(release);
      await other.install({ ...release, chart: simple });
    });
    expect(await install(simple, { values: { colour: "blue" } })).toMatchObject({ revision: 2 });
    expect(await statuses()).toEqual(["1 deployed"]);
  });

  it("converges when the answer to each of its writes is lost once", async () => {
    const { install, statuses, proxy, data } = await scene({ proxied: true });
    const seen = new Set<string>();
    proxy.setRule(({ isWrite, method, path, body }) => {
      const key = `${method} ${path} ${/"status":"[\w-]+"/.exec(body)}`;
      return isWrite && seen.size < seen.add(key).size ? { after: () => "reset" } : undefined;
    });
    await install(simple);
    await install(simple, { values: { colour: "blue" } });
    expect(await statuses()).toEqual(["1 superseded", "2 deployed"]);
    expect(await data()).toEqual({ colour: "blue" });
  });
});

describe.concurrent("a repeated install", () => {
  it("writes nothing and runs no hook", async () => {
    const { install, helm, release, proxy, writes } = await scene({ proxied: true });
    const chart = chartOf({ "a.yaml": settings, "h.yaml": hook("post-install,post-upgrade") });
    const values = { colour: "red", big: 2n ** 60n, ratio: 0.5 };
    expect((await install(chart, { values })).hooks).toHaveLength(1);
    proxy.requests.length = 0;
    const again = await install(chart, { values });
    expect(again).toMatchObject({ operation: "none", revision: 1, hooks: [] });
    expect(outline(again)).toEqual(["unchanged ConfigMap settings"]);
    expect(await helm.plan({ ...release, chart, values })).toMatchObject({ hasChanges: false });
    expect(writes()).toEqual([]);
  });

  it("repairs drift in the same revision, unless force is off", async () => {
    const { install, helm, release, path, data, statuses } = await scene();
    const chart = chartOf({ "a.yaml": settings, "b.yaml": configMap("other") });
    const values = { colour: "red" };
    await install(chart, { values });
    await local.api.patch(`${path}/configmaps/settings`, { data: { colour: "green" } });
    expect((await failureOf(install(chart, { values, force: false }))).code).toBe("FIELD_CONFLICT");
    await local.api.delete(`${path}/configmaps/other`);
    const drift = ["update ConfigMap settings", "create ConfigMap other"];
    const plan = await helm.plan({ ...release, chart, values });
    expect(plan).toMatchObject({ hasChanges: true, operation: "none" });
    expect(outline(plan)).toEqual(drift);
    expect(outline(await install(chart, { values }))).toEqual(drift);
    expect(await data()).toEqual(values);
    expect(await statuses()).toEqual(["1 deployed"]);
  });

  it("is not printed as no change if only a revision is due", async () => {
    const { install, helm, release } = await scene();
    await install(simple);
    const printed = async (values: Record<string, unknown>) =>
      formatPlan(await helm.plan({ ...release, chart: simple, values }));
    expect(await printed({})).toBe("No changes (1 unchanged).");
    expect(await printed({ unused: 1 })).toMatch(/^Plan: a new revision/);
  });

  it("still waits for the rollout", async () => {
    const { install, cluster } = await scene({ proxied: true });
    const chart = chartOf({ "a.yaml": deployment("slow") });
    await install(chart, { waitForRollout: false });
    const controller = new AbortController();
    cluster.on("waiting", () => controller.abort());
    expect((await failureOf(install(chart, { signal: controller.signal }))).code).toBe("ABORTED");
  });

  it("sees no change in the revision's number, random hooks or random notes", async () => {
    const { install, data } = await scene();
    const chart = chartOf({
      "a.yaml": configMap("settings", { at: "{{ .Release.Revision }} {{ .Release.IsInstall }}" }),
      "h.yaml": hook("post-upgrade", "hook-{{ randAlpha 8 | lower }}"),
      "NOTES.txt": "{{ randAlpha 8 }}",
    });
    const { notes } = await install(chart);
    expect(await install(chart)).toMatchObject({ operation: "none", notes });
    expect(await data()).toEqual({ at: "1 true" });
  });

  it("makes a revision if only values, labels, notes or a subchart's hook differ", async () => {
    const { install, helm, release } = await scene();
    const chartWith = (notes: string, step: string) =>
      chartOf({
        "NOTES.txt": notes,
        "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0",
        "charts/db/templates/h.yaml": hook("pre-upgrade", "migrate", { step }),
      });
    const given = { values: { unused: 1 }, labels: { team: "blue" } };
    await install(chartWith("a", "1"));
    const plan = await helm.plan({ ...release, chart: chartWith("a", "1"), ...given });
    expect(plan).toMatchObject({ changes: [], hasChanges: true, operation: "upgrade" });
    const results = [
      await install(chartWith("a", "1"), { values: given.values }),
      await install(chartWith("a", "1"), given),
      await install(chartWith("b", "1"), given),
      await install(chartWith("b", "2"), given),
      await install(chartWith("b", "2"), { values: given.values }),
      await install(chartWith("b", "2"), { ...given, labels: { team: null } }),
    ];
    expect(results.map(({ revision }) => revision)).toEqual([2, 3, 4, 5, 5, 6]);
    expect((await helm.get(release))?.labels).toEqual({});
  });
});

describe.concurrent("an install", () => {
  it("plans and makes a namespace, CRDs of both sorts and their resources in one run", async () => {
    const widget = (group: string) => ({
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: { name: group },
    });
    const chart = chartOf({
      "crds/early.yaml": crd("early.test"),
      "crd.yaml": crd("late.test"),
      "late.yaml": widget("late.test"),
      "early.yaml": `{{ if .Capabilities.APIVersions.Has "early.test/v1/Widget" }}${JSON.stringify(widget("early.test"))}{{ end }}`,
    });
    const options = { name: "demo", namespace: "fresh", chart };
    const missing = await failureOf(ours.helm.install(options));
    expect(missing).toMatchObject({ code: "NOT_FOUND", changes: [] });
    expect(missing.message).toContain("createNamespace");

    const plan = await ours.helm.plan({ ...options, createNamespace: true });
    const result = await ours.helm.install({ ...options, createNamespace: true });
    expect(result.changes.map(({ ref }) => `${ref.namespace ?? ""}/${ref.name}`)).toEqual([
      "/fresh",
      "/widgets.early.test",
      "/widgets.late.test",
      "fresh/early.test",
      "fresh/late.test",
    ]);
    expect(outline(plan)).toEqual(outline(result));
    expect(outline(await ours.helm.uninstall(options)).sort()).toEqual([
      "delete Widget early.test",
      "delete Widget late.test",
      "skip CustomResourceDefinition widgets.late.test",
    ]);
    expect(await local.api.get(crd("early.test"))).toBeDefined();
    expect(outline(await ours.helm.install(options))).toContain(
      "unchanged CustomResourceDefinition widgets.late.test",
    );
  });

  it("upgrades crds/ only on request", async () => {
    const { install } = await scene();
    const newer = { "crds/a.yaml": crd("grown.test", ["v1", "v2"]) };
    const widget = { apiVersion: "grown.test/v2", kind: "Widget", metadata: { name: "w" } };
    await install(chartOf({ "crds/a.yaml": crd("grown.test") }));
    expect((await install(chartOf(newer))).changes).toMatchObject([{ action: "skip" }]);
    const needy = chartOf({ ...newer, "w.yaml": widget });
    expect((await failureOf(install(needy))).message).toContain("upgradeCrds: true");
    const { changes } = await install(needy, { upgradeCrds: true });
    expect(changes).toMatchObject([{ action: "update" }, { action: "create" }]);
  });

  it("makes its own namespace if the chart holds it, and deletes it last", async () => {
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: "own" } };
    const chart = chartOf({
      "a.yaml": home,
      "b.yaml": configMap("b"),
      "h.yaml": hook("pre-install"),
    });
    const release = { name: "demo", namespace: "own" };
    const installed = await ours.helm.install({ ...release, chart, createNamespace: true });
    expect(outline(installed)).toEqual(["create Namespace own", "create ConfigMap b"]);
    const plan = await ours.helm.planUninstall(release);
    expect(outline(plan)).toEqual(["delete ConfigMap b", "delete Namespace own"]);
    const removal = ours.helm.uninstall(release);
    await vi.waitUntil(async () => (await local.api.get(home))?.metadata.deletionTimestamp, {
      timeout: 30_000,
    });
    const body = { ...home, spec: { finalizers: [] } };
    await local.api.request("PUT", "/api/v1/namespaces/own/finalize", { body });
    expect(outline(await removal)).toEqual(["delete ConfigMap b", "delete Namespace own"]);
  });

  it("is planned with no cluster, on request", async () => {
    const helm = new Helm(connect({ kubeconfigPath: `${tempFolder()}/none` }));
    const chart = chartOf({ "a.yaml": configMap("a"), "h.yaml": hook("pre-install") });
    const options = { name: "demo", namespace: "x", chart, createNamespace: true };
    expect((await failureOf(helm.plan(options))).code).toBe("KUBECONFIG_NOT_FOUND");
    const plan = await helm.plan({ ...options, allowUnreachable: true });
    expect(outline(plan)).toEqual(["create Namespace x", "create ConfigMap a"]);
    expect(plan.hooks).toMatchObject([{ event: "pre-install", ref: { namespace: "x" } }]);
  });

  it("replaces stored values unless asked to reuse them", async () => {
    const { install, helm, release } = await scene();
    await install(simple, { values: { colour: "blue", a: { b: 1, c: 2 } } });
    await install(simple, { setValues: ["a.b=null,d=3"], reuseValues: true });
    expect((await helm.get(release))?.values).toEqual({ colour: "blue", a: { c: 2 }, d: 3 });
    await install(simple);
    expect((await helm.get(release))?.values).toEqual({});
    expect((await helm.get({ ...release, revision: 1 }))?.values).toMatchObject({ colour: "blue" });
  });

  it("takes turns with others on the same release", async () => {
    const { install, statuses, names, helm, release } = await scene();
    const chart = chartOf({ "a.yaml": configMap("{{ .Values.name }}") });
    await Promise.all(["a", "b", "c"].map((name) => install(chart, { values: { name } })));
    expect(await statuses()).toEqual(["1 superseded", "2 superseded", "3 deployed"]);
    expect(await names()).toEqual([(await helm.get(release))?.values.name]);
  });

  it("starts again if a repair and an upgrade cross", async () => {
    const { install, path, data, statuses, proxy, release } = await scene({ proxied: true });
    const drift = () => local.api.delete(`${path}/configmaps/settings`);
    const other = () => ours.helm.install({ ...release, chart: simple });
    const blue = { values: { colour: "blue" } };
    await install(simple);
    beforeFirstWrite(proxy, () => drift().then(other));
    await install(simple, blue);
    const tries = proxy.requests.filter((r) => r.isWrite && r.body.includes('"pending-upgrade"'));
    expect(tries).toHaveLength(2);
    expect(await statuses()).toEqual(["1 superseded", "2 deployed"]);

    await drift();
    beforeFirstWrite(proxy, other);
    expect(await install(simple, blue)).toMatchObject({ operation: "upgrade", revision: 4 });
    expect(await data()).toEqual(blue.values);
  });

  it("answers an upgrade's lookup of its own Secret without a wrong guess first", async () => {
    const { install, path, proxy } = await scene({ proxied: true });
    const chart = chartOf({
      "secret.yaml": `{{ $old := lookup "v1" "Secret" .Release.Namespace "login" -}}
{{ if not $old }}{{ $_ := lookup "v1" "Secret" .Release.Namespace "fallback" }}{{ end -}}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ dig "data" "password" (b64enc "first") $old }} }`,
    });
    const fallbacks = () => proxy.requests.filter((request) => request.path.endsWith("/fallback"));
    await install(chart);
    const data = { password: btoa("changed by hand") };
    await local.api.patch(`${path}/secrets/login`, { data });
    await install(chart, { values: { again: true } });
    expect((await local.api.get(`${path}/secrets/login`)).data).toEqual(data);
    expect(fallbacks()).toHaveLength(1);
  });

  it("does not build on a reading that is out of date", async () => {
    const { install, proxy, release, statuses, helm } = await scene({ proxied: true });
    await install(simple);
    const values = { colour: "blue" };
    beforeFirstWrite(proxy, () => ours.helm.install({ ...release, chart: simple, values }));
    await install(simple, { values: { a: 1 }, reuseValues: true });
    expect((await helm.get(release))?.values).toEqual({ ...values, a: 1 });
    expect(await statuses()).toEqual(["1 superseded", "2 superseded", "3 deployed"]);
  });

  it("reads only the records that it needs, and keeps maxHistory of them", async () => {
    const { install, statuses, proxy } = await scene({ proxied: true });
    for (const n of [1, 2, 3, 4]) await install(simple, { values: { n }, maxHistory: 3 });
    const whole = proxy.requests.filter(
      ({ method, path, headers }) =>
        method === "GET" && path.includes("/secrets") && !headers.accept?.includes("Metadata"),
    );
    expect(whole.map(({ query }) => query.get("labelSelector"))).toEqual(
      Array(4).fill("owner=helm,name=demo,status=deployed"),
    );
    expect(await statuses()).toEqual(["2 superseded", "3 superseded", "4 deployed"]);
  });
});

describe.concurrent("a terminating namespace", () => {
  /** Does the namespace controller's work. */
  async function finishDeleting(name: string) {
    const path = `/api/v1/namespaces/${name}`;
    await local.api.request("DELETE", `${path}/secrets`);
    await local.api.request("DELETE", `${path}/configmaps`);
    const body = { apiVersion: "v1", kind: "Namespace", metadata: { name }, spec: {} };
    await local.api.request("PUT", `${path}/finalize`, { body });
  }

  const waitsFor = (cluster: Cluster, name: string) =>
    new Promise<void>((resolve) => {
      cluster.on("waiting", ({ ref }) => ref.name === name && resolve());
    });

  it("holds no release to repeat, and is made anew on request", async () => {
    const { install, helm, cluster, release, namespace, path, statuses, names } = await scene();
    await install(simple);
    await local.api.request("DELETE", path);
    expect((await failureOf(install(simple))).message).toContain("createNamespace: true");

    const expected = [`create Namespace ${namespace}`, "create ConfigMap settings"];
    const plan = await helm.plan({ ...release, chart: simple, createNamespace: true });
    expect([plan.operation, outline(plan)]).toEqual(["install", expected]);
    const again = install(simple, { createNamespace: true });
    await Promise.race([again, waitsFor(cluster, namespace)]);
    await finishDeleting(namespace);
    expect(outline(await again)).toEqual(expected);
    expect([await statuses(), await names()]).toEqual([["1 deployed"], ["settings"]]);
  });

  it("that an uninstall is still deleting is outlasted by the next install", async () => {
    const { helm, cluster } = await scene({ proxied: true });
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: "again" } };
    const release = { name: "demo", namespace: "again" };
    const chart = chartOf({ "a.yaml": home, "b.yaml": configMap("b") });
    await helm.install({ ...release, chart });
    const removal = ours.helm.uninstall(release);
    await Promise.race([removal, waitsFor(ours.cluster, "again")]);
    const again = helm.install({ ...release, chart });
    await Promise.race([again, waitsFor(cluster, "again")]);
    await finishDeleting("again");
    expect(outline(await removal)).toContain("delete Namespace again");
    expect(await again).toMatchObject({ operation: "install", revision: 1 });
    expect(outline(await again)).toEqual(["create Namespace again", "create ConfigMap b"]);
  });

  it("is not asked after at the cost of a right that helm does without", async () => {
    const { install, proxy, path } = await scene({ proxied: true });
    proxy.setRule((request) => (request.path === path ? { status: 403, body: "no" } : undefined));
    await install(simple);
    expect((await install(simple)).operation).toBe("none");
  });
});

describe.concurrent("bad input", () => {
  const noise = () =>
    configMap(`{{ randAlpha 9 | lower }}`, { a: randomBytes(4e5).toString("base64") });
  it.each<[string, string, () => Partial<InstallOptions>]>([
    ["RENDER_FAILED", "no way", () => ({ chart: chartOf({ "a.yaml": '{{ fail "no way" }}' }) })],
    [
      "INVALID_MANIFEST",
      "name",
      () => ({ chart: chartOf({ "h.yaml": hook("post-install", "") }) }),
    ],
    ["LIMIT_EXCEEDED", "KiB", () => ({ chart: chartOf({ "a.yaml": noise(), "b.yaml": noise() }) })],
    ["INVALID_OPTION", "maxHistory", () => ({ maxHistory: -1 })],
    ["INVALID_OPTION", "labels", () => ({ labels: { status: "mine" } })],
    ["INVALID_OPTION", "cannot name", () => ({ name: "a,owner!=helm" })],
    ["OWNED_BY_OTHER", "adopt", () => ({ chart: chartOf({ "a.yaml": configMap("theirs") }) })],
    [
      "OWNED_BY_OTHER",
      "theirs",
      () => ({ chart: chartOf({ "h.yaml": hook("post-install", "theirs") }) }),
    ],
  ])("fails a plan and an install with %s (%s) before any write", async (code, text, given) => {
    const { helm, release, namespace, writes } = await scene({ proxied: true });
    await local.api.create({ ...configMap(""), metadata: { name: "theirs", namespace } });
    const options = { ...release, chart: simple, ...given() };
    for (const call of [() => helm.plan(options), () => helm.install(options)]) {
      expect(await failureOf(call())).toMatchObject({
        code,
        message: expect.stringContaining(text),
      });
    }
    expect(writes()).toEqual([]);
  });

  it("in a record stops what would change the release, but not a listing", async () => {
    const { install, helm, release, path, names, statuses } = await scene();
    await install(simple);
    await install(simple, { values: { a: 1 } });
    const data = { release: btoa("rubbish") };
    await local.api.patch(`${path}/secrets/sh.helm.release.v1.demo.v2`, { data });
    expect((await failureOf(install(simple))).code).toBe("UNREADABLE_RECORD");
    expect((await failureOf(helm.uninstall(release))).code).toBe("UNREADABLE_RECORD");
    expect(await names()).toEqual(["settings"]);
    expect(await statuses()).toEqual(["1 superseded"]);
  });

  it("shows no secret in a plan, an event, an error or the history", async () => {
    const { install, helm, release, cluster } = await scene({ proxied: true });
    const events: ClusterEvent[] = [];
    cluster.on((event) => events.push(event));
    const chart = chartOf({
      "NOTES.txt": "{{ .Values.password }}",
      "s.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: s}, immutable: {{ .Values.frozen }},
        stringData: {key: {{ .Values.password }} }}`,
    });
    const valuesWith = (password: string, frozen = false) => ({ values: { password, frozen } });
    const seen = [
      await helm.plan({ ...release, chart, ...valuesWith("hunter-one") }),
      (await install(chart, valuesWith("hunter-one"))).changes,
      await helm.plan({ ...release, chart, ...valuesWith("hunter-two") }),
      (await install(chart, valuesWith("hunter-two", true))).changes,
      await failureOf(install(chart, valuesWith("hunter-six", true))),
      await helm.history(release),
      events,
    ];
    const text = inspect(seen, { depth: null });
    expect(text).toContain("IMMUTABLE_FIELD");
    expect(text).not.toMatch(new RegExp(`hunter|${btoa("hunter")}`));
  });
});

describe.concurrent("a failure", () => {
  const failing = (name: string) => chartOf({ "a.yaml": configMap(name), "b.yaml": refused });

  it("leaves the deployed revision, and objects that the next success prunes", async () => {
    const { install, statuses, names } = await scene();
    await install(simple);
    for (const name of ["one", "two", "two", "two"]) {
      const error = await failureOf(install(failing(name), { maxHistory: 2 }));
      expect(error.code).toBe("INVALID_OBJECT");
    }
    expect(await statuses()).toEqual(["1 deployed", "5 failed"]);
    expect(await install(simple)).toMatchObject({ operation: "upgrade", revision: 6 });
    expect(await names()).toEqual(["settings"]);
  });

  it("of the first install is followed by an install, with its hooks", async () => {
    const { install } = await scene();
    await failureOf(install(failing("one")));
    const result = await install(chartOf({ "h.yaml": hook("post-install") }));
    expect(result).toMatchObject({ operation: "install", hooks: [{ event: "post-install" }] });
    expect(outline(result)).toEqual(["delete ConfigMap one"]);
  });

  it("does not uninstall what an earlier failed install has left running", async () => {
    const { install, statuses, names } = await scene();
    await failureOf(install(failing("one")));
    const error = await failureOf(install(failing("one"), { rollbackOnFailure: true }));
    expect(error.message).toContain("no good revision to return to");
    expect([await statuses(), await names()]).toEqual([["1 failed", "2 failed"], ["one"]]);
  });

  it("after an unfinished uninstall is followed by an install, not an upgrade", async () => {
    const { install, helm, release, proxy } = await scene({ proxied: true });
    await install(simple);
    await install(simple, { values: { colour: "blue" } });
    proxy.setRule(({ method }) => (method === "DELETE" ? { status: 403, body: "no" } : undefined));
    await failureOf(helm.uninstall(release));
    proxy.setRule();
    await failureOf(install(failing("one")));
    expect(await install(simple)).toMatchObject({ operation: "install", revision: 4 });
  });

  it("is rolled back on request", async () => {
    const { install, statuses, names, data } = await scene();
    await install(simple);
    const chart = chartOf({ "a.yaml": settings, "b.yaml": configMap("new"), "c.yaml": refused });
    const options = { values: { colour: "blue" }, rollbackOnFailure: true };
    const error = await failureOf(install(chart, options));
    expect(error.message).toContain("was rolled back to revision 1");
    expect(outline(error)).toContain("delete ConfigMap new");
    expect(await statuses()).toEqual(["1 superseded", "2 failed", "3 deployed"]);
    expect([await names(), await data()]).toEqual([["settings"], { colour: "red" }]);
  });

  it("of the first install is uninstalled on request, but for what it adopted", async () => {
    const { install, statuses, names, namespace } = await scene();
    await local.api.create({ ...configMap(""), metadata: { name: "old", namespace } });
    const chart = chartOf({
      "a.yaml": configMap("old"),
      "b.yaml": configMap("b"),
      "c.yaml": refused,
    });
    const error = await failureOf(install(chart, { rollbackOnFailure: true, adopt: true }));
    expect(error.message).toContain("was uninstalled");
    expect([await statuses(), await names()]).toEqual([[], ["old"]]);
  });
});

describe.concurrent("removal", () => {
  it("spares what is kept, protected or no longer the release's", async () => {
    const { install, helm, release, path, statuses } = await scene();
    const resources = { requests: { storage: "1Gi" } };
    const spec = { accessModes: ["ReadWriteOnce"], resources };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "e" },
      spec,
    };
    const chart = chartOf({
      "a.yaml": configMap("a"),
      "b.yaml": configMap("b", {}, { "helm.sh/resource-policy": "keep" }),
      "c.yaml": configMap("c", {}, { "helm.sh/resource-policy": "anything" }),
      "d.yaml": configMap("d"),
      "e.yaml": claim,
    });
    await install(chart, { waitForRollout: false });
    const annotations = { "meta.helm.sh/release-name": "other" };
    await local.api.patch(`${path}/configmaps/d`, { metadata: { annotations } });
    const plan = await helm.planUninstall(release);
    const result = await helm.uninstall(release);
    expect(plan.changes).toEqual(result.changes);
    expect(outline(result).sort()).toEqual([
      "delete ConfigMap a",
      ...["b", "c", "d"].map((name) => `skip ConfigMap ${name}`),
      "skip PersistentVolumeClaim e",
    ]);
    expect(await statuses()).toEqual([]);
  });

  it("is planned with its hooks and what goes with a CRD, and with no write", async () => {
    const { install, helm, release, writes, namespace } = await scene({ proxied: true });
    const group = `${namespace}.example.com`;
    const chart = chartOf({
      "a.yaml": configMap("a"),
      "crd.yaml": crd(group),
      "pre.yaml": hook("pre-delete", "pre"),
      "post.yaml": hook("post-delete", "post"),
    });
    await install(chart);
    const widget = {
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: { name: "w", namespace },
    };
    await local.api.request("POST", `/apis/${group}/v1/namespaces/${namespace}/widgets`, {
      body: widget,
    });
    const before = writes().length;
    const options = { ...release, allowDelete: ["CustomResourceDefinition"] } as const;
    expect(outline(await helm.planUninstall(release))).toContain(
      `skip CustomResourceDefinition widgets.${group}`,
    );
    expect((await helm.planUninstall({ ...release, skipHooks: true })).hooks).toEqual([]);
    const plan = await helm.planUninstall(options);
    expect(writes()).toHaveLength(before);
    expect(JSON.stringify(plan.changes.at(-1)?.contents)).toContain("Widget");
    expect(plan.hooks.map(({ event }) => event)).toEqual(["pre-delete", "post-delete"]);
    expect(formatPlan(plan)).toMatch(/2 hooks to run[^]*> run \S+ \S+\/pre \(pre-delete hook/);

    const result = await helm.uninstall(options);
    expect([outline(plan), plan.hooks]).toEqual([outline(result), result.hooks]);
    expect([plan.hasChanges, result.hasChanges]).toEqual([true, true]);
    const nothing = { changes: [], hooks: [], hasChanges: false };
    expect(await helm.planUninstall(options)).toMatchObject(nothing);
    expect(await helm.uninstall(options)).toMatchObject(nothing);
  });

  it("goes on from where it failed, without running its first hooks again", async () => {
    const { install, helm, release, proxy, statuses, names } = await scene({ proxied: true });
    await install(chartOf({ "a.yaml": configMap("a"), "h.yaml": hook("pre-delete,post-delete") }));
    proxy.setRule(({ method }) => (method === "DELETE" ? { status: 403, body: "no" } : undefined));
    await failureOf(helm.uninstall(release));
    expect(await statuses()).toEqual(["1 uninstalling"]);
    proxy.setRule();
    expect((await helm.uninstall(release)).hooks).toMatchObject([{ event: "post-delete" }]);
    expect([await statuses(), await names()]).toEqual([[], ["hook"]]);
  });
});

// Not beside the others: listing a 64 MiB record would block this process past their deadlines.
describe("reading", () => {
  it("tells of a release that does not exist", async () => {
    const { helm, release, install } = await scene();
    expect(await helm.get(release)).toBeUndefined();
    expect(await helm.history(release)).toEqual([]);
    const warnings = [expect.stringContaining("There is no Helm release")];
    expect(await helm.uninstall(release)).toEqual({
      changes: [],
      hasChanges: false,
      hooks: [],
      warnings,
    });
    expect((await failureOf(helm.rollback(release))).code).toBe("RELEASE_NOT_FOUND");
    await install(simple);
    expect((await failureOf(helm.rollback({ ...release, revision: 7 }))).message).toContain(": 1.");
  });

  it("lists the latest revision of each release", async () => {
    const { helm, install, namespace } = await scene();
    const empty = chartOf({});
    await install(empty, { name: "b" });
    await install(empty, { name: "a" });
    await install(empty, { name: "a", values: { n: 1 } });
    const expected = [
      { name: "a", revision: 2 },
      { name: "b", revision: 1 },
    ];
    expect(await helm.list({ namespace })).toMatchObject(expected);
    expect((await helm.list()).filter((r) => r.namespace === namespace)).toMatchObject(expected);
  });
});
