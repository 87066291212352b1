import { setImmediate as nextTurn } from "node:timers/promises";
import type { Run } from "./run.js";
import { bulletList, giveWay, KubewrightError, messageOf } from "../core/internal.js";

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
    return gate.then(() => giveWay()).then(() => start(item));
  });
}

/** Like `Promise.all`, but lets all work end first, and reports every failure. */
export async function allOrFail<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  const results = await Promise.allSettled(tasks);
  throwIfAny(results.flatMap((r): unknown[] => (r.status === "rejected" ? [r.reason] : [])));
  return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
}

/** Throws the first failure, with the messages of the others added to its own. */
export function throwIfAny(failures: readonly unknown[]): void {
  if (failures.length === 0) return;
  // A failure that names an object says more than the bare timeout of a queued request.
  const first = failures.find((f) => f instanceof KubewrightError && f.ref) ?? failures[0];
  const others = new Set(failures.map(messageOf));
  others.delete(messageOf(first));
  if (others.size === 0 || !(first instanceof KubewrightError)) throw first;
  throw first.amend({ message: `${first.message}\nAlso:\n${bulletList([...others])}` });
}
