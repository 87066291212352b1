import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { connect } from "node:net";
import { describe, expect, it, vi } from "vitest";
import { startLocalCluster } from "../../tools/local-cluster/cluster.js";
import { freePort } from "../../tools/local-cluster/loopback.js";
import { tempFile, tempFolder } from "../support/temp.js";

const workspaceUrl = new URL("../../src/testing/workspace.ts", import.meta.url);

// The program holds a port, which shows that it is alive even where nothing reaps zombies.
const owner = `
  import { Workspace } from ${JSON.stringify(workspaceUrl.href)};
  const workspace = new Workspace();
  const program = "require('net').createServer().listen(process.argv[1], '127.0.0.1')";
  workspace.start(process.execPath, ["-e", program, process.argv[2]]);
  process.stdout.write(workspace.folder);
  process.stdin.on("data", () => { throw new Error("uncaught"); });
`;

async function isListening(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

describe.concurrent("a workspace leaves no program and no folder", () => {
  it.each([
    ["Ctrl-C", (child) => process.kill(-child.pid, "SIGINT")],
    ["SIGKILL", (child) => child.kill("SIGKILL")],
    ["an uncaught error", (child) => child.stdin.write("throw")],
  ])("after %s", async (_, end) => {
    const port = await freePort();
    const script = tempFile("owner.mjs", owner);
    const child = spawn(process.execPath, ["--import", "tsx", script, String(port)], {
      detached: true,
    });
    const folder = String(await once(child.stdout, "data"));
    await vi.waitUntil(() => isListening(port), { timeout: 30_000 });
    expect(existsSync(folder)).toBe(true);

    end(child);
    await vi.waitUntil(() => !existsSync(folder), { timeout: 30_000 });
    await vi.waitUntil(async () => !(await isListening(port)), { timeout: 30_000 });
  });
});

it("quotes the log of a program that does not start, and cleans up", async ({ onTestFinished }) => {
  const folder = tempFolder();
  vi.stubEnv("TMPDIR", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(startLocalCluster({ apiServerFlags: ["--no-such-flag"] })).rejects.toThrow(
    /kube-apiserver exited while starting:.*unknown flag: --no-such-flag/s,
  );
  expect(readdirSync(folder)).toEqual([]);
});
