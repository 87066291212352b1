import type { IncomingHttpHeaders } from "node:http";
import { type KubewrightError, onAbort } from "../../core/internal.js";
import {
  type Channel,
  ConnectionError,
  type Receiver,
  type Stage,
  type WireRequest,
} from "./channel.js";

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
export class Exchange implements Receiver {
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

  /** Says whether this was the first outcome, which is the one that counts. */
  #settle(outcome: "complete" | KubewrightError): boolean {
    if (this.#outcome) return false;
    this.#outcome = outcome;
    clearTimeout(this.#timer);
    this.#stopListening();
    this.#wake?.();
    return true;
  }
}
