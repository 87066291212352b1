import { setMaxListeners } from "node:events";
import { abortError, type CallOptions, type Scope } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";

const DEFAULT_TIMEOUT_MS = 300_000;
/** Node fires a longer timer at once, and prints a warning. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Followers {
  readonly calls: Set<AbortController>;
  readonly onAbort: () => void;
}

/**
 * The calls that are running on one cluster. It does the job of `withDeadline` for work that comes
 * by the ten thousand: adding a listener to a signal takes time in proportion to those it has, so
 * all calls under one signal share a single listener.
 */
export class Calls {
  readonly #running = new Set<AbortController>();
  readonly #followers = new Map<AbortSignal, Followers>();
  #closed = false;

  async run<T>(options: CallOptions, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = this.open(options.signal, options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    try {
      return await task(scope.signal);
    } finally {
      scope.close();
    }
  }

  /** Closing the scope does not abort its signal: the call must have ended its own work. */
  open(parent: AbortSignal | undefined, timeoutMs: number): Scope {
    if (!(timeoutMs > 0)) {
      throw new KubewrightError("INVALID_OPTION", `timeoutMs must be above 0, not ${timeoutMs}.`);
    }
    if (this.#closed) throw closedError();
    if (parent?.aborted) throw abortError(parent);

    const call = new AbortController();
    setMaxListeners(0, call.signal);
    const expire = (): void =>
      call.abort(new KubewrightError("TIMEOUT", `Timed out after ${timeoutMs} ms.`));
    const timer = timeoutMs > LONGEST_TIMER_MS ? undefined : setTimeout(expire, timeoutMs);
    this.#running.add(call);
    if (parent) this.#follow(parent, call);
    return {
      signal: call.signal,
      close: () => {
        clearTimeout(timer);
        this.#running.delete(call);
        if (parent) this.#unfollow(parent, call);
      },
    };
  }

  /** Ends every call, and refuses later ones. */
  close(): void {
    this.#closed = true;
    const error = closedError();
    for (const call of this.#running) call.abort(error);
  }

  #follow(parent: AbortSignal, call: AbortController): void {
    const known = this.#followers.get(parent);
    if (known) {
      known.calls.add(call);
      return;
    }
    const calls = new Set([call]);
    const onAbort = (): void => {
      const error = abortError(parent);
      for (const follower of calls) follower.abort(error);
    };
    this.#followers.set(parent, { calls, onAbort });
    parent.addEventListener("abort", onAbort);
  }

  #unfollow(parent: AbortSignal, call: AbortController): void {
    const followers = this.#followers.get(parent);
    if (!followers?.calls.delete(call) || followers.calls.size > 0) return;
    this.#followers.delete(parent);
    parent.removeEventListener("abort", followers.onAbort);
  }
}

function closedError(): KubewrightError {
  return new KubewrightError("CLOSED", "The cluster was closed. Call connect() for a new one.");
}
