import { setImmediate as nextTurn } from "node:timers/promises";
import { abortError } from "./deadline.js";

const SLICE_MS = 10;

// Calls share the event loop, so they must share each turn's slice too. With a slice for each,
// twenty renders would stall the loop twenty times as long. Nothing of a call is kept here.
let sliceEnd: number | undefined;
let lastInLine: Promise<void> = Promise.resolve();

/** Whether computing has held this turn of the event loop for long enough. */
export function isSliceOver(): boolean {
  if (sliceEnd !== undefined) return performance.now() > sliceEnd;
  sliceEnd = performance.now() + SLICE_MS;
  void nextTurn().then(() => (sliceEnd = undefined));
  return false;
}

/**
 * Call between the pieces of a long computation. Once the slice is over, it waits for a turn of its
 * own, so that the host's timers run, locks are renewed and an abort is heard.
 */
export async function giveWay(signal?: AbortSignal): Promise<void> {
  while (isSliceOver()) await (lastInLine = lastInLine.then(() => nextTurn()));
  if (signal?.aborted) throw abortError(signal);
}
