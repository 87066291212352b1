import {
  type CallOptions,
  KubewrightError,
  openScope,
  type Scope,
  timeoutOf,
} from "../core/internal.js";

type CallScope = Pick<Scope, "signal" | "detach">;

/** The calls that are running on one cluster. Each ends by its own options, or with the cluster. */
export class Calls {
  readonly #lifetime = openScope([]);
  /** A signal is costly to make, so calls that can only end together have one between them. */
  readonly #shared = new Map<AbortSignal, { scope: Scope; calls: number }>();

  async run<T>(options: CallOptions, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = this.open(options.signal, timeoutOf(options));
    try {
      return await task(scope.signal);
    } finally {
      scope.detach();
    }
  }

  open(parent: AbortSignal | undefined, timeoutMs: number): CallScope {
    const scope =
      parent && timeoutMs === Infinity
        ? this.#share(parent)
        : openScope([this.#lifetime.signal, parent], timeoutMs);
    if (scope.signal.aborted) scope.detach();
    scope.signal.throwIfAborted();
    return scope;
  }

  /** Ends every call, and refuses later ones. */
  close(): void {
    const message = "The cluster was closed. Call connect() for a new one.";
    this.#lifetime.close(new KubewrightError("CLOSED", message));
  }

  #share(parent: AbortSignal): CallScope {
    const entry = this.#shared.get(parent) ?? {
      scope: openScope([this.#lifetime.signal, parent]),
      calls: 0,
    };
    this.#shared.set(parent, entry);
    entry.calls++;
    const detach = (): void => {
      if (--entry.calls > 0) return;
      this.#shared.delete(parent);
      entry.scope.detach();
    };
    return { signal: entry.scope.signal, detach };
  }
}
