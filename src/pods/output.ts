import {
  isRecord,
  KubewrightError,
  type Parser,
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

export function streamFailed(option: string, cause: unknown): KubewrightError {
  return new KubewrightError("ABORTED", `The stream that was given as ${option} failed.`, {
    cause,
  });
}
