import { connect, constants, type ClientHttp2Session, type Settings } from "node:http2";
import type { Socket } from "node:net";
import {
  IDLE_TIMEOUT_MS,
  lengthHeader,
  type Channel,
  type Exchange,
  type WireRequest,
} from "./exchange.js";

/** With the default of 64 KiB, a distant server would send one window per round trip. */
const STREAM_WINDOW_BYTES = 16 * 2 ** 20;
const SESSION_WINDOW_BYTES = 64 * 2 ** 20;
/** Node refuses streams past 10 MB of buffers, which a few large CRDs in flight exceed. */
const SESSION_MEMORY_MB = 4096;
/** The least that RFC 9113 advises a server to allow. It holds until the server has spoken. */
const ASSUMED_STREAM_LIMIT = 100;
const HEARTBEAT_MS = 5_000;
const BEATS_UNTIL_DEAD = 3;

export class Http2Channel implements Channel {
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  #streams = 0;
  #streamLimit = ASSUMED_STREAM_LIMIT;
  #retired = false;
  #failure: unknown;
  #bytesRead = 0;
  #quietBeats = 0;

  constructor(socket: Socket, server: URL) {
    this.#socket = socket;
    this.#session = connect(server.origin, {
      createConnection: () => socket,
      maxSessionMemory: SESSION_MEMORY_MB,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
    });
    this.#session
      .on("connect", () => {
        if (!this.#session.destroyed) this.#session.setLocalWindowSize(SESSION_WINDOW_BYTES);
      })
      .on("remoteSettings", ({ maxConcurrentStreams = Infinity }: Settings) => {
        this.#streamLimit = Math.max(1, maxConcurrentStreams);
      })
      .on("goaway", () => this.retire())
      .on("error", (error: Error) => this.#destroy(error));
    const heartbeat = setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
    socket.once("close", () => clearInterval(heartbeat));
  }

  get hasRoom(): boolean {
    const isOpen = !this.#retired && !this.#session.closed && !this.#session.destroyed;
    return isOpen && this.#streams < this.#streamLimit;
  }

  send({ method, path, headers, body }: WireRequest, exchange: Exchange): () => void {
    const stream = this.#session.request(
      { ":method": method, ":path": path, ...lengthHeader(body), ...headers },
      { endStream: body === undefined },
    );
    if (this.#streams++ === 0) this.#quietBeats = 0;
    let answered = false;
    let failure: unknown;
    let holdsSlot = true;
    const leaveSlot = (): void => {
      if (holdsSlot) this.#streams--;
      holdsSlot = false;
    };
    stream
      .on("response", (head) => {
        answered = true;
        exchange.onHead(Number(head[":status"]), head);
      })
      .on("data", (chunk: Buffer) => exchange.onData(chunk))
      .on("end", () => {
        // Node also ends a stream that was reset or lost its connection.
        if (!answered || stream.rstCode || this.#session.destroyed) return;
        // "close" comes after the next request has looked for room, and it would dial again.
        if (stream.writableFinished) leaveSlot();
        exchange.onEnd();
        // The server may answer without reading all of the body.
        if (!stream.writableFinished) stream.close();
      })
      .on("error", (error: Error) => (failure = error))
      .on("close", () => {
        leaveSlot();
        const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
        exchange.onFailure(
          refused ? "refused" : "sent",
          this.#failure ?? failure ?? "it was closed before the answer was complete",
        );
        if (this.#retired) this.retire();
      });
    if (body !== undefined) stream.end(body);
    return () => {
      stream.close(constants.NGHTTP2_CANCEL);
      // Closing waits for the body to be written, which on a dead connection it never is.
      stream.destroy();
    };
  }

  retire(): void {
    this.#retired = true;
    if (this.#streams === 0) this.#destroy(undefined);
  }

  /** Closes the connection if no byte arrives for several beats, even after a ping. */
  #beat(): void {
    const { bytesRead } = this.#socket;
    this.#quietBeats = bytesRead === this.#bytesRead ? this.#quietBeats + 1 : 0;
    this.#bytesRead = bytesRead;
    if (this.#streams === 0) {
      if (this.#quietBeats * HEARTBEAT_MS >= IDLE_TIMEOUT_MS) this.retire();
    } else if (this.#quietBeats >= BEATS_UNTIL_DEAD) {
      this.#destroy("it stopped answering pings");
    } else if (this.#quietBeats > 0 && !this.#session.destroyed) {
      this.#session.ping(() => undefined);
    }
  }

  #destroy(failure: unknown): void {
    this.#retired = true;
    this.#failure ??= failure;
    this.#session.destroy();
    this.#socket.destroy();
  }
}
