import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { bundle } from "../../campaign/launch.js";
import { useCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";
import { chartOf, configMap } from "./support.js";

const MIB = 2 ** 20;
const local = useCluster({ controllers: false });
const script = bundle("records", tempFolder());
const chart = chartOf({ "a.yaml": configMap("a") });
/** With it, a record is about as large as Cilium's, packed and unpacked. */
const file = { name: "a", data: randomBytes(270_000).toString("base64") + "A".repeat(1_500_000) };

async function store(namespace: string, name: string, version: number, status: string, more = {}) {
  const metadata = { apiVersion: "v2", name: "demo", version: `1.0.${version}` };
  const manifest = `---\n# Source: demo/templates/a.yaml\n${JSON.stringify(configMap(`a${version}`))}\n`;
  const record = { name, namespace, version, info: { status }, chart: { metadata, files: [file] } };
  const packed = gzipSync(JSON.stringify({ ...record, manifest, ...more }), { level: 1 });
  const labels = { owner: "helm", name, status, version: String(version) };
  const body = {
    metadata: { name: `sh.helm.release.v1.${name}.v${version}`, labels },
    stringData: { release: packed.toString("base64") },
  };
  await local.api.request("POST", `/api/v1/namespaces/${namespace}/secrets`, { body });
}

/** Rejects if the child runs out of memory. */
async function underCap(heapMib: number, namespace: string, ...calls: string[]) {
  const args = [await script, local.kubeconfigPath, namespace, chart, ...calls];
  const flag = `--max-old-space-size=${heapMib}`;
  return (await promisify(execFile)(process.execPath, [flag, ...args])).stdout.trim().split("\n");
}

describe("under a capped heap", { timeout: 360_000 }, () => {
  it("lists 240 large releases", async () => {
    const namespace = await local.namespace();
    for (let index = 0; index < 240; index++) await store(namespace, `r${index}`, 1, "deployed");
    expect(await underCap(128, namespace, "list")).toEqual(["240"]);
  });

  it("works on a release with 239 large attempts that failed", async () => {
    const namespace = await local.namespace();
    await store(namespace, "demo", 1, "deployed");
    for (let version = 2; version <= 240; version++)
      await store(namespace, "demo", version, "failed");
    expect(
      await underCap(128, namespace, "history", "planUninstall", "install", "history"),
    ).toEqual(["240", "done", "done", "10"]);
  });

  it("refuses records that together unpack to too much", async () => {
    const namespace = await local.namespace();
    for (let version = 1; version <= 6; version++) {
      const description = `€${String(version).repeat(60 * MIB)}`;
      await store(namespace, "demo", version, "failed", { chart: { metadata: { description } } });
    }
    expect(await underCap(512, namespace, "list", "history", "install")).toEqual([
      "1",
      "LIMIT_EXCEEDED",
      "LIMIT_EXCEEDED",
    ]);
  });
});
