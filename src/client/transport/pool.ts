import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { SharedTask } from "../../core/internal.js";
import { type Channel, ConnectionError, type WireRequest } from "./channel.js";
import { type Destination, dial } from "./dial.js";
import { Exchange } from "./exchange.js";
import { Http2Channel } from "./http2-channel.js";

/**
 * The connections to one server under one client certificate. HTTP/2 needs a second one only past
 * the server's limit on streams; HTTP/1.1 needs one for each request in flight.
 */
export class Pool {
  readonly destination: Destination;
  readonly #channels = new Set<Channel>();
  readonly #sharedDial = new SharedTask((signal) => this.#connect(signal));
  #mayMultiplex: boolean;
  #retired = false;

  constructor(destination: Destination) {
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

  /** Also the answer to silence: what killed one connection has most likely killed them all. */
  readonly #drain = (): void => {
    for (const channel of this.#channels) channel.retire();
    this.#channels.clear();
  };

  #channelWithRoom(): Channel | undefined {
    for (const channel of this.#channels) if (channel.hasRoom) return channel;
    return undefined;
  }

  async #connect(signal: AbortSignal): Promise<Channel> {
    const socket = await dial(this.destination, signal);
    const channel = await this.#openChannel(socket);
    if (!socket.destroyed) this.#channels.add(channel);
    socket.once("close", () => this.#channels.delete(channel));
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
