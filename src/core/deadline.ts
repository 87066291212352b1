import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { KubewrightError } from "./error.js";

/** Accepted by every call that waits. */
export interface CallOptions {
  /** Ends the call with an `ABORTED` error. */
  readonly signal?: AbortSignal;
  /** Ends the whole call with a `TIMEOUT` error. The default is 300,000: five minutes. */
  readonly timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 300_000;
/** Node fires a longer timer at once, and prints a warning. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A signal for one piece of work, whose reason is always a `KubewrightError`. */
export interface Scope {
  readonly signal: AbortSignal;
  /** Cancels whatever still runs under `signal`, and lets go of the timer and the parents. */
  close(): void;
}

/** Opens a scope that ends with any of its parents, or after `timeoutMs`. */
export function openScope(
  parents: readonly (AbortSignal | undefined)[],
  timeoutMs: number = Infinity,
): Scope {
  if (!(timeoutMs > 0)) {
    throw new KubewrightError("INVALID_OPTION", `timeoutMs must be above 0, not ${timeoutMs}.`);
  }
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const timer =
    timeoutMs > LONGEST_TIMER_MS
      ? undefined
      : setTimeout(() => {
          controller.abort(new KubewrightError("TIMEOUT", `Timed out after ${timeoutMs} ms.`));
        }, timeoutMs);
  const follow = (): void => {
    const parent = parents.find((signal) => signal?.aborted);
    if (parent) controller.abort(abortError(parent));
  };
  for (const parent of parents) parent?.addEventListener("abort", follow);
  follow();
  return {
    signal: controller.signal,
    close() {
      clearTimeout(timer);
      for (const parent of parents) parent?.removeEventListener("abort", follow);
      if (!controller.signal.aborted) {
        controller.abort(new KubewrightError("ABORTED", "The call has ended."));
      }
    },
  };
}

/** Runs one public call under its caller's signal and deadline. */
export async function withDeadline<T>(
  options: CallOptions,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = openScope([options.signal], options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
  try {
    scope.signal.throwIfAborted();
    return await task(scope.signal);
  } finally {
    scope.close();
  }
}

/** The typed error for an aborted signal, whoever made the signal. */
export function abortError(signal: AbortSignal): KubewrightError {
  const reason: unknown = signal.reason;
  if (reason instanceof KubewrightError) return reason;
  return new KubewrightError("ABORTED", "The call was aborted by its signal.", { cause: reason });
}

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  try {
    await delay(ms, undefined, { signal });
  } catch {
    throw abortError(signal);
  }
}

/** Stops waiting for work that others share, without cancelling it. */
export function untilAborted<T>(shared: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(abortError(signal));
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    void shared.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
