import { abortError, sleep } from "../../core/deadline.js";
import type { Emit } from "../../core/events.js";
import type { ObjectRef } from "../../core/object.js";

/** The pauses between attempts: from milliseconds, since most obstacles last no longer. */
export function backoffMs(attempt: number): number {
  return Math.min(1000, 15 * 2 ** attempt) * (0.75 + Math.random() / 4);
}

/** One object's time spent waiting to be written, reported as events. */
export class Stall {
  readonly #emit: Emit;
  readonly #ref: ObjectRef;
  #since: number | undefined;
  #reason: string | undefined;
  #attempts = 0;

  constructor(emit: Emit, ref: ObjectRef) {
    this.#emit = emit;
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
    if (reason !== this.#reason) this.#emit({ type: "waiting", ref: this.#ref, reason });
    this.#reason = reason;
  }

  async pause(reason: string, signal: AbortSignal): Promise<void> {
    if (signal.aborted) throw abortError(signal);
    this.announce(reason);
    await sleep(backoffMs(this.#attempts++), signal);
  }

  end(outcome: "done" | "failed"): void {
    if (this.#since === undefined) return;
    this.#emit({ type: "waited", ref: this.#ref, outcome, elapsedMs: Math.round(this.elapsedMs) });
  }
}
