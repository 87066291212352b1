import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/internal.js";
import { fieldAt, type FieldPath, groupKind } from "../../manifest/internal.js";
import { counterpart } from "./counterpart.js";
import { holdingsOf, otherEntries, writtenFields } from "./holdings.js";
import {
  entriesOf,
  type FieldSet,
  fieldsOf,
  holdOn,
  holdsWhole,
  setAt,
  union,
  withoutHoldOn,
} from "./managed-fields.js";
import { blankFields, isBlank } from "./values.js";

/** One field, by its path in the manifest and in the live object. */
export interface Field {
  readonly inManifest: FieldPath;
  readonly inLive: FieldPath;
}

/** The fields that the manifest leaves blank, and that another manager has filled. */
export function filledFields(
  manifest: KubeObject,
  live: KubeObject,
  fieldManager: string,
  lastManifest: () => KubeObject | undefined,
): Field[] {
  const candidates = blankFields(manifest).flatMap((inManifest) => {
    const inLive = counterpart(manifest, live, inManifest);
    const value = inLive && fieldAt(live, inLive);
    if (!inLive || value === undefined || isBlank(value) || inLive[0] === "status") return [];
    return { inManifest, inLive };
  });
  if (candidates.length === 0) return [];
  const { ours } = holdingsOf(live, fieldManager);
  const others = writtenFields(live, otherEntries(live, fieldManager));
  const known = union(ours, others);
  const wasBlank = (path: FieldPath): boolean | undefined => {
    const last = lastManifest();
    const inLast = last && counterpart(manifest, last, path);
    return last && !!inLast && isBlank(fieldAt(last, inLast));
  };
  return candidates.filter(({ inManifest, inLive }) => {
    const theirs = holdOn(others, live, inLive);
    // A value that is held whole passes to whoever last changed any part of it.
    if (holdOn(known, live, inLive) === "atomic") return wasBlank(inManifest) ?? theirs !== "none";
    // An empty map or list that is merged key by key takes nothing from anyone.
    return theirs === "direct" && holdsWhole(known, live, inLive);
  });
}

/** The keys that others have added to a Secret or a ConfigMap. They may be stored nowhere else. */
export function addedKeys(manifest: KubeObject, live: KubeObject, fieldManager: string): Field[] {
  if (!["Secret", "ConfigMap"].includes(groupKind(live))) return [];
  const others = writtenFields(live, otherEntries(live, fieldManager));
  return ["data", "binaryData"]
    .flatMap((map) => Object.keys(isRecord(live[map]) ? live[map] : {}).map((key) => [map, key]))
    .filter((path) => fieldAt(manifest, path) === undefined)
    .filter((path) => holdOn(others, live, path) === "direct")
    .map((path) => ({ inManifest: path, inLive: path }));
}

/**
 * The `managedFields` for an object that took the place of `old`, and got the values of `fields`
 * from it. While those are ours alone, the next apply resets them.
 */
export function holdersInPlace(
  created: KubeObject,
  old: KubeObject,
  fields: readonly Field[],
  fieldManager: string,
): ManagedFieldsEntry[] {
  const known = fieldsOf(entriesOf(old));
  const heldBy = (entry: ManagedFieldsEntry): FieldSet[] =>
    fields
      .filter(({ inLive }) => holdOn(writtenFields(old, [entry]), old, inLive) !== "none")
      .map(({ inLive }) => setAt(known, old, inLive));
  const holders = otherEntries(old, fieldManager).flatMap((entry) => {
    const sets = heldBy(entry);
    return sets.length > 0 ? { ...entry, fieldsV1: sets.reduce(union) } : [];
  });
  const { ours } = holdingsOf(old, fieldManager);
  const notOurs = fields
    .filter(({ inLive }) => holdOn(ours, old, inLive) === "none")
    .map(({ inLive }) => setAt(known, old, inLive));
  return [...withoutHoldOn(entriesOf(created), notOurs.reduce(union, {})), ...holders];
}
