import { createHook } from "node:async_hooks";
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { connect, KubewrightError } from "../../../src/index.js";
import { GRACE_MS, type Job, type Note } from "./job.js";
import type { perform } from "./perform.js";

/** Runs the job whose file is the last argument, and notes all that a caller could see. */
export async function observe(act: typeof perform): Promise<void> {
  const job = JSON.parse(readFileSync(process.argv.at(-1)!, "utf8")) as Job;
  const note = (entry: Note) => appendFileSync(job.notesPath, `${JSON.stringify(entry)}\n`);
  process.on("unhandledRejection", (reason) => {
    note({ type: "leftover", text: `an unhandled rejection: ${reveal(reason)}` });
  });

  const giveUp = (text: string) => () => {
    note({ type: "overdue", text });
    process.exit();
  };
  const watchdogs = [setTimeout(giveUp("its deadline"), job.timeoutMs + GRACE_MS)];
  const controller = new AbortController();
  let hasEnded = false;
  process.on("SIGUSR2", () => {
    if (!hasEnded) watchdogs.push(setTimeout(giveUp("its abort"), GRACE_MS));
    controller.abort();
  });

  const openResources = trackResources();
  const cluster = connect(job.connection);
  cluster.on((event) => note({ type: "event", text: reveal(event) }));
  try {
    const limits = { signal: controller.signal, timeoutMs: job.timeoutMs };
    note({ type: "result", text: reveal(await act(cluster, job.call, limits)) });
  } catch (error) {
    note({ type: "error", text: reveal(error), code: codeOf(error) });
  }
  hasEnded = true;
  watchdogs.forEach(clearTimeout);

  const holding = await lingering(() => process.getActiveResourcesInfo().filter(isTimerOrSocket));
  for (const type of holding) note({ type: "leftover", text: `a ${type} holds the process` });
  await cluster.close();
  const open = await lingering(openResources);
  for (const type of open) note({ type: "leftover", text: `a ${type} outlives close()` });
  process.exit();
}

/** A stack is judged by the error of its part, since its own code fits any fault. */
function codeOf(error: unknown): string | undefined {
  if (!(error instanceof KubewrightError)) return undefined;
  return error.code === "STACK_FAILED" ? codeOf(error.cause) : error.code;
}

/** Everything that a logger could print, with causes and hidden properties. */
function reveal(value: unknown): string {
  const all = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity };
  return inspect(value, { ...all, showHidden: true });
}

function isTimerOrSocket(type: string): boolean {
  return /^(Timeout|TCP(Socket)?Wrap)$/i.test(type);
}

/** Also sees those that are unreferenced, which Node does not list. */
function trackResources(): () => string[] {
  const open = new Map<number, string>();
  createHook({
    init: (id, type) => void (isTimerOrSocket(type) && open.set(id, type)),
    destroy: (id) => void open.delete(id),
  }).enable();
  return () => [...open.values()];
}

/** Closing takes a few turns of the event loop. Counting those, not time, is safe under load. */
async function lingering(list: () => string[]): Promise<string[]> {
  for (let turn = 0; turn < 20 && list().length > 0; turn++) {
    await sleep(5);
    // The pause is itself a timer until the turn is over.
    await new Promise(setImmediate);
    await new Promise(setImmediate);
  }
  return list();
}
