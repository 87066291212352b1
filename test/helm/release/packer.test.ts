import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { Packer } from "../../../src/helm/release/history/packer.js";

it("packs each state of a record as it is, whichever of its parts has changed", async () => {
  const chart = { metadata: { name: "shop" }, files: ["é".repeat(100_000)] };
  const pending = { name: "shop", chart, manifest: "kind: A\n", info: { status: "pending" } };
  const packer = new Packer();
  for (const record of [
    pending,
    { ...pending, info: { status: "deployed" } },
    { ...pending, manifest: "kind: B\n" },
    { ...pending, manifest: "kind: B\n", chart: { metadata: { name: "other" } } },
    { name: "shop", chart },
  ]) {
    const { json, gzip } = packer.serialise(record);
    expect(JSON.parse(json.toString())).toEqual(record);
    expect(gunzipSync(await gzip()).equals(json)).toBe(true);
  }
});
