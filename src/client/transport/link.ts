import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { SharedTask } from "../../core/internal.js";
import type { Connection, Credentials } from "../config/connection.js";
import { type Destination, dial } from "./dial.js";
import { type Channel, ConnectionError, Exchange, type WireRequest } from "./exchange.js";
import { Http2Channel } from "./http2-channel.js";

const CONNECT_TIMEOUT_MS = 10_000;

/** A connection for one request, and what that request must send on it. */
export interface OwnConnection extends Pick<WireRequest, "path" | "headers"> {
  readonly socket: Socket;
  readonly server: URL;
  readonly credentials: Credentials;
}

/** The credentials and connections that belong to one reading of the configuration. */
export class Link {
  readonly connection: Connection;
  readonly #server: URL;
  readonly #pathPrefix: string;
  readonly #connectTimeoutMs: number;
  readonly #onDisconnect: () => void;
  #pool: Pool | undefined;
  #sending = 0;
  #retired = false;

  constructor(connection: Connection, requestTimeoutMs: number, onDisconnect: () => void) {
    this.#onDisconnect = onDisconnect;
    this.connection = connection;
    this.#server = new URL(connection.server);
    this.#pathPrefix = this.#server.pathname.replace(/\/+$/, "");
    this.#connectTimeoutMs = Math.min(CONNECT_TIMEOUT_MS, requestTimeoutMs);
  }

  /** Also returns the credentials that were used, in case the server refuses them. */
  async send(
    request: WireRequest,
    silenceMs: number,
    signal: AbortSignal,
  ): Promise<{ exchange: Exchange; credentials: Credentials }> {
    this.#sending++;
    try {
      const credentials = await this.connection.credentials.current(signal);
      const addressed = this.#address(request, credentials);
      const exchange = await this.#poolFor(credentials).send(addressed, silenceMs, signal);
      return { exchange, credentials };
    } finally {
      this.#sending--;
      if (this.#retired) this.retire();
    }
  }

  /** Opens an HTTP/1.1 connection that no other request will use. The caller closes it. */
  async dialAlone(request: WireRequest, signal: AbortSignal): Promise<OwnConnection> {
    this.#sending++;
    try {
      const credentials = await this.connection.credentials.current(signal);
      const socket = await dial({ ...this.#destination(credentials), http1Only: true }, signal);
      const { path, headers } = this.#address(request, credentials);
      return { socket, server: this.#server, path, headers, credentials };
    } finally {
      this.#sending--;
      if (this.#retired) this.retire();
    }
  }

  /** Closes the connections and credentials once the requests in flight have ended. */
  retire(): void {
    this.#retired = true;
    if (this.#sending > 0) return;
    this.#pool?.retire();
    this.connection.credentials.close();
  }

  #address(request: WireRequest, { authorization }: Credentials): WireRequest {
    const headers = { "user-agent": "kubewright", ...this.connection.headers, ...request.headers };
    if (authorization) headers.authorization = authorization;
    return { ...request, path: this.#pathPrefix + request.path, headers };
  }

  #destination({ clientCertificate }: Credentials): Destination {
    const { connection } = this;
    const connectTimeoutMs = this.#connectTimeoutMs;
    return { server: this.#server, connection, clientCertificate, connectTimeoutMs };
  }

  #poolFor(credentials: Credentials): Pool {
    const inUse = this.#pool?.destination.clientCertificate;
    if (this.#pool && inUse?.cert === credentials.clientCertificate?.cert) return this.#pool;
    this.#pool?.retire();
    this.#pool = new Pool(this.#destination(credentials), this.#onDisconnect);
    return this.#pool;
  }
}

/**
 * The connections to one server under one client certificate. HTTP/2 needs a second one only past
 * the server's limit on streams; HTTP/1.1 needs one for each request in flight.
 */
class Pool {
  readonly destination: Destination;
  readonly #channels = new Set<Channel>();
  readonly #sharedDial = new SharedTask((signal) => this.#connect(signal));
  readonly #onDisconnect: () => void;
  #mayMultiplex: boolean;
  #retired = false;

  constructor(destination: Destination, onDisconnect: () => void) {
    this.#onDisconnect = onDisconnect;
    this.destination = destination;
    this.#mayMultiplex = destination.server.protocol === "https:";
  }

  async send(request: WireRequest, silenceMs: number, signal: AbortSignal): Promise<Exchange> {
    const { server } = this.destination;
    let channel = this.#channelWithRoom();
    try {
      while (!channel) {
        const opened = await (this.#mayMultiplex
          ? this.#sharedDial.join(signal)
          : this.#connect(signal));
        if (!this.#channels.has(opened) && !this.#retired) {
          throw new ConnectionError(server, "connecting", "it closed the connection at once");
        }
        channel = this.#channelWithRoom();
      }
      signal.throwIfAborted();
      return new Exchange(channel, request, { server, signal, silenceMs, onSilence: this.#drain });
    } finally {
      if (this.#retired) this.#drain();
    }
  }

  /** Closes each connection once its requests have ended. */
  retire(): void {
    this.#retired = true;
    this.#drain();
  }

  /** Also runs when a request times out, because the other connections are probably dead too. */
  readonly #drain = (): void => {
    for (const channel of this.#channels) channel.retire();
    this.#channels.clear();
    this.#onDisconnect();
  };

  #channelWithRoom(): Channel | undefined {
    for (const channel of this.#channels) if (channel.hasRoom) return channel;
    return undefined;
  }

  async #connect(signal: AbortSignal): Promise<Channel> {
    const socket = await dial(this.destination, signal);
    const channel = await this.#openChannel(socket);
    if (!socket.destroyed) this.#channels.add(channel);
    socket.once("close", () => {
      if (this.#channels.delete(channel)) this.#onDisconnect();
    });
    if (signal.aborted) channel.retire();
    return channel;
  }

  async #openChannel(socket: Socket): Promise<Channel> {
    const { server } = this.destination;
    this.#mayMultiplex = socket instanceof TLSSocket && socket.alpnProtocol === "h2";
    if (this.#mayMultiplex) return new Http2Channel(socket, server);
    // Few servers need it, and node:http is slow to import.
    const { Http1Channel } = await import("./http1-channel.js");
    return new Http1Channel(socket, server);
  }
}
