import pRetry from "p-retry";
import { type ErrorCode, hasCode, isRecord, sleep } from "../core/internal.js";
import { hasStatus } from "./api-error.js";
import type { Client } from "./client.js";
import { backoff, withLastFailure } from "./retry.js";

/** What a cluster that is still being made may answer, on its way up. */
const NOT_YET: readonly ErrorCode[] = [
  "KUBECONFIG_NOT_FOUND",
  "CONTEXT_NOT_FOUND",
  "INVALID_KUBECONFIG",
  "CREDENTIALS_FAILED",
  "UNREACHABLE",
  "TLS_FAILED",
  "UNAUTHORIZED",
  "FORBIDDEN",
  "SERVER_ERROR",
];
/** A file may be caught half written, but one that stays broken will not mend by waiting. */
const MOST_BROKEN_READS = 3;

const PROBE = {
  method: "GET",
  action: "reach the cluster",
  repeatable: true,
  urgent: true,
  patience: { silenceMs: 10_000, outageMs: 0 },
} as const;

export async function waitUntilReachable(client: Client, signal: AbortSignal): Promise<void> {
  let lastFailure: Error | undefined;
  let brokenReads = 0;
  await pRetry(() => probe(client, signal), {
    retries: Infinity,
    // p-retry does not tell how long it will pause, which the event must.
    minTimeout: 0,
    factor: 1,
    async onFailedAttempt({ error, attemptNumber: attempt }) {
      brokenReads = hasCode(error, "INVALID_KUBECONFIG") ? brokenReads + 1 : 0;
      if (!hasCode(error, ...NOT_YET) || brokenReads > MOST_BROKEN_READS) throw error;
      lastFailure = error;
      client.forgetConfiguration();
      const delayMs = backoff(attempt);
      client.emit({ type: "retry", reason: error.message, attempt, delayMs });
      await sleep(delayMs, signal);
    },
  }).catch((error: unknown) => {
    throw withLastFailure(error, lastFailure);
  });
}

/** Anyone may read /readyz, so it takes /api to show that the credentials work. */
async function probe(client: Client, signal: AbortSignal): Promise<void> {
  await client.send({ ...PROBE, path: "/api", expects: isRecord }, signal);
  try {
    const expects = (body: unknown): body is string => typeof body === "string";
    await client.send({ ...PROBE, path: "/readyz", expects }, signal);
  } catch (error) {
    const isHidden = hasCode(error, "FORBIDDEN") || hasStatus(error, 404);
    if (!isHidden) throw error;
  }
}
