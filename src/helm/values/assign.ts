import { KubewrightError } from "../../core/internal.js";
import { type Dict, isDict, isList, type List, type Value } from "../template/value.js";
import type { Layer } from "./layer.js";
import { type Assignment, describePath } from "./set-syntax.js";

/** Carries out one assignment of the `--set` family, in place, making maps and lists on the way. */
export function assign(layer: Layer, assignment: Assignment, origin: string): void {
  const { path, value, cutShort } = assignment;
  const invalid = (depth: number, problem: string): KubewrightError =>
    new KubewrightError(
      "INVALID_VALUES",
      `${origin}: ${describePath(path.slice(0, depth))} ${problem}.`,
    );
  const clash = (depth: number, wanted: string): KubewrightError =>
    invalid(depth, `is already set, and not to ${wanted}. Remove one of the two settings`);

  /** What is to stand at the first `depth` steps of the path, in place of `present`. */
  const build = (present: Value, depth: number): Value => {
    const step = path[depth];
    if (step === undefined) return value;
    if (typeof step === "number") {
      if (present !== undefined && !isList(present)) throw clash(depth, "a list");
      return intoList(present ?? [], step, depth);
    }
    if (present !== undefined && !isDict(present)) throw clash(depth, "a map");
    return intoDict(present ?? new Map<string, Value>(), step, depth);
  };

  const intoDict = (dict: Dict, key: string, depth: number): Dict => {
    const present = dict.get(key);
    const endsInDot = value === undefined && depth === path.length - 1;
    if (endsInDot && present !== undefined && !isDict(present)) throw clash(depth + 1, "a map");
    const built = build(present, depth + 1);
    if (typeof path[depth + 1] === "string" && isDict(built) && built.size === 0) {
      if (!cutShort) throw invalid(depth + 1, "is followed by an empty key. Remove the extra dot");
    } else if (key !== "" && built !== undefined) {
      dict.set(key, built);
    }
    return dict;
  };

  const intoList = (list: List, index: number, depth: number): List => {
    const next = path[depth + 1];
    // A key under an item replaces whatever is there with a map. An index needs a list or a gap.
    if (typeof next === "string" && index < list.length && !isDict(list[index])) {
      list[index] = new Map();
    }
    const built = build(list[index] ?? undefined, depth + 1);
    if (built === undefined || (cutShort && next !== undefined)) return list;
    while (list.length < index) list.push(null);
    list[index] = built;
    return list;
  };

  build(layer, 0);
}
