import { Agent, request as httpRequest } from "node:http";
import type { Socket } from "node:net";
import {
  IDLE_TIMEOUT_MS,
  lengthHeader,
  type Channel,
  type Exchange,
  type WireRequest,
} from "./exchange.js";

export class Http1Channel implements Channel {
  readonly #socket: Socket;
  readonly #host: string;
  /** Node keeps a connection alive only through an agent. This one has a single socket. */
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1, timeout: IDLE_TIMEOUT_MS });
  #busy = false;
  #retired = false;

  constructor(socket: Socket, server: URL) {
    this.#socket = socket;
    this.#host = server.host;
    Object.assign(this.#agent, { createConnection: () => socket });
    socket.on("free", () => {
      this.#busy = false;
      if (this.#retired) this.retire();
    });
  }

  get hasRoom(): boolean {
    return !this.#busy && this.#socket.writable && this.#socket.readable;
  }

  send({ method, path, headers, body }: WireRequest, exchange: Exchange): () => void {
    const request = httpRequest({
      agent: this.#agent,
      method,
      path,
      headers: { host: this.#host, ...lengthHeader(body), ...headers },
    });
    this.#busy = true;
    const fail = (error: Error): void => exchange.onFailure("sent", error);
    request.on("error", fail).on("response", (response) => {
      exchange.onHead(Number(response.statusCode), response.headers);
      response
        .on("data", (chunk: Buffer) => exchange.onData(chunk))
        .on("end", () => exchange.onEnd())
        .on("error", fail);
    });
    request.end(body);
    return () => {
      request.destroy();
      this.#socket.destroy();
    };
  }

  retire(): void {
    this.#retired = true;
    if (!this.#busy) this.#socket.destroy();
  }
}
