import { setImmediate as nextTurn } from "node:timers/promises";
import { abortError } from "./deadline.js";

const SLICE_MS = 10;

// Calls share the event loop, so they must share each turn's slice too. With a slice for each,
// twenty renders would stall the loop twenty times as long. Nothing of a call is kept here.
let sliceStart: number | undefined;
let lastInLine: Promise<void> = Promise.resolve();

/** Whether computing has held this turn of the event loop for long enough. */
export function isSliceOver(): boolean {
  // The fake timers of a host's tests can set the clock back.
  if (sliceStart !== undefined) return Math.abs(performance.now() - sliceStart) > SLICE_MS;
  sliceStart = performance.now();
  // Timers run between two immediates, but not between an I/O callback and the next immediate.
  void nextTurn()
    .then(() => nextTurn())
    .then(() => (sliceStart = undefined));
  return false;
}

/**
 * Call between the pieces of a long computation. Once the slice is over, it waits for a turn of its
 * own, so that the host's timers run, locks are renewed and an abort is heard.
 */
export function giveWay(signal?: AbortSignal): Promise<void> {
  // One caller resumes at a time. Otherwise many would find the slice open before any had used it.
  const turn = lastInLine.then(async () => {
    while (isSliceOver()) await nextTurn();
    if (signal?.aborted) throw abortError(signal);
  });
  lastInLine = turn.catch(() => undefined);
  return turn;
}

/** Like `items.map(transform)`, and gives way between the items. */
export async function mapInSlices<T, R>(
  items: readonly T[],
  transform: (item: T) => R,
  signal?: AbortSignal,
): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) {
    if (isSliceOver()) await giveWay(signal);
    results.push(transform(item));
  }
  return results;
}
