import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { isRecord, KubewrightError, messageOf, onAbort, printable } from "../../core/internal.js";

interface ExchangeOptions {
  readonly server: URL;
  /** Not aborted yet. */
  readonly signal: AbortSignal;
  readonly silenceMs: number;
  readonly onSilence?: () => void;
}

/**
 * One request and its response. No socket keeps the process alive: the timer here does, for just
 * as long as an answer is awaited.
 */
export class Exchange {
  status = 0;
  headers: IncomingHttpHeaders = {};
  readonly #options: ExchangeOptions;
  readonly #timer: NodeJS.Timeout;
  readonly #cancel: () => void;
  readonly #stopListening: () => void;
  readonly #chunks: Buffer[] = [];
  #outcome: "complete" | KubewrightError | undefined;
  #wake: (() => void) | undefined;

  constructor(channel: Channel, request: WireRequest, options: ExchangeOptions) {
    this.#options = options;
    this.#cancel = channel.send(request, this);
    this.#timer = setTimeout(this.#onSilence, options.silenceMs);
    this.#stopListening = onAbort(options.signal, this.#onAbort);
  }

  /** Resolves once `status` and `headers` are known. */
  async head(): Promise<void> {
    while (this.status === 0 && this.#isOpen()) await this.#nextEvent();
  }

  async body(): Promise<Buffer> {
    while (this.#isOpen()) await this.#nextEvent();
    return Buffer.concat(this.#chunks);
  }

  /** The body as it arrives. Leaving early cancels the request. */
  async *chunks(): AsyncGenerator<Buffer> {
    try {
      while (this.#chunks.length > 0 || this.#isOpen()) {
        if (this.#chunks.length > 0) yield Buffer.concat(this.#chunks.splice(0));
        else await this.#nextEvent();
      }
    } finally {
      if (this.#settle("complete")) this.#cancel();
    }
  }

  // The channel calls these four. Calls after `onEnd` or `onFailure` are ignored.
  onHead(status: number, headers: IncomingHttpHeaders): void {
    this.status = status;
    this.headers = headers;
    this.#wake?.();
  }

  onData(chunk: Buffer): void {
    if (this.#outcome) return;
    this.#chunks.push(chunk);
    this.#timer.refresh();
    this.#wake?.();
  }

  onEnd(): void {
    this.#settle("complete");
  }

  onFailure(stage: Stage, cause: unknown): void {
    if (!this.#outcome) this.#settle(new ConnectionError(this.#options.server, stage, cause));
  }

  readonly #onAbort = (error: KubewrightError): void => {
    this.#settle(error);
    this.#cancel();
  };

  readonly #onSilence = (): void => {
    this.onFailure("sent", `it was silent for ${this.#options.silenceMs} ms`);
    this.#cancel();
    this.#options.onSilence?.();
  };

  /** Throws if the exchange has failed. */
  #isOpen(): boolean {
    if (this.#outcome instanceof Error) throw this.#outcome;
    return this.#outcome === undefined;
  }

  #nextEvent(): Promise<void> {
    return new Promise((resolve) => (this.#wake = resolve));
  }

  /** Records the first outcome. Returns false if there already was one. */
  #settle(outcome: "complete" | KubewrightError): boolean {
    if (this.#outcome) return false;
    this.#outcome = outcome;
    clearTimeout(this.#timer);
    this.#stopListening();
    this.#wake?.();
    return true;
  }
}

/** Firewalls drop idle connections without notice, so we close them first. */
export const IDLE_TIMEOUT_MS = 30_000;

export interface WireRequest {
  readonly method: string;
  /** With the server's path prefix and the query. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | undefined;
}

/** One open connection, in either version of HTTP. */
export interface Channel {
  readonly hasRoom: boolean;
  /** Returns the way to cancel the request. */
  send(request: WireRequest, exchange: Exchange): () => void;
  /** Takes no more requests, and closes once those in flight have ended. */
  retire(): void;
}

/** HTTP/2 needs no Content-Length, but without it a gateway may drop the body of a DELETE. */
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
