import { indexProviders } from "../../apply/prepare/providers.js";
import type { Run } from "../../apply/run.js";
import { invalidOption } from "../../core/options.js";
import type { Cluster } from "../../cluster.js";
import { hasCode } from "../../core/error.js";
import { isRecord, type KubeObject, type ObjectRef } from "../../core/object.js";
import { identityFlaws } from "../../manifest/check.js";
import { fieldAt } from "../../manifest/field-path.js";
import { toObjects } from "../../manifest/input.js";
import { identityOf, refOf } from "../../manifest/ref.js";
import type { Chart } from "../chart/chart.js";
import { loadChart } from "../chart/load.js";
import { chartToRecord } from "../chart/record.js";
import type { ReleaseFacts } from "../render/context.js";
import { crdsOf, render, type Rendering } from "../render/render.js";
import { reuseValues } from "../values/coalesce.js";
import { resolveDependencies } from "../values/dependencies.js";
import { type Layer, layerToObject } from "../values/layer.js";
import { readValues } from "../values/supplied.js";
import type { History } from "./history.js";
import { fromRendering, type Hook } from "./hooks.js";
import type { InstallOptions } from "./options.js";
import { HELM_LABELS, type Labels, type ReleaseRecord } from "./record.js";
import { factsOf, hasSameInputs, hasSameOutput } from "./repeat.js";
import type { ReleaseOperation } from "./results.js";

/** What a release is to become. With the operation `none`, the record is the deployed one. */
export interface Draft {
  readonly operation: ReleaseOperation;
  readonly record: ReleaseRecord;
  readonly labels: Labels;
  readonly objects: readonly KubeObject[];
  readonly crds: readonly KubeObject[];
  readonly hooks: readonly Hook[];
}

export interface Inputs {
  readonly chart: Chart;
  readonly supplied: Layer;
}

export async function readInputs(options: InstallOptions, signal: AbortSignal): Promise<Inputs> {
  checkLabels(options.labels ?? {});
  const [chart, supplied] = await Promise.all([
    loadChart(options.chart, { signal }),
    options.layer ?? readValues(options, signal),
  ]);
  return { chart, supplied };
}

/** Renders the next revision, and finds out whether there need be one. It writes nothing. */
export async function draftInstall(
  run: Run,
  history: History,
  { chart, supplied }: Inputs,
  options: InstallOptions & { readonly cluster: Cluster | undefined },
): Promise<Draft> {
  const { name, namespace } = history.owner;
  const stored = options.reuseValues ? history.current?.config() : undefined;
  const values = stored ? reuseValues(stored, supplied) : supplied;
  const onWarning = warnOnce(run.cluster);
  const crds = options.skipCrds ? [] : crdsOf(resolveDependencies(chart, values), onWarning);
  const apiVersions = apiVersionsWith(crds, options);
  // Charts look up their own Secrets, to keep the passwords and keys that they once generated.
  const likelyLookups = (): ObjectRef[] =>
    history.current?.secrets().map((own) => ({ namespace, ...refOf(own) })) ?? [];
  const { signal } = run;
  const request = { ...options, chart, values, apiVersions, likelyLookups, onWarning, signal };
  const renderAs = (release: ReleaseFacts): Promise<Rendering> =>
    (options.render ?? render)({ ...request, release });

  const isUpgrade = history.isInstalled;
  const next = await renderAs({ name, namespace, revision: history.nextNumber, isUpgrade });
  const labels = mergeLabels(history, options.labels);
  const config = layerToObject(values);

  const { deployed } = history;
  const isLatest = deployed?.record.version === history.latest?.number;
  if (deployed && isLatest && hasSameInputs(deployed, { chart: next.chart, config, labels })) {
    const repeat = (rendering: Rendering): Draft => ({
      ...contentOf(rendering, crds),
      operation: "none",
      record: deployed.record,
      labels,
    });
    if (hasSameOutput(deployed, next)) return repeat(next);
    // A chart may print its revision, or tell an install from an upgrade.
    const asBefore = await renderAs(factsOf(deployed)).catch((error: unknown) => {
      if (!hasCode(error, "RENDER_FAILED")) throw error;
    });
    if (asBefore && hasSameOutput(deployed, asBefore, next)) return repeat(asBefore);
  }

  const operation = isUpgrade ? "upgrade" : "install";
  const content = contentOf(next, crds);
  const record = nextRecord(history, operation, {
    description: isUpgrade ? "Preparing upgrade" : "Initial install underway",
    notes: next.notes,
    chart: chartToRecord(next.chart),
    config: values.size > 0 ? config : undefined,
    manifest: next.manifest,
    hooks: content.hooks.map((hook) => hook.record),
  });
  return { ...content, operation, record, labels };
}

export function nextRecord(
  history: History,
  operation: Exclude<ReleaseOperation, "none">,
  content: Pick<ReleaseRecord, "chart" | "config" | "manifest" | "hooks"> &
    Pick<ReleaseRecord["info"], "description" | "notes">,
): ReleaseRecord {
  const { description, notes, ...rest } = content;
  const now = new Date().toISOString();
  const first = history.isInstalled ? history.current?.record.info.first_deployed : undefined;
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
    // True, since we apply as the manager helm. Helm 4 then goes on server-side, as after itself.
    apply_method: "ssa",
  };
}

/** A chart that is rendered twice would say everything twice. */
function warnOnce(cluster: Cluster): (message: string) => void {
  const warned = new Set<string>();
  return (message) => {
    if (!warned.has(message)) cluster.emit({ type: "warning", message });
    warned.add(message);
  };
}

/** Helm writes `crds/` before it renders. We write nothing yet, so the chart is told of them. */
function apiVersionsWith(crds: readonly KubeObject[], options: InstallOptions): string[] {
  const { apiVersions: given = [] } = options;
  if (!Array.isArray(given)) throw invalidOption("apiVersions", given, "an array of strings");
  return crds.flatMap(apiVersionsOf).concat(given);
}

function apiVersionsOf(crd: KubeObject): string[] {
  if (identityFlaws(crd).length > 0) return [];
  const group = String(fieldAt(crd, ["spec", "group"]));
  const kind = String(fieldAt(crd, ["spec", "names", "kind"]));
  const provider = indexProviders([crd])({ apiVersion: `${group}/`, kind });
  return provider?.definition?.apiVersions.flatMap((name) => [name, `${name}/${kind}`]) ?? [];
}

function contentOf(
  rendering: Rendering,
  givenCrds: readonly KubeObject[],
): Pick<Draft, "objects" | "crds" | "hooks"> {
  const objects = toObjects(rendering.objects);
  // A subchart that is used twice brings its CRDs twice.
  const seen = new Set(objects.map((object) => identityOf(refOf(object))));
  const isFirst = (crd: KubeObject): boolean => seen.size < seen.add(identityOf(refOf(crd))).size;
  const crds = givenCrds.flatMap((crd) => toObjects(crd)).filter(isFirst);
  return { objects, crds, hooks: rendering.hooks.map(fromRendering) };
}

function mergeLabels({ latest }: History, given: InstallOptions["labels"]): Labels {
  const inherited = latest?.status === "uninstalled" ? undefined : latest?.labels;
  const entries = Object.entries({ ...inherited, ...given });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

function checkLabels(labels: unknown): void {
  const isValid = ([key, value]: [string, unknown]): boolean =>
    !HELM_LABELS.includes(key) && (typeof value === "string" || value === null);
  if (isRecord(labels) && Object.entries(labels).every(isValid)) return;
  throw invalidOption("labels", labels, `a map of strings without ${HELM_LABELS.join(", ")}`);
}
