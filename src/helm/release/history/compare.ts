import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../../core/internal.js";
import { stringifyJson } from "../../../manifest/internal.js";
import type { Chart, ChartFile } from "../../chart/chart.js";
import type { ReleaseFacts } from "../../render/context.js";
import type { Rendering } from "../../render/render.js";
import { layerFromJson } from "../../values/layer.js";
import { objectsIn, sameObjects } from "./manifest.js";
import type { HookRecord } from "./record.js";
import type { Revision } from "./revision.js";

/** Whether the revision was rendered from this chart and these values. */
export function hasSameInputs(
  revision: Revision,
  given: { chart: Chart; config: Record<string, unknown> },
): boolean {
  const subcharts = revision.record.kubewright?.subcharts;
  try {
    return (
      (subcharts === undefined || subcharts === digestOfSubcharts(given.chart)) &&
      isDeepStrictEqual(revision.config(), layerFromJson(given.config)) &&
      isDeepStrictEqual(comparablePart(revision.chart()), comparablePart(given.chart))
    );
  } catch (error) {
    // The stored chart cannot be loaded and the given one can, so they differ.
    if (hasCode(error, "INVALID_CHART")) return false;
    throw error;
  }
}

/** The part of a chart that every Helm stores in the same way. */
function comparablePart({ metadata, values, schema, templates, files }: Chart): unknown[] {
  const byName = (list: readonly ChartFile[]): Map<string, Buffer> =>
    new Map(list.map(({ name, data }) => [name, data]));
  const { name, version, appVersion } = metadata;
  const defaults = layerFromJson(values);
  return [name, version, appVersion, defaults, schema, byName(templates), byName(files)];
}

/** Covers their templates and files, in any order. Records store it, so it must not change. */
export function digestOfSubcharts({ subcharts }: Chart): string | undefined {
  if (subcharts.length === 0) return undefined;
  const digestOf = (data: string | Buffer): string =>
    createHash("sha256").update(data).digest("hex");
  const digests = subcharts.map((chart) => {
    const { metadata, templates, files } = chart;
    const content = [...templates, ...files].map(({ name, data }) => `${name} ${digestOf(data)}`);
    return stringifyJson([
      metadata.name,
      metadata.version,
      content.sort(),
      digestOfSubcharts(chart) ?? "",
    ]);
  });
  return digestOf(digests.sort().join());
}

/** Whether the rendering has the revision's very objects and hooks. */
export function hasSameOutput(revision: Revision, rendering: Rendering): boolean {
  const { manifest = "", hooks } = revision.record;
  return (
    isDeepStrictEqual(textsOf(hooks), textsOf(rendering.hooks)) &&
    sameObjects(revision.objects(rendering.manifest), objectsIn(rendering.manifest, manifest))
  );
}

function textsOf(hooks: readonly Pick<HookRecord, "manifest">[] | undefined): string[] {
  return (hooks ?? []).map(({ manifest }) => manifest.trim()).sort();
}

/** What the chart was told when the revision was rendered. A rollback copies an older rendering. */
export function factsOf({ record }: Revision): ReleaseFacts {
  const { name, namespace, version, info } = record;
  const recorded = record.kubewright?.generation;
  if (recorded) {
    return { name, namespace, revision: recorded.revision, isUpgrade: recorded.isUpgrade };
  }
  const { description = "" } = info;
  const revision = Number(/^Rollback to (\d+)$/.exec(description)?.[1] ?? version);
  const isInstall = /^(Install complete|Initial install|The install failed)/.test(description);
  return { name, namespace, revision, isUpgrade: revision > 1 && !isInstall };
}
