import { randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { useCluster } from "../../support/cluster.js";
import { refusal, underCap } from "../capped.js";
import { gzipPadded } from "../chart/archives.js";
import { chartOf, configMap, deployment, useHelm } from "./support.js";

const local = useCluster({ controllers: false });
const ours = useHelm(local);

const simple = chartOf({ "settings.yaml": configMap("settings") });
const refused = { ...deployment("refused"), spec: {} };

async function scene() {
  const namespace = await local.namespace();
  return { release: { name: "demo", namespace }, path: `/api/v1/namespaces/${namespace}` };
}

describe.concurrent("a record, under a capped heap,", () => {
  const KIB = 1024;
  const installing = (release: object, more: object = {}) => ({
    ...release,
    chart: simple,
    isInstall: true,
    kubeconfigPath: local.kubeconfigPath,
    ...more,
  });

  it("may take 1,020 KiB, and still has room to tell of a failure", async () => {
    const { release, path } = await scene();
    const noise = randomBytes(KIB * KIB).toString("base64");
    const growth = gzipSync(noise).toString("base64").length / noise.length;
    const taking = (kib: number) => ({ values: { a: noise.slice(0, (kib * KIB) / growth) } });
    const chart = chartOf({ "a.yaml": refused });
    const calls = [1018, 1020].map((kib) => installing(release, { chart, ...taking(kib) }));
    expect(await underCap(64, ...calls)).toEqual([
      refusal("refused", "INVALID_OBJECT"),
      refusal("limit is 1020"),
    ]);
    expect(await ours.helm.history(release)).toMatchObject([{ revision: 1, status: "failed" }]);
    const stored = await local.api.get(`${path}/secrets/sh.helm.release.v1.demo.v1`);
    expect(atob(stored.data.release).length).toBeGreaterThan(1018 * KIB);
  });

  it.for([
    [64 * KIB * KIB, 128, "done"],
    [64 * KIB * KIB + 1, 64, refusal("64 MiB.*max-old-space-size", "UNREADABLE_RECORD")],
    [64 * KIB * KIB + 1, 2048, "done"],
  ] as const)("is read as far as the heap allows (%j)", async ([size, heapMib, outcome]) => {
    const { release, path } = await scene();
    await ours.helm.install({ ...release, chart: simple });
    const secret = `${path}/secrets/sh.helm.release.v1.demo.v1`;
    const json = gunzipSync(
      Buffer.from(atob((await local.api.get(secret)).data.release), "base64"),
    );
    const data = { release: btoa(gzipPadded(json, size, " ").toString("base64")) };
    await local.api.patch(secret, { data });
    expect(await underCap(heapMib, installing(release))).toEqual([outcome]);
    await local.api.delete(secret);
  });
});
