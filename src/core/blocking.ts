import { channel, subscribe, unsubscribe } from "node:diagnostics_channel";
import { untilAborted } from "./deadline.js";

// The channel is shared by all clients and copies of this library, since they share the event loop.
const NAME = "kubewright:blocking";
/** The longest that a slow server may delay the blocking work. */
const LONGEST_PREPARATION_MS = 3000;

/** Calls `prepare` before work blocks the event loop for long. Returns the way to stop. */
export function onBlocking(prepare: () => Promise<unknown>): () => void {
  const listener = (preparations: unknown): void => {
    (preparations as Promise<unknown>[]).push(prepare());
  };
  subscribe(NAME, listener);
  return () => void unsubscribe(NAME, listener);
}

/** Call right before work that may block the event loop for seconds. It renews the held locks. */
export async function prepareToBlock(signal?: AbortSignal): Promise<void> {
  const preparations: Promise<unknown>[] = [];
  channel(NAME).publish(preparations);
  if (preparations.length === 0) return;
  const limit = AbortSignal.timeout(LONGEST_PREPARATION_MS);
  const prepared = untilAborted(Promise.allSettled(preparations), limit).catch(() => undefined);
  await (signal ? untilAborted(prepared, signal) : prepared);
}
