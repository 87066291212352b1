import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import type { LocalCluster } from "../tools/local-cluster/cluster.js";
import { startFaultProxy } from "../tools/local-cluster/fault-proxy.js";
import { startLatencyRelay } from "../tools/local-cluster/latency-relay.js";

/** A program and its arguments. */
export type Command = readonly [program: string, ...args: string[]];

/** The way to a cluster: through the relay that adds distance, or the proxy that counts. */
export interface Door {
  readonly server: string;
  readonly kubeconfigPath: string;
}

/** One side of a comparison. `prepare` is not timed, and gives the commands that are. */
export interface Contender {
  readonly name: string;
  prepare(place: { cluster: LocalCluster; door: Door }): Promise<readonly Command[]>;
}

export interface Measurement {
  readonly name: string;
  readonly seconds: number;
  readonly peakMegabytes: number;
  readonly requests: number;
}

/** Inside the package, so that the subjects import the built `kubewright` by its name. */
const BUILT_SUBJECTS = fileURLToPath(new URL(".build", import.meta.url));

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

/** Runs whole processes and measures them. */
export class Bench {
  readonly #folder = mkdtempSync(join(tmpdir(), "kubewright-bench-"));

  private constructor(readonly runs: number) {}

  static async open(runs: number): Promise<Bench> {
    const entryPoints = [fileURLToPath(new URL("subjects/*.ts", import.meta.url))];
    await build({ entryPoints, outdir: BUILT_SUBJECTS, format: "esm" });
    return new Bench(runs);
  }

  close(): void {
    rmSync(this.#folder, { recursive: true });
  }

  subject(name: string, ...args: string[]): Command {
    return [process.execPath, join(BUILT_SUBJECTS, `${name}.js`), ...args];
  }

  file(name: string, content: string): string {
    const path = join(this.#folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  folder(name: string): string {
    const path = join(this.#folder, name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** Throws if the program fails. With `watchMemory`, it also samples the process. */
  async run(
    [program, ...args]: Command,
    door?: Door,
    { watchMemory = false } = {},
  ): Promise<{ seconds: number; stdout: string; peakMegabytes: number }> {
    const KUBECONFIG = door?.kubeconfigPath ?? join(this.#folder, "none");
    const env = { PATH: process.env.PATH, HOME: this.#folder, KUBECONFIG };
    const start = performance.now();
    const running = promisify(execFile)(program, args, { env, maxBuffer: Infinity });
    let peakMegabytes = 0;
    const sample = (): void => {
      peakMegabytes = Math.max(peakMegabytes, peakOf(running.child.pid));
    };
    const sampler = watchMemory ? setInterval(sample, 10) : undefined;
    const { stdout } = await running.finally(() => clearInterval(sampler));
    return { seconds: (performance.now() - start) / 1000, stdout, peakMegabytes };
  }

  /** One run through the relay, for its time. */
  async time(contender: Contender, cluster: LocalCluster, roundTripMs: number): Promise<number> {
    const relay = roundTripMs > 0 ? await startLatencyRelay(cluster, roundTripMs) : undefined;
    const door = relay ?? cluster;
    try {
      let seconds = 0;
      for (const command of await contender.prepare({ cluster, door })) {
        seconds += (await this.run(command, door)).seconds;
      }
      return seconds;
    } finally {
      await relay?.stop();
    }
  }

  /** One run through the counting proxy, which would disturb a timed one. */
  async count(
    contender: Contender,
    cluster: LocalCluster,
  ): Promise<Pick<Measurement, "peakMegabytes" | "requests">> {
    const door = await startFaultProxy(cluster, { http2: true });
    try {
      const commands = await contender.prepare({ cluster, door });
      const before = door.requests.length;
      let peakMegabytes = 0;
      for (const command of commands) {
        const result = await this.run(command, door, { watchMemory: true });
        peakMegabytes = Math.max(peakMegabytes, result.peakMegabytes);
      }
      return { peakMegabytes, requests: door.requests.length - before };
    } finally {
      await door.stop();
    }
  }

  /** The contenders take turns, so that a change in the machine's load falls on all alike. */
  async compare(
    contenders: readonly Contender[],
    roundTripMs: number,
    withCluster: <T>(use: (cluster: LocalCluster) => Promise<T>) => Promise<T>,
  ): Promise<Measurement[]> {
    const times = contenders.map((): number[] => []);
    for (let run = 0; run < this.runs; run++) {
      for (const [index, contender] of contenders.entries()) {
        times[index]?.push(await withCluster((c) => this.time(contender, c, roundTripMs)));
      }
    }
    const measurements: Measurement[] = [];
    for (const [index, contender] of contenders.entries()) {
      const counts = await withCluster((cluster) => this.count(contender, cluster));
      measurements.push({ name: contender.name, seconds: median(times[index] ?? []), ...counts });
    }
    return measurements;
  }
}

/** The most memory that a running process has held, as Linux reports it. */
export function peakOf(pid: number | undefined): number {
  try {
    const status = readFileSync(`/proc/${String(pid)}/status`, "utf8");
    return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}
