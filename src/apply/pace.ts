import { setImmediate as nextTurn } from "node:timers/promises";
import type { Run } from "./run.js";

const SLICE = 16;

/**
 * Like `items.map(start)`, but starts a slice only when the requests of the last are on their way.
 * Setting up thousands at once would hold back the first, and keep them all in memory. No task
 * waits for another to end, so any number of them may stall.
 */
export function paced<T, R>(
  { cluster, signal }: Run,
  items: readonly T[],
  start: (item: T) => Promise<R>,
): Promise<R>[] {
  const nextSlice = async (): Promise<void> => {
    await nextTurn();
    // After an abort the tasks start all the same, and each fails in its own way.
    await cluster.queueCleared(signal).catch(() => undefined);
  };
  let gate = Promise.resolve();
  return items.map((item, index) => {
    if (index > 0 && index % SLICE === 0) gate = gate.then(nextSlice);
    return gate.then(() => start(item));
  });
}
