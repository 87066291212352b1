import type { ReleasePlan, ReleaseResult } from "../helm/internal.js";
import type { Flavor } from "./values/flavor.js";
import type { DatapathMode } from "./values/mode.js";

/** The values for a cluster, and how they came about. */
export interface ExplainedValues {
  /** Yours and the chosen ones, without the chart's defaults. Secrets among them are not masked. */
  readonly values: Record<string, unknown>;
  /** The kind of cluster. */
  readonly flavor: Flavor;
  /** How pods get their addresses and reach each other. */
  readonly datapathMode: DatapathMode;
  /** Why the flavor, the mode and each value were chosen. It holds no secret. */
  readonly reasons: {
    readonly flavor: string;
    readonly datapathMode: string;
    /** By path, such as `ipam.mode`. */
    readonly values: Readonly<Record<string, string>>;
  };
  /** What is doubtful about the result. */
  readonly warnings: readonly string[];
}

/** What `Cilium.install` or `Cilium.upgrade` did. */
export interface CiliumResult extends ReleaseResult {
  /** The chart's version. */
  readonly version: string;
  /** Whether pods are left with an old configuration, which they keep until they are restarted. */
  readonly restartNeeded: boolean;
}

/** What `Cilium.install` or `Cilium.upgrade` would do. */
export interface CiliumPlan extends ReleasePlan {
  /** The chart's version. */
  readonly version: string;
  /** Whether pods would be left with an old configuration. */
  readonly restartNeeded: boolean;
}
