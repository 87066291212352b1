import {
  func,
  type FunctionTable,
  type TemplateFunction,
  TemplateError,
  withMustForms,
} from "../function.js";
import { type Budget, checkDepth, checkItems } from "../limits.js";
import {
  type Dict,
  goTypeOf,
  isDict,
  isNil,
  isTrue,
  type List,
  MapView,
  sortedKeys,
  stringList,
  typeOf,
  type Value,
} from "../value.js";
import { toText } from "./conversions.js";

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
  // Unlike `??`, this keeps a nil that the map holds.
  get: func(["map", "string"], (dict, key) => (dict.has(key) ? dict.get(key) : "")),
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
  ...withMustForms({ merge: merging(false), mergeOverwrite: merging(true) }),
};

/**
 * Merges into `target` in place. Nothing is copied: a map that the target lacks is shared with its
 * source, so a later merge or `set` changes both. Charts depend on that. Without `overwrite`, a
 * source replaces only what is empty: nil, `false`, 0, "", `[]` or `{}`.
 */
function merging(overwrite: boolean): TemplateFunction {
  return func(["map", "...map"], (target, sources, budget) => {
    const result = isNil(target) && !sources.every(isNil) ? (new Map() as Dict) : target;
    for (const source of sources) mergeInto(result, source, overwrite, budget);
    return unnamed(result);
  });
}

function mergeInto(
  target: Dict,
  source: Dict,
  overwrite: boolean,
  budget: Budget,
  depth = 0,
): void {
  checkDepth(depth);
  budget.spend(1 + source.size);
  for (const [key, incoming] of source) {
    const present = target.get(key);
    if (isDict(present) && isDict(incoming) && !isNil(present)) {
      mergeInto(present, incoming, overwrite, budget, depth + 1);
      if (present.size > 0) continue;
    }
    if (overwrite || (incoming !== null && !isTrue(present))) target.set(key, incoming);
  }
  checkItems(target.size);
}
