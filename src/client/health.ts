import { ApiError } from "./api-error.js";
import { isOutage } from "./retry.js";
import { ConnectionError } from "./transport/connection-error.js";

const RESTART_MS = 5_000;

/** What all requests together have learned of whether the server is there. */
export class Health {
  /** Whether the API server has ever answered us as a user whom it knows. */
  reached = false;
  /** When the present run of failures began. */
  downSince = Infinity;
  #lastUnreachableAt = -Infinity;

  get restarting(): boolean {
    return this.reached && performance.now() - this.#lastUnreachableAt < RESTART_MS;
  }

  recordSuccess(): void {
    this.reached = true;
    this.downSince = Infinity;
  }

  recordFailure(error: unknown): void {
    const now = performance.now();
    if (isOutage(error)) this.downSince = Math.min(this.downSince, now);
    else if (error instanceof ApiError) this.downSince = Infinity;

    if (error instanceof ConnectionError && error.stage === "connecting") {
      this.#lastUnreachableAt = now;
    }
    if (error instanceof ApiError && error.reason && error.code !== "UNAUTHORIZED") {
      this.reached = true;
    }
  }
}
