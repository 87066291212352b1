import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { tempFolder } from "../support/temp.js";
import { bundle } from "./launch.js";

const MIB = 2 ** 20;
const REPLY = '{"apiVersion": "client.authentication.k8s.io/v1beta1", "status": {"token": "t"}}';

let script: string;
beforeAll(async () => {
  script = await bundle("plugin", tempFolder());
});

async function runUnderCap(line: string) {
  const args = ["--max-old-space-size=48", script, line];
  return (await promisify(execFile)(process.execPath, args)).stdout.trim();
}

describe("a credential plugin of a process with a capped heap", () => {
  it("may print 16 MiB, and not a byte more", async () => {
    const print = (bytes: number) => `{ echo '${REPLY}'; yes ' '; } | head -c ${bytes}`;
    expect(await runUnderCap(print(16 * MIB))).toBe("Bearer t");
    expect(await runUnderCap(print(16 * MIB + 1))).toContain("printed over 16 MiB");
  });

  it("has the last 4,000 characters of any amount of stderr quoted", async () => {
    const line = `{ yes | head -c ${64 * MIB}; printf 'ab%03999d' 0; } >&2; exit 1`;
    expect(await runUnderCap(line)).toMatch(/status 1:\nb0{3999}$/);
  });
});
