import { isRecord, KubewrightError, messageOf, printable } from "../../core/internal.js";

/**
 * How far a request got. The server has acted on neither a `connecting` one, which had no
 * connection, nor a `refused` one, which it turned away unread. It may have acted on a `sent` one.
 */
export type Stage = "connecting" | "refused" | "sent";

const TLS_CODE = /^ERR_(SSL|TLS|OSSL)_|CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^EPROTO$/;

/** A request that got no whole answer. */
export class ConnectionError extends KubewrightError {
  readonly stage: Stage;

  constructor(server: URL, stage: Stage, cause: unknown) {
    const isTls = isRecord(cause) && TLS_CODE.test(String(cause.code));
    const problem = printable(describe(cause).trim());
    super(
      isTls ? "TLS_FAILED" : "UNREACHABLE",
      isTls
        ? `No secure connection to ${server.origin}: ${problem}. Check the certificate authority, the server name and the client certificate in the configuration.`
        : `${stage === "sent" ? "Lost the connection to" : "Could not reach"} ${server.origin}: ${problem}. Check the address and that the cluster is up; waitUntilReachable() waits for one that is still starting.`,
      { cause },
    );
    this.stage = stage;
  }
}

/** A host with several addresses fails with one error for each, and no message of its own. */
function describe(cause: unknown): string {
  return cause instanceof AggregateError
    ? cause.errors.map(messageOf).join(", ")
    : messageOf(cause);
}
