import { abortError } from "../../core/deadline.js";

type Reject = (error: unknown) => void;

/**
 * `untilAborted` for thousands of waits at once. Adding a listener to a signal takes time in
 * proportion to those that it has, so each signal gets just one.
 */
export class Interruptions {
  readonly #closed: AbortSignal;
  readonly #bySignal = new Map<AbortSignal, { waiting: Set<Reject>; onAbort: () => void }>();

  /** All work also ends with `closed`. */
  constructor(closed: AbortSignal) {
    this.#closed = closed;
  }

  async race<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const signals = [signal, this.#closed];
    const aborted = signals.find((each) => each.aborted);
    if (aborted) throw abortError(aborted);
    let releases: (() => void)[] = [];
    try {
      return await new Promise<T>((resolve, reject) => {
        releases = signals.map((each) => this.#follow(each, reject));
        work().then(resolve, reject);
      });
    } finally {
      for (const release of releases) release();
    }
  }

  #follow(signal: AbortSignal, reject: Reject): () => void {
    const { waiting, onAbort } = this.#bySignal.get(signal) ?? this.#listen(signal);
    waiting.add(reject);
    return () => {
      waiting.delete(reject);
      if (waiting.size > 0) return;
      signal.removeEventListener("abort", onAbort);
      this.#bySignal.delete(signal);
    };
  }

  #listen(signal: AbortSignal): { waiting: Set<Reject>; onAbort: () => void } {
    const waiting = new Set<Reject>();
    const onAbort = (): void => {
      const error = abortError(signal);
      for (const reject of waiting) reject(error);
    };
    signal.addEventListener("abort", onAbort);
    this.#bySignal.set(signal, { waiting, onAbort });
    return { waiting, onAbort };
  }
}
