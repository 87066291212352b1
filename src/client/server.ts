import { type ErrorCode, hasCode, isRecord, retry, withLastFailure } from "../core/internal.js";
import { hasStatus } from "./api-error.js";
import type { Client } from "./client.js";
import type { JsonRequest } from "./request.js";

/** What an API server says of its own build. */
export interface ServerVersion {
  /** Such as `v1.34.3` or `v1.30.2-eks-1`. */
  readonly gitVersion: string;
  /** Such as `1`. */
  readonly major: string;
  /** Such as `34`. Some providers append a `+`. */
  readonly minor: string;
  /** The commit that it was built from. */
  readonly gitCommit: string;
  /** When it was built, in RFC 3339. */
  readonly buildDate: string;
  /** Such as `go1.24.9`. */
  readonly goVersion: string;
  /** Such as `linux/amd64`. */
  readonly platform: string;
}

export const VERSION_REQUEST: JsonRequest<ServerVersion> = {
  method: "GET",
  path: "/version",
  action: "read the cluster's version",
  repeatable: true,
  expects: (body): body is ServerVersion => isRecord(body) && typeof body.gitVersion === "string",
};

/** Failures that are normal for a cluster that is still being made. */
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
/** An invalid kubeconfig is read a few more times, in case it was half written. */
const MOST_BROKEN_READS = 3;

const PROBE = {
  method: "GET",
  action: "reach the cluster",
  repeatable: true,
  urgent: true,
  timeouts: { silenceMs: 10_000, outageMs: 0 },
} as const;

export async function waitUntilReachable(client: Client, signal: AbortSignal): Promise<void> {
  let lastFailure: Error | undefined;
  let brokenReads = 0;
  await retry(() => probe(client, signal), {
    signal,
    shouldRetry(error, next) {
      brokenReads = hasCode(error, "INVALID_KUBECONFIG") ? brokenReads + 1 : 0;
      if (!hasCode(error, ...NOT_YET) || brokenReads > MOST_BROKEN_READS) return false;
      lastFailure = error;
      client.forgetConfiguration();
      client.emit({ type: "retry", reason: error.message, ...next });
      return true;
    },
  }).catch((error: unknown) => {
    throw withLastFailure(error, lastFailure);
  });
}

/** Reads /api to check the credentials, because anyone may read /readyz. */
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
