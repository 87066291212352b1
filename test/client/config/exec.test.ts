import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { runProgram } from "../../../src/client/config/program.js";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";
import { tempFolder } from "../../support/temp.js";
import { credentialsOf, failureOf, kubeconfig, load, logged, never, server } from "./support.js";

const apiVersion = "client.authentication.k8s.io/v1beta1";
const reply = (status) => JSON.stringify({ apiVersion, kind: "ExecCredential", status });
const print = (text) => `cat <<EOF\n${text}\nEOF`;
const printRun = print(reply({ token: "$1$(grep -c . runs)" }));
const untilReleased = "until [ -f release ]; do sleep 0.02; done";

/** A script beside its kubeconfig, which notes the process id of each run. */
function plugin(script, { exec = {}, user = {}, cluster = {} } = {}) {
  const folder = tempFolder({
    config: kubeconfig({
      cluster,
      user: { ...user, exec: { apiVersion, command: "./plugin", ...exec } },
    }),
    plugin: `#!/bin/sh\ncd "$(dirname "$0")"\necho $$ >> runs\n${script}\n`,
  });
  chmodSync(join(folder, "plugin"), 0o755);
  const read = (name) =>
    existsSync(join(folder, name)) ? readFileSync(join(folder, name), "utf8") : "";
  const env = { PATH: `${folder}:${process.env.PATH}`, INHERITED: "yes" };
  return {
    folder,
    env,
    read,
    runs: () => read("runs").split("\n").filter(Boolean).map(Number),
    start: async () =>
      (await load({ kubeconfigPath: join(folder, "config") }, { env })).credentials,
  };
}

const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

describe.concurrent("a credential plugin", () => {
  it("is found on PATH, and gets its arguments as written, both environments and the cluster", async () => {
    const extensions = [
      { name: "client.authentication.k8s.io/exec", extension: { audience: "a" } },
    ];
    const { start, read } = plugin(
      `cat; echo "$INHERITED $ADDED" > env; echo "$KUBERNETES_EXEC_INFO" > info\n${printRun}`,
      {
        exec: {
          command: "plugin",
          args: ["$HOME; *"],
          env: [{ name: "ADDED", value: "too" }],
          provideClusterInfo: true,
        },
        cluster: { extensions },
      },
    );
    expect((await (await start()).current(never)).authorization).toBe("Bearer $HOME; *1");
    expect(read("env")).toBe("yes too\n");
    expect(JSON.parse(read("info"))).toEqual({
      apiVersion,
      kind: "ExecCredential",
      spec: { interactive: false, cluster: { server, config: { audience: "a" } } },
    });
  });

  it("is looked for on our PATH, though it is given another", async () => {
    const exec = { command: "plugin", env: [{ name: "PATH", value: "/usr/bin:/bin" }] };
    const source = await plugin(print(reply({ token: "$PATH" })), { exec }).start();
    expect((await source.current(never)).authorization).toBe("Bearer /usr/bin:/bin");
  });

  it("runs once for many callers, and once more for a burst of 401s", async () => {
    const { start, runs } = plugin(printRun);
    const source = await start();
    expect(runs()).toEqual([]);
    const first = await Promise.all(Array.from({ length: 30 }, () => source.current(never)));
    for (const credentials of first) {
      source.reject(credentials);
      expect((await source.current(never)).authorization).toBe("Bearer 2");
    }
    expect(runs()).toHaveLength(2);
  });

  it("runs again once its credentials have expired", async () => {
    const { start, runs } = plugin(
      print(reply({ token: "t", expirationTimestamp: "2001-01-01T00:00:00Z" })),
    );
    const source = await start();
    await source.current(never);
    await source.current(never);
    expect(runs()).toHaveLength(2);
  });

  it("shares nothing between connections", async () => {
    const { folder, env } = plugin(printRun);
    const tokenFor = async (name) => {
      const exec = { command: join(folder, "plugin"), args: [name], env: { A: "b" } };
      return (await credentialsOf({ kubeconfig: { server, exec } }, { env })).authorization;
    };
    expect([await tokenFor("a"), await tokenFor("b"), await tokenFor("a")]).toEqual([
      "Bearer a1",
      "Bearer b2",
      "Bearer a3",
    ]);
  });

  it("may print a client certificate", async () => {
    const pair = await (await createCertificateAuthority()).issueClient("dev");
    const { start } = plugin(
      print(reply({ clientCertificateData: pair.cert, clientKeyData: pair.key })),
    );
    expect(await (await start()).current(never)).toEqual({ clientCertificate: pair });
  });

  it("is outranked by a token", async () => {
    const { start, runs } = plugin(printRun, { user: { token: "t" } });
    expect((await (await start()).current(never)).authorization).toBe("Bearer t");
    expect(runs()).toEqual([]);
  });

  it("goes on when one of two callers leaves", async () => {
    const { start, folder, runs } = plugin(`${untilReleased}\n${printRun}`);
    const source = await start();
    const leaver = new AbortController();
    const [leaving, staying] = [failureOf(source.current(leaver.signal)), source.current(never)];
    await eventually(() => expect(runs()).toHaveLength(1));
    leaver.abort();
    expect((await leaving).code).toBe("ABORTED");
    writeFileSync(join(folder, "release"), "");
    expect((await staying).authorization).toBe("Bearer 1");
  });

  it.each(["ABORTED", "CLOSED"])("is ended when its only caller is %s", async (code) => {
    const { start, runs } = plugin("exec sleep 60");
    const source = await start();
    const caller = new AbortController();
    const failure = failureOf(source.current(caller.signal));
    await eventually(() => expect(runs()).toHaveLength(1));
    if (code === "CLOSED") source.close();
    else caller.abort();
    expect((await failure).code).toBe(code);
    await eventually(() => expect(() => process.kill(runs()[0], 0)).toThrow());
  });

  it.each([
    [
      "status 3:\nlog in first",
      "echo hunter2; echo log in first >&2; exit 3",
      { args: ["hunter2"] },
    ],
    [
      "bad key",
      'echo "bad key $API_KEY" >&2; exit 1',
      { env: [{ name: "API_KEY", value: "hunter2" }] },
    ],
    ["other than JSON", "echo hunter2"],
    ["printed nothing", "true"],
    ["configured apiVersion", print('{"status":{"token":"hunter2"}}')],
    ["neither a token", print(reply({}))],
    ["only one of", print(reply({ clientKeyData: "hunter2" }))],
    ["not a time", print(reply({ token: "hunter2", expirationTimestamp: "soon" }))],
    ["one line", print(reply({ token: "hunter2\nb" }))],
    ["not found. Ask ops", "", { command: "./gone", args: ["hunter2"], installHint: "Ask ops" }],
    ["could not be started (EACCES)", "", { command: "./config", args: ["hunter2"] }],
    ["needs a terminal", "", { interactiveMode: "Always" }],
  ])("fails, keeping its secrets, with: %j", async (message, script, exec) => {
    const error = await failureOf((await plugin(script, { exec }).start()).current(never));
    expect(error.code).toBe("CREDENTIALS_FAILED");
    expect(error.message).toContain(message);
    expect(logged(error)).not.toContain("hunter2");
  });

  it.each([
    ["v1alpha1", "apiVersion must be"],
    ["v1", "interactiveMode must be"],
  ])("is refused as %s with no interactiveMode", async (version, message) => {
    const exec = { apiVersion: `client.authentication.k8s.io/${version}` };
    await expect(plugin("", { exec }).start()).rejects.toThrow(message);
  });
});

it("gives a plugin three minutes and no more", async () => {
  const { start, runs } = plugin("exec sleep 60");
  const source = await start();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const failure = failureOf(source.current(never));
  while (runs().length === 0) await new Promise((resolve) => setImmediate(resolve));
  vi.advanceTimersByTime(179_999);
  expect(vi.getTimerCount()).toBe(1);
  vi.advanceTimersByTime(1);
  expect((await failure).message).toContain("did not finish within 180 s");
});

describe.concurrent("a program", () => {
  const run = (script, timeoutMs = 30_000) =>
    runProgram("sh", ["-c", script], { signal: never, timeoutMs });

  it("is ended at its deadline", async () => {
    expect(await run("exec sleep 60", 50)).toMatchObject({
      state: "failed",
      reason: "did not finish within 0.05 s",
    });
  });

  it("is ended when it prints without end", async () => {
    expect(await run("exec yes")).toMatchObject({ state: "failed", reason: "printed over 16 MiB" });
  });

  it("is done when it exits, though a child of its own holds the pipes", async () => {
    const { state, stdout } = await run("sleep 60 & echo $!");
    expect(state).toBe("succeeded");
    expect(stdout).toMatch(/^[1-9]\d*\n$/);
    process.kill(Number(stdout));
  });
});
