import { setImmediate as nextTurn } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";

/**
 * What one render may use: at least ten times what the most demanding chart that we know needs.
 * `docs/contributing/templates.md` states both numbers.
 */
export const MAX_STEPS = 250_000_000;
/** A render may add this much to the heap, or half of what is free if that is more. */
const LEAST_HEAP_BYTES = 256 * 2 ** 20;
const MAX_BYTES = 96 * 2 ** 20;
const MAX_ITEMS = 1_000_000;
const MAX_VALUE_DEPTH = 300;
export const MAX_SYNTAX_DEPTH = 200;
export const MAX_TOKENS = 500_000;
export const MAX_VARIABLES = 1000;
/** The stack that the running templates may hold: see `stackCostOf`. */
export const MAX_STACK = 2000;
/** How often a render may be dropped to wait for something. */
export const MAX_WAITS = 500;
const BYTES_PER_STEP = 32;
const BYTES_PER_PIECE = 64;
const STEPS_BETWEEN_CHECKS = 512;
const STEPS_BETWEEN_PAUSES = 1_000_000;
/** About a second without a pause. A lock lasts ten, and the machine may be busy. */
export const LONG_STRETCH_STEPS = 10_000_000;

/** A template went past a limit. It becomes `LIMIT_EXCEEDED`, so no function may swallow it. */
export class LimitError extends Error {}

/** One file is blocking the event loop for long. The render starts again, with notice of that. */
export class LongStretch extends Error {}

/** Call before building a string of this length, or while it grows. */
export function checkBytes(length: number): void {
  if (length > MAX_BYTES)
    throw new LimitError(`a string or the output is over ${MAX_BYTES / 2 ** 20} MiB`);
}

/** Call before building a list or map of this size, or while it grows. */
export function checkItems(count: number): void {
  if (count > MAX_ITEMS) throw new LimitError(`a list or map has over ${MAX_ITEMS} items`);
}

/** Call on each level of a walk into a value, which may contain itself. */
export function checkDepth(depth: number): void {
  if (depth > MAX_VALUE_DEPTH) {
    throw new LimitError(`a value contains itself, or is nested over ${MAX_VALUE_DEPTH} deep`);
  }
}

/**
 * The work that a render has left. A step is about a tenth of a microsecond. The engine charges
 * for each call, for the length of its string arguments and for the length of its result. A
 * function charges for the rest: each node of a deep walk, each comparison of a search, a key.
 *
 * Steps only estimate memory, so the heap is read now and then too. The clock never is: a chart
 * that renders on an idle machine must render on a busy one.
 */
export class Budget {
  #steps = MAX_STEPS;
  #untilCheck = STEPS_BETWEEN_CHECKS;
  #stepsAtPause = MAX_STEPS;
  /** The least that was in use, since garbage from before the render may be collected during it. */
  #heapBaseline: number;
  readonly #heapAllowance: number;
  readonly #longestStretch: number;

  constructor(longestStretch: number = Infinity) {
    this.#longestStretch = longestStretch;
    const { used_heap_size: used, total_available_size: free } = getHeapStatistics();
    this.#heapBaseline = used;
    this.#heapAllowance = Math.max(LEAST_HEAP_BYTES, free / 2);
  }

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.#steps < 0) throw new LimitError(`the render takes over ${MAX_STEPS} steps`);
    if (this.#stepsAtPause - this.#steps > this.#longestStretch) throw new LongStretch();
    this.advance(steps);
  }

  /** Charges for reading or writing this many bytes. */
  spendBytes(length: number): void {
    this.spend(Math.floor(length / BYTES_PER_STEP));
  }

  /** Call before making this many small objects in one go, as splitting a text does. */
  spendOnPieces(count: number): void {
    this.spend(count);
    if (count > STEPS_BETWEEN_CHECKS) this.#check(count * BYTES_PER_PIECE);
  }

  /** Notes that steps which were paid for in advance are being taken. */
  advance(steps: number): void {
    this.#untilCheck -= steps;
    if (this.#untilCheck < 0) this.#check(0);
  }

  /** After much work, gives the event loop a turn, in which a lock is renewed or an abort heard. */
  async pause(): Promise<void> {
    if (this.#stepsAtPause - this.#steps < STEPS_BETWEEN_PAUSES) return;
    this.#stepsAtPause = this.#steps;
    const before = getHeapStatistics().used_heap_size;
    await nextTurn();
    // Does not count the memory that other code allocated during the pause.
    this.#heapBaseline += Math.max(0, getHeapStatistics().used_heap_size - before);
  }

  #check(bytesWanted: number): void {
    this.#untilCheck = STEPS_BETWEEN_CHECKS;
    const used = getHeapStatistics().used_heap_size;
    this.#heapBaseline = Math.min(this.#heapBaseline, used);
    if (used + bytesWanted - this.#heapBaseline > this.#heapAllowance) {
      const mebibytes = Math.floor(this.#heapAllowance / 2 ** 20);
      throw new LimitError(`the render needs over ${mebibytes} MiB of memory`);
    }
  }
}
