// The fields that keep their live value, whatever the manifest says.
import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  groupKind,
  matchFields,
  withField,
  withFields,
} from "../../manifest/internal.js";
import { annotationPath } from "../ownership.js";
import {
  entriesHolding,
  entriesOf,
  type FieldSet,
  fieldsOf,
  type Hold,
  type Holdings,
  holdingsOf,
  holdOn,
  holdsOf,
  holdsWhole,
  otherEntries,
  setAt,
  union,
  unionOf,
  withoutHoldOn,
  writtenFields,
} from "./managed-fields.js";
import {
  blankFields,
  counterpart,
  type Field,
  isBlank,
  liveFields,
  withoutPaths,
} from "./shape.js";

/** The fields that the manifest leaves blank, and that another manager has filled. */
export function filledFields(
  manifest: KubeObject,
  live: KubeObject,
  fieldManager: string,
  lastManifest: () => KubeObject | undefined,
): Field[] {
  const candidates = liveFields(manifest, live, blankFields(manifest)).filter(
    ({ inLive }) => !isBlank(fieldAt(live, inLive)) && inLive[0] !== "status",
  );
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
    // Applying an empty map or list that is merged key by key changes nothing.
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
 * The `managedFields` for the replacement of `old`. Gives the preserved fields back to their old
 * holders, since the next apply would reset those that only we hold.
 */
export function holdersAfterReplace(
  created: KubeObject,
  old: KubeObject,
  fields: readonly Field[],
  fieldManager: string,
): ManagedFieldsEntry[] {
  const known = fieldsOf(entriesOf(old));
  const setsWhere = (test: (path: FieldPath) => boolean): FieldSet[] =>
    fields.filter(({ inLive }) => test(inLive)).map(({ inLive }) => setAt(known, old, inLive));
  const holders = otherEntries(old, fieldManager).flatMap((entry) => {
    const hold = holdsOf(writtenFields(old, [entry]), old);
    const sets = setsWhere((path) => hold(path) !== "none");
    return sets.length > 0 ? { ...entry, fieldsV1: unionOf(sets) } : [];
  });
  const ourHold = holdsOf(holdingsOf(old, fieldManager).ours, old);
  const notOurs = setsWhere((path) => ourHold(path) === "none");
  return [...withoutHoldOn(entriesOf(created), unionOf(notOurs)), ...holders];
}

/** The manifest, changed so that applying it leaves the ignored fields as they are. */
export function leaveIgnoredFields(
  manifest: KubeObject,
  live: KubeObject,
  patterns: readonly FieldPattern[],
  holdings: Holdings,
): KubeObject {
  const pairs = patterns.flatMap((pattern) => [
    ...matchFields(manifest, pattern).map((path) => [path, counterpart(manifest, live, path)]),
    ...matchFields(live, pattern).map((path) => [counterpart(live, manifest, path), path]),
  ]);
  const fields = pairs.flatMap(([inManifest, inLive]) =>
    inManifest && inLive ? { inManifest, inLive } : [],
  );
  return leaveFields(manifest, live, fields, holdings);
}

/** The manifest, changed so that applying it leaves these fields as they are. */
export function leaveFields(
  manifest: KubeObject,
  live: KubeObject,
  fields: readonly Field[],
  { ours, others }: Holdings,
): KubeObject {
  const holds = { ours: holdsOf(ours, live), others: holdsOf(others, live) };
  return withFields(
    manifest,
    fields.map(({ inManifest, inLive }) => [
      inManifest,
      valueThatChangesNothing(live, inLive, holds),
    ]),
  );
}

/**
 * Leaving a field out is safest, since it cannot undo a write that races ours. But a field that
 * only we hold would then be removed, so its live value is sent back.
 */
function valueThatChangesNothing(
  live: KubeObject,
  path: FieldPath,
  holds: Record<keyof Holdings, (path: FieldPath) => Hold>,
): unknown {
  const value = fieldAt(live, path);
  const ours = holds.ours(path);
  const others = holds.others(path);
  if (ours === "atomic" || others === "atomic" || typeof path.at(-1) === "number") return value;
  if (ours === "none") return undefined;
  if (!isRecord(value)) return others === "none" || Array.isArray(value) ? value : undefined;
  return Object.fromEntries(
    Object.keys(value)
      .map((key) => [key, valueThatChangesNothing(live, [...path, key], holds)] as const)
      .filter(([, child]) => child !== undefined),
  );
}

const REPLICAS: FieldPath = ["spec", "replicas"];
/** The count that the manifest last stated, for callers that store no manifest. */
const STATED_COUNT = annotationPath("kubewright.dev/replicas");

/** Any manager but kubectl that writes through `/scale`. */
export function isAutoscaler({ manager = "", subresource }: ManagedFieldsEntry): boolean {
  return subresource === "scale" && !/^kubectl(-|\.|$)/.test(manager);
}

/** The count that an autoscaler has set. A custom resource may have it in any field. */
export function autoscaledPath(
  live: KubeObject,
  hasAutoscaler: boolean | undefined,
): FieldPath | undefined {
  const path = firstPath(fieldsOf(entriesOf(live).filter(isAutoscaler)));
  if (path.length > 0) return path;
  return hasAutoscaler ? REPLICAS : undefined;
}

function firstPath(set: FieldSet): FieldPath {
  const [key, child] = Object.entries(set).find(([name]) => name.startsWith("f:")) ?? [];
  return key && child ? [key.slice(2), ...firstPath(child)] : [];
}

/** After a scale to zero, the server no longer records who scales the object. */
export function wasScaledUnseen(manifest: KubeObject, live: KubeObject): boolean {
  const [stated, count] = [fieldAt(manifest, REPLICAS), fieldAt(live, REPLICAS)];
  return (
    typeof stated === "number" &&
    typeof count === "number" &&
    stated !== count &&
    entriesHolding(live, REPLICAS).length === 0
  );
}

/** The count, if no manifest or manager sets it. Applies and replacements preserve it. */
export function unheldCountPath(manifest: KubeObject, live: KubeObject): FieldPath | undefined {
  const isUnheld =
    fieldAt(live, REPLICAS) !== undefined && entriesHolding(live, REPLICAS).length === 0;
  return isUnheld && fieldAt(manifest, REPLICAS) === undefined ? REPLICAS : undefined;
}

/** Whether the manifest states a count that is known to be new. */
export function isCountChanged(
  manifest: KubeObject,
  last: KubeObject | undefined,
  live: KubeObject,
  path: FieldPath,
): boolean {
  const count = fieldAt(manifest, path);
  if (typeof count !== "number") return false;
  if (last) return fieldAt(last, path) !== count;
  const stated = fieldAt(live, STATED_COUNT);
  return stated !== undefined && stated !== String(count);
}

/** `desired` with a note of the manifest's count, which an autoscaler will overwrite. */
export function withStatedCount(
  desired: KubeObject,
  manifest: KubeObject,
  path: FieldPath = REPLICAS,
): KubeObject {
  const count = fieldAt(manifest, path);
  return typeof count === "number" ? withField(desired, STATED_COUNT, String(count)) : desired;
}

export function withoutStatedCount(object: KubeObject): KubeObject {
  return withoutPaths(object, [STATED_COUNT]);
}
