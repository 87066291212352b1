import type { CallResult, Change, Json, ObjectRef } from "../core/internal.js";

/** A change with the object as it is and as it would be, for a diff with context. */
export type PlannedChange = Change & {
  /** For updates and replacements. Masked, and without status or the server's bookkeeping. */
  readonly before?: Json;
  /** For updates and replacements; for a create, the manifest as it would be sent. */
  readonly after?: Json;
  /** Fields of an update that others hold. The apply fails on them unless `force` is on. */
  readonly conflicts?: readonly FieldConflict[];
  /** For the deletion of a Namespace or a CRD: what the server would delete with it. */
  readonly contents?: Contents;
};

/** What a Namespace holds, or the objects of a CRD's kind. */
export interface Contents {
  /** Without Events, and without the objects that the plan deletes by name. */
  readonly objects: readonly ObjectRef[];
  /** The kinds and API versions that could not be listed. Any objects of theirs would go too. */
  readonly unlisted: readonly string[];
}

/** A field that another manager has set to another value. */
export interface FieldConflict {
  readonly path: string;
  readonly manager: string;
}

/** Why the server could not check a change. */
export type UncheckedCause =
  /** Neither the cluster nor the input defines the kind. It may be a typo. */
  | "unknown-kind"
  /** The input brings or changes the kind's CRD or APIService. */
  | "pending-kind"
  /** The namespace does not exist yet. */
  | "pending-namespace"
  /** Something else must happen first: another object's creation, a deletion, a webhook's start. */
  | "pending-dependency"
  /** There is no cluster yet, and `allowUnreachable` is on. */
  | "no-cluster"
  /** `compare` is `"local"`. */
  | "local-comparison";

/** A change that was worked out without the server's dry run. */
export interface Unchecked {
  /** The object, as in its change. */
  readonly ref: ObjectRef;
  /** Why, for programs. */
  readonly cause: UncheckedCause;
  /** The same, as a sentence for people. */
  readonly reason: string;
}

/** What a call would do, as plain data that survives `JSON.stringify`. */
export interface Plan extends CallResult {
  /** One for each input object, in input order, then what would be pruned or kept. */
  readonly changes: readonly PlannedChange[];
  /** The changes that are estimates, since the server could not check them. */
  readonly unchecked: readonly Unchecked[];
  /** The version of the saved form. Every plan that a public call gives has it, and a `seal`. */
  readonly formatVersion?: number;
  /** What binds a call that is given this plan. It gives away no secret. Treat it as opaque. */
  readonly seal?: Json;
}
