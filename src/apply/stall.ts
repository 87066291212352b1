import { ApiError } from "../client/internal.js";
import type { Cluster } from "../cluster.js";
import { backoff, hasCode, type ObjectRef, printable, sleep } from "../core/internal.js";
import { formatRef } from "../manifest/internal.js";

/** Shorter than a request's backoff, since most obstacles pass at once. Attempts count from 1. */
export function pauseAfter(attempt: number, signal: AbortSignal): Promise<void> {
  return sleep(backoff(attempt, 18, 1000), signal);
}

/** One object's time spent waiting, reported as events. */
export class Stall {
  readonly #cluster: Cluster;
  readonly #ref: ObjectRef;
  #since: number | undefined;
  #reason: string | undefined;
  #attempts = 0;

  /** The wait counts from `since`, or else from its first announcement. */
  constructor(cluster: Cluster, ref: ObjectRef, since?: number) {
    this.#since = since;
    this.#cluster = cluster;
    this.#ref = ref;
  }

  get elapsedMs(): number {
    return this.#since === undefined ? 0 : performance.now() - this.#since;
  }

  /** What the object last waited for. */
  get reason(): string | undefined {
    return this.#reason;
  }

  announce(reason: string): void {
    this.#since ??= performance.now();
    if (reason !== this.#reason) this.#cluster.emit({ type: "waiting", ref: this.#ref, reason });
    this.#reason = reason;
  }

  async pause(reason: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.announce(reason);
    await pauseAfter(++this.#attempts, signal);
  }

  end(outcome: "done" | "failed"): void {
    if (this.#reason === undefined) return;
    const elapsedMs = Math.round(this.elapsedMs);
    this.#cluster.emit({ type: "waited", ref: this.#ref, outcome, elapsedMs });
  }
}

/** Repeats a request until the webhook that has to admit it is up. */
export async function retryWhileWebhookIsDown<T>(
  cluster: Cluster,
  { ref, signal }: { ref: ObjectRef; signal: AbortSignal },
  send: () => Promise<T>,
): Promise<T> {
  const stall = new Stall(cluster, ref);
  try {
    for (;;) {
      try {
        const result = await send();
        stall.end("done");
        return result;
      } catch (error) {
        if (!(error instanceof ApiError) || error.code !== "WEBHOOK_UNAVAILABLE") throw error;
        await stall.pause(printable(error.serverMessage), signal);
      }
    }
  } catch (error) {
    stall.end("failed");
    if (!hasCode(error, "TIMEOUT") || !stall.reason) throw error;
    const remedy = "Repair that webhook, exempt this object from it, or delete its configuration.";
    const message = `${error.message} ${formatRef(ref)} was still waiting: ${stall.reason}\n${remedy}`;
    throw error.amend({ message, ref });
  }
}
