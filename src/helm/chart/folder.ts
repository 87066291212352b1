import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, posix, relative, sep } from "node:path";
import { printable } from "../../core/internal.js";
import { type ChartFile, invalidChart } from "./chart.js";
import { compileGlob, LONGEST_GLOB } from "./glob.js";
import type { ChartLimits } from "./limits.js";

const IGNORE_FILE = ".helmignore";
/** Enough to keep the disk busy, and far under any limit on open files. */
const READS_AT_ONCE = 32;
/** Each is tried on every file. */
const MOST_PATTERNS = 1000;

/** The files of a chart's folder, without those that `.helmignore` names. */
export async function readFolder(
  folder: string,
  limits: ChartLimits,
  signal: AbortSignal,
): Promise<ChartFile[]> {
  const root = await realpath(folder);
  const topLevel = await readdir(root);
  if (!topLevel.includes("Chart.yaml")) {
    throw invalidChart(folder, "has no Chart.yaml. Name the folder that holds that file.");
  }
  const refuse = (name: string, problem: string): Error =>
    invalidChart(folder, `holds ${printable(name)}, ${problem}, or list it in ${IGNORE_FILE}.`);

  /** The names of the files at or under `name`. */
  const find = async (name: string, isIgnored: IsIgnored, above: string[]): Promise<string[]> => {
    signal.throwIfAborted();
    const target = await realpath(join(root, name)).catch((error: unknown) => {
      if (!isIgnored(name, false)) throw error;
    });
    if (target === undefined) return [];
    const info = await stat(target);
    if (isIgnored(name, info.isDirectory())) return [];
    if (isOutside(root, target)) {
      throw refuse(name, "a link that leads out of the chart. Copy its target in");
    }
    if (above.includes(target)) throw refuse(name, "a link to a folder above it. Remove it");
    limits.admit(name, info.size);
    if (info.isDirectory()) {
      const children = (await readdir(target)).map((child) => `${name}/${child}`);
      return findAll(children, isIgnored, [...above, target]);
    }
    if (!info.isFile()) throw refuse(name, "which is not a regular file. Remove it");
    limits.spendBytes(info.size);
    return [name];
  };
  const findAll = async (
    names: string[],
    isIgnored: IsIgnored,
    above: string[],
  ): Promise<string[]> =>
    (await Promise.all(names.sort().map((name) => find(name, isIgnored, above)))).flat();
  const read = async (name: string): Promise<ChartFile> => ({
    name,
    data: await readFile(join(root, name), { signal }),
  });

  const hasRules =
    topLevel.includes(IGNORE_FILE) &&
    (await find(IGNORE_FILE, () => false, [root])).includes(IGNORE_FILE);
  const rules = hasRules ? (await read(IGNORE_FILE)).data.toString() : "";
  const names = await findAll(topLevel, parseIgnore(rules, join(folder, IGNORE_FILE)), [root]);
  const files: ChartFile[] = [];
  for (let start = 0; start < names.length; start += READS_AT_ONCE) {
    files.push(...(await Promise.all(names.slice(start, start + READS_AT_ONCE).map(read))));
  }
  return files;
}

function isOutside(root: string, path: string): boolean {
  const way = relative(root, path);
  return way.split(sep)[0] === ".." || isAbsolute(way);
}

type IsIgnored = (path: string, isFolder: boolean) => boolean;

const HIDDEN_TEMPLATES = "templates/.?*";

/** Reads a `.helmignore`. Unlike in Git, `!pattern` ignores all that does not match. */
function parseIgnore(text: string, file: string): IsIgnored {
  const lines = text.split(/\r\n?|\n/);
  if (lines.filter((line) => /^\s*[^\s#]/.test(line)).length > MOST_PATTERNS) {
    throw invalidChart(
      file,
      `has over ${MOST_PATTERNS} patterns, which is the limit. Use wildcards.`,
    );
  }
  const rules = [...lines, HIDDEN_TEMPLATES].flatMap((raw, index): IsIgnored[] => {
    const line = raw.trim();
    if (line === "" || line.startsWith("#")) return [];
    const pattern = line.replace(/^!|\/$/g, "");
    const glob = pattern.replace(/^\//, "");
    if (glob.length > LONGEST_GLOB) {
      const problem = `has a pattern of over ${LONGEST_GLOB} characters, which is the limit. Shorten it.`;
      throw invalidChart(file, problem, index + 1);
    }
    const matches = compileGlob(glob, "ignore");
    if (!matches) {
      const problem = 'has a malformed pattern. Close each "[", and use "*" in place of "**".';
      throw invalidChart(file, problem, index + 1);
    }
    const applies: IsIgnored = (path, isFolder) =>
      (isFolder || !line.endsWith("/")) &&
      matches(pattern.includes("/") ? path : posix.basename(path));
    return [(path, isFolder) => applies(path, isFolder) !== line.startsWith("!")];
  });
  return (path, isFolder) => rules.some((rule) => rule(path, isFolder));
}
