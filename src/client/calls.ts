import { type CallOptions, openScope, type Scope, timeoutOf } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";

/** The calls that are running on one cluster. Each ends by its own options, or with the cluster. */
export class Calls {
  readonly #lifetime = openScope([]);

  async run<T>(options: CallOptions, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = this.open(options.signal, timeoutOf(options));
    try {
      return await task(scope.signal);
    } finally {
      scope.detach();
    }
  }

  open(parent: AbortSignal | undefined, timeoutMs: number): Scope {
    const scope = openScope([this.#lifetime.signal, parent], timeoutMs);
    if (scope.signal.aborted) scope.detach();
    scope.signal.throwIfAborted();
    return scope;
  }

  /** Ends every call, and refuses later ones. */
  close(): void {
    const message = "The cluster was closed. Call connect() for a new one.";
    this.#lifetime.close(new KubewrightError("CLOSED", message));
  }
}
