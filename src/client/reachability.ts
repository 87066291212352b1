import { sleep } from "../core/deadline.js";
import { hasCode, type ErrorCode, type KubewrightError } from "../core/error.js";
import { isRecord } from "../core/object.js";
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
  let lastFailure: KubewrightError | undefined;
  let brokenReads = 0;
  try {
    for (let attempt = 1; ; attempt++) {
      lastFailure = await probe(client, signal);
      if (!lastFailure) return;
      brokenReads = lastFailure.code === "INVALID_KUBECONFIG" ? brokenReads + 1 : 0;
      if (brokenReads > MOST_BROKEN_READS) throw lastFailure;
      client.forgetConfiguration();
      const delayMs = backoff(attempt);
      client.emit({ type: "retry", reason: lastFailure.message, attempt, delayMs });
      await sleep(delayMs, signal);
    }
  } catch (error) {
    throw withLastFailure(error, lastFailure);
  }
}

/** Anyone may read /readyz, so it takes /api to show that the credentials work. */
async function probe(client: Client, signal: AbortSignal): Promise<KubewrightError | undefined> {
  try {
    await client.send({ ...PROBE, path: "/api", expects: isRecord }, signal);
    await client
      .send({ ...PROBE, path: "/readyz", expects: (body) => typeof body === "string" }, signal)
      .catch((error: unknown) => {
        const isHidden = hasCode(error, "FORBIDDEN") || hasStatus(error, 404);
        if (!isHidden) throw error;
      });
    return undefined;
  } catch (error) {
    if (hasCode(error, ...NOT_YET)) return error;
    throw error;
  }
}
