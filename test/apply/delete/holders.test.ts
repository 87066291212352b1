import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Change } from "kubewright";
import { Helm, renderChart } from "kubewright/helm";
import { describe, expect, it, vi } from "vitest";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { chartOf, useHelm } from "../../helm/release/support.js";
import { useCluster } from "../../support/cluster.js";
import {
  client,
  configMap,
  deployment,
  KEEP,
  namespaceObject,
  recorded,
  scene,
  summary,
  until,
  userWith,
} from "../set/support.js";

vi.setConfig({ maxConcurrency: 20 });

const local = useCluster();
const made = useHelm(local);

const HELM_KEEP = { "helm.sh/resource-policy": "keep" };
const CLAIM_SPEC = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

function claim(name: string, metadata: object = {}, spec: object = {}) {
  const kind = "PersistentVolumeClaim";
  return {
    apiVersion: "v1",
    kind,
    metadata: { name, ...metadata },
    spec: { ...CLAIM_SPEC, ...spec },
  };
}

function volume(name: string) {
  const spec = { accessModes: ["ReadWriteOnce"], capacity: { storage: "1Gi" } };
  const source = { hostPath: { path: "/data" }, storageClassName: name };
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name },
    spec: { ...spec, ...source },
  };
}

function inNamespace<T extends { metadata: object }>(namespace: string, object: T): T {
  return { ...object, metadata: { ...object.metadata, namespace } };
}

function chartWith(...objects: object[]) {
  return chartOf(Object.fromEntries(objects.map((object, i) => [`${i}.yaml`, object])));
}

/** A release's options, and the name for a Namespace of its chart. */
async function release() {
  const namespace = await local.namespace();
  return { options: { name: "app", namespace }, extra: `${namespace}-extra` };
}

function fateOf({ changes }: { changes: readonly Change[] }, kind: string) {
  return changes.find(({ ref }) => ref.kind === kind);
}

function skipped(reason: string) {
  return { action: "skip", reason: expect.stringContaining(reason) };
}

async function isStanding(object: Parameters<typeof local.api.get>[0]) {
  const live = await local.api.get(object);
  return live !== undefined && !live.metadata.deletionTimestamp;
}

describe.concurrent("a chart's Namespace", () => {
  it("stays at an uninstall if others have put things in it", async () => {
    const { options, extra } = await release();
    const own = inNamespace(extra, configMap("own"));
    await made.helm.install({ ...options, chart: chartWith(namespaceObject(extra), own) });
    await local.api.create(claim("theirs", { namespace: extra }));
    await local.helm(["install", "neighbour", chartWith(configMap("next-door")), "-n", extra]);
    const fate = fateOf(await made.helm.uninstall(options), "Namespace");
    expect(fate).toMatchObject(skipped(`PersistentVolumeClaim ${extra}/theirs`));
    expect(fate).toMatchObject(skipped("sh.helm.release.v1.neighbour.v1"));
    expect(await isStanding(namespaceObject(extra))).toBe(true);
    expect(await local.api.get(own)).toBeUndefined();
  });

  it("goes with its records, hooks and dependants, if it holds nothing else", async () => {
    const options = { name: "app", namespace: "own-home" };
    const service = { apiVersion: "v1", kind: "Service", metadata: { name: "web" } };
    const chart = chartWith(
      namespaceObject("own-home"),
      deployment("web", { readinessProbe: { tcpSocket: { port: 80 } } }),
      { ...service, spec: { selector: { app: "web" }, ports: [{ port: 80 }] } },
      configMap("hook", { annotations: { "helm.sh/hook": "post-install" } }),
    );
    await made.helm.install({ ...options, chart, waitForRollout: true });
    const metadata = { name: "leader", namespace: "own-home" };
    await local.api.create({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata });
    const result = await made.helm.uninstall(options);
    expect(fateOf(result, "Namespace")?.action).toBe("delete");
    expect(result.warnings).toEqual([]);
    expect(await local.api.get(namespaceObject("own-home"))).toBeUndefined();
  });

  it("goes with all that is in it if allowDelete lists it", async () => {
    const { options, extra } = await release();
    await made.helm.install({ ...options, chart: chartWith(namespaceObject(extra)) });
    await local.api.create(configMap("theirs", { namespace: extra }));
    await made.helm.uninstall({ ...options, allowDelete: ["Namespace"] });
    expect(await local.api.get(namespaceObject(extra))).toBeUndefined();
  });

  it("stays for a kept claim that an earlier upgrade dropped, as its plan says", async () => {
    const { options, extra } = await release();
    const kept = claim("data", { namespace: extra, annotations: HELM_KEEP });
    await made.helm.install({
      ...options,
      chart: chartWith(namespaceObject(extra), kept),
      waitForRollout: false,
    });
    await made.helm.install({ ...options, chart: chartWith(namespaceObject(extra)) });
    const last = { ...options, chart: chartWith(configMap("a")) };
    const fate = skipped(`PersistentVolumeClaim ${extra}/data`);
    expect(fateOf(await made.helm.plan(last), "Namespace")).toMatchObject(fate);
    expect(fateOf(await made.helm.install(last), "Namespace")).toMatchObject(fate);
    expect(await isStanding(kept)).toBe(true);
  });

  it("stays at a rollback if someone has put a Secret in it", async () => {
    const { options, extra } = await release();
    await made.helm.install({ ...options, chart: chartWith(configMap("a")) });
    await made.helm.install({ ...options, chart: chartWith(namespaceObject(extra)) });
    await local.kubectl(["create", "secret", "generic", "theirs", "-n", extra]);
    const fate = fateOf(await made.helm.rollback(options), "Namespace");
    expect(fate).toMatchObject(skipped(`Secret ${extra}/theirs`));
  });

  it("stays if the user may not list what is in it", async () => {
    const { options, extra } = await release();
    await made.helm.install({ ...options, chart: chartWith(namespaceObject(extra)) });
    const { namespace } = options;
    const verbs = ["get", "patch", "delete"];
    const kubeconfig = await userWith(local, { namespace, verbs, clusterWide: true });
    const binding = ["--clusterrole=cluster-admin", `--serviceaccount=${namespace}:user`];
    await local.kubectl(["create", "rolebinding", "home", "-n", namespace, ...binding]);
    const fate = fateOf(await new Helm(connect({ kubeconfig })).uninstall(options), "Namespace");
    expect(fate).toMatchObject(skipped("cannot be listed"));
    expect(await isStanding(namespaceObject(extra))).toBe(true);
  });
});

describe.concurrent("what a kept object needs", () => {
  it.for(["release", "set", "manifests"])("keeps a claim's volume, in a %s", async (route) => {
    const { applier, namespace, options } = await scene(local);
    const objects = [volume(namespace), claim("data", {}, { storageClassName: namespace })];
    const { set, ...place } = options;
    const app = { name: set, namespace };
    if (route === "release") await made.helm.install({ ...app, chart: chartWith(...objects) });
    else await applier.apply(objects, route === "set" ? options : place);
    await until(async () => JSON.stringify(await local.api.get(objects[0]!)).includes("claimRef"));
    const limit = { timeoutMs: 30_000 };
    const result = await (route === "release"
      ? made.helm.uninstall({ ...app, ...limit })
      : route === "set"
        ? applier.delete({ ...options, ...limit })
        : applier.delete([objects[0]!], { ...place, ...limit }));
    expect(fateOf(result, "PersistentVolume")).toMatchObject(skipped(`${namespace}/data`));
    expect(await isStanding(objects[0]!)).toBe(true);
  });

  it("keeps the claims of a pruned StatefulSet whose policy deletes them", async (context) => {
    await local.skipBefore(27, context);
    const { applier, namespace, options } = await scene(local);
    const { spec, ...head } = deployment("db");
    const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: CLAIM_SPEC }];
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Delete" };
    const stateful = {
      ...spec,
      serviceName: "db",
      volumeClaimTemplates,
      persistentVolumeClaimRetentionPolicy,
    };
    await applier.apply(
      { ...head, kind: "StatefulSet", spec: stateful },
      { ...options, waitForRollout: false },
    );
    const data = claim("data-db-0", { namespace });
    await until(async () => (await local.api.get(data))?.metadata.ownerReferences);
    const expected = ["create a", "delete db", "skip data-db-0"];
    expect(summary(await applier.plan(configMap("a"), options))).toEqual(expected);
    expect(summary(await applier.apply(configMap("a"), options))).toEqual(expected);
    expect((await local.api.get(data))?.metadata.ownerReferences ?? []).toEqual([]);
    expect(await isStanding(data)).toBe(true);
  });

  it("keeps the owner of an object that is marked to be kept", async () => {
    const { applier, namespace, options, get } = await scene(local);
    await applier.apply(configMap("owner"), options);
    const { uid } = (await get("owner"))!.metadata;
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }];
    await local.api.create(claim("data", { namespace, ownerReferences, annotations: KEEP }));
    const fate = fateOf(await applier.delete(options), "ConfigMap");
    expect(fate).toMatchObject(skipped(`PersistentVolumeClaim ${namespace}/data`));
  });
});

/** A run that holds the lock until `finish` is called. */
async function slowRun() {
  const here = await scene(local);
  const { applier, options, namespace, get } = here;
  const ref = { apiVersion: "v1", kind: "ConfigMap", name: "a", namespace };
  const waitFor = [{ ref, field: "data.go" }];
  const run = applier.apply(configMap("a"), { ...options, waitFor });
  await until(() => get("a"));
  const finish = () => local.api.patch(ref, { data: { go: "yes" } }).then(() => run);
  return { ...here, finish };
}

describe.concurrent("a set's lock", () => {
  const FAILURE = statusReply(500, "InternalError", "etcd is down");

  it("is renewed again after six seconds of 500s", async () => {
    const { proxy, options, finish } = await slowRun();
    proxy.setRule(() => FAILURE);
    await sleep(6000);
    proxy.setRule(() => undefined);
    const second = client(local.kubeconfig).applier.delete({ ...options, timeoutMs: 12_000 });
    await expect(second).rejects.toMatchObject({ code: "LOCKED" });
    expect(summary(await finish())).toEqual(["create a"]);
  });

  it("is not taken by a run that waits while the server fails all writes", async () => {
    const { proxy, options, finish, names } = await slowRun();
    const other = await local.proxy();
    for (const each of [proxy, other])
      each.setRule((r) => (r.method === "GET" ? undefined : FAILURE));
    const second = client(other.kubeconfig).applier.apply(configMap("b"), options);
    await sleep(13_000);
    other.setRule(() => undefined);
    await sleep(2000);
    proxy.setRule(() => undefined);
    expect(await names()).toEqual(["a"]);
    expect(summary(await finish())).toEqual(["create a"]);
    expect(summary(await second)).toEqual(["create b", "delete a"]);
  });

  it("gives thirty callers their turns", async () => {
    const { applier, options, names } = await scene(local);
    const inputs = Array.from({ length: 30 }, (_, i) => configMap(`n${i}`));
    const results = await Promise.all(inputs.map((input) => applier.apply(input, options)));
    expect(results.flatMap(summary).filter((line) => line.startsWith("delete"))).toHaveLength(29);
    expect(await recorded(applier, options)).toEqual(await names());
  });
});

it("renews a lock during a long render in the same process", async () => {
  const { proxy, finish } = await slowRun();
  const controller = new AbortController();
  const loop = "{{ range 40000000 }}{{ $x := add1 . }}{{ end }}";
  const { signal } = controller;
  const rendering = renderChart({ name: "slow", chart: chartOf({ "slow.yaml": loop }), signal });
  const before = proxy.requests.length;
  const isRenewal = ({ body, status }) => body.includes("lock-renewed") && status === 200;
  await vi.waitUntil(() => proxy.requests.slice(before).some(isRenewal), 30_000);
  controller.abort();
  await expect(rendering).rejects.toMatchObject({ code: "ABORTED" });
  expect(summary(await finish())).toEqual(["create a"]);
});
