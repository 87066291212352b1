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
import { assembleChart, readArchive } from "./assemble.js";
import { type Chart, invalidChart, missingDependencies } from "./chart.js";
import { readFolder } from "./folder.js";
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
      return checkComplete(
        await assembleChart(files, { where: path, isFolder: true }, limits),
        path,
      );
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
