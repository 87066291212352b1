import { execFile } from "node:child_process";
import { truncateSync } from "node:fs";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { tempFile, tempFolder } from "../support/temp.js";
import { bundle } from "./launch.js";

const MIB = 2 ** 20;
const HEAD = "apiVersion: example.test/v1\nkind: Widget\nmetadata:\n  name: one\n";
const refusal = (limit: string) => new RegExp(`^INVALID_MANIFEST: .*${limit}`, "s");

let script: string;
beforeAll(async () => {
  script = await bundle("read", tempFolder());
});

/** Rejects if the child runs out of memory or stack. */
async function readUnderCap(heapMib: number, how: "file" | "text", path: string) {
  const args = [`--max-old-space-size=${heapMib}`, script, how, path];
  return (await promisify(execFile)(process.execPath, args)).stdout.trim();
}

describe("in a process with a capped heap", () => {
  it("reads 64 MiB, and refuses a byte more as a file and as text", async () => {
    const start = (index: number) => `---\n${HEAD.replace("one", `n${index}`)}spec: `;
    const documents = Array.from({ length: 64 }, (_, i) => `${start(i).padEnd(MIB - 1, "x")}\n`);
    const path = tempFile("large.yaml", `${documents.join("").trimEnd()}x`);
    expect(await readUnderCap(256, "file", path)).toBe("read 64");
    truncateSync(path, 64 * MIB + 1);
    expect(await readUnderCap(128, "text", path)).toMatch(refusal("64 MiB"));
    expect(await readUnderCap(32, "file", path)).toMatch(refusal("64 MiB"));
  });

  it("refuses a pipe that never ends", async () => {
    const line = 'yes "# comment" | "$0" --max-old-space-size=32 "$1" file /dev/stdin';
    const { stdout } = await promisify(execFile)("sh", ["-c", line, process.execPath, script]);
    expect(stdout).toMatch(refusal("64 MiB"));
  });

  it("reads a document of 1 MiB again for 32 places that are not indented, and not for 33", async () => {
    const places = (count: number) =>
      tempFile("flat.yaml", `${HEAD}spec:\n${"- [\n1]\n".repeat(count)}#${"x".repeat(MIB)}\n`);
    expect(await readUnderCap(64, "file", places(32))).toBe("read 1");
    expect(await readUnderCap(64, "file", places(33))).toMatch(refusal("not closed"));
  });

  it("reads two million separators, and refuses a few more", async () => {
    const numbers = (commas: number) =>
      tempFile("many.yaml", `${HEAD}spec: [${"1,".repeat(commas)}1]`);
    expect(await readUnderCap(512, "file", numbers(1_999_990))).toBe("read 1");
    expect(await readUnderCap(32, "file", numbers(2_000_000))).toMatch(refusal("list items"));
  });

  it("reads 256 levels, and refuses 257 and a million", async () => {
    const nested = (levels: number) =>
      tempFile("deep.yaml", `${HEAD}spec: ${"[".repeat(levels - 1)}${"]".repeat(levels - 1)}`);
    expect(await readUnderCap(32, "file", nested(256))).toBe("read 1");
    expect(await readUnderCap(32, "file", nested(257))).toMatch(refusal("256 levels"));
    expect(await readUnderCap(32, "file", nested(1e6))).toMatch(refusal("256 levels"));
  });

  it("lets aliases add 16 MiB, and refuses one more and a billion", async () => {
    // A copy counts as 16 bytes and its text.
    const copies = (count: number) =>
      tempFile("wide.yaml", `${HEAD}spec:\n- &a ${"x".repeat(1008)}\n${"- *a\n".repeat(count)}`);
    expect(await readUnderCap(64, "file", copies(16_384))).toBe("read 1");
    expect(await readUnderCap(64, "file", copies(16_385))).toMatch(refusal("16 MiB"));

    const levels = Array.from({ length: 30 }, (_, i) => `- &a${i + 1} [*a${i}, *a${i}]`);
    const doubling = tempFile("doubling.yaml", `${HEAD}spec:\n- &a0 {}\n${levels.join("\n")}`);
    expect(await readUnderCap(256, "file", doubling)).toMatch(refusal("16 MiB"));
  });
});
