// RFC 6902 with the liberties of kustomize: `replace` adds a missing key, a missing field reads as
// null, an index below zero counts from the end, and whatever precedes the first slash is ignored.
import { isDeepStrictEqual } from "node:util";
import {
  isRecord,
  type KubeObject,
  KubewrightError,
  printable,
  type SourceLocation,
} from "../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  MAX_ALIAS_MIB,
  MAX_DEPTH,
  MIB,
  originOf,
  plainCopy,
  setField,
  setOrigin,
  stringifyJson,
} from "../manifest/internal.js";
import { patchError } from "./error.js";
import { restyle } from "./quoting.js";
import type { JsonPatch } from "./read.js";

type Holder = Record<string, unknown> | unknown[];

/** A place in the object, which may be vacant. */
interface Place {
  readonly holder: Holder;
  readonly key: string;
  readonly holderPath: FieldPath;
}

/** What one operation did, for finding out later who set a field. */
interface Edit {
  readonly operation: number;
  readonly path: FieldPath;
  readonly effect: "set" | "insert" | "remove";
}

/** Why an operation cannot be done, to follow the words that name it. */
class Misfit extends Error {}

export function applyJsonPatch(object: KubeObject, patch: JsonPatch): KubeObject {
  const editor = new Editor(object);
  for (const [index, operation] of patch.value.entries()) {
    try {
      editor.perform(operation, index);
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      throw patchError(`operation ${index + 1} ${error.message}`, patch.locate([index]), object);
    }
  }
  const { root, edits } = editor;
  const isLost = (...path: string[]): boolean => {
    const value = fieldAt(root, path);
    return value ? typeof value === "object" : !!fieldAt(object, path);
  };
  if (!isRecord(root) || !isRecord(root.metadata) || isLost("kind") || isLost("metadata", "name")) {
    throw patchError("it would have no kind or no name", patch.locate([]), object);
  }
  if (
    [root.apiVersion, root.metadata.namespace].some((value) => typeof (value ?? "") === "object")
  ) {
    throw patchError("its apiVersion or namespace would be no string", patch.locate([]), object);
  }
  const origin = originOf(object);
  setOrigin(root, {
    locate: (path) => locateField(path, edits, patch, (earlier) => origin?.locate(earlier)),
    warnings: origin?.warnings ?? [],
  });
  return root as KubeObject;
}

/** Undoes the edits on the path, last first, until it meets the one that set the field. */
function locateField(
  field: FieldPath,
  edits: readonly Edit[],
  patch: JsonPatch,
  locateInObject: (path: FieldPath) => SourceLocation | undefined,
): SourceLocation {
  let path = field;
  for (const { operation, path: edited, effect } of field.length > 0 ? edits.toReversed() : []) {
    const sharesSteps = (count: number): boolean =>
      edited.slice(0, count).every((step, i) => step === path[i]);
    if (effect !== "remove" && sharesSteps(edited.length)) {
      return patch.locate([operation, "value", ...path.slice(edited.length)]);
    }
    const depth = edited.length - 1;
    const [at, index] = [edited[depth], path[depth]];
    if (effect === "set" || typeof at !== "number" || typeof index !== "number") continue;
    if (sharesSteps(depth) && index >= at)
      path = path.with(depth, index + (effect === "insert" ? -1 : 1));
  }
  return locateInObject(path) ?? patch.locate([]);
}

class Editor {
  root: unknown;
  readonly edits: Edit[] = [];
  #operation = 0;
  #copiedSize = 0;

  constructor(object: KubeObject) {
    this.root = asJson(object);
  }

  perform(operation: unknown, index: number): void {
    this.#operation = index;
    const value = asJson(fieldAt(operation, ["value"]));
    const isWhole = fieldAt(operation, ["path"]) === "";
    const placeAt = (field: string): Place => this.#find(fieldAt(operation, [field]), field);
    switch (fieldAt(operation, ["op"])) {
      case "add":
        this.#add(placeAt("path"), value);
        break;
      case "remove":
        this.#remove(placeAt("path"));
        break;
      case "replace":
        if (isWhole) this.#replaceWhole(value);
        else this.#replace(placeAt("path"), value);
        break;
      case "move": {
        const moved = this.#remove(placeAt("from"));
        this.#add(placeAt("path"), moved);
        break;
      }
      case "copy":
        this.#add(placeAt("path"), this.#copy(read(placeAt("from"))));
        break;
      case "test":
        if (isSameJson(isWhole ? this.root : read(placeAt("path")), value)) break;
        throw new Misfit("is a test that fails");
      default:
        throw new Misfit("needs an op of add, remove, replace, move, copy or test");
    }
  }

  #find(pointer: unknown, field: string): Place {
    if (typeof pointer !== "string" || !pointer.includes("/")) {
      throw new Misfit(`needs a ${field} such as /spec/replicas`);
    }
    const [key = "", ...keys] = pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (!isRecord(this.root)) throw new Misfit("follows one that left no object");
    let place: Place = { holder: this.root, key, holderPath: [] };
    for (const next of keys) {
      const holder = read(place);
      if (!isRecord(holder) && !Array.isArray(holder)) {
        throw new Misfit(`needs a map or a list at ${pointerTo(place)}; add that first`);
      }
      place = { holder, key: next, holderPath: [...place.holderPath, stepOf(place)] };
    }
    return place;
  }

  #add(place: Place, value: unknown): void {
    const { holder, key, holderPath } = place;
    if (!Array.isArray(holder)) {
      this.#replace(place, value);
      return;
    }
    const index = key === "-" ? holder.length : indexIn(place, holder.length + 1);
    holder.splice(index, 0, asJsonAt(place, value));
    this.#record([...holderPath, index], "insert");
  }

  #replace(place: Place, value: unknown): void {
    const step = stepOf(place);
    setField(place.holder as Record<string, unknown>, String(step), asJsonAt(place, value));
    if (isRecord(place.holder)) restyle(place.holder, place.key);
    this.#record([...place.holderPath, step], "set");
  }

  #replaceWhole(value: unknown): void {
    this.root = value;
    this.#record([], "set");
  }

  #remove(place: Place): unknown {
    const { holder, key, holderPath } = place;
    const [step, value] = [stepOf(place), read(place)];
    if (Array.isArray(holder)) holder.splice(Number(step), 1);
    else if (Object.hasOwn(holder, key)) Reflect.deleteProperty(holder, key);
    else throw new Misfit(`finds nothing at ${pointerTo(place)}`);
    this.#record([...holderPath, step], "remove");
    return value;
  }

  /** Each copy can double the object. */
  #copy(value: unknown): unknown {
    this.#copiedSize += stringifyJson(value).length;
    if (this.#copiedSize <= MAX_ALIAS_MIB * MIB) return value;
    const message = `A JSON patch copies more than ${MAX_ALIAS_MIB} MiB, which is the limit.`;
    throw new KubewrightError("LIMIT_EXCEEDED", message);
  }

  #record(path: FieldPath, effect: Edit["effect"]): void {
    this.edits.push({ operation: this.#operation, path, effect });
  }
}

/** Styles do not count. */
function isSameJson(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(plainCopy(a), plainCopy(b));
}

function read(place: Place): unknown {
  return fieldAt(place.holder, [stepOf(place)]) ?? null;
}

function stepOf(place: Place): string | number {
  return Array.isArray(place.holder) ? indexIn(place, place.holder.length) : place.key;
}

function indexIn(place: Place, length: number): number {
  const index = /^[+-]?\d+$/.test(place.key) ? Number(place.key) : NaN;
  if (index >= -length && index < length) return index < 0 ? index + length : Math.abs(index);
  throw new Misfit(`finds no entry of the list at ${pointerTo(place)}`);
}

function pointerTo({ holderPath, key }: Place): string {
  const steps = [...holderPath, key].map((step) =>
    String(step).replaceAll("~", "~0").replaceAll("/", "~1"),
  );
  return printable(`/${steps.join("/")}`);
}

function asJsonAt({ holderPath }: Place, value: unknown): unknown {
  return asJson(value, holderPath.length + 1);
}

/** A copy such as a trip through JSON gives: styles are chosen anew, and a key with no value is null. */
function asJson(value: unknown, depth = 0): unknown {
  if (typeof value !== "object" || value === null) return value ?? null;
  if (depth > MAX_DEPTH) {
    const message = `A JSON patch nests an object more than ${MAX_DEPTH} levels deep, which is the limit.`;
    throw new KubewrightError("LIMIT_EXCEEDED", message);
  }
  if (Array.isArray(value)) return value.map((item) => asJson(item, depth + 1));
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    setField(copy, key, asJson((value as Record<string, unknown>)[key], depth + 1));
    restyle(copy, key);
  }
  return copy;
}
