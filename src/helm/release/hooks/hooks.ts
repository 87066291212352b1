import { randomInt } from "node:crypto";
import { describePlannedChange, type Run } from "../../../apply/internal.js";
import type { KubeObject } from "../../../core/internal.js";
import {
  fieldAt,
  groupKind,
  identityFlaws,
  identityOf,
  originOf,
  refOf,
  setOrigin,
  toObjects,
} from "../../../manifest/internal.js";
import { readObjects, type RenderedHook } from "../../render/documents.js";
import type { History } from "../history/history.js";
import type { HookRecord } from "../history/record.js";
import type { HookChange, HookRun, ReleaseOperation } from "../results.js";

export interface Hook {
  readonly record: HookRecord;
  /** Known if the hook has just been rendered. */
  readonly objects?: readonly KubeObject[];
}

/** A hook that one operation will run. */
export interface DueHook {
  readonly event: string;
  readonly record: HookRecord;
  /** Checked, and all with names. */
  readonly objects: readonly KubeObject[];
}

export type DeletePolicy = "before-hook-creation" | "hook-succeeded" | "hook-failed";

/** The server's own alphabet and lengths for `generateName`. */
const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const LONGEST_PREFIX = 58;

export function fromRendering(hook: RenderedHook): Hook {
  const { objects, deletePolicies, outputLogPolicies, ...rest } = hook;
  const record = { ...rest, delete_policies: deletePolicies };
  return { record: { ...record, output_log_policies: outputLogPolicies }, objects };
}

/** In the order in which they run. */
export function dueHooks(
  hooks: readonly Hook[],
  operation: ReleaseOperation | "delete" | "test",
  suffix: () => string = randomSuffix,
): DueHook[] {
  const ordered = hooks.toSorted(
    ({ record: a }, { record: b }) =>
      (a.weight ?? 0) - (b.weight ?? 0) || Number(a.name > b.name) - Number(a.name < b.name),
  );
  const events = operation === "test" ? [operation] : [`pre-${operation}`, `post-${operation}`];
  return events.flatMap((event) =>
    ordered
      .filter(({ record }) => record.events?.includes(event))
      .map((hook) => ({
        event,
        record: hook.record,
        objects: toObjects(objectsOfHook(hook).map((object) => withName(object, suffix))),
      })),
  );
}

/** Unchecked. */
export function objectsOfHook({ record, objects }: Hook): readonly KubeObject[] {
  return objects ?? readObjects(record.path, record.manifest);
}

/** The objects with the names that a plan shows, without those that lack a kind or a name. */
export function soundObjectsOf(hook: Hook): KubeObject[] {
  return objectsOfHook(hook)
    .map((object) => withName(object, plannedSuffix))
    .filter((object) => identityFlaws(object).length === 0);
}

/** Stands for the end of a name that is yet to be generated. */
export function plannedSuffix(): string {
  return "*";
}

export function hasPolicy({ record }: DueHook, policy: DeletePolicy): boolean {
  const policies = record.delete_policies ?? [];
  return policies.length > 0 ? policies.includes(policy) : policy === "before-hook-creation";
}

/** Naming the object here makes its write safe to repeat, which a generated name is not. */
function withName(object: KubeObject, suffix: () => string): KubeObject {
  const prefix = fieldAt(object, ["metadata", "generateName"]);
  if (typeof prefix !== "string" || prefix === "" || object.metadata.name) return object;
  const name = prefix.slice(0, LONGEST_PREFIX) + suffix();
  const named = { ...object, metadata: { ...object.metadata, name } };
  setOrigin(named, originOf(object));
  return named;
}

function randomSuffix(): string {
  const letter = (): string => NAME_ALPHABET.charAt(randomInt(NAME_ALPHABET.length));
  return Array.from({ length: SUFFIX_LENGTH }, letter).join("");
}

interface HookObject {
  readonly path: string;
  readonly object: KubeObject;
}

/**
 * How each hook differs from its stored form. Live objects cannot show that, since most hooks
 * are deleted after their run or before the next. `runs` has one entry for each object of `due`.
 */
export function describeHooks(
  run: Run,
  { base }: History,
  all: readonly Hook[],
  due: readonly DueHook[],
  runs: readonly HookRun[],
): HookChange[] {
  if (due.length === 0) return [];
  const stored = objectsOf((base?.record.hooks ?? []).map((record) => ({ record })));
  const rendered = objectsOf(all);
  const dropped = stored.filter((old) => !rendered.some((now) => isSame(old, now)));
  return due
    .flatMap(({ record: { path }, objects }) => objects.map((object) => ({ path, object })))
    .flatMap((hook, index) => {
      const planned = runs[index];
      if (!planned) return [];
      // A hook's name often holds the revision, the version or random text.
      const before =
        stored.findLast((old) => isSame(old, hook)) ?? dropped.find((old) => isAlike(old, hook));
      const { object } = hook;
      const { event, ref } = planned;
      const target = {
        ref,
        manifest: object,
        live: before?.object,
        owner: undefined,
        scopeKnown: true,
      };
      return { ...describePlannedChange({ target, object, replaced: false }, run.settings), event };
    });
}

function objectsOf(hooks: readonly Hook[]): HookObject[] {
  return hooks.flatMap((hook) =>
    soundObjectsOf(hook).map((object) => ({ path: hook.record.path, object })),
  );
}

function isSame(a: HookObject, b: HookObject): boolean {
  return identityOf(refOf(a.object)) === identityOf(refOf(b.object));
}

function isAlike(a: HookObject, b: HookObject): boolean {
  return a.path === b.path && groupKind(a.object) === groupKind(b.object);
}
