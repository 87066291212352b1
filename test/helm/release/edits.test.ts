import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { type KubeObject, parseManifests } from "kubewright";
import { type InstallOptions, renderChart } from "kubewright/helm";
import { editsIn } from "../../../src/helm/release/history/edits.js";
import { useSharedCluster } from "../../support/cluster.js";
import { chartOf, configMap, crd, deployment, failureOf, outline, useHelm } from "./support.js";

const local = useSharedCluster();
const ours = useHelm(local);

const setting = (data: object) => [{ patch: configMap("settings", data) }];
const PLAIN = { "settings.yaml": configMap("settings", { a: "chart" }) };

async function scene(files: Record<string, string | object>) {
  const namespace = await local.namespace();
  const release = { name: "demo", namespace, chart: chartOf(files), waitForRollout: false };
  return {
    release,
    install: (more?: Partial<InstallOptions>) => ours.helm.install({ ...release, ...more }),
    helm: async (...args: string[]) => (await local.helm([...args, "-n", namespace])).stdout,
    live: (path = "configmaps/settings", api = "api/v1") =>
      local.api.get(`/${api}/namespaces/${namespace}/${path}`),
  };
}

describe.concurrent("patches", () => {
  it("are planned, stored and read by helm, and a repeat changes nothing", async () => {
    const { release, install, helm, live } = await scene({ ...PLAIN, "b.yaml": configMap("b") });
    const odd = {
      yes: "no",
      "1e3": "0644",
      text: " a\n---\n\n",
      pair: "a: b",
      url: "a:b/c",
      n: "",
    };
    const patches = [...setting(odd), { patch: { ...configMap("b"), $patch: "delete" } }];
    const plan = await ours.helm.plan({ ...release, patches });
    expect(plan.changes).toMatchObject([{ after: { data: odd } }]);
    await install({ patches, plan });
    const stored = await helm("get", "manifest", "demo");
    expect(parseManifests(stored)).toEqual([configMap("settings", { a: "chart", ...odd })]);
    expect(await install({ patches })).toMatchObject({ operation: "none", hasChanges: false });

    expect((await install({ patches: setting({ a: "two" }) })).revision).toBe(2);
    await local.helm3(["rollback", "demo", "1", "-n", release.namespace]);
    expect((await live()).data).toEqual({ a: "chart", ...odd });
    await install({ reuseValues: true, values: { other: 1 } });
    expect((await live()).data).toEqual({ a: "chart", ...odd });
    await install();
    expect((await live()).data).toEqual({ a: "chart" });
  });

  it("reach hooks but not crds/, and must match", async () => {
    const hook = {
      ...configMap("", {}),
      metadata: { generateName: "h-", annotations: { "helm.sh/hook": "pre-install" } },
    };
    const chart = chartOf({ ...PLAIN, "hook.yaml": hook, "crds/a.yaml": crd("edits.test") });
    const patch = [{ op: "add", path: "/data/b", value: "patched" }];
    const render = (kind: string) =>
      renderChart({ name: "demo", chart, patches: [{ target: { kind }, patch }] });
    expect((await render("ConfigMap")).hooks).toMatchObject([{ data: { b: "patched" } }]);
    expect((await failureOf(render("CustomResourceDefinition"))).code).toBe("INVALID_PATCH");
  });

  it("and postRender leave generated passwords alone, even when they change", async () => {
    const web = JSON.stringify(deployment("web")).replace(
      '"image"',
      '"env":[{"name":"PW","value":"{{ randAlphaNum 12 }}"},{"name":"A","value":"a"}],"image"',
    );
    const login =
      '{{ $_ := lookup "v1" "Secret" .Release.Namespace "login" }}' +
      "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pw: x{{ randAlphaNum 12 }}}}";
    const { release, install, helm, live } = await scene({ "web.yaml": web, "login.yaml": login });
    const state = async () => {
      const { env } = (await live("deployments/web", "apis/apps/v1")).spec.template.spec
        .containers[0];
      const { data, metadata } = await live("secrets/login");
      return { passwords: [env.find(({ name }) => name === "PW").value, data.pw], env, metadata };
    };
    await helm("install", "demo", release.chart);
    const { passwords } = await state();
    const path = "/spec/template/spec/containers/0/env/0";
    const patches = (name: string) => [
      { target: { kind: "Deployment" }, patch: [{ op: "add", path, value: { name, value: "b" } }] },
    ];
    const labelling = (team: string) => (objects: KubeObject[]) =>
      objects.map((one) => ({ ...one, metadata: { ...one.metadata, labels: { team } } }));
    const steps = [
      { patches: patches("B") },
      { patches: patches("C"), postRender: labelling("one") },
      { patches: patches("C"), postRender: labelling("two") },
    ];
    for (const step of [...steps, {}]) {
      const plan = await ours.helm.plan({ ...release, ...step });
      expect((await install({ ...step, plan })).operation).toBe("upgrade");
      expect((await state()).passwords).toEqual(passwords);
      expect((await install(step)).hasChanges).toBe(false);
      if (step === steps[2]) {
        expect(await state()).toMatchObject({
          env: [{ name: "C" }, {}, {}],
          metadata: { labels: { team: "two" } },
        });
      }
    }
    const misspelt = [{ target: { kind: "Deployment" }, patch: "spec:\n  replicaz: 1" }];
    const { source } = await failureOf(ours.helm.plan({ ...release, patches: misspelt }));
    expect(source).toEqual({ file: "patches[0]", line: 2 });
    const plan = await ours.helm.plan({ ...release, ...steps[1] });
    expect((await failureOf(install({ ...steps[2], plan }))).code).toBe("PLAN_STALE");
  });

  it("that are stored say so when they no longer match", async () => {
    const { install } = await scene(PLAIN);
    await install({ patches: setting({ a: "patch" }) });
    const chart = chartOf({ "other.yaml": configMap("other") });
    await expect(install({ chart, reuseValues: true })).rejects.toThrow("stored in the release");
  });

  it("are read from a manifest of the first format", () => {
    const manifest = readFileSync(new URL("fixtures/edits-1.txt", import.meta.url), "utf8");
    expect(editsIn(manifest)).toEqual({
      patches: [{ target: { kind: "ConfigMap" }, patch: [{ op: "remove", path: "/data/a" }] }],
      hasPostRender: true,
      decrypted: [["db", "passwords", 0]],
    });
    expect(editsIn(`# kubewright.dev/edits: ${btoa('{"format":2}')}\n`)).toBeUndefined();
  });
});

describe.concurrent("postRender", () => {
  it("follows the patches, may edit in place, add and drop, and is not dropped by reuseValues", async () => {
    const { install, helm, live } = await scene({ ...PLAIN, "b.yaml": configMap("b") });
    const postRender = async (objects: KubeObject[]) => {
      const settings = objects.find(({ metadata }) => metadata.name === "settings")!;
      Object.assign(settings.data as object, { saw: (settings.data as { a: string }).a });
      return [settings, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "added" } }];
    };
    const options = { patches: setting({ a: "patched" }), postRender };
    expect(outline(await install(options))).toEqual([
      "create ServiceAccount added",
      "create ConfigMap settings",
    ]);
    expect((await live()).data).toEqual({ a: "patched", saw: "patched" });
    expect((await install(options)).hasChanges).toBe(false);
    expect((await failureOf(install({ reuseValues: true }))).code).toBe("UNSAFE_CHANGE");
    await helm("uninstall", "demo");
    expect(await live("serviceaccounts/added")).toBeUndefined();
  });

  it.for<[string, (objects: KubeObject[]) => unknown]>([
    ["must return a list", () => undefined],
    ["returned no object", () => []],
    ["is no object", (objects) => [...objects, undefined]],
    ["ConfigMap settings twice", (objects) => [...objects, ...objects]],
    ["metadata.name is missing (in item 0", () => [{ apiVersion: "v1", kind: "Secret" }]],
    ["is a Promise", ([one]) => [{ ...one, data: Promise.resolve({}) }]],
    ["postRender failed: no", () => Promise.reject(new Error("no"))],
  ])("is refused with: %s", async ([words, postRender]) => {
    const options = { name: "demo", chart: chartOf(PLAIN), postRender: postRender as never };
    expect((await failureOf(renderChart(options))).message).toContain(words);
  });
});

it("keeps the history of an uninstalled release as helm does", async () => {
  const { release, install, helm, live } = await scene(PLAIN);
  const history = async (name: string) =>
    JSON.parse(await helm("history", name, "-o", "json")).map((one) => [
      one.status,
      one.description,
    ]);
  await helm("install", "theirs", chartOf({ "a.yaml": configMap("theirs") }));
  await helm("uninstall", "theirs", "--keep-history");
  await install();
  const keeping = { ...release, keepHistory: true };
  expect(outline(await ours.helm.uninstall(keeping))).toEqual(["delete ConfigMap settings"]);
  expect(await history("demo")).toEqual(await history("theirs"));
  expect((await ours.helm.planUninstall(keeping)).hasChanges).toBe(false);
  expect((await ours.helm.uninstall(keeping)).hasChanges).toBe(false);

  await helm("rollback", "demo", "1");
  expect(await live()).toBeDefined();
  await ours.helm.uninstall(keeping);
  expect(await install()).toMatchObject({ operation: "install", revision: 3 });
  await ours.helm.uninstall(keeping);
  await ours.helm.uninstall(release);
  expect(await ours.helm.history(release)).toEqual([]);
});
