import { lacksCluster, type Run } from "../../apply/internal.js";
import { KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  type ChartSource,
  type History,
  type Layer,
  layerFromObject,
  layerToObject,
  readChart,
  reuseValues,
} from "../../helm/internal.js";
import { gatherFacts } from "../detect/cluster-facts.js";
import { decide, type Decision } from "../detect/decide.js";
import { checkSpelling } from "../guards/spelling.js";
import { withoutOverruled } from "../guards/switching.js";
import type {
  CiliumInputs,
  CiliumInstallOptions,
  CiliumUpgradeOptions,
  CiliumValuesOptions,
} from "../options.js";
import { withInternalBalancer } from "../values/balancer.js";
import type { Flavor } from "../values/flavor.js";
import {
  type Labels,
  recall,
  rememberDefaults,
  rememberEdit,
  rememberInstall,
} from "../values/memory.js";
import { readStated } from "../values/stated.js";
import type { Values } from "../values/tree.js";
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
  /** The values that this very call gives. Only these can switch a protection off. */
  readonly stated: Values;
  /** Present if the values were chosen for the cluster, as an install does. */
  readonly flavor?: Flavor;
  /** Set by `hubble`, `config` and `mesh`, which name each setting and see to their own restarts. */
  readonly isOperation?: boolean;
  /** Set by an operation that restarts the agents once it has made further changes. */
  readonly isRestartOwed?: boolean;
}

type ChartFor = (values: Values) => Promise<{ chart: Chart; isStored: boolean }>;
type Found = Pick<Proposal, "basis" | "standing">;

/** The values of a declarative install. It needs no chart. */
export async function proposeValues(
  run: Run,
  options: CiliumValuesOptions,
  reading: Promise<Found>,
  isOffline = false,
): Promise<Decision & { stated: Values }> {
  const { cluster, signal } = run;
  const [{ standing }, gathered, given] = await Promise.all([
    reading,
    isOffline ? undefined : gatherFacts(cluster, options.facts ?? {}, signal),
    readStated(options, signal),
  ]);
  const stated = layerToObject(given);
  const memory =
    standing && recall({ ...standing, config: withoutOverruled(standing.config, stated) });
  const decision = await decide({ gathered, stated: given, memory }, options, signal);
  warn(run, decision.explained.warnings);
  return { ...decision, stated };
}

export async function proposeInstall(
  site: Site,
  run: Run,
  options: CiliumInstallOptions,
): Promise<Proposal> {
  const isOffline = await lacksCluster(run);
  const reading: Promise<Found> = isOffline
    ? Promise.resolve({ basis: undefined, standing: undefined })
    : readLasting(site, run.signal);
  const [found, { explained, layer, stated, faults }, chartFor] = await Promise.all([
    reading,
    proposeValues(run, options, reading, isOffline),
    findChart(run, options, reading),
  ]);
  const { standing } = found;
  if (standing && !options.adopt) refuseOtherChart(standing, site);
  if (faults.length > 0) throw new KubewrightError("INVALID_VALUES", faults.join("\n"));
  const { flavor, values } = explained;
  const { chart, isStored } = await chartFor(values);
  warn(run, checkSpelling(stated, chart));
  const marks = rememberInstall(standing, values, stated, flavor);
  const labels = isStored ? marks : rememberDefaults(marks, chart.values);
  return { ...found, chart, layer, labels, stated, flavor };
}

export async function proposeUpgrade(
  site: Site,
  run: Run,
  options: CiliumUpgradeOptions,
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
  if (!options.adopt) refuseOtherChart(found.standing, site);
  const { config } = found.standing;
  const stated = layerToObject(given);
  const merged = reuseValues(layerFromObject(withoutOverruled(config, stated)), given);
  const { flavor = "unknown" } = recall(found.standing);
  const layer = withInternalBalancer(merged, flavor, config, stated);
  const values = layerToObject(layer);
  const { chart, isStored } = await chartFor(values);
  warn(run, checkSpelling(stated, chart));
  const marks = rememberEdit(found.standing, values, stated);
  const labels = isStored ? marks : rememberDefaults(marks, chart.values);
  return { ...found, chart, layer, labels, stated };
}

/**
 * Waits for the release only if the choice of chart depends on it. A named chart is loaded at once,
 * but the stored one can be made ready only once the new values are known.
 */
async function findChart(
  run: Run,
  options: CiliumInputs,
  reading: Promise<Found>,
): Promise<ChartFor> {
  const load = async (source: ChartSource): Promise<ChartFor> => {
    const onWarning = (message: string): void => warn(run, [message]);
    const chart = checkChart(await readChart(source, run.signal, onWarning), options);
    return () => Promise.resolve({ chart, isStored: false });
  };
  const located = locateChart(options);
  if ("source" in located) return load(located.source);
  const { basis, standing } = await reading;
  if (!basis || !standing || options.chart !== undefined) {
    return load({ ...located.repository, version: standing?.version ?? DEFAULT_VERSION });
  }
  return async (values) => {
    const chart = await storedChartFor(run, { basis, standing }, values);
    return { chart: checkChart(chart, options), isStored: true };
  };
}

/** A chart that wraps Cilium's keeps its values under another key, where they would be ignored. */
function refuseOtherChart({ revision }: Standing, { release, namespace }: Site): void {
  const { name } = revision.summary().chart;
  if (name === "cilium") return;
  throw new KubewrightError(
    "OWNED_BY_OTHER",
    `The release ${release} in ${namespace} is of the chart ${printable(name)}. Cilium's chart would ` +
      "replace its objects and ignore its values. Use Helm for it, name another release, or pass adopt.",
  );
}

function warn({ cluster }: Run, messages: readonly string[]): void {
  for (const message of messages) cluster.emit({ type: "warning", message });
}
