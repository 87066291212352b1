import { lacksCluster } from "../../apply/plan/preview.js";
import type { Run } from "../../apply/run.js";
import { bulletList } from "../../core/text.js";
import type { Chart } from "../../helm/chart/chart.js";
import { readChart } from "../../helm/chart/load.js";
import type { ChartSource } from "../../helm/chart/source.js";
import type { History } from "../../helm/release/history.js";
import { reuseValues } from "../../helm/values/coalesce.js";
import { type Layer, layerFromObject, layerToObject } from "../../helm/values/layer.js";
import { formatFieldPath } from "../../manifest/field-path.js";
import { gatherFacts } from "../detect/cluster-facts.js";
import { decide, type Decision } from "../detect/decide.js";
import type { CiliumInputs, CiliumValuesOptions } from "../options.js";
import type { Flavor } from "../values/flavor.js";
import { type Labels, recall, remember, rememberEdit } from "../values/memory.js";
import { readStated } from "../values/stated.js";
import { droppedLeaves, leavesOf, type Values } from "../values/tree.js";
import { unknownKeyWarnings } from "./spelling.js";
import { readLasting, required, type Site, type Standing } from "./standing.js";
import { storedChartFor } from "./stored-chart.js";
import { checkChart, DEFAULT_VERSION, locateChart } from "./version.js";

/** The next revision of a release, before it is rendered. */
export interface Proposal {
  /** Undefined if there is no cluster yet. */
  readonly basis: History | undefined;
  readonly standing: Standing | undefined;
  readonly chart: Chart;
  readonly layer: Layer;
  readonly labels: Labels;
  /** Present if the values were chosen for the cluster, as an install does. */
  readonly flavor?: Flavor;
  /** Set by `hubble`, `config` and `mesh`, which name each setting and see to their own restarts. */
  readonly isOperation?: boolean;
}

type Found = Pick<Proposal, "basis" | "standing">;

/** The values of a declarative install. It needs no chart. */
export async function proposeValues(
  run: Run,
  options: CiliumValuesOptions,
  reading: Promise<Found>,
  isOffline = false,
): Promise<Decision & { stated: Values }> {
  const { cluster, signal } = run;
  const [{ standing }, gathered, stated] = await Promise.all([
    reading,
    isOffline ? undefined : gatherFacts(cluster, options.facts ?? {}, signal),
    readStated(options, signal),
  ]);
  const memory = standing && recall(standing);
  const decision = await decide({ gathered, stated, memory }, options, signal);
  warn(run, decision.explained.warnings);
  return { ...decision, stated: layerToObject(stated) };
}

export async function proposeInstall(
  site: Site,
  run: Run,
  options: CiliumValuesOptions,
): Promise<Proposal> {
  const isOffline = await lacksCluster(run);
  const reading: Promise<Found> = isOffline
    ? Promise.resolve({ basis: undefined, standing: undefined })
    : readLasting(site, run.signal);
  const [found, { explained, layer, stated }, chartFor] = await Promise.all([
    reading,
    proposeValues(run, options, reading, isOffline),
    findChart(run, options, reading),
  ]);
  const { standing } = found;
  const { flavor, values } = explained;
  const chart = await chartFor(values);
  warn(run, unknownKeyWarnings(stated, chart));
  if (standing && !recall(standing).flavor) warn(run, takeoverWarnings(standing.config, values));
  const labels = remember(flavor, leavesOf(stated), standing?.labels);
  return { ...found, chart, layer, labels, flavor };
}

export async function proposeUpgrade(
  site: Site,
  run: Run,
  options: CiliumInputs,
): Promise<Proposal> {
  const reading = readLasting(site, run.signal).then(({ basis, standing }) => ({
    basis,
    standing: required(standing, site),
  }));
  const [found, given, chartFor] = await Promise.all([
    reading,
    readStated(options, run.signal),
    findChart(run, options, reading),
  ]);
  const { config } = found.standing;
  const stated = layerToObject(given);
  const layer = reuseValues(layerFromObject(config), given);
  const values = layerToObject(layer);
  const chart = await chartFor(values);
  warn(run, unknownKeyWarnings(stated, chart));
  const labels = rememberEdit(found.standing, values, stated);
  return { ...found, chart, layer, labels };
}

/**
 * Waits for the release only if the choice of chart depends on it. A named chart is loaded at once,
 * but the stored one can be made ready only once the new values are known.
 */
async function findChart(
  run: Run,
  options: CiliumInputs,
  reading: Promise<Found>,
): Promise<(values: Values) => Promise<Chart>> {
  const load = async (source: ChartSource): Promise<() => Promise<Chart>> => {
    const chart = checkChart(await readChart(source, run.signal), options);
    return () => Promise.resolve(chart);
  };
  const located = locateChart(options);
  if ("source" in located) return load(located.source);
  const { basis, standing } = await reading;
  if (!basis || !standing || options.chart !== undefined) {
    return load({ ...located.repository, version: standing?.version ?? DEFAULT_VERSION });
  }
  return async (values) =>
    checkChart(await storedChartFor(run, { basis, standing }, values), options);
}

function takeoverWarnings(stored: Values, next: Values): string[] {
  const dropped = droppedLeaves(stored, next).map(({ path }) => formatFieldPath(path));
  if (dropped.length === 0) return [];
  return [
    "Another tool installed this release, with values that install drops unless you state " +
      `them. upgrade would keep them.\n${bulletList(dropped)}`,
  ];
}

function warn({ cluster }: Run, messages: readonly string[]): void {
  for (const message of messages) cluster.emit({ type: "warning", message });
}
