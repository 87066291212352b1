import {
  type CallOptions,
  type Emit,
  giveWay,
  hasCode,
  isSliceOver,
  KubewrightError,
  onAbort,
  openScope,
  printable,
  type Scope,
  SharedTask,
  timeoutOf,
  untilAborted,
} from "../core/internal.js";
import { stringifyJson } from "../manifest/internal.js";
import { toApiError } from "./api-error.js";
import type { Connection } from "./config/connection.js";
import { loadConnection } from "./config/load.js";
import { Limiter } from "./limiter.js";
import { type ConnectOptions, type Tuning, tuningOf } from "./options.js";
import type { ApiRequest, JsonRequest } from "./request.js";
import { readBody, readWarnings, unexpectedAnswer } from "./response.js";
import { Attempts, Health, type Traffic } from "./retry.js";
import { ConnectionError, type Exchange } from "./transport/exchange.js";
import { Link, type OwnConnection } from "./transport/link.js";

const NOT_MODIFIED = 304;
/** TCP's own probes find a dead connection, where silence means nothing. */
const KEEP_ALIVE_MS = 15_000;

export interface Answer<T> {
  readonly body: T;
  readonly etag: string | undefined;
}

/** Sends requests to one cluster: in turn, with credentials, and again when that is safe. */
export class Client {
  readonly calls = new Calls();
  readonly tuning: Tuning;
  readonly emit: Emit;
  /** Grows whenever a connection or the configuration is given up. */
  disconnections = 0;
  /** The context and the host that the configuration last named. */
  label: string | undefined;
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
      const { host } = new URL(connection.server);
      this.label = printable(connection.contextName ? `${connection.contextName} (${host})` : host);
      const onDisconnect = (): number => this.disconnections++;
      return (this.#link = new Link(connection, this.tuning.requestTimeoutMs, onDisconnect));
    });
  }

  async connection(signal: AbortSignal): Promise<Connection> {
    return (this.#link ?? (await this.#loading.join(signal))).connection;
  }

  /** Returns `cached` if the server answers that it has not changed. */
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

  /**
   * Gives a request a connection of its own, which lasts until `signal` aborts. So a stream that is
   * quiet, or is read slowly, holds up no other request. `begin` sends it and reads the answer's head.
   */
  streamAlone<T>(
    request: ApiRequest,
    signal: AbortSignal,
    begin: (connection: OwnConnection) => Promise<T>,
  ): Promise<T> {
    return this.#withRetries(request, signal, async () => {
      await request.guard?.(signal);
      const link = this.#link ?? (await this.#loading.join(signal));
      const own = await link.dialAlone({ ...request, headers: {}, body: undefined }, signal);
      const { socket, server } = own;
      const close = (): void => void socket.destroy();
      socket.ref().setKeepAlive(true, KEEP_ALIVE_MS).once("close", onAbort(signal, close));
      const { requestTimeoutMs } = this.tuning;
      const silence = (): void =>
        void socket.destroy(new Error(`it was silent for ${requestTimeoutMs} ms`));
      const timer = setTimeout(silence, requestTimeoutMs);
      try {
        return await untilAborted(begin(own), signal);
      } catch (error) {
        close();
        if (hasCode(error, "UNAUTHORIZED")) link.connection.credentials.reject(own.credentials);
        throw error instanceof KubewrightError ? error : new ConnectionError(server, "sent", error);
      } finally {
        clearTimeout(timer);
      }
    });
  }

  async queueCleared(signal: AbortSignal): Promise<void> {
    await this.#traffic.limiter.acquire(signal);
    this.#traffic.limiter.release();
  }

  /** Makes the next request read the configuration again. */
  forgetConfiguration(): void {
    this.#link?.retire();
    this.#link = undefined;
    this.disconnections++;
  }

  close(): void {
    this.calls.close();
    this.forgetConfiguration();
  }

  /** Makes one attempt. Resolves when the headers of a successful answer arrive. */
  async #open(
    request: ApiRequest,
    extraHeaders: Readonly<Record<string, string>>,
    silenceMs: number,
    signal: AbortSignal,
  ): Promise<Exchange> {
    if (request.guard) await request.guard(signal);
    const link = this.#link ?? (await this.#loading.join(signal));
    // Many large bodies may be due in one turn. A lock's renewal does not wait in line with them.
    if (request.body !== undefined && !request.urgent && isSliceOver()) await giveWay(signal);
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
      // A cluster that is still being made may get another address or other credentials.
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

type CallScope = Pick<Scope, "signal" | "detach">;

/** The calls that are running on one cluster. Each ends by its own options, or with the cluster. */
export class Calls {
  readonly #lifetime = openScope([]);
  /** Calls with the same signal and no timeout share one scope, because signals are slow to create. */
  readonly #shared = new Map<AbortSignal, { scope: Scope; calls: number }>();

  async run<T>(options: CallOptions, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = this.open(options.signal, timeoutOf(options));
    try {
      return await task(scope.signal);
    } finally {
      scope.detach();
    }
  }

  open(parent: AbortSignal | undefined, timeoutMs: number): CallScope {
    const scope =
      parent && timeoutMs === Infinity
        ? this.#share(parent)
        : openScope([this.#lifetime.signal, parent], timeoutMs);
    if (scope.signal.aborted) scope.detach();
    scope.signal.throwIfAborted();
    return scope;
  }

  /** Ends every call, and refuses later ones. */
  close(): void {
    const message = "The cluster was closed. Call connect() for a new one.";
    this.#lifetime.close(new KubewrightError("CLOSED", message));
  }

  #share(parent: AbortSignal): CallScope {
    const entry = this.#shared.get(parent) ?? {
      scope: openScope([this.#lifetime.signal, parent]),
      calls: 0,
    };
    this.#shared.set(parent, entry);
    entry.calls++;
    const detach = (): void => {
      if (--entry.calls > 0) return;
      this.#shared.delete(parent);
      entry.scope.detach();
    };
    return { signal: entry.scope.signal, detach };
  }
}
