import { resolve } from "node:path";
import { type CallOptions, untilAborted, withDeadline } from "../core/deadline.js";
import { KubewrightError, messageOf } from "../core/error.js";
import type { KubeObject } from "../core/object.js";
import { printable } from "../core/text.js";
import { Bundle } from "./bundle.js";
import { findFiles, type Found, isMissing } from "./find-files.js";
import { readTextFile } from "./text-file.js";

/** Options of `readManifests`. */
export interface ReadOptions extends CallOptions {
  /** What relative paths start from. The default is the working directory. */
  readonly cwd?: string;
  /** Hears of what is odd but not wrong, such as a repeated key. */
  readonly onWarning?: (message: string) => void;
}

/** Enough to keep the disk busy, and far from any limit on open files. */
const FILES_AT_ONCE = 32;

/**
 * Reads files, folders and globs, in the order given. A folder stands for every `.yaml`, `.yml`
 * and `.json` file under it, sorted by name. Each object remembers its file and line.
 *
 * @throws `ManifestError`, which lists every problem in every file.
 */
export async function readManifests(
  paths: string | readonly string[],
  options: ReadOptions = {},
): Promise<KubeObject[]> {
  const list = [paths].flat();
  // An empty path is usually an unset variable, and would mean the whole working directory.
  if (list.length === 0 || list.some((path) => typeof path !== "string" || path === "")) {
    throw new KubewrightError(
      "INVALID_OPTION",
      "readManifests takes one or more paths or globs, each a string that is not empty.",
    );
  }
  // Errors name paths, and a manifest may be a Secret.
  if (list.some((path) => path.includes("\n"))) {
    throw new KubewrightError(
      "INVALID_OPTION",
      "readManifests takes paths, but was given lines of text. For text, use parseManifests.",
    );
  }
  const bundle = await withDeadline(options, (signal) =>
    untilAborted(readBundle(list, resolve(options.cwd ?? ""), signal), signal),
  );
  return bundle.finish((message) => options.onWarning?.(message));
}

async function readBundle(paths: string[], cwd: string, signal: AbortSignal): Promise<Bundle> {
  const found = await Promise.all(paths.map((path) => findFiles(path, cwd, signal)));
  const files = withoutRepeats(found.flat());
  const bundle = new Bundle();
  for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
    const batch = files.slice(start, start + FILES_AT_ONCE);
    for (const file of await Promise.all(batch.map((file) => load(file, signal)))) {
      signal.throwIfAborted();
      if ("text" in file) bundle.addText(file.text, { file: file.name });
      else bundle.addProblem({ message: printable(`${file.name}: ${explain(file.error, cwd)}`) });
    }
  }
  return bundle;
}

function withoutRepeats(files: readonly Found[]): Found[] {
  const seen = new Set<string>();
  return files.filter((file) => {
    const key = "realPath" in file ? file.realPath : file.name;
    return !seen.has(key) && seen.add(key);
  });
}

async function load(
  file: Found,
  signal: AbortSignal,
): Promise<{ name: string; text: string } | { name: string; error: unknown }> {
  if ("error" in file) return file;
  try {
    return { name: file.name, text: await readTextFile(file.realPath, signal) };
  } catch (error) {
    return { name: file.name, error };
  }
}

function explain(error: unknown, cwd: string): string {
  return isMissing(error)
    ? `There is no such file or folder. Relative paths start from ${cwd}.`
    : messageOf(error);
}
