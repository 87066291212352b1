import { type Emit, hasCode, KubewrightError, sleep } from "../core/internal.js";
import { hasStatus } from "./api-error.js";
import type { Health } from "./health.js";
import type { Limiter } from "./limiter.js";
import type { ApiRequest } from "./request.js";
import { isOutage, retryDelay, withLastFailure } from "./retry.js";

/** A cluster that has never answered is more likely misconfigured than restarting. */
const FIRST_CONTACT_PATIENCE_MS = 1_000;

/** What the requests of one cluster share. */
export interface Traffic {
  readonly limiter: Limiter;
  readonly health: Health;
  readonly outageTimeoutMs: number;
  readonly emit: Emit;
}

/** One request's way through the queue and its retries. p-retry costs too much for each request. */
export class Attempts {
  readonly #traffic: Traffic;
  readonly #limiter: Limiter | undefined;
  readonly #request: ApiRequest;
  readonly #signal: AbortSignal;
  readonly #askedAt = performance.now();
  #holdsPlace = false;
  #troubleSince = Infinity;
  #lastFailure: KubewrightError | undefined;

  constructor(traffic: Traffic, request: ApiRequest, signal: AbortSignal) {
    this.#traffic = traffic;
    this.#limiter = request.urgent ? undefined : traffic.limiter;
    this.#request = request;
    this.#signal = signal;
  }

  async run<T>(send: () => Promise<T>): Promise<T> {
    try {
      for (let attempt = 1; ; attempt++) {
        if (this.#limiter && !this.#holdsPlace) {
          await this.#limiter.acquire(this.#signal, attempt === 1 ? "back" : "front");
          this.#holdsPlace = true;
        }
        const sentAt = performance.now();
        try {
          const result = await send();
          this.#traffic.health.recordSuccess();
          this.#limiter?.grow();
          return result;
        } catch (error) {
          if (!(error instanceof KubewrightError)) throw error;
          await this.#pauseOrFail(error, attempt, sentAt);
        }
      }
    } catch (error) {
      throw withLastFailure(error, this.#lastFailure);
    } finally {
      this.#leavePlace();
    }
  }

  async #pauseOrFail(error: KubewrightError, attempt: number, sentAt: number): Promise<void> {
    const { health, emit } = this.#traffic;
    health.recordFailure(error);
    // Time spent queueing behind an outage counts, so that a long queue fails together.
    this.#troubleSince = isOutage(error)
      ? Math.min(this.#troubleSince, Math.max(this.#askedAt, health.downSince))
      : Infinity;
    const delayMs = retryDelay(error, {
      attempt,
      repeatable: this.#request.repeatable,
      patient: performance.now() - this.#troubleSince < this.#patienceMs(),
      renewed: hasCode(this.#lastFailure, "UNAUTHORIZED"),
      restarting: health.restarting,
    });
    if (delayMs === undefined) throw error;
    this.#lastFailure = error;
    emit({ type: "retry", reason: error.message, attempt, delayMs });

    // Keeping its place spares a failing server the rest of the queue. A throttled request gives
    // it up while others may still get through, and queues again under the lower limit.
    const isThrottled = hasStatus(error, 429);
    if (isThrottled) this.#limiter?.shrink(sentAt);
    if (isThrottled && !this.#limiter?.atFloor) this.#leavePlace();
    await sleep(delayMs, this.#signal);
    if (isThrottled) this.#leavePlace();
  }

  #patienceMs(): number {
    return Math.min(
      this.#traffic.outageTimeoutMs,
      this.#request.patience?.outageMs ?? Infinity,
      this.#traffic.health.reached ? Infinity : FIRST_CONTACT_PATIENCE_MS,
    );
  }

  #leavePlace(): void {
    if (this.#holdsPlace) this.#limiter?.release();
    this.#holdsPlace = false;
  }
}
