import {
  abortError,
  isRecord,
  KubewrightError,
  messageOf,
  printable,
} from "../../core/internal.js";
import { readTextFile } from "../../manifest/internal.js";

/** A file's text, or undefined if it is missing or blank: its writer may not have finished. */
export async function readIfWritten(
  path: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  try {
    const text = await readTextFile(path, signal);
    return text.trim() === "" ? undefined : text;
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    if (isRecord(error) && error.code === "ENOENT") return undefined;
    // Node's message repeats the path, so only its code is shown.
    const isSystemError = isRecord(error) && "syscall" in error;
    const reason = isSystemError ? String(error.code) : messageOf(error);
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      `Cannot read ${describePath(path)} (${printable(reason)}). It must be a readable text file.`,
    );
  }
}

/** Kubeconfig text and keys get pasted where their path belongs, and must not be echoed. */
export function describePath(path: string): string {
  const isContent = /[\n{]|-----BEGIN|LS0tLS1CRUdJTi|eyJ[\w-]+\.|[\w+=]{100}/.test(path);
  return isContent ? "a path that looks like a file's content" : printable(path);
}
