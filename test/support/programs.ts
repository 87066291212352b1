import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { findProgram, type Program } from "../../tools/local-cluster/programs.js";
import { tempFolder } from "./temp.js";

export interface RunOptions {
  /** Without it, the program knows of no cluster. */
  readonly kubeconfigPath?: string;
  /** Sent to standard input. */
  readonly input?: string | Uint8Array;
  readonly cwd?: string;
  /** Added to PATH and a private HOME, which lasts for the test file. Nothing else is inherited. */
  readonly env?: Record<string, string>;
  /** Resolve whatever the exit code. By default, any but 0 throws, quoting stderr. */
  readonly allowFailure?: boolean;
}

export interface RunResult {
  readonly stdout: string;
  readonly stderr: string;
  readonly exitCode: number | null;
}

export type Runner = (args: readonly string[], options?: RunOptions) => Promise<RunResult>;

function runnerOf(program: Program): Runner {
  let found: Promise<string> | undefined;
  const homes = new Map<string | undefined, string>();
  return async (args, { kubeconfigPath, input, cwd, env, allowFailure } = {}) => {
    const path = await (found ??= findProgram(program));
    const { testPath } = expect.getState();
    const home = homes.get(testPath) ?? tempFolder();
    homes.set(testPath, home);
    const child = spawn(path, args, {
      cwd,
      env: {
        PATH: process.env.PATH,
        HOME: home,
        TMPDIR: home,
        KUBECONFIG: kubeconfigPath ?? join(home, "no-kubeconfig"),
        // Go's defaults spend a fifth of so short a run on collecting garbage.
        GOGC: "300",
        GOMAXPROCS: "1",
        ...env,
      },
    });
    // A program may exit without reading its input; the exit code tells the story.
    child.stdin.on("error", () => undefined).end(input);
    const [stdout, stderr] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    const { exitCode } = child;
    if (exitCode !== 0 && !allowFailure) {
      throw new Error(`${program} ${args.join(" ")} exited with ${exitCode}:\n${stderr}`);
    }
    return { stdout, stderr, exitCode };
  };
}

export const kubectl = runnerOf("kubectl");
/** Helm 4.2. */
export const helm = runnerOf("helm");
/** Helm 3.19. */
export const helm3 = runnerOf("helm3");
export const kustomize = runnerOf("kustomize");
export const sops = runnerOf("sops");
export const ageKeygen = runnerOf("age-keygen");
