import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream } from "node:fs";
import { connect as connectTcp } from "node:net";
import { PassThrough, Readable, Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Applier, type Cluster, connect } from "kubewright";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { startFaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { startRelay } from "../../tools/local-cluster/relay.js";
import { realNodeObstacle } from "../../tools/real-node/real-node.js";
import { failureOf } from "../helm/release/support.js";
import { useRealNode } from "../support/real-node.js";
import { pod, podSpec, refTo, shell, userWith, workload } from "./support.js";

const node = useRealNode();

const SERVERS = "echo one; echo é two; nc -ll -p 7 -e cat & exec httpd -f -p 80 -h /bin";
const webSpec = podSpec(
  SERVERS,
  {},
  { ports: [{ name: "http", containerPort: 80 }], readinessProbe: { exec: { command: ["true"] } } },
);
const WEB = workload("Deployment", "web", webSpec);
const SERVICE = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web" },
  spec: { selector: { app: "web" }, ports: [{ name: "site", port: 8080, targetPort: "http" }] },
};
const PAIR = pod(
  "pair",
  {
    terminationGracePeriodSeconds: 0,
    containers: [shell("a", "echo a; sleep 999"), shell("b", "echo b; sleep 999")],
  },
  { annotations: { "kubectl.kubernetes.io/default-container": "b" } },
);
const DONE = pod(
  "done",
  podSpec("printf 'x\\377\\000\\n'; seq 20000; printf end; sleep 1", { restartPolicy: "Never" }),
);

let cluster: Cluster, namespace: string, web, service, pair, done;

beforeAll(async () => {
  if (realNodeObstacle()) return;
  namespace = await node.namespace();
  cluster = connect({ kubeconfig: node.kubeconfig });
  [web, service, pair, done] = [WEB, SERVICE, PAIR, DONE].map((each) => refTo(each, namespace));
  const waitFor = [{ ref: done, field: "status.phase", equals: "Succeeded" }];
  const reader = userWith("reader", [["pods deployments", "get list"]]);
  await new Applier(cluster).apply([WEB, SERVICE, PAIR, DONE, ...reader], {
    namespace,
    minReadyMs: 0,
    waitFor,
  });
});
afterAll(() => cluster?.close());

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

function sink() {
  const chunks: Buffer[] = [];
  const stream = new Writable({
    write(bytes, _, next) {
      chunks.push(bytes);
      setImmediate(next);
    },
  });
  return Object.assign(stream, { bytes: () => Buffer.concat(chunks) });
}

/** A connection whose streams can be cut. Its first link carries the ordinary requests. */
async function throughRelay({ onTestFinished }) {
  const relay = await startRelay(Number(new URL(node.server).port));
  onTestFinished(() => relay.stop());
  const kubeconfig = node.kubeconfigWith({ server: `https://127.0.0.1:${relay.port}` });
  return { far: connect({ kubeconfig }), cut: () => [...relay.links].at(-1).cut() };
}

describe.concurrent("logs", () => {
  it("are what kubectl gives, for a pod, a workload and a Service", async () => {
    const theirs = async (...args) =>
      (await node.kubectl(["logs", "-n", namespace, ...args])).stdout;
    expect(await cluster.logs(web)).toBe("one\né two\n");
    expect(await cluster.logs(service, { tailLines: 1, timestamps: true })).toBe(
      await theirs("service/web", "--tail=1", "--timestamps"),
    );
    expect(await cluster.logs(pair)).toBe(await theirs("pair"));
    expect(await cluster.logs(pair, { container: "a" })).toBe("a\n");
  });

  it("pass bytes to a stream, and lines to a loop until the container has ended", async () => {
    const output = sink();
    expect(await cluster.logs(done, { output })).toBe("");
    expect([...output.bytes().subarray(0, 4)]).toEqual([120, 255, 0, 10]);
    const lines = await Readable.from(cluster.followLogs(done)).toArray();
    expect([lines.length, ...lines.slice(-2)]).toEqual([20_002, "20000", "end"]);
  });

  it("may be quiet for longer than a request, and end with the signal", async () => {
    const impatient = connect({
      kubeconfig: node.kubeconfig,
      requestTimeoutMs: 3000,
      watchTimeoutMs: 100,
    });
    const lines = impatient.followLogs(pair, { timeoutMs: 6000 })[Symbol.asyncIterator]();
    expect((await lines.next()).value).toBe("b");
    await expect(lines.next()).rejects.toMatchObject({ code: "TIMEOUT" });
  });

  it("fail when the API server ends them early, as it does when it loses the node", async (context) => {
    const proxy = await startFaultProxy(node);
    context.onTestFinished(() => proxy.stop());
    const far = connect({ kubeconfig: proxy.kubeconfig });
    const half = { status: 200, body: (await cluster.logs(done)).slice(0, 50_000) };
    for (const check of [undefined, statusReply(500, "InternalError", "connection refused")]) {
      proxy.setRule(({ path, query }) => {
        if (path.endsWith("/log")) return query.has("tailLines") ? check : half;
      });
      const cut = { code: "UNREACHABLE", message: expect.stringContaining("was cut") };
      await expect(far.logs(done)).rejects.toMatchObject(cut);
      await expect(Readable.from(far.followLogs(done)).toArray()).rejects.toMatchObject(cut);
    }
  });

  it("fail when the connection is cut", async (context) => {
    const { far, cut } = await throughRelay(context);
    const lines = far.followLogs(pair)[Symbol.asyncIterator]();
    await lines.next();
    cut();
    await expect(lines.next()).rejects.toMatchObject({ code: "UNREACHABLE" });
  });
});

describe.concurrent("exec", () => {
  it("fails, and leaves the process alive, when a stream of the caller's fails", async () => {
    const full = () => createWriteStream("/dev/full");
    const failed = (code) => ({ code: "ABORTED", message: expect.stringContaining(code) });
    expect(await failureOf(cluster.exec(web, ["echo"], { stdout: full() }))).toMatchObject(
      failed("ENOSPC"),
    );
    expect(await failureOf(cluster.logs(web, { output: full() }))).toMatchObject(failed("ENOSPC"));
    // An older server refuses any input, and that may come before the file fails to open.
    if (Number((await cluster.version()).minor) < 30) return;
    const stdin = createReadStream("/dev/null/none");
    expect(await failureOf(cluster.exec(web, ["cat"], { stdin }))).toMatchObject(failed("ENOTDIR"));
    await expect(cluster.exec(web, ["cat"], { stdin })).rejects.toThrow("Open a new one");
  });

  it("keeps arguments as they are, and gives both outputs and the exit code", async () => {
    const args = ["a b", "$(id)&x=+%", "", "é\n"];
    const script = 'printf "[%s]" "$@"; echo oops >&2; exit 3';
    expect(await cluster.exec(web, ["sh", "-c", script, "sh", ...args])).toEqual({
      stdout: args.map((each) => `[${each}]`).join(""),
      stderr: "oops\n",
      exitCode: 3,
    });
  });

  it("passes binary input and output, or refuses input where it could not be closed", async () => {
    const bytes = randomBytes(8_000_000);
    const stdout = sink();
    const { minor } = await cluster.version();
    const call = cluster.exec(web, ["cat"], { stdin: Readable.from([bytes, "é"]), stdout });
    if (Number(minor) < 30) return expect(call).rejects.toThrow("stdin needs Kubernetes 1.30");
    expect(await call).toEqual({ stdout: "", stderr: "", exitCode: 0 });
    expect(sha256(stdout.bytes())).toBe(sha256(Buffer.concat([bytes, Buffer.from("é")])));
    expect((await cluster.exec(web, ["wc", "-c"], { stdin: "" })).stdout).toBe("0\n");
  });

  it("does not trust the success of a command with input if its node is lost", async (context) => {
    context.skip(Number((await cluster.version()).minor) < 30);
    const lost = statusReply(500, "InternalError", "error dialing backend");
    const proxy = await startFaultProxy(node, {
      rule: ({ path, query }) =>
        path.endsWith("/exec") && !query.has("command") ? lost : undefined,
    });
    context.onTestFinished(() => proxy.stop());
    const call = connect({ kubeconfig: proxy.kubeconfig }).exec(web, ["cat"], { stdin: "x" });
    await expect(call).rejects.toThrow("may not have finished");
  });

  it("holds the program back while its output is not read", async () => {
    const stop = new AbortController();
    const script = "dd if=/dev/zero bs=1M count=500 & echo $! > /tmp/held; wait";
    const stdout = new PassThrough();
    const call = failureOf(
      cluster.exec(pair, ["sh", "-c", script], { stdout, signal: stop.signal }),
    );
    await once(stdout, "readable");
    const written = async () =>
      (await cluster.exec(pair, ["sh", "-c", "grep wchar /proc/$(cat /tmp/held)/io"])).stdout;
    const settled = await vi.waitUntil(async () => {
      const now = await written();
      return now === (await written()) && now;
    }, 60_000);
    expect(Number(/\d+/.exec(settled)[0])).toBeLessThan(100e6);
    stop.abort();
    expect((await call).code).toBe("ABORTED");
  });

  it("fails when the connection is cut, and does not run the command again", async (context) => {
    const { far, cut } = await throughRelay(context);
    const stdout = new PassThrough();
    const call = failureOf(
      far.exec(pair, ["sh", "-c", "echo run >> /tmp/runs; echo; sleep 99"], { stdout }),
    );
    await once(stdout, "data");
    cut();
    expect((await call).code).toBe("UNREACHABLE");
    expect((await cluster.exec(pair, ["cat", "/tmp/runs"])).stdout).toBe("run\n");
  });

  it("says that a program is missing, and quotes no argument", async () => {
    const error = await failureOf(cluster.exec(web, ["missing", "hunter2"]));
    expect(error).toMatchObject({
      code: "EXEC_FAILED",
      message: expect.stringContaining("not found"),
    });
    expect(error.message).not.toContain("hunter2");
  });
});

describe.concurrent("portForward", () => {
  it("serves many connections to a Service's port, on loopback only, until it is closed", async () => {
    const forward = await cluster.portForward(service, 8080);
    const get = async () =>
      sha256(
        Buffer.from(await (await fetch(`http://127.0.0.1:${forward.port}/busybox`)).arrayBuffer()),
      );
    const sums = await Promise.all(Array.from({ length: 5 }, get));
    const { stdout } = await cluster.exec(web, ["sha256sum", "/bin/busybox"]);
    expect(new Set(sums)).toEqual(new Set([stdout.split(" ")[0]]));
    await expect(once(connectTcp(forward.port, "127.0.0.2"), "connect")).rejects.toThrow(
      "ECONNREFUSED",
    );
    await expect(
      cluster.portForward(web, "http", { localPort: forward.port }),
    ).rejects.toMatchObject({ code: "LISTEN_FAILED" });
    await forward.close();
    await expect(once(connectTcp(forward.port, "127.0.0.1"), "connect")).rejects.toThrow(
      "ECONNREFUSED",
    );
  });

  it("still answers a client that has finished sending", async () => {
    const forward = await cluster.portForward(web, 7);
    const bytes = randomBytes(4_000_000);
    expect(sha256(await buffer(connectTcp(forward.port, "127.0.0.1").end(bytes)))).toBe(
      sha256(bytes),
    );
    await forward.close();
  });

  it("resets a connection that is refused or cut, and says why", async (context) => {
    const { far, cut } = await throughRelay(context);
    const warnings: string[] = [];
    far.on("warning", ({ message }) => warnings.push(message));
    const [closed, echo] = [await far.portForward(web, 1), await far.portForward(web, 7)];
    await expect(buffer(connectTcp(closed.port, "127.0.0.1"))).rejects.toThrow("ECONNRESET");
    const socket = connectTcp(echo.port, "127.0.0.1");
    socket.write("x");
    await once(socket, "readable");
    cut();
    await expect(buffer(socket)).rejects.toThrow("ECONNRESET");
    await far.close();
    expect(warnings).toEqual([
      expect.stringContaining("connection refused"),
      expect.stringContaining("Lost the connection"),
    ]);
  });

  it("moves on to the pod that replaces its own", async () => {
    const applier = new Applier(cluster);
    const version = (word) =>
      workload("Deployment", "moving", {
        ...webSpec,
        containers: [
          { ...webSpec.containers[0], command: ["nc", "-ll", "-p", "7", "-e", "echo", word] },
        ],
      });
    await applier.apply([version("old")], { namespace });
    const forward = await cluster.portForward(refTo(version(""), namespace), 7);
    const ask = async () => String(await buffer(connectTcp(forward.port, "127.0.0.1")));
    expect(await ask()).toBe("old\n");
    await applier.apply([version("new")], { namespace });
    await vi.waitFor(async () => expect(await ask()).toBe("new\n"), {
      timeout: 60_000,
      interval: 300,
    });
    await forward.close();
  });
});

it("refuses at once what cannot work", async () => {
  const reader = connect({ kubeconfig: node.kubeconfig, impersonate: { user: "reader" } });
  for (const [call, code, message] of [
    [() => reader.logs(web), "FORBIDDEN", "pods/log"],
    [() => reader.exec(web, ["ls"]), "FORBIDDEN", "pods/exec"],
    [() => reader.portForward(web, 80), "FORBIDDEN", "pods/portforward"],
    [() => cluster.logs({ ...web, name: "none" }), "NOT_FOUND", "does not exist"],
    [() => cluster.logs({ ...done, kind: "ConfigMap" }), "INVALID_OPTION", "has no pods"],
    [() => cluster.logs(pair, { container: "c" }), "INVALID_OPTION", "It has a, b."],
    [() => cluster.logs(pair, { previous: true }), "POD_UNAVAILABLE", "previous"],
    [() => cluster.logs(pair, { follow: true }), "INVALID_OPTION", "followLogs"],
    [() => cluster.exec(web, "ls -l"), "INVALID_OPTION", "a list of strings"],
    [() => cluster.exec(done, ["ls"]), "POD_UNAVAILABLE", "has ended"],
    [() => cluster.exec(pair, ["head", "-c", "68000000", "/dev/zero"]), "LIMIT_EXCEEDED", "stdout"],
    [() => cluster.portForward(service, 80), "INVALID_OPTION", "It has 8080 or site."],
    [
      () => cluster.portForward(web, 80, { address: "0.0.0.0" }),
      "INVALID_OPTION",
      "127.0.0.1 only",
    ],
  ]) {
    expect(await failureOf(call())).toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
  }
});
