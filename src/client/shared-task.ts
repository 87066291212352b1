import { openScope, type Scope, untilAborted } from "../core/internal.js";

interface Run<T> {
  readonly scope: Scope;
  readonly result: Promise<T>;
  waiters: number;
}

/**
 * Work that concurrent callers share. It starts with the first of them, outlives any one of them,
 * and is cancelled when the last has left. No outcome is kept, so a later caller starts it anew.
 */
export class SharedTask<T> {
  readonly #work: (signal: AbortSignal) => Promise<T>;
  #run: Run<T> | undefined;

  constructor(work: (signal: AbortSignal) => Promise<T>) {
    this.#work = work;
  }

  async join(signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const run = (this.#run ??= this.#start());
    run.waiters++;
    try {
      return await untilAborted(run.result, signal);
    } finally {
      run.waiters--;
      if (this.#run === run && (run.waiters === 0 || !signal.aborted)) this.#run = undefined;
      if (run.waiters === 0) run.scope.close();
    }
  }

  #start(): Run<T> {
    const scope = openScope([]);
    return { scope, result: this.#work(scope.signal), waiters: 0 };
  }
}
