import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { GRACE_MS, type Job, type Note } from "./child/job.js";

/** All that one child process showed. */
export interface Transcript {
  readonly notes: readonly Note[];
  /** Its standard output and error. */
  readonly printed: string;
  readonly wasKilled: boolean;
}

export interface Child {
  readonly transcript: Promise<Transcript>;
  abort(): void;
  kill(): void;
}

/** Bundles a script of `child/`, in chunks, so that a process loads only what its call needs. */
export async function bundle(name: string, folder: string): Promise<string> {
  await build({
    entryPoints: [fileURLToPath(new URL(`child/${name}.ts`, import.meta.url))],
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    // Dependencies in CommonJS ask for Node's own modules with it.
    banner: { js: "const require = process.getBuiltinModule;" },
  });
  return join(folder, `${name}.mjs`);
}

/** `command` is Node's arguments, up to the job's file. */
export function launch(
  command: readonly string[],
  folder: string,
  job: Omit<Job, "notesPath">,
): Child {
  const jobPath = join(folder, randomUUID());
  const notesPath = `${jobPath}.notes`;
  writeFileSync(jobPath, JSON.stringify({ ...job, notesPath }));
  writeFileSync(notesPath, "");
  const child = spawn(process.execPath, [...command, jobPath], {
    env: { HOME: folder },
    stdio: ["ignore", "pipe", "pipe"],
    // The child has its own watchdog. This is for one whose event loop is stuck.
    timeout: job.timeoutMs + 3 * GRACE_MS,
    killSignal: "SIGKILL",
  });
  let wasKilled = false;
  async function read(): Promise<Transcript> {
    const [out, err] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    const lines = readFileSync(notesPath, "utf8").split("\n").slice(0, -1);
    return { notes: lines.map((line) => JSON.parse(line) as Note), printed: out + err, wasKilled };
  }
  return {
    transcript: read(),
    abort: () => void child.kill("SIGUSR2"),
    kill: () => void (wasKilled = child.kill("SIGKILL") || wasKilled),
  };
}
