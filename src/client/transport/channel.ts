import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Stage } from "./connection-error.js";

/** Middleboxes drop quiet connections without a word, so an idle one is not kept for long. */
export const IDLE_TIMEOUT_MS = 30_000;

export interface WireRequest {
  readonly method: string;
  /** With the server's path prefix and the query. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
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
