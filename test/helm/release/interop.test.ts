import { describe, expect, it } from "vitest";
import { useSharedCluster } from "../../support/cluster.js";
import { chartOf, configMap, failureOf, outline, useHelm } from "./support.js";

const local = useSharedCluster();
const ours = useHelm(local);

/** Each step changes one field in each object, adds one, and drops those of the step before. */
const chart = chartOf({
  "./values.yaml": "step: none\nsize: 1000000\nunset: null\n",
  "./README.md": "About the chart",
  "NOTES.txt": "At {{ .Values.step }}",
  "hook.yaml": configMap("hook", {}, { "helm.sh/hook": "pre-upgrade,pre-rollback,pre-delete" }),
  "all.yaml": `{{- $step := .Values.step }}
apiVersion: v1
kind: ConfigMap
metadata: { name: only-{{ $step }} }
---
apiVersion: v1
kind: Secret
metadata: { name: shared }
data: { changed: {{ b64enc $step }}, {{ $step }}: eA== }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shared
  labels: { changed: {{ $step }}, {{ $step }}: x }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: main
          image: app:{{ $step }}
          readinessProbe: { tcpSocket: { port: 80 } }
          env: [{ name: {{ $step }}, value: x }]

`,
});

async function expectStep(namespace: string, step: string) {
  const shared = { name: "shared", namespace };
  const [secret, web, maps] = await Promise.all([
    local.api.get({ apiVersion: "v1", kind: "Secret", ...shared }),
    local.api.get({ apiVersion: "apps/v1", kind: "Deployment", ...shared }),
    local.api.list(`/api/v1/namespaces/${namespace}/configmaps`),
  ]);
  expect(secret.data).toEqual({ changed: btoa(step), [step]: "eA==" });
  expect(web.metadata.labels).toEqual({
    "app.kubernetes.io/managed-by": "Helm",
    changed: step,
    [step]: "x",
  });
  const [{ image, env }] = web.spec.template.spec.containers;
  expect({ image, env }).toEqual({ image: `app:${step}`, env: [{ name: step, value: "x" }] });
  const names = maps.map(({ metadata }) => metadata.name).filter((name) => name !== "hook");
  expect(names).toEqual([`only-${step}`]);
}

/** With `force` off, so that a conflict cannot pass unseen. */
async function newRelease() {
  const namespace = await local.namespace();
  const release = { name: "demo", namespace, waitForRollout: false, force: false };
  const install = (step: string, more = {}) =>
    ours.helm.install({ ...release, chart, values: { step }, ...more });
  return { namespace, release, install };
}

async function remains(namespace: string) {
  const { stdout } = await local.kubectl(["get", "cm,secret,deploy", "-oname", "-n", namespace]);
  return stdout.trim();
}

describe.concurrent.each(["helm3", "helm"] as const)("with %s", (program) => {
  const theirs = async (namespace: string, ...args: string[]) =>
    (await local[program]([...args, "-n", namespace])).stdout;

  it("passes a release back and forth with no conflict and no stale field", async () => {
    const { namespace, release, install } = await newRelease();
    await install("a", { labels: { team: "blue" } });
    await expectStep(namespace, "a");
    await theirs(namespace, "upgrade", "demo", chart, "--set", "step=b");
    await expectStep(namespace, "b");
    expect(await install("c")).toMatchObject({ operation: "upgrade", revision: 3, notes: "At c" });
    await expectStep(namespace, "c");
    await theirs(namespace, "rollback", "demo", "1");
    await expectStep(namespace, "a");

    const history = await ours.helm.history(release);
    expect(history.map(({ status, labels }) => `${status} ${labels.team}`)).toEqual([
      ...Array(3).fill("superseded blue"),
      "deployed blue",
    ]);
    expect(outline(await ours.helm.uninstall(release))).toEqual([
      "delete Deployment shared",
      "delete Secret shared",
      "delete ConfigMap only-a",
    ]);
    expect(await remains(namespace)).toBe("configmap/hook");
  });

  it("repeats, upgrades and rolls back its release, which it then uninstalls", async () => {
    const { namespace, release, install } = await newRelease();
    await theirs(namespace, "install", "demo", chart, "--set", "step=a");
    expect(await ours.helm.get(release)).toMatchObject({
      revision: 1,
      status: "deployed",
      values: { step: "a" },
      notes: "At a",
      chart: { name: "demo", version: "1.0.0" },
    });
    expect(await install("a")).toMatchObject({ operation: "none", revision: 1 });
    await install("b");
    await expectStep(namespace, "b");
    const back = await ours.helm.rollback(release);
    expect(back).toMatchObject({ revision: 3, notes: "At a", hooks: [{ event: "pre-rollback" }] });
    await expectStep(namespace, "a");
    await theirs(namespace, "uninstall", "demo");
    expect(await remains(namespace)).toBe("configmap/hook");
  });

  it("shows our records as its own", async () => {
    const { namespace, release, install } = await newRelease();
    await install("a");
    await install("b");
    const json = async (...args: string[]) =>
      JSON.parse(await theirs(namespace, ...args, "-ojson"));
    expect(await json("list")).toMatchObject([
      { name: "demo", revision: "2", status: "deployed", chart: "demo-1.0.0", app_version: "2.5" },
    ]);
    expect(await json("history", "demo")).toMatchObject([
      { status: "superseded", description: "Install complete" },
      { status: "deployed", description: "Upgrade complete" },
    ]);
    expect(await json("get", "values", "demo", "--all")).toMatchObject({ step: "b", size: 1e6 });
    expect(await json("status", "demo")).toMatchObject({
      info: { notes: "At b" },
      manifest: (await ours.helm.get(release))?.manifest,
      hooks: [{ name: "hook", last_run: { phase: "Succeeded" } }],
    });
  });

  it("installs anew over the history that its uninstall has kept", async () => {
    const { namespace, install } = await newRelease();
    await install("a");
    await theirs(namespace, "uninstall", "demo", "--keep-history");
    expect(await install("b")).toMatchObject({ operation: "install", revision: 2 });
    await expectStep(namespace, "b");
  });
});

describe.concurrent("a release", () => {
  it("passes among both helms and us in any order", async () => {
    const { namespace, install } = await newRelease();
    await install("a");
    await local.helm3(["upgrade", "demo", chart, "--set", "step=b", "-n", namespace]);
    await local.helm(["rollback", "demo", "1", "-n", namespace]);
    await expectStep(namespace, "a");
    await local.helm3(["upgrade", "demo", chart, "--set", "step=c", "-n", namespace]);
    await install("d");
    await local.helm(["rollback", "demo", "2", "-n", namespace]);
    await expectStep(namespace, "b");
    await install("e");
    await expectStep(namespace, "e");
  });

  it("is taken over from a program that embeds Helm under another manager name", async () => {
    const { namespace, install } = await newRelease();
    await local.helm3(["install", "demo", chart, "--set", "step=a", "-n", namespace]);
    for (const path of ["apis/apps/v1/namespaces/_/deployments", "api/v1/namespaces/_/secrets"]) {
      const url = `/${path.replace("_", namespace)}/shared`;
      const [entry] = (await local.api.get(url)).metadata.managedFields;
      await local.api.patch(url, {
        metadata: { managedFields: [{ ...entry, manager: "cilium" }] },
      });
      expect((await local.api.get(url)).metadata.managedFields).toMatchObject([
        { manager: "cilium", operation: "Update" },
      ]);
    }
    await install("b");
    await expectStep(namespace, "b");
    await local.helm(["upgrade", "demo", chart, "--set", "step=c", "-n", namespace]);
    await expectStep(namespace, "c");
  });

  it("loses a stringData key that helm wrote and the chart has dropped", async () => {
    const { namespace, release } = await newRelease();
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "keys", namespace } };
    const holding = (stringData: object) => chartOf({ "s.yaml": { ...secret, stringData } });
    await local.helm(["install", "demo", holding({ a: "1", b: "2" }), "-n", namespace]);
    await ours.helm.install({ ...release, chart: holding({ a: "3" }) });
    expect((await local.api.get(secret)).data).toEqual({ a: btoa("3") });
  });

  it("that helm has left pending is recovered only on request, and pruned", async () => {
    const { namespace, release, install } = await newRelease();
    await install("a");
    const proxy = await local.proxy();
    // Helm then stays pending as if it had been killed.
    proxy.setRule(({ method }) => (method === "PUT" ? { status: 403, body: "no" } : undefined));
    await local.helm(["upgrade", "demo", chart, "--set", "step=b", "-n", namespace], {
      kubeconfigPath: proxy.kubeconfigPath,
      allowFailure: true,
    });
    const error = await failureOf(install("c"));
    expect(error.code).toBe("RELEASE_PENDING");
    expect(error.message).toContain("recoverPending: true");

    await install("c", { recoverPending: true });
    await expectStep(namespace, "c");
    const history = await ours.helm.history(release);
    expect(history.map(({ status }) => status)).toEqual(["superseded", "failed", "deployed"]);
  });
});
