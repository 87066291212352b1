import { readFile, stat } from "node:fs/promises";
import { abortError } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";
import { MAX_TEXT_MIB, MIB } from "./limits.js";

/**
 * Reads a user's file. The file system's errors pass through with their `code`. No message of ours
 * names the file: the caller knows what it is for, and says so.
 */
export async function readTextFile(path: string, signal?: AbortSignal): Promise<string> {
  if ((await stat(path)).size > MAX_TEXT_MIB * MIB) {
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `The file is larger than ${MAX_TEXT_MIB} MiB, which is the limit. Split it.`,
    );
  }
  try {
    return decodeText(await readFile(path, { signal }));
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  }
}

/** UTF-8 to text, without its byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new KubewrightError(
      "INVALID_OPTION",
      "The file is not UTF-8: it may be UTF-16, in a Windows code page, or binary. Save it as UTF-8.",
    );
  }
}
