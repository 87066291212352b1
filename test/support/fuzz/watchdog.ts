// Runs in vitest's main process. While a fuzzer runs, a note named by its process has its input.
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    fuzzNotes: string;
  }
}

/** An input takes milliseconds. This leaves room for a busy machine. */
const SECONDS_PER_INPUT = 20;

export default function setUp(project: TestProject): () => void {
  const folder = mkdtempSync(join(tmpdir(), "fuzz-"));
  project.provide("fuzzNotes", folder);

  function report(pid: string, fate: string): void {
    const note = join(folder, pid);
    process.stderr.write(`\nA fuzzer ${fate}: ${readFileSync(note, "utf8")}\n`);
    process.exitCode = 1;
    rmSync(note);
  }

  function patrol(): void {
    for (const pid of readdirSync(folder)) {
      const written = statSync(join(folder, pid), { throwIfNoEntry: false })?.mtimeMs;
      if (written === undefined) continue;
      if (!isAlive(Number(pid))) {
        report(pid, "ended its process");
      } else if (Date.now() - written > SECONDS_PER_INPUT * 1000) {
        report(pid, `took over ${SECONDS_PER_INPUT} s for one input`);
        process.kill(Number(pid), "SIGKILL");
      }
    }
  }

  const timer = setInterval(patrol, 500);
  return () => {
    clearInterval(timer);
    for (const pid of readdirSync(folder)) report(pid, "ended its process");
  };
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
