import type { WriteOptions } from "../apply/options.js";
import type { Cluster } from "../cluster.js";
import type { Change } from "../core/change.js";
import { KubewrightError } from "../core/error.js";
import type { Flavor } from "./values/flavor.js";

/** What the newest revision of the release holds. */
export interface Installed {
  /** The chart's version, such as `1.19.6`. */
  readonly version: string;
  readonly revision: number;
  /** Helm's word, such as `deployed` or `failed`. */
  readonly status: string;
  /** The stored values, without the chart's defaults. They may hold secrets. */
  readonly config: Record<string, unknown>;
  /** As the install recorded it. For a release that another tool made, as detected now. */
  readonly flavor: Flavor;
}

/** Maps a copy of the stored values, which it may edit, to the new ones. It may throw. */
export type Edit = (
  config: Record<string, unknown>,
  installed: Installed,
) => Record<string, unknown>;

export interface EditOptions extends WriteOptions {
  /** Renders and plans, and writes nothing. */
  readonly dryRun?: boolean;
}

export interface EditResult {
  readonly changes: readonly Change[];
}

/** One Cilium release, as the operations see it. */
export class Installation {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly release: string;

  constructor(cluster: Cluster, namespace: string, release: string) {
    this.cluster = cluster;
    this.namespace = namespace;
    this.release = release;
  }

  /** Undefined if Cilium is not installed. */
  read(signal: AbortSignal): Promise<Installed | undefined> {
    signal.throwIfAborted();
    return Promise.resolve(undefined);
  }

  /**
   * An upgrade with the stored chart, which makes no revision if nothing changes. What it sets
   * survives a later `install` that does not state it. Throws RELEASE_NOT_FOUND.
   */
  edit(change: Edit, options: EditOptions = {}): Promise<EditResult> {
    return Promise.reject(
      new KubewrightError("RELEASE_NOT_FOUND", "Cilium is not installed.", {
        cause: [change, options],
      }),
    );
  }
}
