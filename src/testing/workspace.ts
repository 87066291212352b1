import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Writable } from "node:stream";

// Signal handlers and exit hooks do not run on SIGKILL, but the kernel always closes a dead
// process's pipes. So both scripts block on a pipe from us and clean up when it ends.
const removeFolderWhenOrphaned = 'read -r _; command -p rm -rf -- "$1"';
const killProgramWhenOrphaned = 'exec 4<&0; (read -r _ <&4; kill -KILL 0) & exec "$@" 0<&- 4<&-';

/** A program running in a {@link Workspace}. */
export interface Daemon {
  readonly name: string;
  readonly pid: number | undefined;
  readonly running: boolean;
  /** The last lines that it printed. */
  log(): string;
  stop(): Promise<void>;
}

/** A temporary folder and the programs that run in it. Neither outlives this process. */
export class Workspace {
  readonly folder: string;
  readonly #janitor;
  readonly #removed: Promise<unknown>;
  readonly #daemons: Daemon[] = [];

  constructor(parent: string = tmpdir()) {
    this.folder = mkdtempSync(join(parent, "kubewright-"));
    this.#janitor = spawn("/bin/sh", ["-c", removeFolderWhenOrphaned, "sh", this.folder], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    this.#removed = once(this.#janitor, "exit");
  }

  /** The folder stays for as long as a child process has this stream open. */
  get hold(): Writable {
    return this.#janitor.stdin;
  }

  /** Starts a program with only the given environment. */
  start(program: string, args: readonly string[], env: NodeJS.ProcessEnv = {}): Daemon {
    const name = basename(program);
    const logPath = join(this.folder, `${name}.log`);
    const log = openSync(logPath, "w");
    // `detached` gives the program its own process group, which is what `kill 0` ends. It also
    // holds the janitor's pipe, so that the folder goes only after its last writer.
    const child = spawn("/bin/sh", ["-c", killProgramWhenOrphaned, "sh", program, ...args], {
      stdio: ["pipe", log, log, this.hold],
      detached: true,
      cwd: this.folder,
      env,
    });
    closeSync(log);
    const exited = once(child, "exit");
    const daemon: Daemon = {
      name,
      pid: child.pid,
      get running() {
        return child.exitCode === null && child.signalCode === null;
      },
      log: () => readFileSync(logPath, "utf8").trimEnd().split("\n").slice(-20).join("\n"),
      async stop() {
        child.kill("SIGKILL");
        await exited;
      },
    };
    this.#daemons.push(daemon);
    return daemon;
  }

  /** Ends the programs and removes the folder. */
  async remove(): Promise<void> {
    await Promise.all(this.#daemons.map((daemon) => daemon.stop()));
    this.#janitor.stdin.destroy();
    await this.#removed;
  }
}
