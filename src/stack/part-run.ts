import type { Peers, Run } from "../apply/internal.js";
import { type Change, timeoutOf, withDeadline } from "../core/internal.js";

/** What sets one part's run apart from the call's. */
export interface PartScope {
  readonly part: string;
  readonly timeoutMs?: number | undefined;
  readonly peers?: Peers;
  /** Receives the part's changes as they are made. */
  readonly recorded?: Change[];
}

/** Runs `task` under the part's own deadline, on a run whose events name the part. */
export function withPart<T>(
  call: Run,
  { part, timeoutMs, peers, recorded = [] }: PartScope,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  return withDeadline(
    { signal: call.signal, timeoutMs: timeoutOf({ timeoutMs }) },
    async (signal) => {
      // A run that has lost the stack's lock starts no further part. A part has its own lock.
      await call.fence(() => Promise.resolve());
      const source = { ...call.source, part };
      const cluster = call.cluster.forCaller((event) => call.cluster.emit({ source, ...event }));
      const settings = { ...call.settings, peers };
      return task({
        ...call,
        cluster,
        source,
        settings,
        recorded,
        signal,
        fence: (write) => write(signal),
      });
    },
  );
}

export function ofPart<T>(part: string, items: readonly T[]): (T & { readonly part: string })[] {
  return items.map((item) => ({ ...item, part }));
}
