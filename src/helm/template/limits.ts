import { getHeapStatistics } from "node:v8";
import { giveWay, isSliceOver, untilAborted } from "../../core/internal.js";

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
/** Helm's limit on a template that includes itself. */
export const MAX_INCLUDE_DEPTH = 1000;
export const MAX_CALL_DEPTH = 10_000;
const BYTES_PER_STEP = 32;
const BYTES_PER_PIECE = 64;
const STEPS_BETWEEN_CHECKS = 512;

/** A template went past a limit. It becomes `LIMIT_EXCEEDED`, so no function may swallow it. */
export class LimitError extends Error {}

/** Unlike the other limits, this one depends on what else the process is doing. */
export class MemoryError extends LimitError {}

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
 * Steps only estimate memory, so the heap is read now and then too. The clock decides only when
 * to pause: a chart that renders on an idle machine must render on a busy one.
 */
export class Budget {
  /** Whether the render has held the event loop for long enough. */
  isPauseDue = false;
  #steps = MAX_STEPS;
  #untilCheck = STEPS_BETWEEN_CHECKS;
  /** The least that was in use, since garbage from before the render may be collected during it. */
  #heapBaseline: number;
  readonly #heapAllowance: number;
  /** Renders that run side by side must not fill the heap together either. */
  readonly #heapCeiling: number;
  readonly #signal: AbortSignal | undefined;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
    const { used_heap_size: used, total_available_size: free } = getHeapStatistics();
    this.#heapBaseline = used;
    this.#heapAllowance = Math.max(LEAST_HEAP_BYTES, free / 2);
    this.#heapCeiling = used + Math.max(LEAST_HEAP_BYTES, free * 0.7);
  }

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.#steps < 0) throw new LimitError(`the render takes over ${MAX_STEPS} steps`);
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

  /** Gives the event loop a turn, in which a lock is renewed or an abort heard. */
  async pause(): Promise<void> {
    await this.waitFor(giveWay(this.#signal));
    this.isPauseDue = false;
  }

  /** Waits until the signal, and does not count the memory that other code allocates meanwhile. */
  async waitFor<T>(pending: Promise<T>): Promise<T> {
    const before = getHeapStatistics().used_heap_size;
    const result = await (this.#signal ? untilAborted(pending, this.#signal) : pending);
    this.#heapBaseline += Math.max(0, getHeapStatistics().used_heap_size - before);
    return result;
  }

  #check(bytesWanted: number): void {
    this.#untilCheck = STEPS_BETWEEN_CHECKS;
    this.isPauseDue = isSliceOver();
    const used = getHeapStatistics().used_heap_size;
    this.#heapBaseline = Math.min(this.#heapBaseline, used);
    if (used + bytesWanted - this.#heapBaseline > this.#heapAllowance) {
      const mebibytes = Math.floor(this.#heapAllowance / 2 ** 20);
      throw new MemoryError(`the render needs over ${mebibytes} MiB of memory`);
    }
    if (used + bytesWanted > this.#heapCeiling)
      throw new MemoryError("the render and the work beside it need more memory than is free");
  }
}
