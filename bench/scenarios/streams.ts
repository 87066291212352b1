import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { Applier, connect } from "kubewright";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { IMAGE } from "../../tools/real-node/image.js";
import { type RealNode, realNodeObstacle, startRealNode } from "../../tools/real-node/real-node.js";
import { type Bench, type Command, median, peakOf } from "../bench.js";
import { atMost, speedup, type Verdict } from "../report.js";

const MEGABYTES = 200;
const BYTES = MEGABYTES * 2 ** 20;
const POD = "source";
const PORT = "8080";
/** The slow reader first stops for so long that a process without backpressure would fill up. */
const STALL_MS = 3000;
const SLOW_BYTES_PER_MS = 60_000;

/** The container stays, since containerd drops the end of the log of one that exits at once. */
const SCRIPT = `cd /tmp
  head -c ${BYTES} /dev/urandom > data
  head -c ${(BYTES / 4) * 3} data | base64 -w 8000 | tee log
  sha256sum data log > digests
  exec httpd -f -p ${PORT}`;

/** A process that brings the bytes: on its standard output, or through the port that it prints. */
interface Carrier {
  readonly command: Command;
  readonly isForward?: boolean;
}

export async function streams(bench: Bench): Promise<Verdict[]> {
  const obstacle = realNodeObstacle();
  if (obstacle) {
    console.log(`\nSkipped streams: there is no real node, as ${obstacle}.`);
    return [];
  }
  const kubectl = await findProgram("kubectl");
  const node = await startRealNode();
  try {
    const [data = "", log = ""] = await startSource(node);
    const env = { HOME: bench.folder("streams"), KUBECONFIG: node.kubeconfigPath };
    const cat = ["cat", "/tmp/data"];
    const exec = { command: bench.subject("streams", "exec", POD, ...cat) };
    const logs = { command: bench.subject("streams", "logs", POD) };
    const forward = {
      command: bench.subject("streams", "port-forward", POD, PORT),
      isForward: true,
    };
    const race = async (work: string, ours: Carrier, command: Command): Promise<Verdict> =>
      compare(work, [ours, { ...ours, command }], bench.runs, env);
    return [
      await readSlowly("exec", exec, data, env),
      await readSlowly("logs", logs, log, env),
      await readSlowly("a forward", forward, data, env),
      await race("exec", exec, [kubectl, "exec", POD, "--", ...cat]),
      await race("a forward", forward, [kubectl, "port-forward", POD, `:${PORT}`]),
    ];
  } finally {
    await node.stop();
  }
}

/** Gives the digests of the pod's data and of its log, as the pod itself computes them. */
async function startSource({ kubeconfig }: RealNode): Promise<string[]> {
  const container = {
    name: "main",
    image: IMAGE,
    command: ["sh", "-ec", SCRIPT],
    readinessProbe: { tcpSocket: { port: Number(PORT) }, periodSeconds: 1 },
  };
  const pod = { apiVersion: "v1", kind: "Pod" };
  const spec = { restartPolicy: "Never", containers: [container] };
  const place = { name: POD, namespace: "default" };
  const cluster = connect({ kubeconfig });
  try {
    await new Applier(cluster).apply([{ ...pod, metadata: place, spec }]);
    const { stdout } = await cluster.exec({ ...pod, ...place }, ["cat", "/tmp/digests"]);
    return stdout.match(/^\w+/gm) ?? [];
  } finally {
    await cluster.close();
  }
}

/** Throws unless the bytes have the digest. */
async function readSlowly(
  work: string,
  carrier: Carrier,
  digest: string,
  env: NodeJS.ProcessEnv,
): Promise<Verdict> {
  const hash = createHash("sha256");
  let peakMegabytes = 0;
  await carry(carrier, env, async (bytes, pid) => {
    await once(bytes, "readable");
    await setTimeout(STALL_MS);
    let due = performance.now();
    for await (const chunk of bytes as AsyncIterable<Buffer>) {
      hash.update(chunk);
      peakMegabytes = Math.max(peakMegabytes, peakOf(pid));
      due += chunk.length / SLOW_BYTES_PER_MS;
      if (due > performance.now()) await setTimeout(due - performance.now());
    }
  });
  if (hash.digest("hex") !== digest) throw new Error(`The bytes did not pass ${work} intact.`);
  return atMost(
    `${MEGABYTES} MB through ${work} to a slow reader, memory`,
    peakMegabytes,
    200,
    "MB",
  );
}

/** The two take turns, so that a change in the machine's load falls on both alike. */
async function compare(
  work: string,
  carriers: readonly [ours: Carrier, kubectl: Carrier],
  runs: number,
  env: NodeJS.ProcessEnv,
): Promise<Verdict> {
  const times = carriers.map((): Timing[] => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, carrier] of carriers.entries()) times[index]?.push(await time(carrier, env));
  }
  const title = `${MEGABYTES} MB through ${work}, against kubectl`;
  const medians = (key: keyof Timing): number[] =>
    times.map((each) => median(each.map((timing) => timing[key])));
  const rates = (key: keyof Timing): string =>
    medians(key)
      .map((seconds) => `${(MEGABYTES / seconds).toFixed(0)} MB/s`)
      .join(" against ");
  console.log(`\n${title}: ${rates("flowing")}; with the process's start, ${rates("whole")}`);
  const [ours = NaN, peer = NaN] = medians("flowing");
  return speedup(title, ours, peer, 0.8);
}

/** The seconds until the last byte: from the first byte, and from the start of the process. */
interface Timing {
  readonly flowing: number;
  readonly whole: number;
}

async function time(carrier: Carrier, env: NodeJS.ProcessEnv): Promise<Timing> {
  const start = performance.now();
  return carry(carrier, env, async (bytes) => {
    let size = 0;
    let firstAt = start;
    for await (const chunk of bytes as AsyncIterable<Buffer>) {
      if (size === 0) firstAt = performance.now();
      size += chunk.length;
    }
    if (size !== BYTES) throw new Error(`${carrier.command[0]} gave ${size} of ${BYTES} bytes.`);
    const now = performance.now();
    return { flowing: (now - firstAt) / 1000, whole: (now - start) / 1000 };
  });
}

async function carry<T>(
  { command: [program, ...args], isForward }: Carrier,
  env: NodeJS.ProcessEnv,
  read: (bytes: Readable, pid: number | undefined) => Promise<T>,
): Promise<T> {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  try {
    return await read(isForward ? await download(child.stdout) : child.stdout, child.pid);
  } finally {
    child.kill();
    await exited;
  }
}

async function download(announcements: Readable): Promise<Readable> {
  for await (const line of createInterface(announcements)) {
    const [address] = /127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (!address) continue;
    const [response] = (await once(get(`http://${address}/data`), "response")) as [IncomingMessage];
    return response;
  }
  throw new Error("The forward ended before it named its port.");
}
