import pRetry, { type RetryContext } from "p-retry";
import { sleep } from "../core/deadline.js";
import { hasCode } from "../core/error.js";
import type { Emit } from "../core/events.js";
import { stringifyJson } from "../manifest/json.js";
import { hasStatus } from "./api-error.js";
import { Calls } from "./calls.js";
import type { Connection } from "./config/connection.js";
import { loadConnection } from "./config/load.js";
import { Health } from "./health.js";
import { Limiter } from "./limiter.js";
import { Link } from "./link.js";
import { tuningOf, type ConnectOptions, type Tuning } from "./options.js";
import { toApiError } from "./refusal.js";
import type { ApiRequest, JsonRequest } from "./request.js";
import { readBody, readWarnings, unexpectedAnswer } from "./response.js";
import { isOutage, retryDelay, withLastFailure } from "./retry.js";
import { SharedTask } from "./shared-task.js";
import type { Exchange } from "./transport/exchange.js";

/** A cluster that has never answered is more likely misconfigured than restarting. */
const FIRST_CONTACT_PATIENCE_MS = 1_000;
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
  readonly #limiter: Limiter;
  readonly #health = new Health();
  readonly #loading: SharedTask<Link>;
  #link: Link | undefined;

  constructor(options: ConnectOptions, emit: Emit) {
    this.tuning = tuningOf(options);
    this.emit = emit;
    this.#limiter = new Limiter(this.tuning.concurrency);
    this.#loading = new SharedTask(async (signal) => {
      const connection = await loadConnection(options, signal);
      signal.throwIfAborted();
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
      request.patience?.silenceMs ?? Infinity,
    );
    const headers = {
      "accept-encoding": "gzip",
      ...(cached?.etag && { "if-none-match": cached.etag }),
    };
    return this.#persist(request, signal, async () => {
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
    return this.#persist(request, signal, async () =>
      (await this.#open(request, {}, this.tuning.watchTimeoutMs, signal)).chunks(),
    );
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

  /** Waits for the request's turn, and makes attempts until one succeeds or it is time to stop. */
  async #persist<T>(
    request: ApiRequest,
    signal: AbortSignal,
    attempt: () => Promise<T>,
  ): Promise<T> {
    const limiter = request.urgent ? undefined : this.#limiter;
    const askedAt = performance.now();
    await limiter?.acquire(signal);
    let holdsPlace = true;
    let sentAt = performance.now();
    let troubleSince = Infinity;
    let lastFailure: Error | undefined;

    const pauseOrFail = async ({ error, attemptNumber }: RetryContext): Promise<void> => {
      this.#health.recordFailure(error);
      // Time spent queueing behind an outage counts, so that a long queue fails together.
      troubleSince = isOutage(error)
        ? Math.min(troubleSince, Math.max(askedAt, this.#health.downSince))
        : Infinity;
      const delayMs = retryDelay(error, {
        attempt: attemptNumber,
        repeatable: request.repeatable,
        patient: performance.now() - troubleSince < this.#patienceMs(request),
        renewed: hasCode(lastFailure, "UNAUTHORIZED"),
        restarting: this.#health.restarting,
      });
      if (delayMs === undefined) throw error;
      lastFailure = error;
      this.emit({ type: "retry", reason: error.message, attempt: attemptNumber, delayMs });

      // Keeping its place spares a failing server the rest of the queue. A throttled request
      // gives it up, since others may still get through under the lower limit.
      const isThrottled = hasStatus(error, 429);
      if (isThrottled) limiter?.shrink(sentAt);
      if (isThrottled && limiter && !limiter.atFloor) {
        limiter.release();
        holdsPlace = false;
      }
      await sleep(delayMs, signal);
      if (isThrottled) {
        if (holdsPlace) limiter?.release();
        holdsPlace = false;
        await limiter?.acquire(signal, "front");
        holdsPlace = true;
      }
      sentAt = performance.now();
    };

    try {
      const result = await pRetry(attempt, {
        retries: Infinity,
        // The pause depends on the answer, so it is ours to make.
        minTimeout: 0,
        factor: 1,
        onFailedAttempt: pauseOrFail,
      });
      this.#health.recordSuccess();
      limiter?.grow();
      return result;
    } catch (error) {
      // The file may yet be rewritten, with another address or other credentials.
      if (!this.#health.reached) this.forgetConfiguration();
      throw withLastFailure(error, lastFailure);
    } finally {
      if (holdsPlace) limiter?.release();
    }
  }

  #patienceMs({ patience }: ApiRequest): number {
    return Math.min(
      this.tuning.outageTimeoutMs,
      patience?.outageMs ?? Infinity,
      this.#health.reached ? Infinity : FIRST_CONTACT_PATIENCE_MS,
    );
  }

  #warn(header: string, request: ApiRequest): void {
    const { ref } = request;
    for (const message of readWarnings(header, request)) {
      this.emit({ type: "warning", message, ...(ref && { ref }) });
    }
  }
}
