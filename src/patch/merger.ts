import { isEmpty, isRecord, type KindRef, KubewrightError } from "../core/internal.js";
import { type FieldPath, formatFieldPath, setField, styledCopy } from "../manifest/internal.js";
import { type Entry, idOf, mergeByKeys, type Merged } from "./merge-list.js";
import type { Trail } from "./merge-origin.js";
import { quoteLookalike, setScalar } from "./quoting.js";
import type { FieldRule, MergeSchema } from "./schema.js";

type Fields = Record<string, unknown>;

const DIRECTIVE = "$patch";
const KUBECTL_DIRECTIVE = /^\$(?:retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/;
/** Merging takes the square of this in steps. */
const MAX_ENTRIES = 5000;

export interface MergerSettings {
  readonly schema: MergeSchema;
  /** Leaves alone what the patch does not name, and never ignores a part of it as kustomize may. */
  readonly strict: boolean;
  /** The error for a field of the patch. */
  refusal(path: FieldPath, message: string): Error;
}

/**
 * Merges one patch into one object, and edits neither. Throughout, `present` is the object's value
 * and `given` the patch's; undefined is absent, or as a result, deleted. What the object lacks is
 * merged with itself, which carries out the directives in it and drops its nulls.
 */
export class Merger {
  readonly trail: Trail = new Map();
  readonly #settings: MergerSettings;
  readonly #path: (string | number)[] = [];

  constructor(settings: MergerSettings) {
    this.#settings = settings;
  }

  mergeMap(
    present: Fields | undefined,
    given: Fields | undefined,
    type?: string,
  ): Fields | undefined {
    const { schema, strict } = this.#settings;
    if (strict && !given) return present;
    const directive = given && this.#directiveOf(given);
    if (directive === "delete") return undefined;
    const base = (directive === "replace" ? given : present) ?? given ?? {};
    if (given && base !== given) this.trail.set(given, "merged");
    // An object that is embedded in a custom resource merges as its own kind does.
    const ownType = type ?? this.#typeOf(present) ?? this.#typeOf(given);
    const merged = { ...base };
    if (directive && base === given) Reflect.deleteProperty(merged, DIRECTIVE);
    for (const key of Object.keys(given && base !== given ? { ...base, ...given } : base)) {
      if (directive && key === DIRECTIVE) continue;
      this.#path.push(key);
      const rule = ownType === undefined ? undefined : schema.ruleOf(ownType, key);
      this.#mergeField(merged, given && Object.hasOwn(given, key) ? given : undefined, key, rule);
      this.#path.pop();
    }
    return merged;
  }

  #typeOf(map: Fields | undefined): string | undefined {
    const isObject = typeof map?.kind === "string" && typeof map.apiVersion === "string";
    return isObject ? this.#settings.schema.typeOf(map as unknown as KindRef) : undefined;
  }

  /** `patch` is the patch's map, if it has the key. */
  #mergeField(merged: Fields, patch: Fields | undefined, key: string, rule?: FieldRule): void {
    if (this.#settings.strict) {
      if (!patch) return;
      if (KUBECTL_DIRECTIVE.test(key))
        throw this.#refusal("is a directive of kubectl alone; remove it");
    }
    const present = Object.hasOwn(merged, key) ? merged[key] : undefined;
    // An explicit null of the object stays, but a key with no value does not.
    const value =
      patch?.[key] === null || (patch && patch[key] === undefined)
        ? undefined
        : this.#mergeValue(present, patch?.[key], rule);
    if (value === undefined) Reflect.deleteProperty(merged, key);
    else if (patch && typeof value !== "object") setScalar(merged, patch, key);
    else if (value !== present) setField(merged, key, value);
    else quoteLookalike(merged, key);
  }

  #mergeValue(present: unknown, given: unknown, rule: FieldRule | undefined): unknown {
    const old = present ?? undefined;
    if (old !== undefined && given !== undefined && shapeOf(old) !== shapeOf(given)) {
      throw this.#refusal(`is ${shapeOf(given)} in the patch, and ${shapeOf(old)} in the object`);
    }
    const either = given ?? present;
    if (isRecord(either)) return this.mergeMap(old as Fields, given as Fields, rule?.type);
    if (!Array.isArray(either)) return either;
    if (rule?.mergeKeys)
      return this.#mergeList(old as unknown[], given as unknown[], rule.mergeKeys, rule.type);
    if (this.#settings.strict && either.some(hasDirective)) {
      throw this.#refusal(
        `has no merge key, so it is replaced whole and takes no ${DIRECTIVE}; give the whole list, or use a JSON patch`,
      );
    }
    return given ? styledCopy(given) : present;
  }

  #mergeList(
    present: unknown[] | undefined,
    given: unknown[] | undefined,
    keys: readonly string[],
    type?: string,
  ): unknown[] | undefined {
    if (Math.max(present?.length ?? 0, given?.length ?? 0) > MAX_ENTRIES) {
      const { message } = this.#refusal(`has more than ${MAX_ENTRIES} entries, which is the limit`);
      throw new KubewrightError("LIMIT_EXCEEDED", message);
    }
    const { strict } = this.#settings;
    // kustomize takes the list's directive for an entry if the object has no such list.
    const marker = present || strict ? given?.find(hasDirective) : undefined;
    const directive =
      marker && Object.keys(marker).length === 1 ? this.#directiveOf(marker) : undefined;
    if (directive === "delete") return undefined;
    const patchEntries = (given ?? [])
      // For kustomize a null is an entry with no key.
      .map((value, inPatch) => ({ value: value ?? {}, inPatch }))
      .filter(({ value }) => !directive || !hasDirective(value) || value[DIRECTIVE] !== directive);
    const base = directive === "replace" || present === given ? undefined : present;
    const objectEntries = base?.map((value, inObject) => ({ value, inObject }));
    const entries =
      keys.length === 0
        ? this.#unite([...patchEntries, ...(objectEntries ?? [])])
        : this.#mergeEntries(objectEntries, patchEntries, keys, type);
    if (given)
      this.trail.set(
        given,
        entries.map(({ inObject, inPatch }) => ({ inObject, inPatch })),
      );
    // An entry that kustomize passes over is still the patch's own, and later steps edit in place.
    return entries.map(({ value }) => (given?.includes(value) ? styledCopy(value) : value));
  }

  #unite(entries: readonly Entry[]): Entry[] {
    if (entries.some(({ value }) => typeof value === "object"))
      throw this.#refusal("takes only scalars");
    return [...new Map(entries.map((entry) => [String(entry.value), entry])).values()];
  }

  #mergeEntries(
    present: readonly Entry[] | undefined,
    given: readonly Entry[],
    keys: readonly string[],
    type?: string,
  ): Entry[] {
    const deleted = new Set<Entry | undefined>();
    const met = new Set<Entry | undefined>();
    const entries = mergeByKeys({
      keys,
      present,
      given,
      mergeEntry: (old, patch) => {
        // An entry is met twice if another lacks a key of it, and its directive then counts once.
        const isSpent = met.has(patch) && !this.#settings.strict;
        met.add(patch);
        const merged = this.#mergeEntry(old, isSpent ? withoutDirective(patch) : patch, type);
        if (!merged) deleted.add(old).add(patch);
        return merged;
      },
    });
    if (!this.#settings.strict) {
      if (![...given, ...(present ?? [])].some(({ value }) => !isRecord(value))) return entries;
      throw this.#refusal("takes only maps");
    }
    const idText = ({ value }: Entry): string => JSON.stringify(idOf(value, keys));
    const ids = new Set(entries.map(idText));
    const applied = new Set(entries.map(({ inPatch }) => inPatch));
    const isWhole =
      given.every(
        (entry) => idOf(entry.value, keys)[0] && (deleted.has(entry) || applied.has(entry.inPatch)),
      ) &&
      (present ?? []).every(
        (entry) => deleted.has(entry) || isEmpty(entry.value) || ids.has(idText(entry)),
      );
    if (isWhole) return entries;
    throw this.#refusal(
      `is merged by ${keys.join(" and ")}, and an entry would be lost or ignored; ` +
        `give each entry once, with ${keys.length > 1 ? "just those of the keys that it has in the object" : "that key"}, or use a JSON patch`,
    );
  }

  #mergeEntry(
    present: Entry | undefined,
    given: Entry | undefined,
    type?: string,
  ): Merged | undefined {
    if (!present && !given) return undefined;
    this.#path.push(given?.inPatch ?? present?.inObject ?? 0);
    const value = this.mergeMap(present?.value as Fields, given?.value as Fields, type);
    this.#path.pop();
    const isReplaced = hasDirective(given?.value) && given.value[DIRECTIVE] === "replace";
    return (
      value && {
        entry: { value, inObject: present?.inObject, inPatch: given?.inPatch },
        isIgnored: isReplaced && present !== given && !this.#settings.strict,
      }
    );
  }

  #directiveOf(given: Fields): "merge" | "replace" | "delete" | undefined {
    if (!hasDirective(given)) return undefined;
    const directive = given[DIRECTIVE];
    if (directive === "merge" || directive === "replace" || directive === "delete")
      return directive;
    throw this.#refusal(`has a ${DIRECTIVE} that is not merge, replace or delete`);
  }

  #refusal(predicate: string): Error {
    const path = [...this.#path];
    return this.#settings.refusal(path, `${formatFieldPath(path) || "the patch"} ${predicate}`);
  }
}

function hasDirective(value: unknown): value is Fields & { [DIRECTIVE]: unknown } {
  return isRecord(value) && Object.hasOwn(value, DIRECTIVE);
}

function withoutDirective(entry: Entry | undefined): Entry | undefined {
  if (!entry || !hasDirective(entry.value)) return entry;
  const { [DIRECTIVE]: _, ...value } = entry.value;
  return { ...entry, value };
}

function shapeOf(value: unknown): string {
  if (typeof value !== "object") return "a scalar";
  return Array.isArray(value) ? "a list" : "a map";
}
