import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../core/error.js";
import type { Chart, ChartFile } from "../chart/chart.js";
import type { ReleaseFacts } from "../render/context.js";
import type { Rendering } from "../render/render.js";
import { layerFromJson } from "../values/layer.js";
import { objectsIn, sameObjects } from "./manifest.js";
import { givenLabels, type HookRecord, type Labels } from "./record.js";
import type { Revision } from "./revision.js";

/** Whether the revision already stores all that the caller has given. */
export function hasSameInputs(
  revision: Revision,
  given: { chart: Chart; config: Record<string, unknown>; labels: Labels },
): boolean {
  try {
    return (
      isDeepStrictEqual(givenLabels(revision.secret), given.labels) &&
      isDeepStrictEqual(revision.config(), layerFromJson(given.config)) &&
      isDeepStrictEqual(essenceOf(revision.chart()), essenceOf(given.chart))
    );
  } catch (error) {
    // The given chart has loaded, so it is not the one that does not.
    if (hasCode(error, "INVALID_CHART")) return false;
    throw error;
  }
}

/** The part of a chart that every Helm stores in the same way. */
function essenceOf({ metadata, values, schema, templates, files }: Chart): unknown[] {
  const byName = (list: readonly ChartFile[]): Map<string, Buffer> =>
    new Map(list.map(({ name, data }) => [name, data]));
  const { name, version, appVersion } = metadata;
  const defaults = layerFromJson(values);
  return [name, version, appVersion, defaults, schema, byName(templates), byName(files)];
}

/**
 * Whether the rendering has the revision's objects and hooks. A hook that `control`, a second
 * rendering, does not repeat holds something random, and is no sign of a change.
 */
export function hasSameOutput(
  revision: Revision,
  rendering: Rendering,
  control: Rendering = rendering,
): boolean {
  const { manifest = "", hooks } = revision.record;
  const [before, after, again] = [textsOf(hooks), textsOf(rendering.hooks), textsOf(control.hooks)];
  return (
    before.length === after.length &&
    after.every((text) => before.includes(text) || !again.includes(text)) &&
    sameObjects(revision.objects(rendering.manifest), objectsIn(rendering.manifest, manifest))
  );
}

function textsOf(hooks: readonly Pick<HookRecord, "manifest">[] | undefined): string[] {
  return (hooks ?? []).map(({ manifest }) => manifest.trim());
}

/** What the chart was told when the revision was rendered. A rollback copies an older rendering. */
export function factsOf({ record: { name, namespace, version, info } }: Revision): ReleaseFacts {
  const revision = Number(/^Rollback to (\d+)$/.exec(info.description ?? "")?.[1] ?? version);
  const isUpgrade = revision > 1 && info.description !== "Install complete";
  return { name, namespace, revision, isUpgrade };
}
