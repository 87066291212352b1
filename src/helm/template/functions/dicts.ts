import { func, TemplateError, type FunctionTable } from "../function.js";
import { checkItems, type Budget } from "../limits.js";
import { MapView } from "../map-view.js";
import {
  goTypeOf,
  isNil,
  sortedKeys,
  stringList,
  typeOf,
  type Dict,
  type List,
  type Value,
} from "../value.js";
import { toText } from "./conversions.js";
import { merge } from "./merge.js";
import { withMustForms } from "./must.js";

/** Unlike `??`, this keeps a nil that the map holds. */
function valueAt(dict: Dict, key: string, fallback: Value): Value {
  return dict.has(key) ? dict.get(key) : fallback;
}

/** A function that returns its argument drops a named type, so that `dig` takes the result. */
function unnamed(dict: Dict): Dict {
  return goTypeOf(dict)?.methods ? new MapView(dict) : dict;
}

function buildDict(pairs: List, budget: Budget): Dict {
  const dict: Dict = new Map();
  for (let at = 0; at < pairs.length; at += 2) {
    dict.set(toText(pairs[at], budget), at + 1 < pairs.length ? pairs[at + 1] : "");
  }
  return dict;
}

/** Go's order is random here, so no chart can rely on one. Sorted keeps renders repeatable. */
function keysOf(dict: Dict, budget: Budget): string[] {
  budget.spend(4 * dict.size);
  return sortedKeys(dict);
}

function expectType(name: string, value: Value): Value {
  if (typeOf(value) !== name) throw new TemplateError(`expected ${name}, but got ${typeOf(value)}`);
  return value;
}

/** `dig KEY... FALLBACK MAP`. As in Helm, a named map type such as `.Values` itself is refused. */
function dig(args: List): Value {
  if (args.length < 3) throw new TemplateError("dig needs at least three arguments");
  const keys = args.slice(0, -2).map((key) => expectType("string", key) as string);
  let value = args.at(-1);
  for (const key of keys) {
    value = (expectType("map[string]interface {}", value) as Dict).get(key);
    if (value === undefined) return args.at(-2);
  }
  return value;
}

export const dictFunctions: FunctionTable = {
  dict: func(["...any"], buildDict),
  get: func(["map", "string"], (dict, key) => valueAt(dict, key, "")),
  hasKey: func(["map", "string"], (dict, key) => dict.has(key)),
  set: func(["map", "string", "any"], (dict, key, value) => {
    if (isNil(dict)) throw new TemplateError("assignment to entry in nil map");
    checkItems(dict.size + 1);
    return unnamed(dict.set(key, value));
  }),
  unset: func(["map", "string"], (dict, key) => {
    dict.delete(key);
    return unnamed(dict);
  }),
  pluck: func(["string", "...map"], (key, dicts) =>
    dicts.filter((dict) => dict.has(key)).map((dict) => dict.get(key)),
  ),
  keys: func(["...map"], (dicts, budget) => {
    checkItems(dicts.reduce((sum, dict) => sum + dict.size, 0));
    return stringList(dicts.flatMap((dict) => keysOf(dict, budget)));
  }),
  values: func(["map"], (dict, budget) => keysOf(dict, budget).map((key) => dict.get(key))),
  pick: func(
    ["map", "...string"],
    (dict, keys) => new Map(keys.filter((key) => dict.has(key)).map((key) => [key, dict.get(key)])),
  ),
  omit: func(["map", "...string"], (dict, keys, budget) => {
    budget.spend(dict.size);
    const kept = new Map(dict);
    for (const key of keys) kept.delete(key);
    return kept;
  }),
  dig: func(["...any"], dig),
  ...withMustForms({
    merge: func(["map", "...map"], (target, sources, budget) =>
      unnamed(merge(target, sources, { overwrite: false, budget })),
    ),
    mergeOverwrite: func(["map", "...map"], (target, sources, budget) =>
      unnamed(merge(target, sources, { overwrite: true, budget })),
    ),
  }),
};
