import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { isRecord, KubewrightError, messageOf, printable } from "../../core/internal.js";

/** Middleboxes drop quiet connections without a word, so an idle one is not kept for long. */
export const IDLE_TIMEOUT_MS = 30_000;

export interface WireRequest {
  readonly method: string;
  /** With the server's path prefix and the query. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | undefined;
}

/** Is told of a response as it arrives. Whatever follows `onEnd` or `onFailure` is ignored. */
export interface Receiver {
  onHead(status: number, headers: IncomingHttpHeaders): void;
  onData(chunk: Buffer): void;
  onEnd(): void;
  onFailure(stage: Stage, cause: unknown): void;
}

/** One open connection, in either version of HTTP. */
export interface Channel {
  readonly hasRoom: boolean;
  /** Returns the way to cancel the request. */
  send(request: WireRequest, receiver: Receiver): () => void;
  /** Takes no more requests, and closes once those in flight have ended. */
  retire(): void;
}

/** HTTP/2 needs none, but a gateway to HTTP/1.1 may then drop a deletion's preconditions. */
export function lengthHeader(body: WireRequest["body"]): { "content-length"?: number } {
  return body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
}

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
