import { TLSSocket } from "node:tls";
import { createWebSocketStream, WebSocket } from "ws";
import { type ApiRequest, ConnectionError, type OwnConnection } from "../client/internal.js";
import { abortError, type KubewrightError } from "../core/internal.js";
import { MIB } from "../manifest/internal.js";
import { type PodAccess, refusalOf } from "./access.js";

/** Only v5 can end one channel by itself. Every node refuses `none`. */
export type Protocol = "none" | "v4.channel.k8s.io" | "v5.channel.k8s.io";

export interface Frame {
  readonly channel: number;
  readonly bytes: Buffer;
}

const NORMAL_CLOSURE = 1000;
/** Load balancers drop a connection that is idle for a minute. */
const PING_MS = 20_000;
const LARGEST_SENT = 256 * 1024;
const LARGEST_RECEIVED = 32 * MIB;

/** Kubernetes' numbered channels in one WebSocket. They close when `signal` aborts. */
export class Channels {
  readonly #webSocket: WebSocket;
  readonly #messages: AsyncIterable<Buffer | string>;
  readonly #server: URL;
  readonly #signal: AbortSignal;
  #closeCode: number | undefined;

  static open(
    access: PodAccess,
    request: ApiRequest,
    protocol: Protocol,
    signal: AbortSignal,
  ): Promise<Channels> {
    return access.client.streamAlone(request, signal, async (own) => {
      const channels = new Channels(own, protocol, signal);
      await channels.#opened(request);
      return channels;
    });
  }

  private constructor(
    { socket, server, path, headers }: OwnConnection,
    protocol: Protocol,
    signal: AbortSignal,
  ) {
    this.#server = server;
    this.#signal = signal;
    // The socket has its TLS already, so the scheme is ws.
    this.#webSocket = new WebSocket(`ws://${server.hostname}${path}`, protocol, {
      createConnection: () => socket,
      headers: { ...headers, host: server.host },
      perMessageDeflate: false,
      maxPayload: LARGEST_RECEIVED,
      // A mask keeps proxies from misreading the bytes, which under TLS none can see. It is slow.
      ...(socket instanceof TLSSocket && { generateMask: (mask: Buffer) => void mask.fill(0) }),
    });
    this.#webSocket.once("close", (code) => (this.#closeCode = code));
    const stream = createWebSocketStream(this.#webSocket, { readableObjectMode: true });
    // `frames` throws the error, if anyone still reads.
    this.#messages = stream.on("error", () => undefined);
  }

  /** What the server sends, no faster than it is read. Throws unless the server ends it properly. */
  async *frames(): AsyncIterable<Frame> {
    try {
      for await (const message of this.#messages) {
        if (typeof message === "string") throw new Error("a frame was text, and not binary");
        if (message.length > 1) yield { channel: message.readUInt8(), bytes: message.subarray(1) };
      }
    } catch (error) {
      throw this.cut(error);
    }
    if (this.#closeCode !== NORMAL_CLOSURE) throw this.cut();
  }

  /** Resolves when the bytes have left, or with false if the connection has ended. */
  async send(channel: number, bytes: Uint8Array): Promise<boolean> {
    for (let start = 0; start < bytes.length; start += LARGEST_SENT) {
      const message = Buffer.concat([
        Buffer.of(channel),
        bytes.subarray(start, start + LARGEST_SENT),
      ]);
      if (await new Promise((resolve) => this.#webSocket.send(message, resolve))) return false;
    }
    return true;
  }

  /** Asks the server to end the connection, once it has read all that was sent. */
  close(): void {
    this.#webSocket.close(NORMAL_CLOSURE);
  }

  /** The error for a stream that ended too early. */
  cut(cause: unknown = "the stream was cut before its end"): KubewrightError {
    if (this.#signal.aborted) return abortError(this.#signal);
    return new ConnectionError(this.#server, "sent", cause);
  }

  async #opened(request: ApiRequest): Promise<void> {
    await new Promise((resolve, reject) => {
      this.#webSocket.once("open", resolve).once("error", reject);
      this.#webSocket.once("unexpected-response", (_, response) => {
        refusalOf(response, request).then(reject, reject);
      });
    });
    const pings = setInterval(() => this.#webSocket.ping(), PING_MS).unref();
    this.#webSocket.once("close", () => clearInterval(pings));
  }
}
