import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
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
import { readArchive } from "./archive.js";
import { assembleChart } from "./assemble.js";
import { type Chart, invalidChart, missingDependencies } from "./chart.js";
import { withDependencies } from "./dependencies/build.js";
import { readFolder } from "./folder.js";
import { ChartLimits, MAX_CHART_BYTES } from "./limits.js";
import type { Session } from "./remote/server.js";
import { isAbsent } from "./saved/files.js";
import { findRepository } from "./saved/repositories.js";
import {
  CHART_HINTS,
  chartSource,
  type ChartSource,
  isLoaded,
  isUrl,
  type LocalChart,
  type RepositoryChart,
  type UrlChart,
} from "./source.js";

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
  const session: Session = { signal, onWarning, replies: new Map() };
  const expanded = await expandSource(source);
  if (isLoaded(expanded)) return expanded;
  if ("path" in expanded) return loadWithDependencies(expanded, session);
  return loadRemote(expanded, session);
}

const IN_REPOSITORY = /^([^./\\][^/\\]*)\/([\w.-]+)$/;

/**
 * Spells out what a string stands for. As in Helm, `repo/chart` is a path if there is such a path.
 * @internal
 */
export async function expandSource(source: ChartSource): Promise<Exclude<ChartSource, string>> {
  if (typeof source !== "string") return source;
  if (isUrl(source)) return { url: source };
  const [, repository, name] = IN_REPOSITORY.exec(source) ?? [];
  if (repository === undefined || name === undefined) return { path: source };
  const isSaved =
    (await stat(source).then(() => false, isAbsent)) && (await findRepository(repository));
  return isSaved ? { repository, name } : { path: source };
}

function loadWithDependencies({ path, ...options }: LocalChart, session: Session): Promise<Chart> {
  const { signal, onWarning } = session;
  return loadLocal(path, signal, (chart, limits) =>
    withDependencies(chart, path, {
      limits,
      onWarning,
      loadFolder: (folder) => loadFolder(folder, limits, signal),
      download: (dependency) => loadRemote({ ...options, ...dependency }, session, limits),
    }),
  );
}

/**
 * Reads a folder or an archive. Without `complete` it reads nothing else, as `helm template` does.
 * @internal
 */
export async function loadLocal(
  path: string,
  signal: AbortSignal,
  complete?: (folder: Chart, limits: ChartLimits) => Promise<Chart>,
): Promise<Chart> {
  const limits = new ChartLimits(path);
  try {
    const info = await stat(path);
    if (info.isDirectory()) {
      const chart = await loadFolder(path, limits, signal);
      return checkComplete(complete ? await complete(chart, limits) : chart, path);
    }
    if (!info.isFile()) throw invalidChart(path, "is neither a folder nor an archive.");
    if (info.size > MAX_CHART_BYTES) throw limits.tooLarge();
    const archive = await readFile(path, { signal });
    return checkComplete(await loadArchive(archive, path, limits, signal), path);
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    throw error instanceof KubewrightError ? error : unreadable(path, error);
  }
}

/** `parentLimits` are those of the chart that depends on this one, if any does. */
async function loadRemote(
  source: RepositoryChart | UrlChart,
  session: Session,
  parentLimits?: ChartLimits,
): Promise<Chart> {
  const { withArchive } = await import("./remote/download.js");
  return withArchive(source, session, async (archive, where) => {
    const limits = parentLimits ?? new ChartLimits(where);
    const chart = await loadArchive(archive, where, limits, session.signal);
    return parentLimits ? chart : checkComplete(chart, where);
  });
}

async function loadFolder(where: string, limits: ChartLimits, signal: AbortSignal): Promise<Chart> {
  const files = await readFolder(where, limits, signal);
  return assembleChart(files, { where, isFolder: true }, limits, signal);
}

async function loadArchive(
  archive: Buffer,
  where: string,
  limits: ChartLimits,
  signal: AbortSignal,
): Promise<Chart> {
  const files = await readArchive(archive, where, limits, signal);
  return assembleChart(files, { where, isFolder: false }, limits, signal);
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
        "repository, give { repository, name, version } with the repository's URL, or run " +
        "helm repo add.",
      { cause },
    );
  }
  return new KubewrightError(
    "INVALID_CHART",
    printable(`The chart ${path} cannot be read (${messageOf(cause)}). Check that file.`),
    { cause },
  );
}
