import {
  isRecord,
  KubewrightError,
  type Parser,
  streamFailed,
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
  /** One buffer, since millions of tiny pieces would take far more memory than their bytes. */
  #kept = Buffer.alloc(0);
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
    const size = this.#size + bytes.length;
    if (size > MAX_KEPT_MIB * MIB) {
      throw new KubewrightError(
        "LIMIT_EXCEEDED",
        `The container wrote over ${MAX_KEPT_MIB} MiB, which is the limit for text. Pass a stream as ${this.#option}.`,
      );
    }
    if (size > this.#kept.length) {
      this.#kept = Buffer.concat([this.#kept], Math.min(2 * size, MAX_KEPT_MIB * MIB));
    }
    bytes.copy(this.#kept, this.#size);
    this.#size = size;
  }

  get text(): string {
    return this.#kept.toString("utf8", 0, this.#size);
  }
}
