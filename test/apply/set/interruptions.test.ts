import { isDeepStrictEqual } from "node:util";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { gatewayPage, type ProxiedRequest } from "../../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../../support/cluster.js";
import { createWebhook } from "../../support/webhook.js";
import {
  annotationsOf,
  client,
  configMap,
  configMaps,
  deployment,
  gate,
  isInventoryWrite,
  recorded,
  scene,
  summary,
  until,
  writes,
} from "./support.js";

const local = useSharedCluster();

/** Holds back all of a run's requests from the first that matches, as a frozen network would. */
function freezeAt(
  { proxy }: Awaited<ReturnType<typeof scene>>,
  matches: (request: ProxiedRequest) => boolean,
) {
  const [frozen, thawed] = [gate(), gate()];
  let isFrozen = false;
  proxy.setRule((request) => {
    isFrozen ||= matches(request);
    if (!isFrozen) return undefined;
    frozen.open();
    return thawed.opened;
  });
  return { frozen: frozen.opened, thaw: thawed.open };
}

const outcomeOf = (run: Promise<unknown>) => run.catch((error: unknown) => error);

// A lock takes ten seconds to expire, so these tests wait side by side.
describe.concurrent("a lock that outlasts its term", () => {
  it("stays with a slow run, while another waits or fails clearly", async () => {
    const { applier, options, namespace, names, path } = await scene(local);
    const ref = { apiVersion: "v1", kind: "ConfigMap", name: "a", namespace };
    const slow = applier.apply(configMap("a"), {
      ...options,
      waitFor: [{ ref, field: "data.go" }],
    });
    await until(async () => (await names()).includes("a"));
    const other = client(local.kubeconfig);
    const waiting = other.applier.apply(configMap("b"), options);
    await expect(other.applier.delete({ ...options, timeoutMs: 11_500 })).rejects.toMatchObject({
      code: "LOCKED",
    });
    expect(other.events).toContainEqual(
      expect.objectContaining({ type: "waiting", reason: "another run holds the lock" }),
    );
    expect(await names()).toEqual(["a"]);
    await local.api.patch(`${path}/a`, { data: { go: "yes" } });
    expect(summary(await slow)).toEqual(["create a"]);
    expect(summary(await waiting)).toEqual(["create b", "delete a"]);
  });

  it("is taken from a paused run, which then prunes nothing", async () => {
    const here = await scene(local);
    const { applier, options, names, proxy } = here;
    await applier.apply(configMaps("a", "b"), options);
    const { frozen, thaw } = freezeAt(here, (r) => r.method === "GET" && r.path.endsWith("/b"));
    const paused = outcomeOf(applier.apply(configMap("a"), options));
    await frozen;
    await client(local.kubeconfig).applier.apply(configMaps("b", "c"), options);
    thaw();
    expect(await paused).toMatchObject({ code: "LOCKED" });
    expect(writes(proxy).filter((write) => write.startsWith("DELETE"))).toEqual([]);
    expect(await names()).toEqual(["b", "c"]);
    expect(await recorded(applier, options)).toEqual(["b", "c"]);
  });

  it.for(["b", "kubewright-set-app"])(
    "voids a paused run's deletion of %s that arrives late",
    async (name) => {
      const here = await scene(local);
      const { applier, options, names, proxy, get } = here;
      await applier.apply(configMap("b"), options);
      const { frozen, thaw } = freezeAt(
        here,
        (r) => r.method === "DELETE" && r.path.endsWith(`/${name}`),
      );
      const paused = outcomeOf(applier.delete(options));
      await frozen;
      const { applier: next } = client(local.kubeconfig);
      const plan = await next.plan(configMap("b"), options);
      expect(summary(await next.apply(configMap("b"), options))).toEqual(summary(plan));
      const late = proxy.requests.findLast(({ method }) => method === "DELETE")!;
      expect((await local.api.request("DELETE", late.path, { body: late.body })).status).toBe(409);
      thaw();
      expect(await paused).toMatchObject({ code: "LOCKED" });
      expect(await names()).toEqual(["b"]);
      expect(Object.keys(annotationsOf(await get("b")))).toEqual(["kubewright.dev/set"]);
      expect(await recorded(next, options)).toEqual(["b"]);
    },
  );

  it("is kept by a paused run that nobody displaced", async () => {
    const here = await scene(local);
    const { applier, options, proxy } = here;
    await applier.apply(configMaps("a", "b"), options);
    const { frozen, thaw } = freezeAt(here, ({ method }) => method === "DELETE");
    const paused = applier.apply(configMap("a"), options);
    await frozen;
    await new Promise((resolve) => setTimeout(resolve, 8500));
    expect(proxy.requests.filter(({ method }) => method === "DELETE")).toHaveLength(1);
    thaw();
    expect(summary(await paused)).toEqual(["unchanged a", "delete b"]);
  });
});

it("takes back a leaving member although a webhook guards it against every change", async () => {
  const { applier, options, namespace, path, names, events } = await scene(local);
  await applier.apply(configMaps("a", "b"), options);
  const webhook = await createWebhook(({ name, object, oldObject }) =>
    name === "b" && !isDeepStrictEqual(object, oldObject) ? { deny: "b is frozen" } : undefined,
  );
  await webhook.start();
  onTestFinished(() => webhook.stop());
  await local.api.create(webhook.configuration({ namespace, resources: ["configmaps"] }));
  await until(async () => {
    await local.api.request("DELETE", `${path}/b?dryRun=All`);
    return webhook.requests.length > 0;
  });

  const pruning = applier.apply(configMap("a"), options);
  await expect(pruning).rejects.toMatchObject({ code: "ADMISSION_DENIED" });
  const again = await applier.apply(configMaps("a", "b"), options);
  expect(summary(again)).toEqual(["unchanged a", "unchanged b"]);
  expect(events.filter(({ type }) => type === "warning")).toMatchObject([{ ref: { name: "b" } }]);
  expect(await names()).toEqual(["a", "b"]);
});

it("stops a prune whose lock was taken early, because of a wrong clock", async () => {
  const here = await scene(local);
  const { applier, options, path, names } = here;
  await applier.apply(configMaps("a", "b"), options);
  const { frozen, thaw } = freezeAt(here, ({ method }) => method === "DELETE");
  const overtaken = outcomeOf(applier.apply(configMap("a"), options));
  await frozen;
  const annotations = { "kubewright.dev/lock-renewed": new Date(0).toISOString() };
  await local.api.patch(`${path}/kubewright-set-app`, { metadata: { annotations } });
  await client(local.kubeconfig).applier.apply(configMaps("a", "b"), options);
  thaw();
  expect(await overtaken).toMatchObject({ code: "LOCKED" });
  expect(await names()).toEqual(["a", "b"]);
});

it("writes no more after waking from a suspension that cost it the lock", async ({
  onTestFinished,
}) => {
  const here = await scene(local);
  const { applier, options, names } = here;
  const { frozen, thaw } = freezeAt(here, ({ isWrite, path }) => isWrite && path.endsWith("/a"));
  const late = { ...deployment("late"), kind: "ReplicaSet" };
  const suspended = outcomeOf(applier.apply([configMap("a"), late], options));
  await frozen;
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await client(local.kubeconfig).applier.apply(configMap("a"), options);
  thaw();
  expect(await suspended).toMatchObject({ code: "LOCKED" });
  expect(await local.api.list(`/apis/apps/v1/namespaces/${here.namespace}/replicasets`)).toEqual(
    [],
  );
  expect(await names()).toEqual(["a"]);
});

describe.concurrent("runs on one set", () => {
  it("take turns when they start together", async () => {
    const { options, names, applier } = await scene(local);
    const inputs = ["a", "b", "c", "d"].map((name) => configMaps(`${name}1`, `${name}2`, "shared"));
    const results = await Promise.all(
      inputs.map((input) => client(local.kubeconfig).applier.apply(input, options)),
    );
    const left = await names();
    expect(inputs.map((input) => input.map(({ metadata }) => metadata.name))).toContainEqual(left);
    expect(await recorded(applier, options)).toEqual(left);
    expect(results.flatMap(summary).filter((line) => line.startsWith("delete"))).toHaveLength(6);
  });

  it.for(["reset", "gateway page"])(
    "survive a %s in place of the answer to each write",
    async (fault) => {
      const { applier, options, names, proxy, get } = await scene(local);
      const landed = new Set<string>();
      proxy.setRule((request) => {
        const key = `${request.method} ${request.path} ${request.body}`;
        if (!request.isWrite || landed.has(key)) return undefined;
        landed.add(key);
        return { after: () => (fault === "reset" ? "reset" : gatewayPage()) };
      });
      expect(summary(await applier.apply(configMap("a"), options))).toEqual(["create a"]);
      expect(summary(await applier.apply(configMap("b"), options))).toEqual([
        "create b",
        "delete a",
      ]);
      expect(annotationsOf(await get("kubewright-set-app"))).toEqual({});
      expect(summary(await applier.delete(options))).toEqual(["delete b"]);
      expect(await names()).toEqual([]);
      expect(await applier.getSet(options)).toBeUndefined();
    },
  );

  it("survive a lost answer to a renewal, and another's label on the inventory", async () => {
    const { applier, options, namespace, proxy, path } = await scene(local);
    const renewed = gate();
    let isLost = false;
    proxy.setRule((request) => {
      if (isLost || !isInventoryWrite(request) || request.body.includes("binaryData"))
        return undefined;
      isLost = true;
      return { after: () => (renewed.open(), "reset") };
    });
    const ref = { apiVersion: "v1", kind: "ConfigMap", name: "a", namespace };
    const run = applier.apply(configMap("a"), { ...options, waitFor: [{ ref, field: "data.go" }] });
    await renewed.opened;
    await local.api.patch(`${path}/kubewright-set-app`, { metadata: { labels: { team: "a" } } });
    await until(() => local.api.get(ref));
    await local.api.patch(ref, { data: { go: "yes" } });
    expect(summary(await run)).toEqual(["create a"]);
  });

  it("unlock it when they are aborted", async () => {
    const { applier, options, proxy, get } = await scene(local);
    const stop = new AbortController();
    proxy.setRule((r) => void (r.isWrite && !isInventoryWrite(r) && stop.abort()));
    await expect(
      applier.apply(configMap("a"), { ...options, signal: stop.signal }),
    ).rejects.toMatchObject({ code: "ABORTED" });
    expect(annotationsOf(await get("kubewright-set-app"))).toEqual({});
    expect(await recorded(applier, options)).toEqual(["a"]);
  });
});
