import { channel, subscribe, unsubscribe } from "node:diagnostics_channel";
import { untilAborted } from "./deadline.js";

// A thread has one event loop, whichever client or copy of this library blocks it.
const NAME = "kubewright:blocking";
/** Work is not held up for longer by a server that does not answer. */
const LONGEST_PREPARATION_MS = 3000;

/** Calls `prepare` before work blocks the event loop for long. Returns the way to stop. */
export function onBlocking(prepare: () => Promise<unknown>): () => void {
  const listener = (preparations: unknown): void => {
    (preparations as Promise<unknown>[]).push(prepare());
  };
  subscribe(NAME, listener);
  return () => void unsubscribe(NAME, listener);
}

/** Call right before work that may block the event loop for seconds, so that locks outlast it. */
export async function prepareToBlock(signal?: AbortSignal): Promise<void> {
  const preparations: Promise<unknown>[] = [];
  channel(NAME).publish(preparations);
  if (preparations.length === 0) return;
  const limit = AbortSignal.timeout(LONGEST_PREPARATION_MS);
  const prepared = untilAborted(Promise.allSettled(preparations), limit).catch(() => undefined);
  await (signal ? untilAborted(prepared, signal) : prepared);
}
