import type { Plan, PlannedChange, PodLog } from "../../apply/internal.js";
import type { CallResult, Change, ObjectRef } from "../../core/internal.js";
import type { ChartMetadata } from "../chart/chart.js";

/** The state of a revision, in Helm's words. */
export type ReleaseStatus =
  | "deployed"
  | "superseded"
  | "failed"
  | "pending-install"
  | "pending-upgrade"
  | "pending-rollback"
  | "uninstalling"
  | "uninstalled"
  | "unknown";

/** One revision of a release, without anything that may be secret. */
export interface ReleaseSummary {
  /** The release's name. */
  readonly name: string;
  /** Where its records are. */
  readonly namespace: string;
  /** Counted from 1. */
  readonly revision: number;
  /** Whether the revision is in force, on its way, or past. */
  readonly status: ReleaseStatus;
  /** Such as `Upgrade complete`, or why the revision failed. */
  readonly description: string;
  /** When the revision was made, in RFC 3339. */
  readonly updated: string;
  /** The content of its Chart.yaml. */
  readonly chart: ChartMetadata;
  /** The labels that were given to the release. */
  readonly labels: Readonly<Record<string, string>>;
}

/** One revision of a release. Its values, manifest and notes are not masked. */
export interface Release extends ReleaseSummary {
  /** The values that were supplied, without the chart's defaults. */
  readonly values: Readonly<Record<string, unknown>>;
  /** The rendered objects as YAML, without hooks and `crds/`. */
  readonly manifest: string;
  /** The rendered NOTES.txt, or an empty string. */
  readonly notes: string;
}

/** One object of a hook that ran, or would. */
export interface HookRun {
  /** Such as `pre-install`. */
  readonly event: string;
  /** In a plan, a name that is yet to be generated is its prefix and `*`. */
  readonly ref: ObjectRef;
}

/**
 * How one object of a hook differs from the form that the release has stored. It runs whatever the
 * action is: `create` for a new hook, `update` or `unchanged`.
 */
export type HookChange = PlannedChange & {
  /** Such as `pre-upgrade`. */
  readonly event: string;
};

/** What `Helm.uninstall` did. */
export interface UninstallResult extends CallResult {
  /** One for each object that still existed. What has to stay is a `skip`. */
  readonly changes: readonly Change[];
  /** In the order in which they ran. */
  readonly hooks: readonly HookRun[];
}

/** What `Helm.uninstall` would do. */
export interface UninstallPlan extends Plan {
  /** Whether there is anything to remove, if only the release's records. */
  readonly hasChanges: boolean;
  /** In the order in which they would run. */
  readonly hooks: readonly HookRun[];
}

/** `none` makes no revision and runs no hook, but still repairs objects that have drifted. */
export type ReleaseOperation = "install" | "upgrade" | "rollback" | "none";

/** What `Helm.install` or `Helm.rollback` did. */
export interface ReleaseResult extends CallResult {
  /** What became of the release. */
  readonly operation: ReleaseOperation;
  /** The revision that is now deployed. */
  readonly revision: number;
  /** A namespace that was created, `crds/`, the chart's objects, then what was pruned. */
  readonly changes: readonly Change[];
  /** In the order in which they ran. */
  readonly hooks: readonly HookRun[];
  /** The rendered NOTES.txt, or an empty string. */
  readonly notes: string;
}

/** What `Helm.install` would do. */
export interface ReleasePlan extends Plan {
  /** Whether an object would change or a revision be made. */
  readonly hasChanges: boolean;
  /** What would become of the release. */
  readonly operation: ReleaseOperation;
  /** The revision that would then be deployed. */
  readonly revision: number;
  /** In the order in which they would run. */
  readonly hooks: readonly HookRun[];
  /** The diff of each of `hooks`. */
  readonly hookChanges: readonly HookChange[];
}

/** How one object of a `test` hook fared. Kinds other than Job and Pod pass once they are created. */
export interface TestOutcome {
  /** The name that `only` and `skip` take: the hook's, or else its `generateName`. */
  readonly name: string;
  /** The object, which its delete policy may have removed. */
  readonly ref: ObjectRef;
  /** `not-run` if an earlier test failed. */
  readonly status: "passed" | "failed" | "not-run";
  /** In RFC 3339. Absent if it was not run. */
  readonly startedAt?: string;
  /** In RFC 3339. Absent if it was not run. */
  readonly completedAt?: string;
  /** One for each container that ran, of the Pod or of the Job's last three pods. */
  readonly logs: readonly PodLog[];
}

/** What `Helm.test` found, when every test has passed. */
export interface TestResult extends Pick<CallResult, "warnings"> {
  /** The revision that was tested. */
  readonly revision: number;
  /** In the order in which they ran. Never empty. */
  readonly tests: readonly TestOutcome[];
}
