import { describe, expect, it } from "vitest";
import { refOf } from "../../../src/manifest/ref.js";
import type { FaultRule } from "../../../tools/local-cluster/faults.js";
import { useCluster } from "../../support/cluster.js";
import { applierFor, crdVersion, failureOf, widgetCrd } from "../write/objects.js";
import { eventually } from "./support.js";

const local = useCluster({ controllers: false });

/** Discovery as it is between a CRD's being established and its being listed. */
const without =
  (group): FaultRule =>
  ({ path, headers }) => {
    if (new RegExp(`^/apis/${group}(/[^/]+)?$`).test(path)) {
      return { status: 404, body: "404 page not found\n" };
    }
    if (path !== "/apis") return undefined;
    delete headers["if-none-match"];
    return {
      after({ body }) {
        const root = JSON.parse(body);
        const items = root.items?.filter(({ metadata }) => metadata.name !== group);
        const groups = root.groups?.filter(({ name }) => name !== group);
        return { status: 200, body: { ...root, items, groups } };
      },
    };
  };

async function begin({ onTestFinished }, rule?) {
  const proxy = await local.proxy({ rule });
  const { applier, cluster, events } = applierFor(proxy, onTestFinished);
  const heardOfLag = () => eventually(() => events.some((e) => e.reason?.includes("discovery")));
  return { proxy, applier, cluster, events, heardOfLag };
}

describe.concurrent("a CRD that is established before discovery lists it", () => {
  it("is waited for, so that its kind works straight afterwards", async (context) => {
    const group = "lag.test";
    const { proxy, applier, cluster, heardOfLag } = await begin(context, without(group));
    const ref = { apiVersion: `${group}/v1`, kind: "Widget", name: "w" };
    const read = applier.apply(widgetCrd(group)).then(() => cluster.get(ref));
    await Promise.race([read, heardOfLag()]);
    proxy.setRule();
    expect(await read).toBeUndefined();
  });

  it("is waited for though the cache knows the kind from an earlier CRD", async (context) => {
    const group = "again.test";
    const crd = widgetCrd(group);
    const { proxy, applier, heardOfLag } = await begin(context);
    await applier.apply(crd);
    await local.api.delete(crd);
    await eventually(async () => !(await local.api.get(crd)));
    proxy.setRule(without(group));
    const call = applier.apply(crd);
    expect(await Promise.race([call, heardOfLag()])).toBe(true);
    proxy.setRule();
    await call;
  });

  it("ends the wait if it is deleted meanwhile", async (context) => {
    const crd = widgetCrd("brief.test");
    const { applier, heardOfLag } = await begin(context, without("brief.test"));
    const failure = failureOf(applier.apply(crd));
    await heardOfLag();
    await local.api.delete(crd);
    expect((await failure).message).toContain("deleted");
  });

  it("passes with a warning if discovery never does", async (context) => {
    const crd = widgetCrd("never.test");
    const { applier, events } = await begin(context, without("never.test"));
    await local.api.create(crd);
    await applier.waitForRollout(refOf(crd));
    expect(events.filter(({ type }) => type === "warning")).toMatchObject([
      { message: expect.stringContaining("discovery does not list Widget in never.test/v1") },
    ]);
  });
});

it("lists each served version once a CRD is ready, and does not ask again", async (context) => {
  const group = "versions.test";
  const { proxy, applier, cluster, events } = await begin(context);
  const off = { ...crdVersion("v3", undefined, false), served: false };
  const versions = [crdVersion("v1"), crdVersion("v2", undefined, false), off];
  await applier.apply(widgetCrd(group, { versions }));
  proxy.requests.length = 0;
  await applier.apply(widgetCrd(group, { versions }));
  const { resources } = await cluster.discovery.resources({ fresh: false });
  const listed = resources.map(({ apiVersion }) => apiVersion).filter((v) => v.startsWith(group));
  expect(listed.sort()).toEqual([`${group}/v1`, `${group}/v2`]);
  expect(proxy.requests.map(({ path }) => path)).not.toContain("/apis");
  expect(events.map(({ type }) => type)).not.toContain("warning");
});
