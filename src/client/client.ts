import { type Emit, SharedTask } from "../core/internal.js";
import { stringifyJson } from "../manifest/internal.js";
import { toApiError } from "./api-error.js";
import { Calls } from "./calls.js";
import type { Connection } from "./config/connection.js";
import { loadConnection } from "./config/load.js";
import { Limiter } from "./limiter.js";
import { type ConnectOptions, type Tuning, tuningOf } from "./options.js";
import type { ApiRequest, JsonRequest } from "./request.js";
import { readBody, readWarnings, unexpectedAnswer } from "./response.js";
import { Attempts, Health, type Traffic } from "./retry.js";
import type { Exchange } from "./transport/exchange.js";
import { Link } from "./transport/link.js";

const NOT_MODIFIED = 304;

export interface Answer<T> {
  readonly body: T;
  readonly etag: string | undefined;
}

/** Sends requests to one cluster: in turn, with credentials, and again when that is safe. */
export class Client {
  readonly calls = new Calls();
  readonly tuning: Tuning;
  readonly emit: Emit;
  readonly #traffic: Traffic;
  readonly #loading: SharedTask<Link>;
  #link: Link | undefined;

  constructor(options: ConnectOptions, emit: Emit) {
    this.tuning = tuningOf(options);
    this.emit = emit;
    const { concurrency, outageTimeoutMs } = this.tuning;
    this.#traffic = {
      limiter: new Limiter(concurrency),
      health: new Health(),
      outageTimeoutMs,
      emit,
    };
    this.#loading = new SharedTask(async (signal) => {
      const connection = await loadConnection(options, signal);
      signal.throwIfAborted();
      for (const message of connection.warnings ?? []) emit({ type: "warning", message });
      return (this.#link = new Link(connection, this.tuning.requestTimeoutMs));
    });
  }

  async connection(signal: AbortSignal): Promise<Connection> {
    return (this.#link ?? (await this.#loading.join(signal))).connection;
  }

  /** With `cached`, the server may answer that it still holds, and then it is returned. */
  send<T>(request: JsonRequest<T>, signal: AbortSignal, cached?: Answer<T>): Promise<Answer<T>> {
    const silenceMs = Math.min(
      this.tuning.requestTimeoutMs,
      request.timeouts?.silenceMs ?? Infinity,
    );
    const headers = {
      "accept-encoding": "gzip",
      ...(cached?.etag && { "if-none-match": cached.etag }),
    };
    return this.#withRetries(request, signal, async () => {
      const exchange = await this.#open(request, headers, silenceMs, signal);
      const body = await readBody(exchange);
      const { warning, etag } = exchange.headers;
      if (warning) this.#warn(warning, request);
      if (cached && exchange.status === NOT_MODIFIED) return cached;
      if (!request.expects(body)) throw unexpectedAnswer(request);
      return { body, etag };
    });
  }

  /** Resolves when the answer begins. The caller must iterate over it. */
  stream(request: ApiRequest, signal: AbortSignal): Promise<AsyncIterable<Buffer>> {
    return this.#withRetries(request, signal, async () =>
      (await this.#open(request, {}, this.tuning.watchTimeoutMs, signal)).chunks(),
    );
  }

  async queueCleared(signal: AbortSignal): Promise<void> {
    await this.#traffic.limiter.acquire(signal);
    this.#traffic.limiter.release();
  }

  /** Makes the next request read the configuration again. */
  forgetConfiguration(): void {
    this.#link?.retire();
    this.#link = undefined;
  }

  close(): void {
    this.calls.close();
    this.forgetConfiguration();
  }

  /** One attempt, as far as the head of a successful answer. */
  async #open(
    request: ApiRequest,
    extraHeaders: Readonly<Record<string, string>>,
    silenceMs: number,
    signal: AbortSignal,
  ): Promise<Exchange> {
    const link = this.#link ?? (await this.#loading.join(signal));
    const { exchange, credentials } = await link.send(
      {
        method: request.method,
        path: request.path,
        headers: { accept: "application/json", ...extraHeaders, ...request.headers },
        body: request.body === undefined ? undefined : stringifyJson(request.body),
      },
      silenceMs,
      signal,
    );
    await exchange.head();
    const { status, headers } = exchange;
    if (status < 300 || status === NOT_MODIFIED) return exchange;

    const body = await readBody(exchange);
    if (headers.warning) this.#warn(headers.warning, request);
    const error = toApiError({ status, body, retryAfter: headers["retry-after"] }, request);
    if (error.code === "UNAUTHORIZED") link.connection.credentials.reject(credentials);
    throw error;
  }

  async #withRetries<T>(
    request: ApiRequest,
    signal: AbortSignal,
    send: () => Promise<T>,
  ): Promise<T> {
    try {
      return await new Attempts(this.#traffic, request, signal).run(send);
    } catch (error) {
      // The file may yet be rewritten, with another address or other credentials.
      if (!this.#traffic.health.reached) this.forgetConfiguration();
      throw error;
    }
  }

  #warn(header: string, request: ApiRequest): void {
    const { ref, emit = this.emit } = request;
    for (const message of readWarnings(header, request)) {
      emit({ type: "warning", message, ...(ref && { ref }) });
    }
  }
}
