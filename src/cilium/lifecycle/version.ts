import { invalidOption, isRecord, KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  type ChartSource,
  formatVersion,
  parseVersion,
  type RepositoryChart,
} from "../../helm/internal.js";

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
