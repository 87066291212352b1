import pRetry from "p-retry";
import { abortError } from "./deadline.js";
import { hasCode } from "./error.js";

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 2_000;

interface RetryOptions {
  readonly signal: AbortSignal;
  /** The default is to go on until the signal aborts. */
  readonly attempts?: number;
  readonly firstDelayMs?: number;
  readonly longestDelayMs?: number;
  /** Hears of every failure, the last one too. `delayMs` is the pause before the next attempt. */
  readonly shouldRetry: (
    error: Error,
    next: { readonly attempt: number; readonly delayMs: number },
  ) => boolean | Promise<boolean>;
}

/** Repeats a task that fails, with pauses that double. Rejects with the last failure. */
export function retry<T>(task: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { signal, attempts = Infinity, shouldRetry } = options;
  const { firstDelayMs = FIRST_DELAY_MS, longestDelayMs = LONGEST_DELAY_MS } = options;
  // p-retry 7 does not report its pauses. They are known if the jitter is drawn once, here.
  const share = jitter();
  const minTimeout = Math.ceil(firstDelayMs * share);
  const maxTimeout = Math.ceil(longestDelayMs * share);
  return pRetry(task, {
    signal,
    retries: attempts - 1,
    minTimeout,
    maxTimeout,
    async onFailedAttempt({ error, attemptNumber: attempt }) {
      const delayMs = Math.min(maxTimeout, minTimeout * 2 ** (attempt - 1));
      if (!(await shouldRetry(error, { attempt, delayMs }))) throw error;
    },
  }).catch((error: unknown) => {
    throw signal.aborted && error === signal.reason ? abortError(signal) : error;
  });
}

/** The pause after an attempt, for a loop that `retry` cannot run, such as that of a stream. */
export function backoff(
  attempt: number,
  firstMs: number = FIRST_DELAY_MS,
  longestMs: number = LONGEST_DELAY_MS,
): number {
  return Math.ceil(Math.min(longestMs, firstMs * 2 ** (attempt - 1)) * jitter());
}

/** Keeps clients that failed together from coming back together. */
function jitter(): number {
  return 0.5 + Math.random() / 2;
}

/** Adds the last failure to a timeout, which alone would not say what went wrong. */
export function withLastFailure(error: unknown, lastFailure: Error | undefined): unknown {
  if (!lastFailure || !hasCode(error, "TIMEOUT")) return error;
  return error.amend({ message: `${error.message} The last failure: ${lastFailure.message}` });
}
