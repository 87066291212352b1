import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { tempFolder } from "../support/temp.js";
import { bundle } from "./launch.js";

const MIB = 2 ** 20;

let script: string;
beforeAll(async () => {
  script = await bundle("sizes", tempFolder());
});

/** Rejects if the child runs out of memory. */
async function underCap(heapMib: number, job: string, amount: number) {
  const args = [`--max-old-space-size=${heapMib}`, script, job, String(amount)];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

describe("in a process with a capped heap", () => {
  it("records a set of nearly 1,030,000 bytes with room to prune it, and refuses more", async () => {
    const { lost, bytes, bytesWhenMarked } = await underCap(96, "record", 1_028_000);
    expect(lost).toBe(0);
    expect(bytes).toBeGreaterThan(1_026_000);
    expect(bytesWhenMarked).toBeLessThanOrEqual(MIB);
    expect(await underCap(96, "record", 1_032_000)).toBe("LIMIT_EXCEEDED");
  });

  it("unpacks an inventory of 64 MiB, and refuses a byte more", async () => {
    expect(await underCap(96, "unpack", 64 * MIB)).toEqual({ members: 1 });
    expect(await underCap(32, "unpack", 64 * MIB + 1)).toBe("UNREADABLE_RECORD");
  });

  it("prints a plan of 10,000 updates as a comment that fits", async () => {
    const { length, isWhole } = await underCap(64, "comment", 10_000);
    expect(isWhole).toBe(false);
    expect(length).toBeGreaterThan(55_000);
    expect(length).toBeLessThan(61_000);
  });
});
