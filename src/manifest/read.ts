import { readlink } from "node:fs/promises";
import { resolve } from "node:path";
import {
  CALL_OPTIONS,
  callback,
  type CallOptions,
  didYouMean,
  type KubeObject,
  KubewrightError,
  messageOf,
  nonEmptyString,
  parseOptions,
  printable,
  type Table,
  untilAborted,
  withDeadline,
} from "../core/internal.js";
import { Bundle } from "./bundle.js";
import { findFiles, type Found } from "./find-files.js";
import { isMissing } from "./glob.js";
import { readTextFile } from "./text-file.js";

/** Options of `readManifests`. */
export interface ReadOptions extends CallOptions {
  /** What relative paths start from. The default is the working directory. */
  readonly cwd?: string;
  /** Hears of what is odd but not wrong, such as a repeated key. */
  readonly onWarning?: (message: string) => void;
}

const READ_OPTIONS: Table<ReadOptions> = {
  ...CALL_OPTIONS,
  cwd: nonEmptyString,
  onWarning: callback(),
};

const READ_HINTS: Readonly<Record<string, string>> = {
  recursive: "A folder is always read with its subfolders. For one level, pass folder/*.yaml.",
  namespace: "Pass namespace to apply.",
  timeout: didYouMean("timeoutMs"),
};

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
  const {
    cwd = "",
    onWarning,
    ...call
  } = parseOptions("readManifests", options, READ_OPTIONS, { hints: READ_HINTS });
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
  const bundle = await withDeadline(call, (signal) =>
    untilAborted(readBundle(list, resolve(cwd), signal), signal),
  );
  return bundle.finish((message) => onWarning?.(message));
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
      else bundle.addProblem({ message: printable(`${file.name}: ${await explain(file, cwd)}`) });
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

async function explain(
  { name, error }: { name: string; error: unknown },
  cwd: string,
): Promise<string> {
  const { code } = error as NodeJS.ErrnoException;
  if (code === "ELOOP") return "The link leads in a circle. Mend it or remove it.";
  if (code === "EACCES") return "This user may not read it. Grant the right, or leave it out.";
  if (!isMissing(error)) return messageOf(error);
  const target = await readlink(resolve(cwd, name)).catch(() => undefined);
  return target === undefined
    ? `There is no such file or folder. Relative paths start from ${cwd}.`
    : `The link leads to ${target}, which is missing. Restore that, or remove the link.`;
}
