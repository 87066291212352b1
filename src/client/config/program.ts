import type { ChildProcess } from "node:child_process";
import { stat } from "node:fs/promises";
import { delimiter, isAbsolute, resolve as resolvePath } from "node:path";
import {
  abortError,
  isRecord,
  type KubewrightError,
  onAbort,
  printable,
} from "../../core/internal.js";

interface ProgramOptions {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** The whole environment. The default is this process's. */
  readonly env?: NodeJS.ProcessEnv;
  /** Gives the program this process's stdin and stderr. */
  readonly interactive?: boolean;
  /** Sent to stdin, unless the program is interactive. */
  readonly input?: string;
}

/** A failure never carries stdout or the arguments, which may hold secrets. */
type ProgramResult =
  | { readonly state: "succeeded"; readonly stdout: string }
  | { readonly state: "missing" }
  | {
      readonly state: "failed";
      /** Follows the program's name: "exited with status 1". */
      readonly reason: string;
      /** The end of it, safe to print. */
      readonly stderr: string;
    };

const MOST_STDOUT_MIB = 16;
const MOST_STDERR_CHARACTERS = 4000;
/** How long to wait for the pipes after an exit: a daemon that the program started may hold them. */
const DRAIN_MS = 500;

export async function findOnPath(
  command: string,
  env: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  for (const folder of (env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    const path = resolvePath(folder, command);
    const stats = await stat(path).catch(() => undefined);
    if (stats?.isFile() && stats.mode & 0o111) return path;
  }
  return undefined;
}

/** Runs a program without a shell. Throws only when `signal` aborts, which kills the program. */
export async function runProgram(
  command: string,
  args: readonly string[],
  options: ProgramOptions,
): Promise<ProgramResult> {
  const { spawn } = await import("node:child_process");
  const { signal, env, interactive, input } = options;
  const stdin = input === undefined ? "ignore" : "pipe";
  if (signal.aborted) throw abortError(signal);
  let child: ChildProcess;
  try {
    child = spawn(command, args, {
      env,
      stdio: interactive ? ["inherit", "pipe", "inherit"] : [stdin, "pipe", "pipe"],
      windowsHide: !interactive,
    });
  } catch (error) {
    return failureToStart(error);
  }
  // A program may exit without reading its input, and its status then says what went wrong.
  child.stdin?.on("error", () => undefined).end(input);
  return supervise(child, options);
}

function supervise(
  child: ChildProcess,
  { signal, timeoutMs }: ProgramOptions,
): Promise<ProgramResult> {
  return new Promise((resolve, reject) => {
    const stdout: Buffer[] = [];
    let stdoutBytes = 0;
    let stderr = "";
    let timer = setTimeout(() => fail(`did not finish within ${timeoutMs / 1000} s`), timeoutMs);

    function release(): void {
      clearTimeout(timer);
      stopListening();
      child.off("exit", drain).off("close", conclude);
      child.kill("SIGKILL");
      closePipes();
    }
    function closePipes(): void {
      child.stdout?.destroy();
      child.stderr?.destroy();
    }
    function finish(result: ProgramResult): void {
      release();
      resolve(result);
    }
    function abort(error: KubewrightError): void {
      release();
      reject(error);
    }
    function fail(reason: string): void {
      const lines = stderr.trim().split(/\r?\n/);
      finish({ state: "failed", reason, stderr: lines.map(printable).join("\n") });
    }
    function drain(): void {
      clearTimeout(timer);
      // setImmediate lets a busy process read what is already in the pipes.
      timer = setTimeout(() => setImmediate(closePipes), DRAIN_MS);
    }
    function conclude(status: number | null, killedBy: string | null): void {
      if (status === 0) finish({ state: "succeeded", stdout: Buffer.concat(stdout).toString() });
      else fail(killedBy ? `was ended by ${killedBy}` : `exited with status ${String(status)}`);
    }

    const stopListening = onAbort(signal, abort);
    child.on("exit", drain).on("close", conclude);
    child.on("error", (error) => finish(failureToStart(error)));
    child.stdout?.on("data", (chunk: Buffer) => {
      stdout.push(chunk);
      stdoutBytes += chunk.length;
      if (stdoutBytes > MOST_STDOUT_MIB * 2 ** 20) fail(`printed over ${MOST_STDOUT_MIB} MiB`);
    });
    child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
      stderr = (stderr + chunk).slice(-MOST_STDERR_CHARACTERS);
    });
  });
}

/** Keeps only the code, since Node's error lists the arguments. */
function failureToStart(error: unknown): ProgramResult {
  const code = String(isRecord(error) ? error.code : undefined);
  if (code === "ENOENT") return { state: "missing" };
  return { state: "failed", reason: `could not be started (${code})`, stderr: "" };
}
