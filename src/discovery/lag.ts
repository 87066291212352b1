import { backoff } from "../client/internal.js";
import { sleep } from "../core/internal.js";

const FIRST_DELAY_MS = 5;
/** Two to three seconds in all. */
const MOST_ATTEMPTS = 10;

/**
 * The server's endpoints learn one by one that a CRD has come or gone, and disagree meanwhile.
 * Pauses after an attempt, counted from 1. False means that this has gone on too long to be lag.
 */
export async function pauseForLag(attempt: number, signal: AbortSignal): Promise<boolean> {
  if (attempt >= MOST_ATTEMPTS) return false;
  await sleep(backoff(attempt, FIRST_DELAY_MS), signal);
  return true;
}
