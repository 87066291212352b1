import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import {
  abortError,
  CALL_OPTIONS,
  type CallOptions,
  isRecord,
  KubewrightError,
  messageOf,
  parseOptions,
  printable,
  withDeadline,
} from "../../core/internal.js";
import { assembleChart, readArchive } from "./assemble.js";
import { type Chart, type ChartFile, invalidChart, missingDependencies } from "./chart.js";
import { compileGlob, LONGEST_GLOB } from "./glob.js";
import { ChartLimits, MAX_CHART_BYTES } from "./limits.js";
import { CHART_HINTS, chartSource, type ChartSource, isLoaded, isUrl } from "./source.js";

/**
 * Reads a chart, downloading it if need be. The result can be given as `chart` any number of
 * times, which saves reading and parsing it again.
 */
export async function loadChart(source: ChartSource, options?: CallOptions): Promise<Chart> {
  const chart = chartSource(source, "chart");
  const call = parseOptions("loadChart", options, CALL_OPTIONS, { hints: CHART_HINTS });
  return withDeadline(call, (signal) => readChart(chart, signal));
}

/**
 * `loadChart` for a source that is parsed already.
 * @internal
 */
export async function readChart(
  source: ChartSource,
  signal: AbortSignal,
  onWarning?: (message: string) => void,
): Promise<Chart> {
  if (typeof source === "string") {
    return isUrl(source)
      ? readChart({ url: source }, signal, onWarning)
      : loadLocal(source, signal);
  }
  if (isLoaded(source)) return source;
  const { withArchive } = await import("./remote/download.js");
  return withArchive(source, { signal, onWarning }, loadArchive);
}

async function loadLocal(path: string, signal: AbortSignal): Promise<Chart> {
  const limits = new ChartLimits(path);
  try {
    const info = await stat(path);
    if (info.isDirectory()) {
      const files = await readFolder(path, limits, signal);
      const chart = await assembleChart(files, { where: path, isFolder: true }, limits);
      return checkComplete(chart, path);
    }
    if (!info.isFile()) throw invalidChart(path, "is neither a folder nor an archive.");
    if (info.size > MAX_CHART_BYTES) throw limits.tooLarge();
    return await loadArchive(await readFile(path, { signal }), path);
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    throw error instanceof KubewrightError ? error : unreadable(path, error);
  }
}

async function loadArchive(archive: Buffer, where: string): Promise<Chart> {
  const limits = new ChartLimits(where);
  const files = await readArchive(archive, where, limits);
  return checkComplete(await assembleChart(files, { where, isFolder: false }, limits), where);
}

/** Checks the chart's own dependencies. Those of subcharts are checked at render, if enabled. */
function checkComplete(chart: Chart, where: string): Chart {
  const present = new Set(chart.subcharts.map(({ metadata }) => metadata.name));
  const wanted = new Set(chart.metadata.dependencies?.map(({ name }) => name));
  const missing = [...wanted].filter((name) => !present.has(name));
  if (missing.length > 0) throw missingDependencies(where, missing);
  return chart;
}

function unreadable(path: string, cause: unknown): KubewrightError {
  if (isRecord(cause) && cause.code === "ENOENT" && cause.syscall === "stat") {
    return new KubewrightError(
      "CHART_NOT_FOUND",
      `There is no chart at ${printable(resolve(path))}. Correct the path or, for a chart in a ` +
        "repository, give { repository, name, version } with the repository's URL.",
      { cause },
    );
  }
  return new KubewrightError(
    "INVALID_CHART",
    printable(`The chart ${path} cannot be read (${messageOf(cause)}). Check that file.`),
    { cause },
  );
}

const IGNORE_FILE = ".helmignore";
/** Enough to keep the disk busy, and far under any limit on open files. */
const READS_AT_ONCE = 32;

/** The files of a chart's folder, without those that `.helmignore` names. */
async function readFolder(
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
  const rules = [...text.split(/\r\n?|\n/), HIDDEN_TEMPLATES].flatMap((raw, index): IsIgnored[] => {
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
