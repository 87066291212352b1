import { readFileSync } from "node:fs";
import { describe, expect, it, type TestContext, vi } from "vitest";
import { connect } from "kubewright";
import { Helm, type InstallOptions } from "kubewright/helm";
import type { FaultRule } from "../../../tools/local-cluster/faults.js";
import { useCluster } from "../../support/cluster.js";
import { chartOf, configMap, deployment, failureOf, outline, runScript } from "./support.js";

// No controller runs, so a Deployment never becomes ready and a Namespace never finishes going.
const local = useCluster({ controllers: false });

const settings = configMap("settings", { colour: "{{ .Values.colour }}" });
const simple = chartOf({ "./values.yaml": "colour: red", "settings.yaml": settings });
const blue = { values: { colour: "blue" } };
/** The server refuses it, and only once the objects of earlier kinds have been written. */
const refused = { ...deployment("refused"), spec: {} };
const failing = (name: string) => chartOf({ "a.yaml": configMap(name), "b.yaml": refused });

function helmAt({ onTestFinished }: TestContext, kubeconfig = local.kubeconfig) {
  const cluster = connect({ kubeconfig });
  onTestFinished(() => cluster.close());
  return { cluster, helm: new Helm(cluster) };
}

async function scene(context: TestContext) {
  const namespace = await local.namespace();
  const release = { name: "demo", namespace };
  const { helm, cluster } = helmAt(context);
  const path = `/api/v1/namespaces/${namespace}`;
  return {
    namespace,
    release,
    helm,
    cluster,
    path,
    install: (chart: string, more: Partial<InstallOptions> = {}) =>
      helm.install({ ...release, chart, ...more }),
    statuses: async () => (await helm.history(release)).map((r) => `${r.revision} ${r.status}`),
    names: async () => (await local.api.list(`${path}/configmaps`)).map((o) => o.metadata.name),
    colour: async () => (await local.api.get(`${path}/configmaps/settings`))?.data.colour,
  };
}

/** Makes a call through a proxy, and aborts it at the first request that `isCue` picks. */
async function abortAt(
  context: TestContext,
  isCue: (request: Parameters<FaultRule>[0]) => boolean,
  call: (helm: Helm, signal: AbortSignal) => Promise<unknown>,
) {
  const controller = new AbortController();
  const proxy = await local.proxy({
    rule(request) {
      if (controller.signal.aborted || !isCue(request)) return undefined;
      controller.abort();
      return "reset";
    },
  });
  const error = await failureOf(call(helmAt(context, proxy.kubeconfig).helm, controller.signal));
  expect(error.code).toBe("ABORTED");
}

/** A user with helm's rights in one namespace, which do not include reading a Namespace. */
async function tenantOf(namespace: string) {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const metadata = { name: "tenant", namespace };
  const token = await local.serviceAccountToken(namespace, "tenant");
  const rules = [{ apiGroups: [""], resources: ["secrets", "configmaps"], verbs: ["*"] }];
  await local.api.create({ apiVersion, kind: "Role", metadata, rules });
  await local.api.create({
    apiVersion,
    kind: "RoleBinding",
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "tenant" },
    subjects: [{ kind: "ServiceAccount", ...metadata }],
  });
  const headers = { authorization: `Bearer ${token}` };
  const probe = `/api/v1/namespaces/${namespace}/secrets`;
  const isAllowed = async () => (await local.api.request("GET", probe, { headers })).status === 200;
  await vi.waitUntil(isAllowed, { timeout: 30_000 });
  return local.kubeconfigWith({ namespace, credentials: { token } });
}

async function restore(fixture: string) {
  const text = readFileSync(new URL(`fixtures/${fixture}`, import.meta.url), "utf8");
  for (const object of JSON.parse(text)) await local.api.create(object);
}

describe.concurrent("a release with no namespace", () => {
  const named = chartOf({ "a.yaml": configMap("{{ .Release.Name }}", { at: "{{ .Values.at }}" }) });
  const inContext = (context: TestContext, namespace: string) =>
    helmAt(context, local.kubeconfigWith({ namespace })).helm;

  it("is the context's in every call, as with helm", async (context) => {
    const name = "shop";
    const namespaces = ["default", await local.namespace(), await local.namespace()];
    for (const at of namespaces) {
      const helm = inContext(context, at);
      const release = { name, chart: named, values: { at } };
      expect(await helm.plan(release)).toMatchObject({ operation: "install" });
      await helm.install(release);
    }
    const staging = inContext(context, namespaces[2]!);
    await staging.install({ name, chart: named, values: { at: "later" } });
    await staging.rollback({ name });
    expect(await staging.history({ name })).toHaveLength(3);
    for (const at of namespaces) {
      const kubeconfigPath = local.kubeconfigPathWith({ namespace: at });
      const { stdout } = await local.helm(["get", "values", name, "-ojson"], { kubeconfigPath });
      expect(JSON.parse(stdout)).toEqual({ at });
      expect((await inContext(context, at).get({ name }))?.values).toEqual({ at });
    }
    await staging.uninstall({ name });
    const left = (await staging.list()).filter((release) => release.name === name);
    expect(left.map(({ namespace }) => namespace)).toEqual(namespaces.slice(0, 2));
  });

  it("is refused while version 0.1's record may be the one meant", async (context) => {
    await restore("release-0.1.json");
    const namespace = await local.namespace();
    const helm = inContext(context, namespace);
    const release = { name: "legacy", chart: named };
    for (const call of ["plan", "install", "rollback", "uninstall", "get", "history"] as const) {
      expect(await failureOf(helm[call](release))).toMatchObject({
        code: "INVALID_OPTION",
        message: expect.stringContaining('namespace: "default"'),
      });
    }
    const upgraded = await helm.install({ ...release, namespace: "default" });
    expect(outline(upgraded)).toEqual(["create ConfigMap legacy", "delete ConfigMap old"]);

    const tenant = helmAt(context, await tenantOf(namespace)).helm;
    expect(await tenant.install(release)).toMatchObject({ operation: "install" });
    expect(await helm.get(release)).toMatchObject({ namespace, revision: 1 });
  });

  it("is planned for the context's namespace with no cluster to ask", async (context) => {
    const proxy = await local.proxy();
    await proxy.stop();
    const { helm } = helmAt(
      context,
      local.kubeconfigWith({ server: proxy.server, namespace: "b" }),
    );
    const plan = await helm.plan({ name: "shop", chart: named, allowUnreachable: true });
    expect(plan.changes).toMatchObject([{ ref: { name: "shop", namespace: "b" } }]);
  });

  it("is made beside helm's release in default", async (context) => {
    await local.helm(["install", "theirs", named, "-n", "default"]);
    const helm = inContext(context, await local.namespace());
    const result = await helm.install({ name: "theirs", chart: named });
    expect(outline(result)).toEqual(["create ConfigMap theirs"]);
  });
});

describe.concurrent("undoing", () => {
  const undoing = { adopt: true, rollbackOnFailure: true };

  it("gives back what was adopted, however often the install fails", async (context) => {
    const { install, namespace, path, names } = await scene(context);
    const login = { apiVersion: "v1", kind: "Secret", metadata: { name: "login", namespace } };
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
    await local.api.create(login);
    const files = { "a.yaml": home, "b.yaml": login, "c.yaml": configMap("new") };
    const chart = chartOf({ ...files, "d.yaml": refused });
    for (let attempt = 0; attempt < 2; attempt++) {
      expect((await failureOf(install(chart, undoing))).message).toContain("was uninstalled");
      expect((await local.api.get(path)).status.phase).toBe("Active");
      expect(await local.api.get(login)).toBeDefined();
      expect(await names()).toEqual([]);
    }
    expect((await failureOf(install(chartOf(files)))).code).toBe("OWNED_BY_OTHER");
  });

  it("returns an adopted object to its release", async (context) => {
    const { install, namespace } = await scene(context);
    await local.helm(["install", "first", simple, "-n", namespace]);
    await failureOf(install(failing("settings"), undoing));
    const { metadata } = await local.api.get(`/api/v1/namespaces/${namespace}/configmaps/settings`);
    expect(metadata.annotations["meta.helm.sh/release-name"]).toBe("first");
    await local.helm(["upgrade", "first", simple, "-n", namespace]);
  });

  it("spares what a killed attempt adopted or made, and then prunes the latter", async (context) => {
    const { install, release, namespace, path, names } = await scene(context);
    await install(simple);
    await local.api.create({ ...configMap(""), metadata: { name: "theirs", namespace } });
    const files = { "a.yaml": configMap("theirs"), "b.yaml": configMap("earlier") };
    const chart = chartOf({ ...files, "c.yaml": deployment("slow") });
    const options = JSON.stringify({ ...release, chart, ...undoing });
    const running = runScript(
      ["test/helm/release/install-script.ts", options],
      local.kubeconfigPath,
    );
    const slow = `${path.replace("api/", "apis/apps/")}/deployments/slow`;
    await Promise.race([running, vi.waitUntil(() => local.api.get(slow), { timeout: 100_000 })]);
    running.child.kill("SIGKILL");
    await expect(running).rejects.toMatchObject({ signal: "SIGKILL" });

    const again = chartOf({ ...files, "c.yaml": configMap("new"), "d.yaml": refused });
    expect((await failureOf(install(again, undoing))).message).toContain("rolled back");
    expect(await names()).toEqual(["earlier", "settings", "theirs"]);
    expect(await install(simple)).toMatchObject({ operation: "none" });
    expect(await names()).toEqual(["settings", "theirs"]);
  }, 150_000);

  it.for(["rollback", "uninstall", "install"] as const)(
    "by a later %s spares what a failed upgrade adopted",
    async (call, context) => {
      const { install, helm, release, namespace, names } = await scene(context);
      await install(simple);
      await local.api.create({ ...configMap(""), metadata: { name: "theirs", namespace } });
      await failureOf(install(failing("theirs"), { adopt: true }));
      await failureOf(install(failing("other"), { maxHistory: 2 }));
      const result = await helm[call]({ ...release, chart: simple });
      expect(outline(result)).toContain("skip ConfigMap theirs");
      expect((await names()).filter((name) => name !== "settings")).toEqual(["theirs"]);
    },
  );
});

describe.concurrent("a rollback", () => {
  it.for([undefined, 1])("to revision %s can be run again", async (revision, context) => {
    const { install, helm, release, colour } = await scene(context);
    await install(simple);
    await install(simple, blue);
    const options = { ...release, revision, maxHistory: 2 };
    for (let attempt = 0; attempt < 2; attempt++) {
      await abortAt(
        context,
        ({ isWrite, path }) => isWrite && path.endsWith("/settings"),
        (other, signal) => other.rollback({ ...options, signal }),
      );
    }
    expect(await helm.rollback(options)).toMatchObject({ operation: "rollback", revision: 5 });
    expect(await colour()).toBe("red");
    expect(await helm.rollback(options)).toMatchObject({ operation: "none", revision: 5 });
    expect(await colour()).toBe("red");
    expect((await helm.get(release))?.description).toBe("Rollback to 1");
  });

  it("that was cut off from the cluster is finished by the next", async (context) => {
    const { install, helm, release, colour, statuses } = await scene(context);
    await install(simple);
    await install(simple, blue);
    let isCut = false;
    const proxy = await local.proxy({
      rule({ path }) {
        isCut ||= path.endsWith("/settings") && proxy.requests.some((r) => r.method === "POST");
        return isCut ? { status: 403, body: "no" } : undefined;
      },
    });
    await failureOf(helmAt(context, proxy.kubeconfig).helm.rollback(release));
    expect((await statuses()).at(-1)).toBe("3 pending-rollback");
    await helm.rollback(release);
    expect(await colour()).toBe("red");
  });

  it("passes over revisions that failed, and can undo one that named its target", async (context) => {
    const { install, helm, release, colour } = await scene(context);
    await install(simple);
    await install(simple, blue);
    await helm.rollback({ ...release, revision: 1 });
    await helm.rollback(release);
    expect(await colour()).toBe("blue");
    await failureOf(install(failing("one")));
    await failureOf(install(failing("two")));
    await helm.rollback(release);
    expect((await helm.get(release))?.description).toBe("Rollback to 4");
  });

  it("or an uninstall does not cross a revision that helm has just begun", async (context) => {
    const { install, helm, release, namespace, colour } = await scene(context);
    await install(simple);
    const proxy = await local.proxy({
      rule: ({ method }) => (method === "PUT" ? { status: 403, body: "no" } : undefined),
    });
    await local.helm(["upgrade", "demo", simple, "--set", "colour=blue", "-n", namespace], {
      kubeconfigPath: proxy.kubeconfigPath,
      allowFailure: true,
    });
    expect((await failureOf(helm.rollback(release))).code).toBe("RELEASE_PENDING");
    expect((await failureOf(helm.uninstall(release))).code).toBe("RELEASE_PENDING");
    await helm.rollback({ ...release, recoverPending: true });
    expect(await colour()).toBe("red");
  });
});

describe.concurrent("a hook", () => {
  const password = `apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {helm.sh/hook: pre-install}}
stringData: {password: {{ randAlpha 16 }} }`;

  it("keeps its password when a first install that timed out is run again", async (context) => {
    const { install, cluster, path } = await scene(context);
    const chart = chartOf({ "hook.yaml": password, "web.yaml": deployment("web") });
    const controller = new AbortController();
    cluster.on("waiting", ({ ref }) => ref.name === "web" && controller.abort());
    await failureOf(install(chart, { signal: controller.signal }));
    const { data } = await local.api.get(`${path}/secrets/login`);
    await failureOf(install(chartOf({ "hook.yaml": password, "web.yaml": refused }), blue));
    await install(chart, { waitForRollout: false });
    expect((await local.api.get(`${path}/secrets/login`)).data).toEqual(data);
  });

  it("of another release is replaced only once that release has gone", async (context) => {
    const { install, namespace, path } = await scene(context);
    const chart = chartOf({ "hook.yaml": password });
    await local.helm(["install", "first", chart, "-n", namespace]);
    const { data } = await local.api.get(`${path}/secrets/login`);
    expect(await failureOf(install(chart))).toMatchObject({
      code: "OWNED_BY_OTHER",
      message: expect.stringContaining(`${namespace}/first`),
    });
    expect((await local.api.get(`${path}/secrets/login`)).data).toEqual(data);
    await local.helm(["uninstall", "first", "-n", namespace]);
    expect((await install(chart)).hooks).toHaveLength(1);
  });
});

describe.concurrent("helm", () => {
  it("upgrades a chart with a repeated env name, after our failure or success", async (context) => {
    const { install, namespace } = await scene(context);
    const web = deployment("web");
    const env = ["a", "{{ .Values.colour }}"].map((value) => ({ name: "MODE", value }));
    Object.assign(web.spec.template.spec.containers[0]!, { env });
    const files = { "./values.yaml": "colour: red", "web.yaml": web };
    const chart = chartOf(files);
    await local.helm3(["install", "demo", chart, "-n", namespace]);
    await failureOf(install(chartOf({ ...files, "z.yaml": refused })));
    await local.helm(["upgrade", "demo", chart, "-n", namespace]);
    await local.helm3(["upgrade", "demo", chart, "-n", namespace]);

    const fresh = await scene(context);
    await fresh.install(chart, { waitForRollout: false });
    await local.helm(["upgrade", "demo", chart, "-n", fresh.namespace]);
  });

  it.for(["helm", "helm3"] as const)(
    "as %s upgrades after our first install met an unknown kind",
    async (program, context) => {
      const { install, helm, release, namespace, names } = await scene(context);
      const widget = { apiVersion: "absent.example/v1", kind: "Widget", metadata: { name: "w" } };
      const chart = chartOf({ "a.yaml": configMap("a"), "w.yaml": widget });
      expect((await failureOf(install(chart, { kindGraceMs: 0 }))).code).toBe("UNKNOWN_KIND");
      expect((await helm.get(release))?.manifest).toMatch(/^ +"kind": "Widget"/m);
      await local[program](["upgrade", "demo", simple, "-n", namespace]);
      expect(await names()).toEqual(["settings"]);
    },
  );

  it("upgrades after we were aborted just after recording a revision", async (context) => {
    const { install, release, namespace } = await scene(context);
    await install(simple);
    let isRecorded = false;
    await abortAt(
      context,
      ({ method }) => (isRecorded ||= method === "POST") && method === "GET",
      (helm, signal) => helm.install({ ...release, chart: simple, ...blue, signal }),
    );
    await local.helm(["upgrade", "demo", simple, "-n", namespace]);
  });

  it("keeps a release that it records in ConfigMaps", async (context) => {
    const { install, namespace, colour } = await scene(context);
    const args = ["install", "demo", simple, "--set", "colour=blue", "-n", namespace];
    await local.helm(args, { env: { HELM_DRIVER: "configmap" } });
    expect((await failureOf(install(simple))).code).toBe("UNREADABLE_RECORD");
    expect(await colour()).toBe("blue");
  });
});

describe.concurrent("many installs", () => {
  it("at once all take their turn", async (context) => {
    const { install, helm, release, names } = await scene(context);
    const chart = chartOf({ "a.yaml": configMap("n{{ .Values.n }}") });
    const numbers = Array.from({ length: 30 }, (_, index) => index + 1);
    const results = await Promise.all(numbers.map((n) => install(chart, { values: { n } })));
    expect(results.map(({ revision }) => revision).sort((a, b) => a - b)).toEqual(numbers);
    expect(await names()).toEqual([`n${(await helm.get(release))?.values.n}`]);
  }, 150_000);

  it("that fail leave maxHistory records, and nothing orphaned", async (context) => {
    const { install, statuses, names, namespace } = await scene(context);
    await install(simple);
    const chart = failing("n{{ .Values.n }}");
    for (let n = 0; n < 60; n++) await failureOf(install(chart, { values: { n } }));
    expect(await names()).toHaveLength(61);
    expect(await statuses()).toHaveLength(10);
    expect((await local.helm(["history", "demo", "-n", namespace])).stdout).toContain("deployed");
    await install(simple, { values: {} });
    expect(await names()).toEqual(["settings"]);
  }, 150_000);

  it("that are aborted do so too, up to an uninstall", async (context) => {
    const { install, helm, cluster, release, statuses, names } = await scene(context);
    await install(simple);
    for (const name of ["a", "b", "c"]) {
      const controller = new AbortController();
      cluster.on("waiting", ({ ref }) => ref.name === name && controller.abort());
      const chart = chartOf({ "a.yaml": configMap(name), "b.yaml": deployment(name) });
      await failureOf(install(chart, { maxHistory: 2, signal: controller.signal }));
    }
    expect(await statuses()).toEqual(["1 deployed", "4 failed"]);
    await helm.uninstall(release);
    expect(await names()).toEqual([]);
  });
});

describe.concurrent("a record", () => {
  it("with a ledger of format 1 is read", async (context) => {
    await restore("ledger-1.json");
    const { helm } = helmAt(context);
    const result = await helm.rollback({ name: "demo", namespace: "ledger" });
    expect(outline(result).sort()).toEqual(["delete ConfigMap stray", "update ConfigMap settings"]);
    expect(await helm.get({ name: "demo", namespace: "ledger" })).toMatchObject({
      description: "Rollback to 1",
      values: {},
    });
  });

  it("in a namespace that is being deleted is no success for a tenant", async (context) => {
    const { namespace, path, release } = await scene(context);
    const { helm } = helmAt(context, await tenantOf(namespace));
    await helm.install({ ...release, chart: simple });
    expect((await helm.install({ ...release, chart: simple })).operation).toBe("none");
    await local.api.request("DELETE", path);
    const error = await failureOf(helm.install({ ...release, chart: simple }));
    expect(error.message).toContain("being terminated");
  });
});
