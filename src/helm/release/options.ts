import type { PreviewOptions, RemovalOptions, WriteOptions } from "../../apply/options.js";
import type { Run } from "../../apply/run.js";
import type { CallOptions } from "../../core/deadline.js";
import type { ChartSource } from "../chart/source.js";
import type { Rendering, RenderRequest } from "../render/render.js";
import type { Layer } from "../values/layer.js";
import type { ValuesOptions } from "../values/supplied.js";
import type { History } from "./history.js";

/** Names a release. */
export interface ReleaseRef {
  /** At most 53 lower-case letters, digits, dashes and dots. */
  readonly name: string;
  /** Holds the release's records, and its objects that name none. The default is `default`. */
  readonly namespace?: string;
}

/** Options of every call that makes a revision. */
export interface RevisionOptions extends ReleaseRef, WriteOptions {
  /** Takes back the chart's fields from whoever else has changed them. On by default. */
  readonly force?: boolean;
  /** Runs no hook. */
  readonly skipHooks?: boolean;
  /** How many revisions to keep, or 0 for all. The default is 10. */
  readonly maxHistory?: number;
}

/** Options of `Helm.install`. */
export interface InstallOptions extends RevisionOptions, ValuesOptions {
  /** The chart, or where to find it. */
  readonly chart: ChartSource;
  /** Lays the given values over those stored in the release. By default they replace them. */
  readonly reuseValues?: boolean;
  /** Creates the namespace if there is none. It is not deleted with the release. */
  readonly createNamespace?: boolean;
  /** Updates the CRDs of `crds/` that exist. By default only missing ones are created. */
  readonly upgradeCrds?: boolean;
  /** Leaves `crds/` out altogether. */
  readonly skipCrds?: boolean;
  /**
   * Rolls a failed upgrade back, and uninstalls a failed first install. That has `timeoutMs` anew,
   * and the call still fails.
   */
  readonly rollbackOnFailure?: boolean;
  /** Goes on from a revision that helm left pending. Be sure that helm is no longer running. */
  readonly recoverPending?: boolean;
  /** Labels of the release's record. Later revisions inherit them, and `null` removes one. */
  readonly labels?: Readonly<Record<string, string | null>>;
  /** What the chart is told instead of the cluster's version, such as `1.34.3`. */
  readonly kubeVersion?: string;
  /** More for `.Capabilities.APIVersions`, as `group/version` or `group/version/Kind`. */
  readonly apiVersions?: readonly string[];
  /** Leaves the values unchecked by `values.schema.json`. */
  readonly skipSchemaValidation?: boolean;
  /**
   * The history that the caller built on. It is not read again, and if it has moved on, the call
   * fails with `CONFLICT` and changes nothing.
   * @internal
   */
  readonly basis?: History;
  /**
   * The values, ready made. The other options for values are then not read.
   * @internal
   */
  readonly layer?: Layer;
  /**
   * Runs after rendering and every check, and before the first write, even if no revision is due.
   * A plan does not call it.
   * @internal
   */
  readonly beforeWrite?: (run: Run) => Promise<void>;
  /**
   * Renders in our place, in plans too. It may be called twice in one call.
   * @internal
   */
  readonly render?: (request: RenderRequest) => Promise<Rendering>;
}

/** Options of `Helm.plan`. */
export interface ReleasePlanOptions extends InstallOptions, PreviewOptions {}

/** Options of `Helm.rollback`. */
export interface RollbackOptions extends RevisionOptions {
  /** The revision to return to. The default is the one before the latest. */
  readonly revision?: number;
}

/** Options of `Helm.uninstall`. */
export interface UninstallOptions extends ReleaseRef, RemovalOptions {
  /** Runs no hook. */
  readonly skipHooks?: boolean;
}

/** Options of `Helm.get`. */
export interface GetReleaseOptions extends ReleaseRef, CallOptions {
  /** The default is the latest, whatever its status. */
  readonly revision?: number;
}

/** Options of `Helm.list`. */
export interface ListReleasesOptions extends CallOptions {
  /** Without it, all namespaces. */
  readonly namespace?: string;
}
