import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/internal.js";
import { fieldAt, type FieldPath, isSecret, parseJson } from "../../manifest/internal.js";

/**
 * The server's `FieldsV1`: a tree whose keys are `f:name` for a field, `k:{…}` for a list item by
 * its key fields, `v:…` for one by its value, and `.` for the node itself.
 */
export interface FieldSet {
  readonly [key: string]: FieldSet | undefined;
}

export function entriesOf(object: KubeObject): readonly ManagedFieldsEntry[] {
  return object.metadata.managedFields ?? [];
}

export function withEntries(object: KubeObject, managedFields: ManagedFieldsEntry[]): KubeObject {
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** The entries without the fields, and without those that then hold nothing. */
export function withoutHoldOn(
  entries: readonly ManagedFieldsEntry[],
  fields: FieldSet,
): ManagedFieldsEntry[] {
  return entries.flatMap((entry) => {
    const fieldsV1 = difference(fieldsOf([entry]), fields);
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
}

export function isApplyBy(entry: ManagedFieldsEntry, manager: string): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

/** All the fields that any of the entries holds. */
export function fieldsOf(entries: readonly ManagedFieldsEntry[]): FieldSet {
  return entries.map((entry) => (entry.fieldsV1 ?? {}) as FieldSet).reduce(union, {});
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged: Record<string, FieldSet | undefined> = { ...a, ...b };
  for (const [key, left] of Object.entries(a)) {
    const right = b[key];
    if (!left || !right) continue;
    // A leaf implies the node itself. With children, that takes an explicit ".".
    merged[key] = { ...(isLeaf(left) !== isLeaf(right) && { ".": {} }), ...union(left, right) };
  }
  return merged;
}

/** By halves, since adding thousands to one map would copy it each time. */
export function unionOf(sets: readonly FieldSet[]): FieldSet {
  if (sets.length < 2) return sets[0] ?? {};
  const half = sets.length >> 1;
  return union(unionOf(sets.slice(0, half)), unionOf(sets.slice(half)));
}

export function isLeaf(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

/** A set from those of its children that hold anything. */
export function setOf(
  children: readonly (readonly [string, FieldSet | undefined])[],
): FieldSet | undefined {
  const held = children.filter(([, child]) => child !== undefined);
  return held.length > 0 ? Object.fromEntries(held) : undefined;
}

/** `set` without the leaves of `taken` and all below them. Undefined if nothing is left. */
export function difference(set: FieldSet, taken: FieldSet): FieldSet | undefined {
  return setOf(
    Object.entries(set).map(([key, child = {}]) => {
      const below = taken[key];
      if (!below) return [key, child];
      if (isLeaf(below)) return [key, undefined];
      const rest = difference(child, below);
      // A hold on a map that has been emptied would keep it in the object, as null.
      const isHollow = key.startsWith("f:") && Object.keys(rest ?? {}).join() === ".";
      return [key, isHollow ? undefined : rest];
    }),
  );
}

/** The set that holds one field of an object, with list items keyed as in `known`. */
export function setAt(known: FieldSet | undefined, value: unknown, path: FieldPath): FieldSet {
  const [step, ...rest] = path;
  if (step === undefined || (known && !known[`f:${step}`] && isLeaf(known))) return {};
  const child = fieldAt(value, [step]);
  const key = typeof step === "string" ? `f:${step}` : itemKey(known, child);
  return key === undefined ? {} : { [key]: setAt(known?.[key], child, rest) };
}

/** The key under which `set` holds a list item. */
export function itemKey(set: FieldSet | undefined, item: unknown): string | undefined {
  return Object.keys(set ?? {}).find((key) => isItem(key, item));
}

function isItem(key: string, item: unknown): boolean {
  if (key.startsWith("v:")) return isDeepStrictEqual(parseJson(key.slice(2)), item);
  if (!key.startsWith("k:") || !isRecord(item)) return false;
  return Object.entries(parseJson(key.slice(2)) as Record<string, unknown>).every(
    // Ports are keyed by a protocol that manifests may leave to its default.
    ([name, value]) => (item[name] ?? (name === "protocol" ? "TCP" : undefined)) === value,
  );
}

/** The field or list item of `value` that a key of a set names. */
export function childAt(value: unknown, key: string): unknown {
  if (key.startsWith("f:")) return fieldAt(value, [key.slice(2)]);
  return Array.isArray(value) ? value.find((item) => isItem(key, item)) : undefined;
}

/** The part of `set` below one field or list item of the value that it describes. */
export function childSet(
  set: FieldSet | undefined,
  step: string | number,
  child: unknown,
): FieldSet | undefined {
  const key = typeof step === "string" ? `f:${step}` : itemKey(set, child);
  return key === undefined ? undefined : set?.[key];
}

/** `"atomic"`: as part of a larger value, such as a selector, that is only ever owned whole. */
export type Hold = "none" | "direct" | "atomic";

export function holdOn(fields: FieldSet, object: KubeObject, path: FieldPath): Hold {
  return holdsOf(fields, object)(path);
}

/** `holdOn` for many paths. To see that a map is no leaf takes as long as to list its keys. */
export function holdsOf(fields: FieldSet, object: KubeObject): (path: FieldPath) => Hold {
  const branches = new Set([fields]);
  return (path) => {
    let set = fields;
    let value: unknown = object;
    for (const step of path) {
      value = fieldAt(value, [step]);
      const below = childSet(set, step, value);
      if (!below && !branches.has(set) && isLeaf(set)) return "atomic";
      branches.add(set);
      if (!below) return "none";
      set = below;
    }
    return "direct";
  };
}

/** Whether `fields` holds the value at `path` as one, and not by its parts. */
export function holdsWhole(fields: FieldSet, object: KubeObject, path: FieldPath): boolean {
  const set = path.reduce<FieldSet | undefined>(
    (above, step, index) => childSet(above, step, fieldAt(object, path.slice(0, index + 1))),
    fields,
  );
  return set !== undefined && isLeaf(set);
}

export function entriesHolding(object: KubeObject, path: FieldPath): ManagedFieldsEntry[] {
  return entriesOf(object).filter((entry) => holdOn(fieldsOf([entry]), object, path) === "direct");
}

/** The object without the fields of `dropped` that `kept` does not hold, before defaults. */
export function withoutFields(object: KubeObject, dropped: FieldSet, kept: FieldSet): KubeObject {
  // Nobody holds the name or the UID, so metadata must stay even if all its labels go.
  return prune(object, dropped, { "f:metadata": {}, ...kept }) as KubeObject;
}

function prune(value: unknown, dropped: FieldSet, kept: FieldSet): unknown {
  return flatMapChildren(value, (step, child) => {
    const droppedBelow = childSet(dropped, step, child);
    if (!droppedBelow) return [child];
    const keptBelow = childSet(kept, step, child);
    return keptBelow ? [prune(child, droppedBelow, keptBelow)] : [];
  });
}

/** The part of the value that `held` holds. */
export function heldPart(value: unknown, held: FieldSet): unknown {
  if (isLeaf(held)) return value;
  return flatMapChildren(value, (step, child) => {
    const below = childSet(held, step, child);
    return below ? [heldPart(child, below)] : [];
  });
}

function flatMapChildren(
  value: unknown,
  map: (step: string | number, child: unknown) => unknown[],
): unknown {
  if (Array.isArray(value)) return value.flatMap((item, index) => map(index, item));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => map(key, child).map((v) => [key, v])),
  );
}

/** Who holds which fields of a live object. */
export interface Holdings {
  readonly ours: FieldSet;
  readonly others: FieldSet;
}

export function holdingsOf(live: KubeObject, fieldManager: string): Holdings {
  const ours = fieldsOf(ownEntries(live, fieldManager));
  const others = fieldsOf(otherEntries(live, fieldManager));
  return { ours: withExplicitMaps(ours, others), others: withExplicitMaps(others, ours) };
}

/** Writes a leaf as "." where `beside` holds its children, so that it is not taken as atomic. */
function withExplicitMaps(set: FieldSet, beside: FieldSet): FieldSet {
  const result: Record<string, FieldSet | undefined> = { ...set };
  for (const [key, other] of Object.entries(beside)) {
    const child = set[key];
    if (!child || !other || isLeaf(other)) continue;
    result[key] = isLeaf(child) ? { ".": {} } : withExplicitMaps(child, other);
  }
  return result;
}

export function ownEntries(live: KubeObject, fieldManager: string): ManagedFieldsEntry[] {
  return entriesOf(live).filter((entry) => isApplyBy(entry, fieldManager));
}

export function otherEntries(live: KubeObject, fieldManager: string): ManagedFieldsEntry[] {
  return entriesOf(live).filter((entry) => !isApplyBy(entry, fieldManager));
}

/** Whether no other manager has written anything but the status, as is so for most objects. */
export function isOursAlone(live: KubeObject, fieldManager: string): boolean {
  return otherEntries(live, fieldManager).every(({ subresource }) => subresource === "status");
}

/** The object with `ours` as our entry, beside the `others`. It is `live` if that is no change. */
export function withHoldings(
  live: KubeObject,
  fieldManager: string,
  ours: FieldSet,
  others: readonly ManagedFieldsEntry[],
): KubeObject {
  const entry: ManagedFieldsEntry = {
    apiVersion: live.apiVersion,
    ...ownEntries(live, fieldManager)[0],
    manager: fieldManager,
    operation: "Apply",
    fieldsType: "FieldsV1",
    fieldsV1: ours,
  };
  const next = withEntries(live, [entry, ...others]);
  const [before, after] = [live, next].map((form) => holdingsOf(form, fieldManager));
  return isDeepStrictEqual(before, after) ? live : next;
}

export function holdsStringData(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  return isSecret(live) && entry.fieldsV1?.["f:stringData"] !== undefined;
}

/** What the entries wrote. A key applied as `stringData` is stored in `data`, unheld. */
export function writtenFields(live: KubeObject, entries: readonly ManagedFieldsEntry[]): FieldSet {
  return fieldsOf(
    entries.flatMap((entry) => {
      if (!holdsStringData(live, entry)) return [entry];
      const { "f:stringData": keys, ...rest } = entry.fieldsV1 ?? {};
      return [{ fieldsV1: rest }, { fieldsV1: { "f:data": keys } }];
    }),
  );
}
