import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export interface RawEvent<T> {
  readonly type: string;
  readonly object: T;
}

export interface RawRequest {
  /** A string is sent as it is; anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Record<string, string>;
}

export interface RawResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

/** The server answered with a status other than 2xx. */
export class RawError extends Error {
  readonly status: number;

  constructor(what: string, response: RawResponse) {
    super(`${what} answered ${response.status}: ${response.text}`);
    this.status = response.status;
  }
}

/** The least client that will do. It shares no code with the one that the cluster is to test. */
export class ApiClient {
  readonly #server: string;
  readonly #token: string;
  readonly #agent: Agent;

  constructor(server: string, ca: string, token: string) {
    this.#server = server;
    this.#token = token;
    // The timeout retires idle sockets long before the server closes them under a request.
    this.#agent = new Agent({ ca, keepAlive: true, maxSockets: 32, timeout: 10_000 });
  }

  /** The answer as it came, whatever its status. */
  async request(method: string, path: string, options: RawRequest = {}): Promise<RawResponse> {
    const response = await this.#open(method, path, options);
    const { statusCode = 0, headers } = response;
    return { status: statusCode, headers, text: await text(response) };
  }

  /** The answer's JSON. It throws unless the status is 2xx. */
  async send<T>(method: string, path: string, options?: RawRequest): Promise<T> {
    let response = await this.request(method, path, options);
    // A server that is still filling a new kind's cache asks its clients to come back.
    for (let attempt = 1; response.status === 429 && attempt < 100; attempt++) {
      await sleep(100);
      response = await this.request(method, path, options);
    }
    if (response.status >= 300) throw new RawError(`${method} ${path}`, response);
    return JSON.parse(response.text) as T;
  }

  /** One watch request, from the present state until the connection ends. */
  async *watch<T>(path: string): AsyncGenerator<RawEvent<T>> {
    const response = await this.#open("GET", `${path}${path.includes("?") ? "&" : "?"}watch=1`, {});
    try {
      for await (const line of createInterface({ input: response })) {
        yield JSON.parse(line) as RawEvent<T>;
      }
    } finally {
      response.destroy();
    }
  }

  /** Ends every connection, and with them the requests and watches under way. */
  disconnect(): void {
    this.#agent.destroy();
  }

  #open(method: string, path: string, options: RawRequest): Promise<IncomingMessage> {
    const { body = "" } = options;
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.#token}`,
      "user-agent": "test",
      "content-type": "application/json",
      "content-length": Buffer.byteLength(payload),
      ...options.headers,
    };
    return new Promise((resolve, reject) => {
      request(this.#server, { method, path, headers, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(payload);
    });
  }
}

/** Undefined on 404. */
export async function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof RawError && error.status === 404) return undefined;
    throw error;
  }
}
