/** What one render may use. `docs/templates.md` states the same numbers. */
const MAX_STEPS = 20_000_000;
const MAX_BYTES = 32 * 1024 * 1024;
const MAX_ITEMS = 1_000_000;
const MAX_VALUE_DEPTH = 200;
export const MAX_SYNTAX_DEPTH = 150;
export const MAX_TOKENS = 500_000;
export const MAX_VARIABLES = 1000;
/** The stack that the running templates may hold: see `stackCostOf`. */
export const MAX_STACK = 1600;
/** How often a render may be dropped to wait for something. */
export const MAX_WAITS = 500;
const BYTES_PER_STEP = 32;

/** A template went past a limit. It becomes `LIMIT_EXCEEDED`, so no function may swallow it. */
export class LimitError extends Error {}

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
 */
export class Budget {
  #steps = MAX_STEPS;

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.#steps < 0) throw new LimitError(`the render takes over ${MAX_STEPS} steps`);
  }

  /** Charges for reading or writing this many bytes. */
  spendBytes(length: number): void {
    this.spend(Math.floor(length / BYTES_PER_STEP));
  }
}
