import { setImmediate as nextTurn } from "node:timers/promises";
import type { Cluster } from "../../cluster.js";
import {
  giveWay,
  isSliceOver,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  optionError,
  printable,
} from "../../core/internal.js";
import { DecryptedValues, formatSource } from "../../manifest/internal.js";
import { type Chart, invalidChart } from "../chart/chart.js";
import { decodeText, isAscii, toBuffer } from "../template/bytes.js";
import { startRender } from "../template/engine.js";
import type { FunctionTable } from "../template/function.js";
import type { KeySupply } from "../template/functions/crypto/keys.js";
import { createHelmFunctions } from "../template/functions/index.js";
import { coalesce } from "../values/coalesce.js";
import { type ChartInstance, resolveDependencies } from "../values/dependencies.js";
import { copyLayer, type Layer, layerToObject } from "../values/layer.js";
import { checkSchemas } from "../values/schema.js";
import { checkKubeVersion, findCapabilities } from "./capabilities.js";
import { buildContexts, type ReleaseFacts } from "./context.js";
import { coverFloats, coverUnquoted, followingValues } from "./derived.js";
import {
  decodeYaml,
  eachObject,
  isHook,
  joinManifest,
  kindOf,
  newReading,
  outputName,
  readHook,
  type RenderedDocument,
  type RenderedHook,
  type RepeatedKey,
  splitDocuments,
} from "./documents.js";
import type { Inquiry } from "./inquiry.js";
import { applyEdits, type Edits } from "./edits.js";
import { compareKinds } from "./kind-order.js";
import { foresee, withLookups } from "./lookup.js";
import { chartsOf, type ChartTemplate, runAll, templatesOf } from "./templates.js";

export interface RenderRequest {
  readonly chart: Chart;
  /** What the user supplied, without the chart's defaults. */
  readonly values: Layer;
  readonly release: ReleaseFacts;
  /** Makes `lookup` and `.Capabilities` live. */
  readonly cluster?: Cluster;
  /** What `lookup` will probably be asked for. It affects only the speed. */
  readonly likelyLookups?: () => readonly ObjectRef[];
  /** Notes what the chart asks, and adds what the other parts of a stack will bring. */
  readonly inquiry?: Inquiry | undefined;
  /** Replaces the cluster's version. */
  readonly kubeVersion?: string;
  /** Adds to what the cluster serves, such as the kinds in `crds/` before they are applied. */
  readonly apiVersions?: readonly string[];
  readonly skipSchemaValidation?: boolean;
  /** In place of new RSA keys. */
  readonly certificateKeys?: KeySupply;
  /** Hears of the objects that a template is about to see, since it may quote a Secret's value. */
  readonly onLookup?: (objects: readonly KubeObject[]) => void;
  /** Replaces some of the template functions, `lookup` among them. */
  readonly adaptFunctions?: (functions: FunctionTable) => FunctionTable;
  /** The caller's changes, to hooks too. */
  readonly edits?: Edits | undefined;
  /** Applied in order after `edits`, to the documents that are not hooks. */
  readonly transforms?: readonly Transform[];
  /** By default, warnings are events of the cluster. */
  readonly onWarning?: (message: string) => void;
  readonly signal: AbortSignal;
}

/** Edits a rendering's documents. `request` has no edits or transforms, so it can be rendered again. */
export type Transform = (
  documents: readonly RenderedDocument[],
  request: RenderRequest,
) => readonly RenderedDocument[] | Promise<readonly RenderedDocument[]>;

/** Its objects keep their source, but are unchecked: `toObjects` checks them, as the applier does. */
export interface Rendering {
  /** In the manifest's order, without hooks. No namespace is filled in. */
  readonly objects: KubeObject[];
  /** In the record's order, which is by kind. */
  readonly hooks: RenderedHook[];
  /** Parses `crds/`, which an install has done already, since the chart is told of them. */
  readonly readCrds: () => Promise<KubeObject[]>;
  readonly notes: string;
  /** The record's `manifest`. */
  readonly manifest: string;
  /** See `recordedChart`. */
  readonly chart: Chart;
}

const NOTES = "NOTES.txt";
const RELEASE_NAME = /^[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/;
const LONGEST_RELEASE_NAME = 53;

/** Its notes, warnings and errors show no decrypted value. */
export async function render(request: RenderRequest): Promise<Rendering> {
  // A copy, since it also gathers what these templates derive.
  const decrypted = new DecryptedValues(request.edits?.decrypted);
  coverFloats(decrypted);
  try {
    return await renderWith(request, decrypted);
  } catch (error) {
    throw decrypted.maskError(error);
  }
}

async function renderWith(request: RenderRequest, decrypted: DecryptedValues): Promise<Rendering> {
  const { chart, release, cluster, signal, adaptFunctions } = request;
  const warn =
    request.onWarning ?? ((message: string) => cluster?.emit({ type: "warning", message }));
  const onWarning = (message: string): void => warn(decrypted.mask(message));
  if (chart.metadata.type === "library") {
    throw invalidChart(chart.metadata.name, "is a library chart. Use a chart that depends on it.");
  }
  // The requests leave at the end of this turn, and are answered while the templates are parsed.
  const [capabilities, foreseen, { root, values, templates }] = await Promise.all([
    findCapabilities(request, signal),
    foresee(request, signal),
    nextTurn().then(() => prepare(request)),
  ]);
  checkKubeVersion(chart.metadata, capabilities);

  const files = templates.map(({ parsed }) => parsed);
  const functions = followingValues(createHelmFunctions(request.certificateKeys), decrypted);
  const output = await withLookups(request, foreseen, signal, async (lookup) => {
    const all = { ...functions, lookup };
    const run = await startRender({ files, functions: adaptFunctions?.(all) ?? all, signal });
    return runAll(templates, buildContexts(root, copyLayer(values), release, capabilities), run);
  });
  const rendered = await splitOutput(output, onWarning, signal);
  coverUnquoted(decrypted, rendered);
  const edited = await applyEdits(
    rendered,
    { ...request.edits, decrypted },
    { ...release, signal },
  );
  const sorted = sortOutput(edited, onWarning);
  let { documents } = sorted;
  for (const transform of request.transforms ?? []) {
    documents = await transform(documents, { ...request, edits: undefined, transforms: [] });
  }
  return {
    objects: documents.flatMap(({ objects }) => objects),
    manifest: joinManifest(documents),
    hooks: sorted.hooks,
    readCrds: () => crdsOf(root, onWarning, signal),
    notes: decrypted.mask(decodeText(output.get(`${root.name}/templates/${NOTES}`) ?? "")),
    chart: recordedChart(chart, root),
  };
}

/** The chart as Helm records it, with its dependencies resolved and their defaults merged in. */
function recordedChart(chart: Chart, root: ChartInstance): Chart {
  if (!chart.metadata.dependencies) return chart;
  return { ...chart, metadata: root.metadata, values: layerToObject(root.values) };
}

export function checkReleaseName(name: unknown): void {
  if (typeof name === "string" && name.length <= LONGEST_RELEASE_NAME && RELEASE_NAME.test(name)) {
    return;
  }
  throw optionError(
    `"${printable(String(name))}" cannot name a release. Use at most ${LONGEST_RELEASE_NAME} ` +
      'lower-case letters, digits, "-" and ".", with a letter or digit at each end.',
  );
}

async function prepare(
  request: RenderRequest,
): Promise<{ root: ChartInstance; values: Layer; templates: ChartTemplate[] }> {
  const { signal } = request;
  await giveWay(signal);
  const root = resolveDependencies(request.chart, request.values);
  await giveWay(signal);
  const values = coalesce(root, request.values);
  if (!request.skipSchemaValidation) await checkSchemas(root, values, signal);
  return { root, values, templates: await templatesOf(root, signal) };
}

async function splitOutput(
  output: ReadonlyMap<string, string>,
  onWarning: (message: string) => void,
  signal: AbortSignal,
): Promise<RenderedDocument[]> {
  const reading = newReading(judgeRepeats(onWarning));
  const documents: RenderedDocument[] = [];
  for (const [path, bytes] of [...output].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (path.endsWith(NOTES)) continue;
    const text = isAscii(bytes) ? bytes : decodeYaml(toBuffer(bytes), outputName(path));
    for (const document of splitDocuments(path, text, reading)) {
      documents.push(document);
      if (isSliceOver()) await giveWay(signal);
    }
  }
  return documents.sort(byKind);
}

function byKind(a: RenderedDocument, b: RenderedDocument): number {
  return compareKinds(kindOf(a), kindOf(b));
}

function sortOutput(
  edited: readonly RenderedDocument[],
  onWarning: (message: string) => void,
): { documents: readonly RenderedDocument[]; hooks: RenderedHook[] } {
  const documents = edited.toSorted(byKind);
  const hooks = documents.filter(isHook).flatMap((document) => {
    const hook = readHook(document);
    if (!hook) onWarning(`${printable(document.path)}: a hook for an unknown event is left out`);
    return hook ?? [];
  });
  return { documents: documents.filter((document) => !isHook(document)), hooks };
}

/** The objects in `crds/`, of the chart and of its subcharts that are on. They need no render. */
export async function crdsOf(
  root: ChartInstance,
  onWarning: (message: string) => void,
  signal: AbortSignal,
): Promise<KubeObject[]> {
  const reading = newReading(judgeRepeats(onWarning));
  const objects: KubeObject[] = [];
  for (const [{ chart }, path] of chartsOf(root)) {
    for (const { name, data } of chart.files) {
      if (!name.startsWith("crds/") || !/\.(ya?ml|json)$/i.test(name)) continue;
      const file = `${path}/${name}`;
      for (const object of eachObject(file, decodeYaml(data, file), reading)) {
        objects.push(object);
        if (isSliceOver()) await giveWay(signal);
      }
    }
  }
  return objects;
}

/** Helm drops the first of two joined objects in silence, and an upgrade then deletes it. */
function judgeRepeats(onWarning: (message: string) => void): (repeat: RepeatedKey) => void {
  return ({ source, message, hidesObject }) => {
    if (hidesObject) {
      throw new KubewrightError(
        "RENDER_FAILED",
        `${formatSource(source)}: kind and metadata are repeated, so one object would be lost. ` +
          'Put a line with "---" between the two.',
        { source },
      );
    }
    onWarning(`${formatSource(source)}: ${message}`);
  };
}
