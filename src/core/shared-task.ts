import { openScope, type Scope, untilAborted } from "./deadline.js";

interface Execution<T> {
  readonly scope: Scope;
  readonly result: Promise<T>;
  waiters: number;
}

/**
 * Work that concurrent callers share. It starts with the first of them, outlives any one of them,
 * and is cancelled when the last has left. No outcome is kept, so a later caller starts it anew.
 */
export class SharedTask<T> {
  #execution: Execution<T> | undefined;

  constructor(private readonly work: (signal: AbortSignal) => Promise<T>) {}

  async join(signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const execution = (this.#execution ??= this.#start());
    execution.waiters++;
    try {
      return await untilAborted(execution.result, signal);
    } finally {
      execution.waiters--;
      if (this.#execution === execution && (execution.waiters === 0 || !signal.aborted))
        this.#execution = undefined;
      if (execution.waiters === 0) execution.scope.close();
    }
  }

  #start(): Execution<T> {
    const scope = openScope([]);
    return { scope, result: this.work(scope.signal), waiters: 0 };
  }
}
