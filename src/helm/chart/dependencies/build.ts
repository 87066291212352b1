// What `helm dependency build` would put in a folder's `charts/`, gathered in memory.
import { realpath } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { KubewrightError, printable } from "../../../core/internal.js";
import { parseConstraint } from "../../semver.js";
import { type Chart, type ChartDependency, invalidChart, meets } from "../chart.js";
import type { ChartLimits } from "../limits.js";
import { isAbsent } from "../saved/files.js";
import { findRepository, repositoryCalled } from "../saved/repositories.js";
import { isAddress, type RepositoryChart } from "../source.js";
import { lockedVersions } from "./lock.js";

/** The ways to get a chart from outside the folder. */
interface Supplier {
  readonly limits: ChartLimits;
  readonly onWarning: ((message: string) => void) | undefined;
  loadFolder(path: string): Promise<Chart>;
  download(source: RepositoryChart): Promise<Chart>;
}

interface Need {
  /** With the lock's version, if there is one. */
  readonly wanted: ChartDependency;
  /** The chart in `charts/` that will do. */
  readonly vendored: Chart | undefined;
}

const FILE = "file://";
const SAVED_NAME = /^(?:@|alias:)(.+)/;
const DOWNLOADS_AT_ONCE = 6;

/** `above` has the real paths of the folders that led to this one by `file://`. */
export async function withDependencies(
  chart: Chart,
  folder: string,
  supplier: Supplier,
  above: readonly string[] = [],
): Promise<Chart> {
  if (!chart.metadata.dependencies?.some(({ repository }) => repository !== "")) return chart;
  supplier.limits.checkDepth(above.length);
  const trail = [...above, await realpath(folder)];
  const needs = await needsOf(chart, folder);
  const supplied = await supplyAll(needs, folder, supplier, trail);
  checkDistinct(supplied, folder);
  const subcharts = arrange(chart.subcharts, needs, supplied);
  const entries = new Set(subcharts.map(archiveName));
  for (const entry of chart.subcharts.map(archiveName).filter((name) => !entries.has(name))) {
    const message = `${folder} has ${entry} in charts/, which its dependencies do not ask for.`;
    supplier.onWarning?.(`${printable(message)} It is not used.`);
  }
  return { ...chart, subcharts };
}

/** A lock that is out of date is refused, as by Helm, unless `charts/` makes it unnecessary. */
async function needsOf(chart: Chart, folder: string): Promise<Need[]> {
  const { dependencies = [], apiVersion } = chart.metadata;
  const unlocked = dependencies.map((each) => needFor(chart, each, undefined));
  if (!chart.lock) return unlocked;
  const isComplete = !unlocked.some(isUnmet);
  const resolved: ChartDependency[] = [];
  for (const dependency of dependencies) {
    const name = SAVED_NAME.exec(dependency.repository)?.[1];
    const saved = name && (await (isComplete ? findRepository(name) : repositoryCalled(name)));
    resolved.push(saved ? { ...dependency, repository: saved.url } : dependency);
  }
  const file = `${folder}/${apiVersion === "v1" ? "requirements" : "Chart"}.lock`;
  const versions = lockedVersions(chart, resolved, file);
  if (versions) return dependencies.map((each, index) => needFor(chart, each, versions[index]));
  if (isComplete) return unlocked;
  throw invalidChart(
    file,
    "is out of date with the chart's dependencies, so it cannot say which versions to fetch. " +
      'Run "helm dependency update", or delete it to take the newest in each range.',
  );
}

/** Helm replaces only archives, so the lock has no say over a folder in `charts/`. */
function needFor(
  { subcharts }: Chart,
  declared: ChartDependency,
  locked: string | undefined,
): Need {
  const wanted = { ...declared, version: locked ?? declared.version };
  const vendored = subcharts.find((subchart) =>
    declared.repository === "" || !hasRange(declared)
      ? subchart.metadata.name === declared.name
      : meets(subchart, subchart.folder === undefined ? wanted : declared),
  );
  return { wanted, vendored };
}

function isUnmet({ vendored }: Need): boolean {
  return vendored === undefined;
}

function hasRange({ version = "" }: ChartDependency): boolean {
  return parseConstraint(version) !== undefined;
}

/** Aliases of one chart share one download. */
async function supplyAll(
  needs: readonly Need[],
  folder: string,
  supplier: Supplier,
  trail: readonly string[],
): Promise<(Chart | undefined)[]> {
  const started = new Map<string, Promise<Chart | undefined>>();
  const supply = async (need: Need): Promise<Chart | undefined> => {
    const { name, version, repository } = need.wanted;
    const key = JSON.stringify([name, version, repository, isUnmet(need)]);
    if (!started.has(key)) started.set(key, supplyOne(need, folder, supplier, trail));
    try {
      return await started.get(key);
    } catch (error) {
      if (!(error instanceof KubewrightError)) throw error;
      throw error.amend({
        message: `${printable(`${folder} depends on ${name}.`)} ${error.message}`,
      });
    }
  };
  const supplied: (Chart | undefined)[] = [];
  for (let start = 0; start < needs.length; start += DOWNLOADS_AT_ONCE) {
    supplied.push(
      ...(await Promise.all(needs.slice(start, start + DOWNLOADS_AT_ONCE).map(supply))),
    );
  }
  return supplied;
}

/** Undefined if the copy in `charts/` stays. */
async function supplyOne(
  need: Need,
  folder: string,
  supplier: Supplier,
  trail: readonly string[],
): Promise<Chart | undefined> {
  const { name, version, repository } = need.wanted;
  // An archive of a neighbouring folder is stale as soon as that folder is edited.
  const mayBeStale = repository.startsWith(FILE) && need.vendored?.folder === undefined;
  if (need.vendored && !(mayBeStale && hasRange(need.wanted))) return undefined;
  if (repository === "")
    throw invalidChart(name, "has no repository. Give it one, or put it in charts/.");
  if (!hasRange(need.wanted)) {
    throw invalidChart(name, "has no valid version there. Give it one, or a range such as ^1.2.");
  }
  supplier.limits.admitDependency();
  if (repository.startsWith(FILE)) return fromFolder(need, folder, supplier, trail);
  if (!isAddress(repository) && !SAVED_NAME.test(repository)) {
    throw invalidChart(
      name,
      "has a repository that is not https://, http://, oci://, file:// or @name. " +
        'Correct it, or fill charts/ with "helm dependency build".',
    );
  }
  const chart = await supplier.download({ repository, name, version });
  if (meets(chart, need.wanted)) return chart;
  throw mismatch("Its download", chart, need.wanted, "Tell its publisher.");
}

async function fromFolder(
  { wanted, vendored }: Need,
  parent: string,
  supplier: Supplier,
  trail: readonly string[],
): Promise<Chart | undefined> {
  const folder = resolve(parent, wanted.repository.slice(FILE.length));
  const description = await realpath(resolve(folder, "Chart.yaml")).catch((error: unknown) => {
    if (!isAbsent(error)) throw error;
  });
  if (description === undefined) {
    if (vendored) return undefined;
    const message = `There is no chart at ${printable(folder)}. Correct the dependency's repository.`;
    throw new KubewrightError("CHART_NOT_FOUND", message);
  }
  const real = await realpath(folder);
  if (trail.includes(real)) {
    const cycle = printable([...trail.slice(trail.indexOf(real)), real].join(" -> "));
    throw invalidChart(folder, `depends on itself: ${cycle}. Remove one of these dependencies.`);
  }
  const chart = await supplier.loadFolder(folder);
  if (meets(chart, wanted)) return withDependencies(chart, folder, supplier, trail);
  if (vendored) return undefined;
  throw mismatch(folder, chart, wanted, 'Correct the dependency, or run "helm dependency update".');
}

function mismatch(what: string, found: Chart, wanted: ChartDependency, advice: string): Error {
  const { name, version } = found.metadata;
  const problem = `is ${name} ${version}, where ${wanted.name} ${wanted.version ?? ""} is wanted.`;
  return invalidChart(what, `${printable(problem)} ${advice}`);
}

/** A subchart is found by name and version alone, so one of two such charts would stand for both. */
function checkDistinct(supplied: readonly (Chart | undefined)[], folder: string): void {
  const contents = new Map<string, Chart>();
  for (const chart of supplied.filter((each) => each !== undefined)) {
    const twin = contents.get(archiveName(chart));
    if (twin && !isDeepStrictEqual({ ...twin, folder }, { ...chart, folder })) {
      const problem = `depends on two different charts that are both ${archiveName(chart)}.`;
      throw invalidChart(folder, `${printable(problem)} Give one another name or version.`);
    }
    contents.set(archiveName(chart), chart);
  }
}

/**
 * The subcharts, in the order of their entries in `charts/`. Other versions of what was fetched go.
 * If anything was missing, so does each archive that no dependency asks for, as Helm deletes it.
 */
function arrange(
  present: readonly Chart[],
  needs: readonly Need[],
  supplied: readonly (Chart | undefined)[],
): Chart[] {
  const entries = new Map<string, Chart>();
  const isRebuilt = needs.some(isUnmet);
  for (const chart of present) {
    const isUsed = needs.some(({ vendored }, index) => vendored === chart && !supplied[index]);
    const isReplaced = needs.some(
      ({ wanted }) => wanted.name === chart.metadata.name && wanted.repository !== "",
    );
    if (isUsed || !(isReplaced || (isRebuilt && chart.folder === undefined))) {
      entries.set(chart.folder === undefined ? archiveName(chart) : basename(chart.folder), chart);
    }
  }
  for (const chart of supplied) if (chart) entries.set(archiveName(chart), chart);
  return [...entries].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, chart]) => chart);
}

function archiveName({ metadata }: Chart): string {
  return `${metadata.name}-${metadata.version}.tgz`;
}
