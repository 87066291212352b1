import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { hasCode, type KubeObject } from "../../../core/internal.js";
import { fieldAt, stringifyJson } from "../../../manifest/internal.js";
import type { Chart, ChartFile, ChartMetadata } from "../../chart/chart.js";
import { chartFromRecord } from "../../chart/record.js";
import type { ReleaseFacts } from "../../render/context.js";
import { readObjects } from "../../render/documents.js";
import type { Rendering } from "../../render/render.js";
import { type Layer, layerFromJson } from "../../values/layer.js";
import type { Release, ReleaseSummary } from "../results.js";
import { editsIn, type StoredEdits, withoutEditsLine } from "./edits.js";
import { type DocumentParser, objectsIn, sameObjects, secretsIn } from "./manifest.js";
import {
  decodeRecord,
  encodeRewrite,
  givenLabels,
  type HookRecord,
  type ReleaseRecord,
  type Rewrite,
  unreadable,
  withInfo,
} from "./record.js";

/** What a chart rendered, as a record stores it. */
export interface Output {
  readonly manifest: string;
  readonly hooks: readonly HookRecord[];
  readonly notes: string;
}

/** One stored revision, read whole. */
export class Revision {
  #objects: readonly KubeObject[] | undefined;
  #secrets: readonly KubeObject[] | undefined;
  #superseded: Promise<Rewrite> | undefined;

  constructor(
    /** It may lack its data, which the record repeats. */
    readonly secret: KubeObject,
    readonly record: ReleaseRecord,
    private readonly parse?: DocumentParser,
  ) {}

  static async decode(secret: KubeObject): Promise<Revision> {
    return new Revision(secret, await decodeRecord(secret));
  }

  /** Without its subcharts, which Helm does not store. */
  chart(): Chart {
    return chartFromRecord(this.record.chart);
  }

  /** The supplied values, in which every number has become a float, as it does for Helm. */
  config(): Layer {
    return layerFromJson(this.record.config, "The release's stored values");
  }

  /** Unchecked. Documents that `except` holds word for word are left out, and so not parsed. */
  objects(except?: string): readonly KubeObject[] {
    const read = (manifest: string): KubeObject[] => objectsIn(manifest, except, this.parse);
    return except === undefined ? (this.#objects ??= this.#parsed(read)) : this.#parsed(read);
  }

  output(): Output {
    const { manifest = "", hooks, info } = this.record;
    const unrun = (hooks ?? []).map(({ last_run, ...hook }) => hook);
    return { manifest: withoutEditsLine(manifest), hooks: unrun, notes: info.notes ?? "" };
  }

  edits(): StoredEdits {
    const edits = editsIn(this.record.manifest ?? "");
    if (edits) return edits;
    throw unreadable(this.secret, "its note of patches is damaged, or is a newer kubewright's");
  }

  /** Unchecked, and quicker than `objects`. */
  secrets(): readonly KubeObject[] {
    return (this.#secrets ??= this.#parsed((manifest) => secretsIn(manifest, this.parse)));
  }

  #parsed(read: (manifest: string) => KubeObject[]): KubeObject[] {
    try {
      return read(this.record.manifest ?? "");
    } catch (error) {
      if (!hasCode(error, "RENDER_FAILED", "INVALID_MANIFEST")) throw error;
      throw unreadable(this.secret, "its manifest cannot be parsed");
    }
  }

  /** Made once, so that it can be made ahead of its use. */
  superseded(): Promise<Rewrite> {
    return (this.#superseded ??= encodeRewrite(withInfo(this.record, { status: "superseded" })));
  }

  summary(): ReleaseSummary {
    const { name, namespace, version, info, chart } = this.record;
    return {
      name,
      namespace,
      revision: version,
      status: info.status,
      description: info.description ?? "",
      updated: info.last_deployed ?? "",
      chart: fieldAt(chart, ["metadata"]) as ChartMetadata,
      labels: givenLabels(this.secret),
    };
  }

  release(): Release {
    const { config, manifest, info } = this.record;
    return {
      ...this.summary(),
      values: config ?? {},
      manifest: manifest ?? "",
      notes: info.notes ?? "",
    };
  }
}

/** The Secrets of a stored hook, unchecked. */
export function secretsOfHook({ kind, path, manifest }: HookRecord): KubeObject[] {
  if (!/^(Secret|\w*List)$/.test(kind)) return [];
  try {
    return readObjects(path, manifest);
  } catch (error) {
    // A stored hook that cannot be read matters only when it is due, and is refused then.
    if (hasCode(error, "RENDER_FAILED", "INVALID_MANIFEST")) return [];
    throw error;
  }
}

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
