import { describe, expect, it, onTestFinished, vi } from "vitest";
import { refOf } from "../../../src/manifest/object.js";
import { statusReply, type FaultRule } from "../../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../../support/cluster.js";
import { applierFor, crdVersion, failureOf, widgetCrd } from "../write/objects.js";
import { eventually } from "./support.js";

const local = useSharedCluster();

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

const failing: FaultRule = ({ path }) =>
  path === "/apis" ? statusReply(403, "Forbidden", "not now") : undefined;

/** The clock stands still, so that no stall uses up the wait's patience. */
async function begin(rule?) {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const proxy = await local.proxy({ rule });
  const { applier, cluster, events } = applierFor(proxy);
  const heardOfLag = () =>
    new Promise((resolve) =>
      cluster.on("waiting", ({ reason }) => reason.includes("discovery") && resolve(true)),
    );
  const warnings = () => events.filter(({ type }) => type === "warning").map((e) => e.message);
  return { proxy, applier, cluster, heardOfLag, warnings };
}

describe("a CRD that is established before discovery lists it", () => {
  it("is waited for, so that its kind works straight afterwards", async () => {
    const group = "lag.test";
    const { proxy, applier, cluster, heardOfLag } = await begin(without(group));
    const ref = { apiVersion: `${group}/v1`, kind: "Widget", name: "w" };
    const read = applier.apply(widgetCrd(group)).then(() => cluster.get(ref));
    await Promise.race([read, heardOfLag()]);
    proxy.setRule();
    expect(await read).toBeUndefined();
  });

  it("is waited for though the cache knows the kind from an earlier CRD", async () => {
    const group = "again.test";
    const crd = widgetCrd(group);
    const { proxy, applier, heardOfLag } = await begin();
    await applier.apply(crd);
    await local.api.delete(crd);
    await eventually(async () => !(await local.api.get(crd)));
    proxy.setRule(without(group));
    const call = applier.apply(crd);
    expect(await Promise.race([call, heardOfLag()])).toBe(true);
    proxy.setRule();
    await call;
  });

  it("ends the wait if it is deleted meanwhile", async () => {
    const crd = widgetCrd("brief.test");
    const { applier, heardOfLag } = await begin(without("brief.test"));
    const failure = failureOf(applier.apply(crd));
    await Promise.race([failure, heardOfLag()]);
    await local.api.delete(crd);
    expect((await failure).message).toContain("deleted");
  });

  it.each([
    ["never does", "never.test", without("never.test"), "does not list Widget in never.test/v1"],
    ["fails", "down.test", failing, "could not be read"],
  ])("passes with a warning if discovery %s", async (_, group, rule, warning) => {
    const crd = widgetCrd(group);
    const { proxy, applier, cluster, heardOfLag, warnings } = await begin();
    await cluster.discovery.resources();
    proxy.setRule(rule);
    await local.api.create(crd);
    const call = applier.waitForRollout(refOf(crd));
    await Promise.race([call, heardOfLag()]);
    vi.advanceTimersByTime(5000);
    await call;
    expect(warnings()).toEqual([expect.stringContaining(warning)]);
  });
});

it("lists each served version once a CRD is ready, and does not ask again", async () => {
  const group = "versions.test";
  const { proxy, applier, cluster, warnings } = await begin();
  const off = { ...crdVersion("v3", undefined, false), served: false };
  const versions = [crdVersion("v1"), crdVersion("v2", undefined, false), off];
  await applier.apply(widgetCrd(group, { versions }));
  proxy.requests.length = 0;
  await applier.apply(widgetCrd(group, { versions }));
  const { resources } = await cluster.discovery.resources({ fresh: false });
  const listed = resources.map(({ apiVersion }) => apiVersion).filter((v) => v.startsWith(group));
  expect(listed.sort()).toEqual([`${group}/v1`, `${group}/v2`]);
  expect(proxy.requests.map(({ path }) => path)).not.toContain("/apis");
  expect(warnings()).toEqual([]);
});
