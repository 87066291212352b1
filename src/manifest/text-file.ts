import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { abortError, KubewrightError, optionError } from "../core/internal.js";
import { MAX_TEXT_MIB, MIB } from "./limits.js";

/**
 * Reads a user's file. The file system's errors pass through with their `code`. No message of ours
 * names the file: the caller knows what it is for, and says so.
 */
export async function readTextFile(path: string, signal?: AbortSignal): Promise<string> {
  try {
    const stats = await stat(path);
    checkSize(stats.size);
    return textOfFile(await (stats.isFile() ? readFile(path, { signal }) : readPipe(path, signal)));
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  }
}

/** A pipe tells no size beforehand, and may never end. */
async function readPipe(path: string, signal: AbortSignal | undefined): Promise<Buffer> {
  const stream = createReadStream(path, { end: MAX_TEXT_MIB * MIB, signal });
  const bytes = Buffer.concat((await stream.toArray()) as Buffer[]);
  checkSize(bytes.length);
  return bytes;
}

function checkSize(bytes: number): void {
  if (bytes <= MAX_TEXT_MIB * MIB) return;
  throw new KubewrightError(
    "LIMIT_EXCEEDED",
    `The file is larger than ${MAX_TEXT_MIB} MiB, which is the limit. Split it.`,
  );
}

/** UTF-8 to text, without its byte order mark. */
export function textOfFile(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw optionError(
      "The file is not UTF-8: it may be UTF-16, in a Windows code page, or binary. Save it as UTF-8.",
    );
  }
}
