// How kustomize merges two lists by their keys. Where every entry has every key, and no two are
// alike, it is simple: the patch's entries come first, and with two keys only its new ones do.
// Other lists lose or repeat entries, or ignore the patch, and a build must do so too.
import { isEmpty, isRecord } from "../core/internal.js";
import { spellingOf } from "../manifest/internal.js";

/** The text of each merge key. An empty one is not known. */
type Id = readonly string[];

export interface Entry {
  readonly value: unknown;
  /** Its index in the object's list, and in the patch's. */
  readonly inObject?: number;
  readonly inPatch?: number;
}

export interface ListMerge {
  readonly keys: readonly string[];
  /** Absent if the object has no such list, or the patch replaces it. */
  readonly present: readonly Entry[] | undefined;
  readonly given: readonly Entry[];
  /** Gives undefined if the entry is deleted. */
  mergeEntry(present: Entry | undefined, given: Entry | undefined): Merged | undefined;
}

export interface Merged {
  readonly entry: Entry;
  /** Whether the object's own entry stays as it was, and so takes the merged one's place. */
  readonly isIgnored: boolean;
}

export function mergeByKeys(merge: ListMerge): Entry[] {
  const { given, present = given } = merge;
  const allIds = distinct([...given, ...present].map(({ value }) => idOf(value, merge.keys)));
  const isUsed = (_: unknown, i: number): boolean => allIds.some((id) => id[i] !== "");
  const usedKeys = merge.keys.filter(isUsed);
  const keys = usedKeys.length > 0 ? usedKeys : merge.keys;
  const ids = completed(allIds).map((id) => (usedKeys.length > 0 ? id.filter(isUsed) : id));

  let kept = present.filter(({ value }) => !isEmpty(value));
  let merged: Entry[] = [];
  for (const id of ids) {
    const isNamed = ({ value }: Entry): boolean => hasId(value, keys, id);
    const isAlike = ({ value }: Entry): boolean => resembles(value, keys, id);
    const old = kept.find(isNamed);
    const result = merge.present
      ? merge.mergeEntry(old, given.find(isNamed))
      : merge.mergeEntry(old, old);
    if (!result || isEmpty(result.entry.value)) {
      kept = kept.filter((entry) => !isAlike(entry));
      continue;
    }
    if (old && !result.isIgnored) kept[kept.indexOf(old)] = result.entry;
    merged = replacing(merged, isAlike, result.entry);
  }
  return kept.reduce((list, entry) => withEntry(list, entry, keys), merged);
}

/** The object's own entries are put in last, so each wins over those that resemble it. */
function withEntry(list: Entry[], entry: Entry, keys: readonly string[]): Entry[] {
  const id = keys.flatMap((key) => textOf(entry.value, key) ?? []);
  if (id.length === 0) return [entry];
  const isAlike = ({ value }: Entry): boolean => resembles(value, keys, id);
  if (keys.length === 1) return replacing(list, isAlike, entry);
  const others = list.filter((each) => !isAlike(each));
  const lacksFirstKey = textOf(entry.value, keys[0] ?? "") === undefined;
  return lacksFirstKey ? [...others, entry, entry] : [...others, entry];
}

function replacing(list: Entry[], isAlike: (entry: Entry) => boolean, entry: Entry): Entry[] {
  return list.some(isAlike) ? list.map((each) => (isAlike(each) ? entry : each)) : [...list, entry];
}

function textOf(entry: unknown, key: string): string | undefined {
  return isRecord(entry) && Object.hasOwn(entry, key) ? spellingOf(entry, key) : undefined;
}

export function idOf(entry: unknown, keys: readonly string[]): Id {
  return keys.map((key) =>
    isRecord(entry) && entry[key] === null ? "" : (textOf(entry, key) ?? ""),
  );
}

/** Compares the keys that the id knows. If it knows none, they must be there and be empty. */
function hasId(entry: unknown, keys: readonly string[], id: Id): boolean {
  const isBlank = id.every((text) => text === "");
  return keys.every((key, i) => (id[i] === "" && !isBlank) || textOf(entry, key) === id[i]);
}

/** The entry must have the keys, but one that the id does not know may have any value. */
function resembles(entry: unknown, keys: readonly string[], id: Id): boolean {
  return id.every((wanted, i) => {
    const text = textOf(entry, keys[i] ?? "");
    return text !== undefined && (wanted === "" || text === wanted);
  });
}

function distinct(ids: readonly Id[]): Id[] {
  return [...new Map(ids.map((id) => [JSON.stringify(id), id])).values()];
}

/** A port with no protocol takes that of another entry with its number. */
function completed(ids: readonly Id[]): readonly Id[] {
  if (!ids.some((id) => id.length > 1 && id.includes(""))) return ids;
  const result = [...ids];
  for (const [i, id] of result.entries()) {
    for (const [j, other] of result.entries()) {
      const agrees = id.every((text, k) => text === other[k] || text === "" || other[k] === "");
      if (!agrees || !id.some((text, k) => text === other[k])) continue;
      result[i] = result[j] = id.map((text, k) => text || (other[k] ?? ""));
    }
  }
  return result;
}
