import {
  checkRules,
  entriesHolding,
  type FieldPatch,
  type Run,
  servedApis,
} from "../../../apply/internal.js";
import type { Cluster } from "../../../cluster.js";
import { giveWay, type KubeObject, type ObjectRef } from "../../../core/internal.js";
import { identityFlaws, identityOf, refOf } from "../../../manifest/internal.js";
import type { Chart } from "../../chart/chart.js";
import { chartToRecord } from "../../chart/record.js";
import type { Inquiry } from "../../render/inquiry.js";
import type { Edits, PostRenderOptions } from "../../render/edits.js";
import { crdsOf, type Transform } from "../../render/render.js";
import { reuseValues } from "../../values/coalesce.js";
import { resolveDependencies } from "../../values/dependencies.js";
import { type Layer, layerToObject } from "../../values/layer.js";
import type { ValuesOptions } from "../../values/supplied.js";
import { toStoredEdits, withEditsLine } from "../history/edits.js";
import type { History } from "../history/history.js";
import { distinctObjects } from "../history/manifest.js";
import { Packer } from "../history/packer.js";
import { type Labels, ledgerOf, type ReleaseRecord, type ValuesOrigin } from "../history/record.js";
import { digestOfSubcharts, type Revision } from "../history/revision.js";
import { type Hook, soundObjectsOf } from "../hooks/hooks.js";
import type { InstallOptions, ReleasePlanOptions } from "../options.js";
import type { ReleaseOperation } from "../results.js";
import { type GeneratedPolicy, nextContent } from "./content.js";
import { withStoredDecrypted } from "./inherit.js";

/** What a release is to become. With the operation `none`, the record is the deployed one. */
export interface Draft {
  /** What it builds on. */
  readonly history: History;
  readonly operation: ReleaseOperation;
  readonly record: ReleaseRecord;
  readonly packer: Packer;
  readonly labels: Labels;
  readonly objects: readonly KubeObject[];
  readonly crds: readonly KubeObject[];
  readonly hooks: readonly Hook[];
  /** What a saved plan binds. A rollback has none. */
  readonly recipe?: Recipe;
}

/** What a draft is made from, and what came of that, without anything generated. */
export interface Recipe {
  readonly chart: Chart;
  readonly values: Record<string, unknown>;
  /** Undefined if no revision is made, or if there is no telling what is generated. */
  readonly rendering?: readonly KubeObject[] | undefined;
}

/** The options of an install, other than those that give the chart and the values. */
export type DeployOptions = Omit<
  ReleasePlanOptions,
  "chart" | "reuseValues" | "regenerate" | keyof ValuesOptions | keyof PostRenderOptions
>;

/** What the caller wants the next revision to be, given one history. */
export interface Proposal {
  readonly chart: Chart;
  /** Without the chart's defaults. */
  readonly values: Layer;
  readonly origin: ValuesOrigin;
  readonly generated: GeneratedPolicy;
  readonly edits: Edits;
  readonly transforms?: readonly Transform[];
  /** Texts of the chart's warnings that the user need not hear. */
  readonly expectedWarnings?: readonly string[];
  /** Set in a plan for a cluster that does not exist yet. */
  readonly isOffline?: boolean | undefined;
  readonly inquiry?: Inquiry;
}

/** All that a deployment is to write. It is plain data, so no write calls back into its maker. */
export interface NextRevision {
  readonly draft: Draft;
  /** Options that depend on the history or the values. They override the call's. */
  readonly options?: Partial<DeployOptions>;
  /** Sent under the lock, once every check has passed, and before the hooks and objects. */
  readonly patches?: readonly FieldPatch[];
}

/** Writes nothing. It is called again with the new history whenever another run comes first. */
export type Propose<P = NextRevision> = (history: History, isOffline?: boolean) => Promise<P>;

/** Renders the next revision, and finds out whether there need be one. It writes nothing. */
export async function draftRevision(
  run: Run,
  history: History,
  proposal: Proposal,
  options: DeployOptions,
): Promise<Draft> {
  const { signal, secrets } = run;
  const { name, namespace } = history.owner;
  const { chart, values, origin, generated, transforms, isOffline, inquiry } = proposal;
  const onWarning = warnOnce(run.cluster, proposal.expectedWarnings);
  const crds = options.skipCrds ? [] : await readCrds(proposal, onWarning, signal);
  // Helm writes `crds/` before it renders. We write nothing yet, so the chart is told of them.
  const apiVersions = crds
    .flatMap((crd) => (identityFlaws(crd).length > 0 ? [] : servedApis(crd)))
    .concat(options.apiVersions ?? []);
  // Charts look up their own Secrets, to keep the passwords and keys that they once generated.
  const likelyLookups = (): ObjectRef[] =>
    history.base?.secrets().map((own) => ({ namespace, ...refOf(own) })) ?? [];
  // A chart may copy a Secret that it looks up into any object.
  const onLookup = (found: readonly KubeObject[]): void => secrets.learn(found);
  const config = layerToObject(values);
  const edits = withStoredDecrypted(proposal.edits, history.active, config);
  const request = {
    ...options,
    cluster: isOffline ? undefined : run.cluster,
    chart,
    values,
    edits,
    transforms,
    apiVersions,
    inquiry,
    likelyLookups,
    onLookup,
    onWarning,
    signal,
  };
  const facts = { name, namespace, revision: history.nextNumber, isUpgrade: history.isInstalled };
  const labels = mergeLabels(history, options.labels);
  const next = await nextContent(request, history, { facts, config, labels, generated });

  const objects = await distinctObjects(next.objects, namespace, signal, onWarning);
  // A subchart that is used twice brings its CRDs twice.
  const files = await distinctObjects(crds, namespace, signal, onWarning);
  const content = {
    history,
    objects,
    crds: crdsBeside(objects, files),
    hooks: next.hooks,
    labels,
    packer: new Packer(),
  };
  checkRules(run, [...content.crds, ...objects, ...next.hooks.flatMap(soundObjectsOf)]);
  const recipe = { chart, values: config };
  if ("repeats" in next) {
    return { ...content, operation: "none", record: next.repeats.record, recipe };
  }

  await giveWay(signal);
  const operation = facts.isUpgrade ? "upgrade" : "install";
  const record = nextRecord(history, operation, {
    description: facts.isUpgrade ? "Preparing upgrade" : "Initial install underway",
    notes: next.notes,
    chart: chartToRecord(next.chart),
    config: values.size > 0 ? config : undefined,
    manifest: withEditsLine(next.manifest, toStoredEdits(edits, config)),
    hooks: next.hooks.map((hook) => hook.record),
    kubewright: ledgerOf({
      values: values.size > 0 ? origin : undefined,
      generation: next.generation,
      subcharts: digestOfSubcharts(chart),
    }),
  });
  return { ...content, operation, record, recipe: { ...recipe, rendering: next.standIns } };
}

async function readCrds(
  { chart, values }: Proposal,
  onWarning: (message: string) => void,
  signal: AbortSignal,
): Promise<KubeObject[]> {
  await giveWay(signal);
  const root = resolveDependencies(chart, values);
  await giveWay(signal);
  return crdsOf(root, onWarning, signal);
}

export function nextRecord(
  history: History,
  operation: Exclude<ReleaseOperation, "none">,
  content: Pick<ReleaseRecord, "chart" | "config" | "manifest" | "hooks" | "kubewright"> &
    Pick<ReleaseRecord["info"], "description" | "notes">,
): ReleaseRecord {
  const { description, notes, ...rest } = content;
  const now = new Date().toISOString();
  const first = history.isInstalled ? history.base?.record.info.first_deployed : undefined;
  return {
    name: history.owner.name,
    namespace: history.owner.namespace,
    version: history.nextNumber,
    info: {
      status: `pending-${operation}`,
      description,
      first_deployed: first ?? now,
      last_deployed: now,
      notes,
    },
    ...rest,
  };
}

/** A chart that is rendered twice would say everything twice. */
export function warnOnce(
  cluster: Cluster,
  expected: readonly string[] = [],
): (message: string) => void {
  const warned = new Set<string>();
  return (message) => {
    if (warned.has(message) || expected.some((text) => message.includes(text))) return;
    warned.add(message);
    cluster.emit({ type: "warning", message });
  };
}

/** The CRDs of `crds/` that no template renders too. */
function crdsBeside(objects: readonly KubeObject[], crds: readonly KubeObject[]): KubeObject[] {
  const templated = new Set(objects.map((object) => identityOf(refOf(object))));
  return crds.filter((crd) => !templated.has(identityOf(refOf(crd))));
}

function mergeLabels({ latest }: History, given: DeployOptions["labels"]): Labels {
  const inherited = latest?.status === "uninstalled" ? undefined : latest?.labels;
  const entries = Object.entries({ ...inherited, ...given });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

/** The manager that the server names after our user agent. */
const RECORD_WRITER = "kubewright";

/**
 * The values of the next revision. A call that gives none drops those that were stated through us,
 * and keeps another tool's, as `helm upgrade` does.
 */
export function chooseValues(
  base: Revision | undefined,
  supplied: Layer,
  options: Pick<InstallOptions, "values" | "reuseValues">,
): { values: Layer; origin: ValuesOrigin } {
  const stored = base?.config() ?? new Map<string, never>();
  const origin = base && stored.size > 0 ? originOfValues(base) : "stated";
  if (options.reuseValues) return { values: reuseValues(stored, supplied), origin };
  const isStated = supplied.size > 0 || options.values !== undefined;
  if (isStated || origin === "stated") return { values: supplied, origin: "stated" };
  return { values: stored, origin };
}

/** Whether the stored values were stated through us, or kept from another tool. */
export function originOfValues({ record, secret }: Revision): ValuesOrigin {
  if (record.kubewright?.values) return record.kubewright.values;
  // Version 0.1 left no mark, and helm drops ours from a record that it rewrites.
  const isOurs = [["type"], ["data", "release"]].every((path) =>
    entriesHolding(secret, path).some(({ manager }) => manager === RECORD_WRITER),
  );
  return isOurs && !record.info.description?.startsWith("Rollback") ? "stated" : "kept";
}
