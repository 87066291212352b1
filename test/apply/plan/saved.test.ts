import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { Applier, connect } from "kubewright";
import { Helm } from "kubewright/helm";
import { buildKustomization } from "kubewright/kustomize";
import { statusReply, type ProxiedRequest } from "../../../tools/local-cluster/faults.js";
import { chartOf, configMap, deployment, failureOf, outline } from "../../helm/release/support.js";
import { useSharedCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";

const local = useSharedCluster();
const PASSWORD = "correct-horse-battery";

const secret = (name: string, password: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData: { password },
});

const saved = async (plan: Promise<object>) => JSON.parse(JSON.stringify(await plan));

async function setUp() {
  const [namespace, proxy] = await Promise.all([local.namespace(), local.proxy()]);
  const cluster = connect({ kubeconfig: proxy.kubeconfig });
  const other = connect({ kubeconfig: local.kubeconfig });
  const nowhere = connect({ kubeconfigPath: "/no/such/kubeconfig" });
  onTestFinished(() => [cluster, other, nowhere].forEach((one) => one.close()));
  const refTo = (kind: string, name: string) => {
    return { apiVersion: kind === "Deployment" ? "apps/v1" : "v1", kind, name, namespace };
  };
  return {
    namespace,
    proxy,
    other,
    nowhere,
    applier: new Applier(cluster),
    helm: new Helm(cluster),
    options: { set: "shop", namespace, waitForRollout: false },
    release: { name: "shop", namespace, waitForRollout: false },
    read: (kind: string, name: string) => other.get(refTo(kind, name)),
    edit: (kind: string, name: string, patch: object) => other.patch(refTo(kind, name), patch),
    create: (object) => other.create({ ...object, metadata: { ...object.metadata, namespace } }),
    remove: (kind: string, name: string) => other.delete(refTo(kind, name)),
    /** The message of a call that must be refused before any write. */
    async refusal(call: () => Promise<unknown>) {
      const before = proxy.requests.length;
      const { code, message } = await failureOf(call());
      expect(code, message).toBe("PLAN_STALE");
      expect(proxy.requests.slice(before).filter(({ isWrite }) => isWrite)).toEqual([]);
      return message;
    },
    /** Does something just before the first write that matches. */
    before(matches: (request: ProxiedRequest) => boolean, act: () => Promise<unknown>) {
      proxy.setRule(async (request) => {
        if (!request.isWrite || !matches(request)) return undefined;
        proxy.setRule();
        await act();
        return undefined;
      });
    },
    deny(name: string) {
      proxy.setRule(({ isWrite, path }) =>
        isWrite && path.endsWith(`/${name}`) ? statusReply(403, "Forbidden", "no") : undefined,
      );
    },
  };
}

describe("a saved plan of manifests", () => {
  const first = [configMap("a", { k: "1" }), configMap("old"), secret("s", "first-password")];
  const second = [configMap("a", { k: "2" }), configMap("new"), secret("s", PASSWORD)];

  async function planned(extra = {}) {
    const world = await setUp();
    const options = { ...world.options, force: true, ...extra };
    await world.applier.apply(first, options);
    const plan = await saved(world.applier.plan(second, options));
    const apply = (input = second, more = {}) =>
      world.applier.apply(input, { ...options, ...more, plan });
    return { ...world, plan, apply };
  }

  it("is followed despite others' unrelated edits, and changes nothing the second time", async () => {
    const { plan, apply, edit } = await planned();
    await edit("ConfigMap", "a", { data: { theirs: "x" } });
    await edit("Secret", "s", { metadata: { labels: { theirs: "x" } } });
    expect(outline(await apply())).toEqual(outline(plan));
    expect((await apply(second.toReversed(), { timeoutMs: 50_000 })).hasChanges).toBe(false);
  });

  it("says what differs in the call", async () => {
    const { apply, refusal } = await planned();
    const says = (input, more?) => refusal(() => apply(input, more));
    expect(await says(second.with(0, configMap("a", { k: "3" })))).toMatch(
      /input differs[^]*data\.k/,
    );
    const guess = await says(second.with(2, secret("s", "another-password")));
    expect(guess).toMatch(/a Secret's value differs, in Secret s\n/);
    expect(guess).not.toContain("another-password");
    expect(await says(second.slice(1))).toMatch(/\/a would be deleted/);
    expect(await says(second, { prune: false })).toMatch(/option prune is false/);
    expect(await says(second, { set: "other" })).toMatch(
      /set other.* the plan is to apply the set shop/,
    );
  });

  it("says what differs in the cluster", async () => {
    const { apply, refusal, edit, create, remove, other, options } = await planned();
    await edit("Secret", "s", { stringData: { password: "rotated-password" } });
    expect(await refusal(apply)).toMatch(/masked value .* Secret \S+\/s/);
    await edit("ConfigMap", "a", { data: { k: "hotfix" } });
    await create(configMap("new", { theirs: "x" }));
    await remove("ConfigMap", "old");
    await new Applier(other).apply([configMap("old"), configMap("late")], {
      ...options,
      prune: false,
    });
    const message = await refusal(apply);
    expect(message).toMatch(/\/a would not change as planned in data\.k/);
    expect(message).toMatch(/\/new would be borrowed/);
    expect(message).toMatch(/\/old has been created anew/);
    expect(message).toMatch(/\/late would be deleted, but the plan does not list it/);
  });

  it("judges each Secret by itself, also in a retry", async () => {
    const { applier, options, refusal, deny, proxy, edit } = await setUp();
    const both = (one: string, two: string) => [secret("one", one), secret("two", two)];
    await applier.apply(both("a", "a"), options);
    const plan = await saved(applier.plan(both("b", "b"), options));
    const apply = (input = both("b", "b")) => applier.apply(input, { ...options, plan });
    const message = await refusal(() => apply(both("b", "c")));
    expect(message.match(/Secret (one|two)/g)).toEqual(["Secret two"]);
    deny("two");
    await failureOf(apply());
    proxy.setRule();
    await edit("Secret", "two", { metadata: { labels: { theirs: "x" } } });
    expect(outline(await apply())).toContain("update Secret two");
  });

  it("hides the hash in a generated Secret's name, and is still bound by it", async () => {
    const { applier, options, refusal, nowhere, edit } = await setUp();
    const build = (password: string) => {
      const folder = tempFolder();
      const web = deployment("web");
      const envFrom = [{ secretRef: { name: "db" } }];
      Object.assign(web.spec.template.spec.containers[0], { envFrom });
      const secretGenerator = [{ name: "db", literals: [`password=${password}`] }];
      const kustomization = { resources: ["web.yaml"], secretGenerator };
      writeFileSync(join(folder, "web.yaml"), JSON.stringify(web));
      writeFileSync(join(folder, "kustomization.yaml"), JSON.stringify(kustomization));
      return buildKustomization(folder);
    };
    const [old, next, other] = await Promise.all(["a", "b", "c"].map(build));
    const early = await saved(
      new Applier(nowhere).plan(old, { ...options, allowUnreachable: true }),
    );
    await applier.apply(old, { ...options, plan: early });
    const plan = await saved(applier.plan(next, options));
    for (const { metadata } of [...old, ...next].filter(({ kind }) => kind === "Secret")) {
      expect(JSON.stringify([early, plan])).not.toContain(metadata.name.slice("db-".length));
    }
    await refusal(() => applier.apply(other, { ...options, plan }));
    await edit("Deployment", "web", { metadata: { labels: { theirs: "x" } } });
    expect(outline(await applier.apply(next, { ...options, plan }))).toHaveLength(3);
    expect((await applier.apply(next, { ...options, plan })).hasChanges).toBe(false);
  });

  it("hides a secret's digest in any form, and notices another's edit of one", async () => {
    const { applier, options, refusal, edit } = await setUp();
    const digest = (algorithm: string) => createHash(algorithm).update(PASSWORD).digest("hex");
    const data = { a: digest("sha1"), b: `sum: ${digest("sha256").slice(0, 10)};` };
    const input = (hash: string) => [secret("s", PASSWORD), configMap("a", { ...data, hash })];
    const created = JSON.stringify(await applier.plan(input("11111111"), options));
    for (const algorithm of ["sha1", "sha256"]) {
      expect(created).not.toContain(digest(algorithm).slice(0, 10));
    }
    await applier.apply(input("11111111"), options);
    await edit("ConfigMap", "a", { data: { hash: "22222222" } });
    const forced = { ...options, force: true };
    const plan = await saved(applier.plan(input("33333333"), forced));
    await edit("ConfigMap", "a", { data: { hash: "44444444" } });
    await refusal(() => applier.apply(input("33333333"), { ...forced, plan }));
  });

  it("tells a list's items apart by name", async () => {
    const { applier, options, other, namespace } = await setUp();
    const web = deployment("web");
    await applier.apply(web, options);
    Object.assign(web.spec.template.spec.containers[0], { image: "app:2" });
    const plan = await saved(applier.plan(web, options));
    const value = { name: "sidecar", image: "proxy:1" };
    const ref = { apiVersion: "apps/v1", kind: "Deployment", name: "web", namespace };
    const patch = [{ op: "add", path: "/spec/template/spec/containers/0", value }];
    await other.patch(ref, patch, { type: "json" });
    expect(outline(await applier.apply(web, { ...options, plan }))).toEqual([
      "update Deployment web",
    ]);
  });

  it("finishes after a failure halfway", async () => {
    const { apply, deny, proxy, read } = await planned();
    deny("s");
    expect((await failureOf(apply())).code).toBe("FORBIDDEN");
    proxy.setRule();
    await apply();
    expect(await read("ConfigMap", "old")).toBeUndefined();
  });

  it.each([
    ["as the lock is taken", () => true],
    ["just before the object's own write", ({ path }) => path.endsWith("/a")],
  ])("does not overwrite an edit that comes %s", async (_, moment) => {
    const { apply, before, edit, read } = await planned();
    before(moment, () => edit("ConfigMap", "a", { data: { k: "hotfix" } }));
    expect((await failureOf(apply())).code).toBe("PLAN_STALE");
    expect((await read("ConfigMap", "a"))?.data).toEqual({ k: "hotfix" });
    expect(await read("ConfigMap", "old")).toBeDefined();
  });

  it("goes on past an unrelated edit just before the write", async () => {
    const { apply, before, edit, read } = await planned();
    before(
      ({ path }) => path.endsWith("/a"),
      () => edit("ConfigMap", "a", { data: { theirs: "x" } }),
    );
    await apply();
    expect((await read("ConfigMap", "a"))?.data).toEqual({ k: "2", theirs: "x" });
  });

  it("permits no overwrite if it was made before the cluster existed", async () => {
    const { applier, nowhere, namespace, refusal, create, remove } = await setUp();
    const options = { namespace, force: true, allowUnreachable: true };
    const plan = await saved(new Applier(nowhere).plan(second, options));
    const apply = () => applier.apply(second, { ...options, plan });
    await create(configMap("a", { k: "theirs" }));
    expect(await refusal(apply)).toMatch(
      /\/a would be updated in data\.k, but the plan creates it/,
    );
    await remove("ConfigMap", "a");
    expect(outline(await apply())).toEqual(outline(plan));
  });

  it("binds a local comparison to what its reviewer saw", async () => {
    const { apply, edit, refusal } = await planned({ compare: "local" });
    await edit("ConfigMap", "a", { data: { k: "hotfix" } });
    await refusal(apply);
    await edit("ConfigMap", "a", { data: { k: "1" } });
    expect((await apply()).hasChanges).toBe(true);
  });

  it("does not let an estimate overwrite a masked value that it does not list", async () => {
    const { applier, options, edit, refusal } = await setUp();
    const input = (k: string) => ({
      ...secret("s", PASSWORD),
      stringData: { password: PASSWORD, k },
    });
    await applier.apply(input("1"), options);
    const plan = await saved(
      applier.plan(input("2"), { ...options, force: true, compare: "local" }),
    );
    await edit("Secret", "s", { stringData: { password: "rotated-password" } });
    const message = await refusal(() =>
      applier.apply(input("2"), { ...options, force: true, plan }),
    );
    expect(message).toContain("data.password");
  });

  it("is for one cluster", async () => {
    const { apply, proxy, refusal } = await planned();
    const body = {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "kube-system", uid: "x" },
    };
    proxy.setRule(({ path }) =>
      path.endsWith("/kube-system") ? { status: 200, body } : undefined,
    );
    expect(await refusal(apply)).toMatch(/it is for an earlier cluster/);
  });

  it("binds a deletion", async () => {
    const { applier, namespace, options, refusal, apply } = await planned();
    const set = { set: "shop", namespace };
    const early = await saved(applier.planDelete(set));
    await refusal(() => applier.apply(second, { ...options, plan: early }));
    await apply();
    expect(await refusal(() => applier.delete({ ...set, plan: early }))).toMatch(
      /\/new would be deleted/,
    );
    const plan = await saved(applier.planDelete(set));
    expect(outline(await applier.delete(set, { plan }))).toEqual(outline(plan));
    expect((await applier.delete(set, { plan })).hasChanges).toBe(false);
  });

  it("does not let a Namespace take unlisted objects with it", async () => {
    const { applier, namespace, create, refusal } = await setUp();
    const manifest = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
    const options = { allowDelete: ["Namespace"] } as const;
    const plan = await saved(applier.planDelete(manifest, options));
    await create(configMap("theirs"));
    const message = await refusal(() => applier.delete(manifest, { ...options, plan }));
    expect(message).toMatch(/would also delete ConfigMap \S+\/theirs/);
  });
});

describe("a saved plan of a release", () => {
  const hook = { "helm.sh/hook": "pre-install,pre-upgrade" };
  const files = {
    "given.yaml": secret("given", "{{ .Values.password }}"),
    "made.yaml": secret("made", "{{ randAlphaNum 20 }}"),
    "app.yaml": configMap(
      "app",
      { at: "{{ now | unixEpoch }}", revision: "{{ .Release.Revision }}", k: "{{ .Values.k }}" },
      { "checksum/secret": "{{ sha256sum .Values.password }}" },
    ),
    "seen.yaml": configMap("seen", {
      k: "{{ (lookup `v1` `ConfigMap` .Release.Namespace `theirs`).data }}",
    }),
    "hook.yaml": configMap("hook-{{ randAlpha 5 | lower }}", { k: "{{ .Values.hook }}" }, hook),
  };
  const values = { password: PASSWORD, k: "1", hook: "1" };

  async function planned(extra = {}, { isUpgrade = false } = {}) {
    const world = await setUp();
    const options = { ...world.release, chart: chartOf(files), values, ...extra };
    if (isUpgrade) await world.helm.install({ ...options, values: { password: "first-password" } });
    const plan = await saved(world.helm.plan(options));
    const install = (more = {}) => world.helm.install({ ...options, ...more, plan });
    return { ...world, options, plan, install };
  }

  it.each([false, true])(
    "is followed with what it generates, once (upgrade: %s)",
    async (isUpgrade) => {
      const { install, plan } = await planned({}, { isUpgrade });
      expect(await install()).toMatchObject({ operation: plan.operation, revision: plan.revision });
      expect((await install()).hasChanges).toBe(false);
    },
  );

  it("holds no secret, and no fast digest of one", async () => {
    const { plan } = await planned({}, { isUpgrade: true });
    const forms = [PASSWORD, "first-password"].flatMap((text) => [
      text,
      btoa(text),
      createHash("sha256").update(text).digest("hex"),
    ]);
    expect(forms.filter((form) => JSON.stringify(plan).includes(form))).toEqual([]);
  });

  it("says what differs", async () => {
    const { install, refusal, create, helm, options } = await planned();
    const says = (more) => refusal(() => install(more));
    expect(await says({ values: { ...values, hook: "2" } })).toMatch(/the hook ConfigMap/);
    expect(await says({ values: { ...values, password: "guess" } })).toMatch(/Secret's value/);
    expect(await says({ skipHooks: true })).toMatch(/option skipHooks/);
    await create(configMap("theirs", { k: "x" }));
    expect(await says({})).toMatch(/renders otherwise[^]*\/seen differs in data\.k/);
    await helm.install({ ...options, values: { ...values, k: "2" } });
    expect(await says({})).toMatch(/at revision 1, but was absent/);
  });

  it.each([
    [{}, false],
    [{}, true],
    [{ rollbackOnFailure: true }, true],
  ])("finishes after failures (%j, upgrade: %s)", async (extra, isUpgrade) => {
    const { install, proxy, read } = await planned(extra, { isUpgrade });
    for (let attempt = 0; attempt < 2; attempt++) {
      proxy.setRule(({ isWrite, path }) => {
        if (!isWrite || !path.endsWith("/seen")) return undefined;
        proxy.setRule();
        return statusReply(403, "Forbidden", "no");
      });
      expect((await failureOf(install())).code).toBe("FORBIDDEN");
    }
    await install();
    expect((await read("ConfigMap", "app"))?.data).toMatchObject({ k: "1" });
  });

  it("lets a generated value differ that the plan showed as the same", async () => {
    const { helm, release } = await setUp();
    const chart = chartOf({ "a.yaml": configMap("a", { year: "{{ now | date `2006` }}" }) });
    await helm.install({ ...release, chart });
    const options = { ...release, chart, values: { unused: 1 } };
    const plan = await saved(helm.plan(options));
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 366 * 86_400_000 });
    onTestFinished(() => void vi.useRealTimers());
    const result = await helm.install({ ...options, plan });
    expect([plan, result].flatMap(outline)).toEqual([
      "unchanged ConfigMap a",
      "update ConfigMap a",
    ]);
  });

  it("regenerates only once", async () => {
    const { install, refusal } = await planned({ regenerate: true }, { isUpgrade: true });
    await install();
    expect(await refusal(install)).toMatch(/revision 2 has carried out the plan/);
  });

  it("leaves no revision if it goes stale as the lock is taken", async () => {
    const world = await planned({ rollbackOnFailure: true }, { isUpgrade: true });
    const { install, before, edit, helm, release } = world;
    before(
      () => true,
      () => edit("ConfigMap", "app", { data: { k: "hotfix" } }),
    );
    expect(await failureOf(install())).toMatchObject({ code: "PLAN_STALE", changes: [] });
    expect(await helm.history(release)).toMatchObject([{ revision: 1, status: "deployed" }]);
  });

  it("binds only its input if it was made before the cluster existed", async () => {
    const { helm, nowhere, release, refusal, create } = await setUp();
    const options = { ...release, chart: chartOf(files), values, allowUnreachable: true };
    const plan = await saved(new Helm(nowhere).plan(options));
    await create(configMap("theirs", { k: "x" }));
    await refusal(() => helm.install({ ...options, values: { ...values, k: "2" }, plan }));
    expect(outline(await helm.install({ ...options, plan }))).toEqual(outline(plan));
  });

  it("binds an uninstall", async () => {
    const { helm, release, install, refusal } = await planned({}, { isUpgrade: true });
    const early = await saved(helm.planUninstall(release));
    await install();
    expect(await refusal(() => helm.uninstall({ ...release, plan: early }))).toMatch(/revision 2/);
    const plan = await saved(helm.planUninstall(release));
    expect(outline(await helm.uninstall({ ...release, plan }))).toEqual(outline(plan));
    expect((await helm.uninstall({ ...release, plan })).hasChanges).toBe(false);
  });
});

describe("the saved form", () => {
  const fixture = (name: string) =>
    JSON.parse(readFileSync(new URL(`fixtures/${name}-v1.json`, import.meta.url), "utf8"));
  const namespace = "saved-plan-v1";
  const manifests = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    secret("s", PASSWORD),
  ];

  it("is read in version 1", async () => {
    const { applier, helm } = await setUp();
    const chart = chartOf({ "given.yaml": secret("given", "{{ .Values.password }}") });
    const release = { name: "shop", namespace, chart, values: { password: PASSWORD } };
    const results = [
      await applier.apply(manifests, { set: "shop", namespace, plan: fixture("set") }),
      await helm.install({ ...release, plan: fixture("release") }),
    ];
    expect(results.flatMap(outline)).toEqual([
      `create Namespace ${namespace}`,
      "create Secret s",
      "create Secret given",
    ]);
  });

  it.each([
    ["text", (plan) => JSON.stringify(plan), /JSON\.parse/],
    ["null", () => null, /must be a plan/],
    ["a promise", (plan) => Promise.resolve(plan), /no whole plan/],
    ["unsealed", (plan) => ({ ...plan, seal: undefined }), /no whole plan/],
    ["cut short", (plan) => ({ ...plan, changes: plan.changes.slice(1) }), /edited or damaged/],
    ["edited", (plan) => ({ ...plan, seal: { ...plan.seal, steps: [] } }), /edited or damaged/],
    ["newer", (plan) => ({ ...plan, formatVersion: 2 }), /Upgrade kubewright/],
  ])("is refused if it is %s", async (_, spoil, message) => {
    const applier = new Applier(connect({ kubeconfig: "never read" }));
    const error = await failureOf(applier.apply(manifests, { plan: spoil(fixture("set")) }));
    expect(error).toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringMatching(message),
    });
  });
});
