import { hasCode, type KubeObject } from "../../../core/internal.js";
import { fieldAt } from "../../../manifest/internal.js";
import type { Chart, ChartMetadata } from "../../chart/chart.js";
import { chartFromRecord } from "../../chart/record.js";
import { readObjects } from "../../render/documents.js";
import { type Layer, layerFromJson } from "../../values/layer.js";
import type { Release, ReleaseSummary } from "../results.js";
import { objectsIn, secretsIn } from "./manifest.js";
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
  #superseded: Promise<Rewrite> | undefined;

  private constructor(
    readonly secret: KubeObject,
    readonly record: ReleaseRecord,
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
    if (except !== undefined) return this.#parsed((manifest) => objectsIn(manifest, except));
    return (this.#objects ??= this.#parsed(objectsIn));
  }

  output(): Output {
    const { manifest = "", hooks, info } = this.record;
    const unrun = (hooks ?? []).map(({ last_run, ...hook }) => hook);
    return { manifest, hooks: unrun, notes: info.notes ?? "" };
  }

  /** Unchecked, and quicker than `objects`. */
  secrets(): KubeObject[] {
    return this.#parsed(secretsIn);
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
    return readObjects(path, manifest, () => undefined);
  } catch (error) {
    // A stored hook that cannot be read matters only when it is due, and is refused then.
    if (hasCode(error, "RENDER_FAILED", "INVALID_MANIFEST")) return [];
    throw error;
  }
}
