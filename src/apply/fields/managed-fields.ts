import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/object.js";
import { fieldAt, type FieldPath } from "../../manifest/field-path.js";
import { parseJson } from "../../manifest/json.js";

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

export function isApplyBy(entry: ManagedFieldsEntry, manager: string): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

/** All the fields that any of the entries holds. */
export function fieldsOf(entries: readonly ManagedFieldsEntry[]): FieldSet {
  return entries.map((entry) => (entry.fieldsV1 ?? {}) as FieldSet).reduce(union, {});
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged: Record<string, FieldSet | undefined> = { ...a, ...b };
  for (const [key, left] of Object.entries(a)) {
    const right = b[key];
    if (!left || !right) continue;
    // A leaf holds the node itself, which must be spelt out once it has children.
    merged[key] = { ...(isLeaf(left) !== isLeaf(right) && { ".": {} }), ...union(left, right) };
  }
  return merged;
}

export function isLeaf(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

/** The key under which `set` holds a list item. */
export function itemKey(set: FieldSet | undefined, item: unknown): string | undefined {
  return Object.keys(set ?? {}).find((key) => {
    if (key.startsWith("v:")) return isDeepStrictEqual(parseJson(key.slice(2)), item);
    if (!key.startsWith("k:") || !isRecord(item)) return false;
    return Object.entries(parseJson(key.slice(2)) as Record<string, unknown>).every(
      // Ports are keyed by a protocol that manifests may leave to its default.
      ([name, value]) => (item[name] ?? (name === "protocol" ? "TCP" : undefined)) === value,
    );
  });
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
  let set: FieldSet | undefined = fields;
  let value: unknown = object;
  for (const step of path) {
    if (set !== fields && isLeaf(set)) return "atomic";
    value = fieldAt(value, [step]);
    set = childSet(set, step, value);
    if (!set) return "none";
  }
  return "direct";
}

export function entriesHolding(object: KubeObject, path: FieldPath): ManagedFieldsEntry[] {
  return entriesOf(object).filter((entry) => holdOn(fieldsOf([entry]), object, path) === "direct");
}

/** The object as the server leaves it when the holder of `dropped` lets go, before defaults. */
export function withoutFields(object: KubeObject, dropped: FieldSet, kept: FieldSet): KubeObject {
  // Nobody holds a name or a UID, and they must outlive the labels beside them.
  return prune(object, dropped, { "f:metadata": {}, ...kept }) as KubeObject;
}

function prune(value: unknown, dropped: FieldSet, kept: FieldSet): unknown {
  const survivors = (step: string | number, child: unknown): unknown[] => {
    const droppedBelow = childSet(dropped, step, child);
    if (!droppedBelow) return [child];
    const keptBelow = childSet(kept, step, child);
    return keptBelow ? [prune(child, droppedBelow, keptBelow)] : [];
  };
  if (Array.isArray(value)) return value.flatMap((item, index) => survivors(index, item));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => survivors(key, child).map((v) => [key, v])),
  );
}
