import type { Plan, PlannedChange } from "../apply/internal.js";
import type { CallResult, Change } from "../core/internal.js";
import type { HookChange, HookRun, ReleaseOperation } from "../helm/internal.js";

/** Why one part comes after another. */
export type NeedCause =
  /** The part lists the other in `needs`. */
  | "needs"
  /** The part waits for pods, and the other is Cilium. */
  | "network"
  /**
   * The other brings a webhook that admits one of the part's objects, or that webhook's backend.
   */
  | "webhook"
  /** The other brings the CRD or the APIService of one of the part's objects. */
  | "crd"
  /** The other brings a Namespace that the part writes to. */
  | "namespace"
  /**
   * The part's chart asks about something that the other brings, or uses a kind that it registers.
   */
  | "capability";

/** One part that another waits for. */
export interface Need {
  /** The part that comes first. */
  readonly part: string;
  /** Why, for programs. */
  readonly cause: NeedCause;
  /** The same, as a sentence for people. */
  readonly reason: string;
}

/** What a plan says of one part. */
export interface PlannedPart {
  /** Its key in `parts`. */
  readonly name: string;
  /** The parts that it waits for. */
  readonly needs: readonly Need[];
  /** The needs that would close a cycle. The CRDs and Namespaces among them are written first. */
  readonly brokenNeeds: readonly Need[];
  /** Present if the part would be removed. */
  readonly removed?: true;
  /** Whether anything of the part would change, if only a release's revision. */
  readonly hasChanges: boolean;
  /** For a release that stays: what would become of it. */
  readonly operation?: ReleaseOperation;
  /** For a release that stays: the revision that would then be deployed. */
  readonly revision?: number;
}

/** What `Stack.apply` or `Stack.destroy` would do. */
export interface StackPlan extends Plan {
  /** Part by part, in the order of `parts`. */
  readonly changes: readonly (PlannedChange & { readonly part: string })[];
  /** In an order in which they could run one by one. Those that would be removed come last. */
  readonly parts: readonly PlannedPart[];
  /** The hooks that would run. */
  readonly hooks: readonly (HookRun & { readonly part: string })[];
  /** The diff of each hook of an install or an upgrade. */
  readonly hookChanges: readonly (HookChange & { readonly part: string })[];
}

/** How one part ended. */
export interface PartOutcome {
  /** Its key in `parts`. */
  readonly name: string;
  /** A part is `skipped` if it did not start, because another failed. */
  readonly status: "applied" | "removed" | "failed" | "skipped";
  /** Whether anything of the part changed, if only a release's revision. */
  readonly hasChanges: boolean;
  /** For a part that failed. */
  readonly error?: Error;
  /** For a part that was skipped: the parts that failed before it. */
  readonly blockedBy?: readonly string[];
  /** For a release that was applied: what became of it. */
  readonly operation?: ReleaseOperation;
  /** For a release that was applied: the revision that is now deployed. */
  readonly revision?: number;
  /** For a release that was applied: the rendered NOTES.txt, or an empty string. */
  readonly notes?: string;
}

/** What `Stack.apply` or `Stack.destroy` did. */
export interface StackResult extends CallResult {
  /** Part by part, in the order of `parts`. */
  readonly changes: readonly (Change & { readonly part: string })[];
  /** In the order of the plan. */
  readonly parts: readonly PartOutcome[];
}
