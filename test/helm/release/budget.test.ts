import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { RecordBudget } from "../../../src/helm/release/history/budget.js";
import { decodeRecord, encodeRecord } from "../../../src/helm/release/history/record.js";

const MIB = 2 ** 20;
const budget = () => new RecordBudget("The records", "Delete some.");

describe("what is kept of records", () => {
  it("is the same data, whatever came before", () => {
    const leaf = fc.constantFrom(0, "0", null, "a");
    const key = fc.constantFrom("0", "a", "length", "__proto__");
    const json = fc.anything({ key, values: [leaf], maxKeys: 2, maxDepth: 2 });
    const property = fc.property(json, json, (a, b) => {
      const [text, earlier] = [JSON.stringify(a), JSON.stringify(b)];
      expect(JSON.stringify(budget().keep(JSON.parse(text), JSON.parse(earlier)))).toBe(text);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it("counts once what repeats, and is refused past 128 MiB", () => {
    const file = "x".repeat(MIB);
    const recordOf = (version: number) => ({ version, chart: { files: [file] } });
    const [sharing, first] = [budget(), recordOf(0)];
    for (let version = 1; version < 240; version++) {
      expect(sharing.keep(recordOf(version), first).chart).toBe(first.chart);
    }
    const apart = budget();
    for (let version = 1; version < 128; version++) apart.keep(recordOf(version));
    expect(() => apart.keep(recordOf(128))).toThrow("over 128 MiB");
  });
});

describe("a record", () => {
  const recordOf = (config: Record<string, unknown>) => {
    const info = { status: "deployed" } as const;
    return { name: "a", namespace: "b", version: 1, info, chart: { metadata: {} }, config };
  };
  const secretOf = (record: object) => {
    const release = btoa(gzipSync(JSON.stringify(record)).toString("base64"));
    return { apiVersion: "v1", kind: "Secret", metadata: { name: "a" }, data: { release } };
  };

  it("is not written with over a million values, nor read with over four million", async () => {
    const record = recordOf({ list: new Array(1_000_000).fill(0) });
    const message = expect.stringContaining("1000000 values");
    await expect(encodeRecord(record, {})).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
      message,
    });
    const larger = secretOf(recordOf({ list: new Array(4_000_000).fill(0) }));
    await expect(decodeRecord(larger)).rejects.toThrow("000000 values");
  });

  it("may have any punctuation in its text", async () => {
    const record = recordOf({ text: `"${",[".repeat(1_000_000)}\\` });
    expect(await decodeRecord(secretOf(record))).toEqual(record);
  });
});
