import type { Cluster } from "../../cluster.js";
import { type CallOptions, withDeadline } from "../../core/deadline.js";
import { KubewrightError } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { loadChart } from "../chart/load.js";
import type { ChartSource } from "../chart/source.js";
import { readValues, type ValuesOptions } from "../values/supplied.js";
import { render } from "./render.js";

/** Options of `renderChart`. */
export interface RenderOptions extends ValuesOptions, CallOptions {
  /** The release's name. */
  readonly name: string;
  /** What templates see as `.Release.Namespace`. The default is `default`. */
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
  /** Hears of what is odd but not wrong, such as a repeated key. The default is the cluster's events. */
  readonly onWarning?: (message: string) => void;
}

/** What a chart renders to. */
export interface RenderedChart {
  /** In Helm's order. As with `helm template`, no namespace is filled in. */
  readonly objects: KubeObject[];
  /** The objects with a `helm.sh/hook` annotation, tests included. */
  readonly hooks: KubeObject[];
  /** The objects in `crds/` folders. */
  readonly crds: KubeObject[];
  /** The rendered NOTES.txt, or an empty string. */
  readonly notes: string;
}

/** Renders a chart to objects, as `helm template` does. It needs no cluster. */
export function renderChart(options: RenderOptions): Promise<RenderedChart> {
  return withDeadline(options, async (signal) => {
    const { name, namespace = "default", isUpgrade = false } = options;
    if (typeof namespace !== "string" || namespace === "") {
      throw new KubewrightError("INVALID_OPTION", "namespace must be a name, or be left out.");
    }
    const [chart, values] = await Promise.all([
      loadChart(options.chart, { signal }),
      readValues(options, signal),
    ]);
    const release = { name, namespace, revision: 1, isUpgrade };
    const { objects, hooks, readCrds, notes } = await render({
      ...options,
      chart,
      values,
      release,
      signal,
    });
    return { objects, hooks: hooks.flatMap((hook) => hook.objects), crds: readCrds(), notes };
  });
}
