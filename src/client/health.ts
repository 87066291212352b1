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
  /** When the server first answered after being unreachable. Infinity while it has yet to. */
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
