import { lacksCluster, type Run } from "../../apply/internal.js";
import { KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  type ChartSource,
  DEFAULT_MAX_HISTORY,
  type Edits,
  type History,
  inheritEdits,
  type Layer,
  layerFromObject,
  layerToObject,
  type Propose,
  expandSource,
  readChart,
  reuseValues,
} from "../../helm/internal.js";
import type { DecryptedValues } from "../../manifest/internal.js";
import { gatherFacts } from "../detect/cluster-facts.js";
import { decide, type Decision } from "../detect/decide.js";
import { withoutOverruled } from "../guards/protections.js";
import { checkSpelling } from "../guards/spelling.js";
import type {
  CiliumInputs,
  CiliumInstallOptions,
  CiliumRevisionOptions,
  CiliumUpgradeOptions,
  CiliumValuesOptions,
} from "../options.js";
import { withInternalBalancer } from "../values/balancer.js";
import type { Flavor } from "../values/flavor.js";
import {
  type Labels,
  labelsForEdit,
  labelsForInstall,
  originsOf,
  withDefaultsDigest,
} from "../values/origins.js";
import { readStated } from "../values/stated.js";
import type { Values } from "../values/tree.js";
import {
  checkChart,
  DEFAULT_VERSION,
  locateChart,
  storedChartFor,
  withoutRemoved,
} from "./chart.js";
import { editedKeyRules } from "./config-change.js";
import { currentIn, type CurrentRevision, requireCurrent } from "./current.js";
import type { RestartTiming } from "./stale-pods.js";

/** The next revision of Cilium's release, before it is rendered. */
export interface CiliumProposal {
  readonly history: History;
  readonly current: CurrentRevision | undefined;
  readonly chart: Chart;
  readonly layer: Layer;
  readonly edits: Edits;
  readonly labels: Labels;
  /** The values that this call gives. Only these can switch a protection off. */
  readonly stated: Values;
  readonly restartTiming: RestartTiming;
  /** Present if the values were chosen for the cluster, as an install does. */
  readonly flavor?: Flavor;
  /** Set in a plan for a cluster that does not exist yet. */
  readonly isOffline?: boolean;
  /** Set by an operation that restarts the agents once it has made further changes. */
  readonly isRestartOwed?: boolean | undefined;
  /** Options that depend on the history. They override the call's. */
  readonly options?: Pick<CiliumRevisionOptions, "maxHistory" | "ignoreFields">;
}

/** Options of an operation's change to the stored values. */
export interface EditOptions extends CiliumRevisionOptions {
  /** Renders and plans, and writes nothing. */
  readonly dryRun?: boolean;
  /** The values that the caller named. Only these can switch a protection off. */
  readonly stated?: Values;
  /** Whether the operation goes on to restart the agents itself. */
  readonly isRestartOwed?: boolean;
}

type ValuesFor = (
  current: CurrentRevision | undefined,
) => Promise<Decision & { stated: Values; decrypted: DecryptedValues }>;
export type ChartFor = (
  history: History,
  values: Values,
) => Promise<{ chart: Chart; isStored: boolean }>;

/** Reads the cluster's facts and the caller's values, from which an install chooses its own. */
export async function prepareValues(
  run: Run,
  options: CiliumValuesOptions,
  isOffline = false,
): Promise<ValuesFor> {
  const { cluster, signal } = run;
  const [gathered, { layer: given, decrypted }] = await Promise.all([
    isOffline ? undefined : gatherFacts(cluster, options.facts ?? {}, signal),
    readStated(options, signal),
  ]);
  run.secrets.learnDecrypted(decrypted);
  const stated = layerToObject(given);
  return async (current) => {
    const origins =
      current && originsOf({ ...current, config: withoutOverruled(current.config, stated) });
    const decision = await decide({ gathered, stated: given, origins }, options, signal);
    warn(run, decision.explained.warnings);
    const explained = {
      ...decision.explained,
      warnings: decision.explained.warnings.map(decrypted.mask),
    };
    return { ...decision, explained, stated, decrypted };
  };
}

/** Reads what needs no history, and gives the function that proposes the revision from one. */
export async function prepareInstall(
  run: Run,
  options: CiliumInstallOptions,
  charts: (run: Run) => Promise<ChartFor>,
): Promise<Propose<CiliumProposal>> {
  const isOffline = await lacksCluster(run);
  const [valuesFor, chartFor] = await Promise.all([
    prepareValues(run, options, isOffline),
    charts(run),
  ]);
  const restartTiming = options.restart === false ? "later" : "now";
  return async (history) => {
    const current = currentIn(history);
    const { explained, layer, stated, faults, decrypted } = await valuesFor(current);
    if (current && !options.adopt) refuseOtherChart(current);
    if (faults.length > 0) throw new KubewrightError("INVALID_VALUES", faults.join("\n"));
    const { flavor, values } = explained;
    const { chart, isStored } = await chartFor(history, values);
    warn(run, checkSpelling(stated, chart));
    const marks = labelsForInstall(current, values, stated, flavor);
    const labels = isStored ? marks : withDefaultsDigest(marks, chart.values);
    const edits = { patches: options.patches, postRender: options.postRender, decrypted };
    warn(run, droppedEdits(current, edits));
    const proposal = { history, current, chart, layer, edits, labels, stated };
    return { ...proposal, restartTiming, flavor, isOffline };
  };
}

/** An install states all that the release is to have, so it drops the edits that it leaves out. */
function droppedEdits(current: CurrentRevision | undefined, given: Edits): string[] {
  const stored = current?.revision.edits();
  const dropped = [
    ...(stored?.patches.length && !given.patches ? ["patches"] : []),
    ...(stored?.hasPostRender && !given.postRender ? ["postRender"] : []),
  ];
  return dropped.map(
    (option) => `This install has no ${option}, so it undoes those changes of the last revision.`,
  );
}

export async function prepareUpgrade(
  run: Run,
  options: CiliumUpgradeOptions,
  charts: (run: Run) => Promise<ChartFor>,
): Promise<Propose<CiliumProposal>> {
  const [{ layer: given, decrypted }, chartFor] = await Promise.all([
    readStated(options, run.signal),
    charts(run),
  ]);
  run.secrets.learnDecrypted(decrypted);
  const stated = layerToObject(given);
  const restartTiming = options.restart === false ? "later" : "now";
  return async (history) => {
    const current = requireCurrent(history);
    if (!options.adopt) refuseOtherChart(current);
    const { config } = current;
    const merged = reuseValues(layerFromObject(withoutOverruled(config, stated)), given);
    const { flavor = "unknown" } = originsOf(current);
    const layer = withInternalBalancer(merged, flavor, config, stated);
    const values = layerToObject(layer);
    const { chart, isStored } = await chartFor(history, values);
    warn(run, checkSpelling(stated, chart));
    const marks = labelsForEdit(current, values, stated);
    const labels = isStored ? marks : withDefaultsDigest(marks, chart.values);
    const remedy = "Pass postRender again. To drop it, call install without it.";
    const edits = { ...inheritEdits(current.revision, options, remedy), decrypted };
    return { history, current, chart, layer, edits, labels, stated, restartTiming };
  };
}

/** An upgrade with the stored chart. What it sets survives an `install` that does not state it. */
export function proposeEdit(
  run: Run,
  { stated = {}, isRestartOwed, restart, force }: EditOptions,
  edit: (current: CurrentRevision) => Promise<Values>,
): Propose<CiliumProposal> {
  const restartTiming: RestartTiming = restart === false ? "manual" : "now";
  return async (history) => {
    const current = requireCurrent(history);
    const remedy =
      "Make this change through the values of upgrade, with the same postRender. Or install with " +
      "patches in its place, which are stored.";
    const edits = inheritEdits(current.revision, {}, remedy);
    const layer = layerFromObject(await edit(current));
    const values = layerToObject(layer);
    const labels = labelsForEdit(current, values);
    const stored = current.revision.chart();
    const chart = { ...stored, values: withoutRemoved(stored.values, current.config, values) };
    warn(run, checkSpelling(stated, chart));
    const proposal = { history, current, chart, layer, edits, labels, stated, restartTiming };
    // An install may have asked for a longer history than the default.
    const maxHistory = Math.max(DEFAULT_MAX_HISTORY, history.entries.length);
    const ignoreFields = force ? [] : await editedKeyRules(run, proposal);
    return { ...proposal, isRestartOwed, options: { maxHistory, ignoreFields } };
  };
}

/** If the options name one exact chart, loads it now. Otherwise the history decides which. */
export async function prepareChart(run: Run, options: CiliumInputs): Promise<ChartFor> {
  const load = async (source: ChartSource): ReturnType<ChartFor> => {
    const onWarning = (message: string): void => warn(run, [message]);
    const chart = checkChart(await readChart(source, run.signal, onWarning), options);
    return { chart, isStored: false };
  };
  const chart = options.chart === undefined ? undefined : await expandSource(options.chart);
  const located = locateChart({ ...options, chart });
  if ("source" in located) {
    const loaded = await load(located.source);
    return () => Promise.resolve(loaded);
  }
  return async (history, values) => {
    const current = currentIn(history);
    if (!current || options.chart !== undefined) {
      return load({ ...located.repository, version: current?.version ?? DEFAULT_VERSION });
    }
    const chart = await storedChartFor(run, { history, current }, values);
    return { chart: checkChart(chart, options), isStored: true };
  };
}

/** A chart that wraps Cilium's keeps its values under another key, where they would be ignored. */
function refuseOtherChart({ revision }: CurrentRevision): void {
  const { name: release, namespace, chart } = revision.summary();
  if (chart.name === "cilium") return;
  throw new KubewrightError(
    "OWNED_BY_OTHER",
    `The release ${release} in ${namespace} is of the chart ${printable(chart.name)}. Cilium's chart would ` +
      "replace its objects and ignore its values. Use Helm for it, name another release, or pass adopt.",
  );
}

function warn({ cluster }: Run, messages: readonly string[]): void {
  for (const message of messages) cluster.emit({ type: "warning", message });
}
