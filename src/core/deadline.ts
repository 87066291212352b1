import { setMaxListeners } from "node:events";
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
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A signal for one piece of work, whose reason is always a `KubewrightError`. */
export interface Scope {
  readonly signal: AbortSignal;
  /** Aborts `signal`, clears the timer and stops following the parents. */
  close(reason?: KubewrightError): void;
  /** Clears the timer and stops following the parents, without aborting `signal`. */
  detach(): void;
}

/** The signals of scopes. A call under one needs no default timeout, since the scope has its own. */
const scoped = new WeakSet<AbortSignal>();
type AbortHandler = (error: KubewrightError) => void;
/**
 * All handlers of a signal share one listener, because adding a listener takes time in proportion
 * to those that the signal has, and Node prints a warning past ten.
 */
const followed = new WeakMap<AbortSignal, { handlers: Set<AbortHandler>; listener: () => void }>();

/** Calls `handler` when the signal aborts, or now if it has. Returns the way to stop. */
export function onAbort(signal: AbortSignal, handler: AbortHandler): () => void {
  if (signal.aborted) handler(abortError(signal));
  let entry = followed.get(signal);
  if (!entry) {
    const handlers = new Set<AbortHandler>();
    const listener = (): void => {
      const error = abortError(signal);
      for (const each of handlers) each(error);
    };
    entry = { handlers, listener };
    followed.set(signal, entry);
    signal.addEventListener("abort", listener);
  }
  const { handlers, listener } = entry;
  handlers.add(handler);
  return () => {
    if (!handlers.delete(handler) || handlers.size > 0) return;
    followed.delete(signal);
    signal.removeEventListener("abort", listener);
  };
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
  const { signal } = controller;
  setMaxListeners(0, signal);
  scoped.add(signal);
  const expire = (): void =>
    controller.abort(new KubewrightError("TIMEOUT", `Timed out after ${timeoutMs} ms.`));
  const timer = timeoutMs > LONGEST_TIMER_MS ? undefined : setTimeout(expire, timeoutMs);
  const stops = parents.map((parent) => parent && onAbort(parent, (e) => controller.abort(e)));
  const detach = (): void => {
    clearTimeout(timer);
    for (const stop of stops) stop?.();
  };
  return {
    signal,
    detach,
    close(reason) {
      detach();
      controller.abort(reason ?? new KubewrightError("ABORTED", "The call has ended."));
    },
  };
}

/** The time that a call may take. One made by another of ours keeps to that call's deadline. */
export function timeoutOf({ signal, timeoutMs }: CallOptions): number {
  return timeoutMs ?? (signal && scoped.has(signal) ? Infinity : DEFAULT_TIMEOUT_MS);
}

/** Runs one public call under its caller's signal and deadline. */
export async function withDeadline<T>(
  options: CallOptions,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = openScope([options.signal], timeoutOf(options));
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
  let timer: NodeJS.Timeout | undefined;
  try {
    await untilAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Stops waiting for work that others share, without cancelling it. */
export async function untilAborted<T>(shared: Promise<T>, signal: AbortSignal): Promise<T> {
  let stop: (() => void) | undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      stop = onAbort(signal, reject);
      shared.then(resolve, reject);
    });
  } finally {
    stop?.();
  }
}
