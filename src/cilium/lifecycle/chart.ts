import { isDeepStrictEqual } from "node:util";
import type { Run } from "../../apply/internal.js";
import {
  bulletList,
  hasCode,
  invalidOption,
  isRecord,
  KubewrightError,
  printable,
} from "../../core/internal.js";
import {
  budgetFor,
  type Chart,
  type ChartSource,
  formatVersion,
  type History,
  parseVersion,
  type RepositoryChart,
} from "../../helm/internal.js";
import { fieldAt, formatFieldPath, withField } from "../../manifest/internal.js";
import { hasOwnDefaults } from "../values/origins.js";
import { droppedLeaves, leavesOf, type ValuePath, type Values } from "../values/tree.js";
import type { CurrentRevision } from "./current.js";

export const DEFAULT_VERSION = "1.19.6";
const OFFICIAL_CHART = { repository: "https://helm.cilium.io", name: "cilium" };
const OLDEST_MINOR = 14n;
const UNTAGGED_OCI = /^(oci:\/\/.+)\/([^/:@]+)$/;

interface ChartRequest {
  readonly version?: string;
  readonly chart?: ChartSource;
}

/** Gives its canonical spelling. As for cilium-cli, `1.18` is 1.18.0 and not a range. */
export function checkVersion(version: unknown): string {
  const parsed = typeof version === "string" ? parseVersion(version) : undefined;
  if (!parsed) throw invalidOption("version", version, `one version, such as ${DEFAULT_VERSION}`);
  const canonical = formatVersion(parsed);
  if (isTooOld(canonical)) throw invalidOption("version", version, `1.${OLDEST_MINOR}.0 or later`);
  return canonical;
}

/**
 * Where the chart is, if the options pin it down. Otherwise the repository in which to look, where
 * the newest version would be the wrong default.
 */
export function locateChart(
  options: ChartRequest,
): { readonly source: ChartSource } | { readonly repository: RepositoryChart } {
  const { chart = OFFICIAL_CHART, version } = options;
  const repository = unversioned(chart);
  if (!repository) return { source: chart };
  return version ? { source: { ...repository, version: checkVersion(version) } } : { repository };
}

export function checkChart(chart: Chart, options: ChartRequest): Chart {
  const { metadata } = chart;
  const what = printable(`The chart is ${metadata.name} ${metadata.version}`);
  if (metadata.name !== "cilium" || isTooOld(metadata.version)) {
    const remedy = `Use Cilium's own chart, in version 1.${OLDEST_MINOR}.0 or later.`;
    throw new KubewrightError("INVALID_CHART", `${what}. ${remedy}`);
  }
  const wanted = options.version && checkVersion(options.version);
  if (wanted && wanted !== checkVersion(metadata.version)) {
    const message = `${what}, but the option version is ${wanted}. Leave out one of the two.`;
    throw new KubewrightError("INVALID_OPTION", message);
  }
  return chart;
}

function unversioned(chart: ChartSource): RepositoryChart | undefined {
  const given: unknown = typeof chart === "string" ? { url: chart } : chart;
  if (!isRecord(given)) return undefined;
  const { url, ...rest } = given;
  const [, repository, name] = (typeof url === "string" && UNTAGGED_OCI.exec(url)) || [];
  if (repository && name) return { ...rest, repository, name };
  return "repository" in given && given.version === undefined
    ? (chart as RepositoryChart)
    : undefined;
}

function isTooOld(text: string): boolean {
  const version = parseVersion(text);
  return !version || version.major < 1n || (version.major === 1n && version.minor < OLDEST_MINOR);
}

/*
 * `helm upgrade --reuse-values` copies the previous revision's values into the defaults of the
 * chart that it stores. There they would outlive their removal from the release.
 */

/** What an earlier revision stored. */
interface Past {
  readonly defaults: Values;
  readonly config: Values;
}

/** The stored chart, with its own defaults again for the values that `next` drops. */
export async function storedChartFor(
  { signal }: Run,
  { history, current }: { history: History; current: CurrentRevision },
  next: Values,
): Promise<Chart> {
  const chart = current.revision.chart();
  const dropped = droppedLeaves(current.config, next);
  if (dropped.length === 0 || hasOwnDefaults(current, chart.values)) return chart;

  const latest = current.revision.record.version;
  const pasts = await readPasts(history, latest, signal);
  const values = dropped.reduce((all, { path }) => withOwnDefault(all, path, pasts), chart.values);
  const doubtful = dropped.filter(({ path, value }) => holds(values, path, value));
  if (pasts.length < latest - 1 && doubtful.length > 0) {
    const paths = doubtful.map(({ path }) => printable(formatFieldPath(path)));
    throw new KubewrightError(
      "UNSAFE_CHANGE",
      "These values would leave the release and yet stay in force, if helm upgrade --reuse-values " +
        "copied them into the stored chart's defaults. Too little history is left to tell. Pass " +
        `version or chart, to start from a clean one.\n${bulletList(paths)}`,
    );
  }
  return { ...chart, values };
}

/** Undoes each copy that was made to `path`. `pasts` starts with the newest. */
export function withOwnDefault(defaults: Values, path: ValuePath, pasts: readonly Past[]): Values {
  let result = defaults;
  for (const [index, past] of pasts.entries()) {
    const value = fieldAt(result, path);
    if (holds(past.defaults, path, value)) continue;
    // Otherwise the chart itself has changed.
    if (fieldAt(past.config, path) === undefined || !holds(past.config, path, value)) break;
    if (!isCopyOf(past, pasts[index - 1]?.defaults ?? defaults)) break;
    // The copy may have made the maps around it too.
    const end = path.findIndex((_, i) => !isRecord(fieldAt(past.defaults, path.slice(0, i + 1))));
    const copied = end < 0 ? path : path.slice(0, end + 1);
    result = withField(result, copied, fieldAt(past.defaults, copied));
  }
  return result;
}

/** A new chart's default may happen to be the user's value, but such a chart changes others too. */
function isCopyOf(past: Past, defaults: Values): boolean {
  return leavesOf(defaults).every(
    ({ path, value }) =>
      isRecord(value) || holds(past.defaults, path, value) || holds(past.config, path, value),
  );
}

/** For operations, which remove only peers and overrides: a chart has no defaults for those. */
export function withoutRemoved(defaults: Values, before: Values, after: Values): Values {
  return Object.fromEntries(
    Object.entries(defaults).flatMap(([key, value]) => {
      if (!Object.hasOwn(before, key)) return [[key, value]];
      if (!Object.hasOwn(after, key)) return [];
      const [old, next] = [before[key], after[key]];
      const areTables = isRecord(value) && isRecord(old) && isRecord(next);
      return [[key, areTables ? withoutRemoved(value, old, next) : value]];
    }),
  );
}

/** The revisions before `latest`, newest first, as far back as they can be read. */
async function readPasts(history: History, latest: number, signal: AbortSignal): Promise<Past[]> {
  const pasts: Past[] = [];
  const budget = budgetFor(history.owner);
  try {
    for (let number = latest - 1; number > 0; number--) {
      const revision = await history.load(number, signal);
      if (!revision) break;
      const past = { defaults: revision.chart().values, config: revision.release().values };
      pasts.push(budget.keep(past, pasts.at(-1)));
    }
  } catch (error) {
    if (!hasCode(error, "UNREADABLE_RECORD", "INVALID_CHART")) throw error;
  }
  return pasts;
}

/** A null that is copied removes the default, so the two count as the same. */
function holds(values: Values, path: ValuePath, value: unknown): boolean {
  return isDeepStrictEqual(fieldAt(values, path) ?? null, value ?? null);
}
