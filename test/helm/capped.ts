import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect } from "vitest";
import { bundle } from "../campaign/launch.js";
import { tempFile, tempFolder } from "../support/temp.js";

let script: Promise<string> | undefined;

/**
 * Renders or installs with each of the options in a process of its own, and gives the outcomes.
 * Rejects if that runs out of memory or stack.
 */
export async function underCap(heapMib: number, ...calls: object[]) {
  script ??= bundle("chart", tempFolder());
  const job = tempFile("calls.json", JSON.stringify(calls));
  const args = [`--max-old-space-size=${heapMib}`, await script, job];
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    env: { HOME: tempFolder() },
    timeout: 50_000,
  });
  return stdout.trim().split("\n");
}

export function refusal(limit: string, code = "LIMIT_EXCEEDED") {
  return expect.stringMatching(new RegExp(`^${code}: .*${limit}`));
}
