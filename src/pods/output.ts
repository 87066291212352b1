import { EventEmitter } from "node:events";
import {
  isRecord,
  KubewrightError,
  messageOf,
  onAbort,
  type Parser,
  printable,
  type Scope,
  untilAborted,
  wrongType,
} from "../core/internal.js";
import { MIB } from "../manifest/internal.js";

export const MAX_KEPT_MIB = 64;

export const writable: Parser<NodeJS.WritableStream> = (value, name) => {
  if (!isRecord(value) || typeof value.write !== "function") {
    throw wrongType(name, value, "a writable stream of Node's");
  }
  return value as unknown as NodeJS.WritableStream;
};

/** Where a container's bytes go: to the caller's stream, or else into text. */
export class Output {
  readonly #option: string;
  readonly #stream: NodeJS.WritableStream | undefined;
  readonly #kept: Buffer[] = [];
  #size = 0;

  constructor(option: string, stream: NodeJS.WritableStream | undefined) {
    this.#option = option;
    this.#stream = stream;
  }

  /** Resolves when the stream has taken the bytes, so that a slow reader slows the container. */
  async write(bytes: Buffer, signal: AbortSignal): Promise<void> {
    const stream = this.#stream;
    if (stream) {
      const written = new Promise<void>((resolve, reject) => {
        stream.write(bytes, (error) =>
          error ? reject(streamFailed(this.#option, error)) : resolve(),
        );
      });
      return untilAborted(written, signal);
    }
    this.#size += bytes.length;
    if (this.#size > MAX_KEPT_MIB * MIB) {
      throw new KubewrightError(
        "LIMIT_EXCEEDED",
        `The container wrote over ${MAX_KEPT_MIB} MiB, which is the limit for text. Pass a stream as ${this.#option}.`,
      );
    }
    this.#kept.push(bytes);
  }

  get text(): string {
    return Buffer.concat(this.#kept).toString();
  }
}

/** Until the scope ends, a failure of one of the caller's streams ends it, and not the process. */
export function watchStreams(scope: Scope, streams: Readonly<Record<string, unknown>>): void {
  for (const [option, stream] of Object.entries(streams)) {
    if (!(stream instanceof EventEmitter)) continue;
    const fail = (error: unknown): void => scope.close(streamFailed(option, error));
    // Many calls may share one stream, such as process.stdout, and Node would warn of a leak.
    const room = stream.getMaxListeners() === 0 ? 0 : 1;
    stream.setMaxListeners(stream.getMaxListeners() + room).once("error", fail);
    onAbort(scope.signal, () => {
      stream.setMaxListeners(stream.getMaxListeners() - room);
      // A file reports a failed write first, and emits the error only once it has closed.
      if (!("errored" in stream && stream.errored)) stream.off("error", fail);
    });
  }
}

export function streamFailed(option: string, cause: unknown): KubewrightError {
  const message = `The stream that was given as ${option} failed: ${printable(messageOf(cause))}`;
  return new KubewrightError("ABORTED", message, { cause });
}
