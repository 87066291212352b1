import { hasCode, LONGEST_TIMER_MS } from "../core/internal.js";
import { ApiError, hasStatus } from "./api-error.js";
import { ConnectionError } from "./transport/connection-error.js";

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 2_000;
/** A 500 that we do not know may well be permanent, so it gets a few seconds and no more. */
const MOST_ATTEMPTS_ON_500 = 7;

/** All that bears on whether a failed request is sent again. */
export interface Situation {
  /** The attempt that failed, counted from 1. */
  readonly attempt: number;
  readonly repeatable: boolean;
  /** Whether the trouble has lasted for less time than we are ready to wait. */
  readonly patient: boolean;
  /** Whether the attempt before this one had its credentials refused. */
  readonly renewed: boolean;
  /** Whether the server was down a moment ago. It forbids everything until it has read its roles. */
  readonly restarting: boolean;
}

/** How long to wait before the next attempt, or `undefined` if there is to be none. */
export function retryDelay(error: unknown, situation: Situation): number | undefined {
  const { attempt, repeatable, patient, renewed, restarting } = situation;
  if (error instanceof ConnectionError) {
    const isSafe = repeatable || error.stage !== "sent";
    return error.code === "UNREACHABLE" && isSafe && patient ? backoff(attempt) : undefined;
  }
  if (!(error instanceof ApiError)) return undefined;
  if (error.code === "UNAUTHORIZED") return renewed ? undefined : 0;
  if (error.code === "FORBIDDEN") return restarting ? backoff(attempt) : undefined;

  const asked = Math.min((error.retryAfterMs ?? 0) * (1 + Math.random() / 4), LONGEST_TIMER_MS);
  const delayMs = Math.max(Math.ceil(asked), backoff(attempt));
  if (hasStatus(error, 429)) return delayMs;
  if (!repeatable || !patient || !isOutage(error)) return undefined;
  return hasStatus(error, 500) && attempt >= MOST_ATTEMPTS_ON_500 ? undefined : delayMs;
}

/** A failure of the server or of the way to it, as opposed to an answer to the request. */
export function isOutage(error: unknown): boolean {
  if (error instanceof ConnectionError) return true;
  if (!(error instanceof ApiError) || error.code !== "SERVER_ERROR") return false;
  // With 200, it is a gateway's page or a body that was cut short.
  return [200, 408].includes(error.status) || (error.status >= 500 && error.status !== 501);
}

/** Doubles with each attempt, and is jittered so that clients do not return in step. */
export function backoff(
  attempt: number,
  firstMs: number = FIRST_DELAY_MS,
  longestMs: number = LONGEST_DELAY_MS,
): number {
  const ceiling = Math.min(longestMs, firstMs * 2 ** (attempt - 1));
  return Math.ceil(ceiling * (0.5 + Math.random() / 2));
}

/** A deadline that passes between attempts says little by itself. */
export function withLastFailure(error: unknown, lastFailure: Error | undefined): unknown {
  if (!lastFailure || !hasCode(error, "TIMEOUT")) return error;
  return error.amend({ message: `${error.message} The last failure: ${lastFailure.message}` });
}
