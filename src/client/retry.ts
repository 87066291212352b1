import {
  backoff,
  type Emit,
  KubewrightError,
  LONGEST_TIMER_MS,
  sleep,
  withLastFailure,
} from "../core/internal.js";
import { ApiError, hasStatus } from "./api-error.js";
import type { Limiter } from "./limiter.js";
import type { ApiRequest } from "./request.js";
import { ConnectionError } from "./transport/exchange.js";

/** A cluster that has never answered is more likely misconfigured than restarting. */
const FIRST_CONTACT_TIMEOUT_MS = 1_000;
/** An unknown 500 may be permanent, so it is retried for only a few seconds. */
const MOST_ATTEMPTS_ON_500 = 7;

/** What the requests of one cluster share. */
export interface Traffic {
  readonly limiter: Limiter;
  readonly health: Health;
  readonly outageTimeoutMs: number;
  readonly emit: Emit;
}

/**
 * Queues one request and retries it. This loop is not p-retry's, because each failure sets its own
 * pause (`Retry-After`, or none after a 401) and decides whether the request keeps its place.
 */
export class Attempts {
  readonly #limiter: Limiter | undefined;
  readonly #askedAt = performance.now();
  #holdsPlace = false;
  #outageSince = Infinity;
  #lastFailure: KubewrightError | undefined;

  constructor(
    private readonly traffic: Traffic,
    private readonly request: ApiRequest,
    private readonly signal: AbortSignal,
  ) {
    this.#limiter = request.urgent ? undefined : traffic.limiter;
  }

  async run<T>(send: () => Promise<T>): Promise<T> {
    try {
      for (let attempt = 1; ; attempt++) {
        if (this.#limiter && !this.#holdsPlace) {
          await this.#limiter.acquire(this.signal, attempt === 1 ? "back" : "front");
          this.#holdsPlace = true;
        }
        const sentAt = performance.now();
        try {
          const result = await send();
          this.traffic.health.recordSuccess();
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
    const { health, emit } = this.traffic;
    health.recordFailure(error);
    // Time spent queueing behind an outage counts, so that a long queue fails together.
    this.#outageSince = isOutage(error)
      ? Math.min(this.#outageSince, Math.max(this.#askedAt, health.downSince))
      : Infinity;
    const delayMs = this.#delayAfter(error, attempt);
    if (delayMs === undefined) throw error;
    this.#lastFailure = error;
    emit({ type: "retry", reason: error.message, attempt, delayMs });

    // A request keeps its place while it waits, so that the queue does not flood a failing server.
    // After a 429 it gives the place up, and queues again under the lower limit.
    const isThrottled = hasStatus(error, 429);
    if (isThrottled) this.#limiter?.shrink(sentAt);
    if (isThrottled && !this.#limiter?.atFloor) this.#leavePlace();
    await sleep(delayMs, this.signal);
    if (isThrottled) this.#leavePlace();
  }

  /** How long to wait before the next attempt, or `undefined` if there is to be none. */
  #delayAfter(error: KubewrightError, attempt: number): number | undefined {
    const { repeatable } = this.request;
    const hasTimeLeft = performance.now() - this.#outageSince < this.#outageLimitMs();
    if (error instanceof ConnectionError) {
      const isSafe = repeatable || error.stage !== "sent";
      return error.code === "UNREACHABLE" && isSafe && hasTimeLeft ? backoff(attempt) : undefined;
    }
    if (!(error instanceof ApiError)) return undefined;
    // Credentials are renewed once.
    if (error.code === "UNAUTHORIZED")
      return this.#lastFailure?.code === error.code ? undefined : 0;
    // A server that has just restarted forbids everything until it has read its roles.
    if (error.code === "FORBIDDEN") {
      return this.traffic.health.restarting ? backoff(attempt) : undefined;
    }

    const asked = Math.min((error.retryAfterMs ?? 0) * (1 + Math.random() / 4), LONGEST_TIMER_MS);
    const delayMs = Math.max(Math.ceil(asked), backoff(attempt));
    if (hasStatus(error, 429)) return delayMs;
    if (!repeatable || !hasTimeLeft || !isOutage(error)) return undefined;
    return hasStatus(error, 500) && attempt >= MOST_ATTEMPTS_ON_500 ? undefined : delayMs;
  }

  #outageLimitMs(): number {
    return Math.min(
      this.traffic.outageTimeoutMs,
      this.request.timeouts?.outageMs ?? Infinity,
      this.traffic.health.reached ? Infinity : FIRST_CONTACT_TIMEOUT_MS,
    );
  }

  #leavePlace(): void {
    if (this.#holdsPlace) this.#limiter?.release();
    this.#holdsPlace = false;
  }
}

/** A failure of the server or of the way to it, as opposed to an answer to the request. */
function isOutage(error: unknown): boolean {
  if (error instanceof ConnectionError) return true;
  if (!(error instanceof ApiError) || error.code !== "SERVER_ERROR") return false;
  // With 200, it is a gateway's page or a body that was cut short.
  return [200, 408].includes(error.status) || (error.status >= 500 && error.status !== 501);
}

const RESTART_MS = 5_000;

/** Whether the server is up, as all requests together have found it. */
export class Health {
  /** Whether the API server has ever accepted our credentials. */
  reached = false;
  /** When the present run of failures began. */
  downSince = Infinity;
  /** When the server first answered after being unreachable. Infinity while it is still down. */
  #backAt = -Infinity;

  get restarting(): boolean {
    return this.reached && performance.now() - this.#backAt < RESTART_MS;
  }

  recordSuccess(): void {
    this.reached = true;
    this.#recordAnswer();
  }

  recordFailure(error: unknown): void {
    if (isOutage(error)) this.downSince = Math.min(this.downSince, performance.now());
    else if (error instanceof ApiError) this.#recordAnswer();

    if (error instanceof ConnectionError && error.stage === "connecting") {
      this.#backAt = Infinity;
    }
    if (error instanceof ApiError && error.reason && error.code !== "UNAUTHORIZED") {
      this.reached = true;
    }
  }

  #recordAnswer(): void {
    this.downSince = Infinity;
    if (this.#backAt === Infinity) this.#backAt = performance.now();
  }
}
