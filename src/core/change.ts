import type { ObjectRef } from "./object.js";

/** Data that survives `JSON.stringify`. Integers past 2^53 are strings. */
export type Json =
  null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };

/** One field that differs. An added field has no `before`, and a removed one no `after`. */
export interface FieldChange {
  /** A field path, such as `spec.template.spec.containers[0].image`. */
  readonly path: string;
  readonly before?: Json;
  readonly after?: Json;
}

/** What a call did to one object, or would do. Secret values are masked. */
export type Change =
  | { readonly action: "create" | "delete" | "unchanged"; readonly ref: ObjectRef }
  | {
      readonly action: "update" | "replace";
      readonly ref: ObjectRef;
      readonly fields: readonly FieldChange[];
      /**
       * Present when the object changes hands. A `borrowed` object existed with no owner, and is
       * later released instead of deleted. An `adopted` one is owned as if it had been created.
       */
      readonly ownership?: "borrowed" | "adopted";
    }
  | { readonly action: "skip"; readonly ref: ObjectRef; readonly reason: string };

/** What a call that gives warnings returns. */
export interface CallReport {
  /** The call's `warning` events as text, each once. */
  readonly warnings: readonly string[];
}

/** What every result and every plan has. */
export interface CallResult extends CallReport {
  /** What became of each object, or would. */
  readonly changes: readonly Change[];
  /** Whether the call changed anything, or would. `unchanged` and `skip` do not count. */
  readonly hasChanges: boolean;
}

export function changesAnything(changes: readonly Change[]): boolean {
  return changes.some(({ action }) => action !== "unchanged" && action !== "skip");
}
