import type { Cluster } from "../cluster.js";
import {
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  callback,
  type CallOptions,
  type CallReport,
  didYouMean,
  isRecord,
  type KubeObject,
  type OtherKeys,
  parseOptions,
  type Parser,
  required,
  type Table,
  withDeadline,
  without,
  wrongType,
} from "../core/internal.js";
import { readChart } from "./chart/load.js";
import { CHART_HINTS, chartSource, type ChartSource } from "./chart/source.js";
import { RELEASE_PLAN_OPTIONS, RELEASE_REF } from "./release/options.js";
import { readValues, VALUES_HINTS, VALUES_OPTIONS, type ValuesOptions } from "./values/supplied.js";
import { CAPABILITY_OPTIONS } from "./render/capabilities.js";
import { POST_RENDER_OPTIONS, type PostRenderOptions } from "./render/edits.js";
import { render } from "./render/render.js";

/** Options of `renderChart`. */
export interface RenderOptions extends ValuesOptions, PostRenderOptions, CallOptions {
  /** The release's name. */
  readonly name: string;
  /** What templates see as `.Release.Namespace`. The default is the cluster's, else `default`. */
  readonly namespace?: string;
  /** The chart, or where to find it. */
  readonly chart: ChartSource;
  /** Makes `lookup` and `.Capabilities` ask this cluster. Nothing is written to it. */
  readonly cluster?: Cluster;
  /** Such as `1.34.3`. The default is the cluster's or, as for `helm template`, 1.36.0. */
  readonly kubeVersion?: string;
  /** More for `.Capabilities.APIVersions`, as `group/version` or `group/version/Kind`. */
  readonly apiVersions?: readonly string[];
  /** Renders as for an upgrade, where `.Release.IsUpgrade` is true. */
  readonly isUpgrade?: boolean;
  /** Leaves the values unchecked by `values.schema.json`. */
  readonly skipSchemaValidation?: boolean;
  /** Hears each of the result's `warnings` as it comes. The default is the cluster's events. */
  readonly onWarning?: (message: string) => void;
}

/** What a chart renders to. */
export interface RenderedChart extends CallReport {
  /** In Helm's order. As with `helm template`, no namespace is filled in. */
  readonly objects: KubeObject[];
  /** The objects with a `helm.sh/hook` annotation, tests included. */
  readonly hooks: KubeObject[];
  /** The objects in `crds/` folders. */
  readonly crds: KubeObject[];
  /** The rendered NOTES.txt, or an empty string. */
  readonly notes: string;
}

const connectedCluster: Parser<Cluster> = (value, name) => {
  // The ESM and CommonJS builds each have a class of their own.
  if (!isRecord(value) || !isRecord(value.discovery)) {
    throw wrongType(name, value, "what connect returned");
  }
  return value as unknown as Cluster;
};

/** @internal */
export const RENDER_OPTIONS: Table<RenderOptions> = {
  ...RELEASE_REF,
  ...VALUES_OPTIONS,
  ...POST_RENDER_OPTIONS,
  ...CAPABILITY_OPTIONS,
  ...CALL_OPTIONS,
  chart: required(chartSource),
  cluster: connectedCluster,
  isUpgrade: boolean,
  skipSchemaValidation: boolean,
  onWarning: callback(),
};

/** A render accepts an install's options, except those that would change the install's output. */
const OTHER_KEYS: OtherKeys = {
  siblings: without(RELEASE_PLAN_OPTIONS, "reuseValues", "skipHooks", "skipCrds"),
  hints: {
    ...CALL_HINTS,
    ...CHART_HINTS,
    ...VALUES_HINTS,
    release: didYouMean("name"),
    releaseName: didYouMean("name"),
    reuseValues: "A render reads no release. Call Helm.plan, or pass the values of Helm.get.",
    skipHooks: "The result has the hooks apart from the objects, in hooks.",
    skipCrds: "The result has the content of crds/ apart from the objects, in crds.",
    includeCrds: "The result always has the content of crds/, in crds.",
  },
};

/** Renders a chart to objects, as `helm template` does. It needs no cluster. */
export async function renderChart(options: RenderOptions): Promise<RenderedChart> {
  const call = parseOptions("renderChart", options, RENDER_OPTIONS, OTHER_KEYS);
  const { name, cluster, isUpgrade = false } = call;
  const warnings = new Set<string>();
  const onWarning = (message: string): void => {
    warnings.add(message);
    if (call.onWarning) call.onWarning(message);
    else cluster?.emit({ type: "warning", message });
  };
  return withDeadline(call, async (signal) => {
    const [chart, { layer: values, decrypted }] = await Promise.all([
      readChart(call.chart, signal, onWarning),
      readValues(call, signal),
    ]);
    const namespace = call.namespace ?? (await cluster?.connection(signal))?.namespace ?? "default";
    const release = { name, namespace, revision: 1, isUpgrade };
    const edits = { patches: call.patches, postRender: call.postRender, decrypted };
    const rendering = await render({ ...call, chart, values, release, edits, onWarning, signal });
    return {
      objects: rendering.objects,
      hooks: rendering.hooks.flatMap((hook) => hook.objects),
      crds: await rendering.readCrds(),
      notes: rendering.notes,
      warnings: [...warnings],
    };
  });
}
