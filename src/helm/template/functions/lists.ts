import { func, type FunctionTable, TemplateError, withMustForms } from "../function.js";
import { type Budget, checkItems } from "../limits.js";
import {
  Bytes,
  goTypeOf,
  isList,
  isTrue,
  itemsOf,
  kindOf,
  type List,
  nilList,
  stringList,
  type Value,
  withType,
} from "../value.js";
import { toInteger, toText, toTexts } from "./conversions.js";
import { deepEqual } from "./reflection.js";

/** The items of an argument that must be a list, charged for one pass over them. */
function read(list: Value, budget: Budget): readonly Value[] {
  if (list instanceof Bytes) checkItems(list.data.length);
  const items = itemsOf(list);
  if (!items)
    throw new TemplateError(`expected a list, but got ${list === null ? "nil" : kindOf(list)}`);
  budget.spend(Math.ceil(items.length / 4));
  return items;
}

function concat(lists: readonly (readonly Value[])[]): List {
  checkItems(lists.reduce((sum, items) => sum + items.length, 0));
  return ([] as Value[]).concat(...lists);
}

function includes(items: readonly Value[], wanted: Value, budget: Budget): boolean {
  return items.some((item) => deepEqual(item, wanted, budget));
}

function unique(items: readonly Value[], budget: Budget): List {
  const texts = new Set<string>();
  const others: Value[] = [];
  return items.filter((item) => {
    if (typeof item !== "string") return !includes(others, item, budget) && others.push(item) > 0;
    budget.spendBytes(32 + item.length);
    return texts.size < texts.add(item).size;
  });
}

function slice(list: Value, [from = 0n, to]: List, budget: Budget): Value {
  const items = read(list, budget);
  if (items.length === 0) return null;
  const start = Number(toInteger(from));
  const end = to === undefined ? items.length : Number(toInteger(to));
  if (start < 0 || start > end || end > items.length) {
    throw new TemplateError("slice index out of bounds");
  }
  if (list instanceof Bytes) return new Bytes(list.data.slice(start, end));
  return withType<List>(items.slice(start, end), goTypeOf(list));
}

function chunk(size: number, list: Value, budget: Budget): List {
  const items = read(list, budget);
  if (size < 1) throw new TemplateError("the size of a chunk must be at least 1");
  const length = Math.ceil(items.length / size);
  budget.spend(length);
  const chunks = Array.from({ length }, (_, at) => items.slice(at * size, (at + 1) * size));
  return withType<List>(chunks, { name: "[][]interface {}", element: "[]interface {}" });
}

function sortAlpha(list: Value, budget: Budget): List {
  if (!isList(list) && !(list instanceof Bytes)) return stringList([toText(list, budget)]);
  // A `[]string` is sorted in place, and templates can see that.
  const texts = toTexts(list, budget).sort((a, b) => {
    budget.spendBytes(32 + Math.min(a.length, b.length));
    return Number(a > b) - Number(a < b);
  });
  return texts === list ? list : stringList(texts);
}

const list = func(["...any"], (items) => items);
const append = func(["any", "any"], (items, item, budget) => concat([read(items, budget), [item]]));

export const listFunctions: FunctionTable = {
  list,
  tuple: list,
  concat: func(["...any"], (lists, budget) => {
    const items = concat(lists.map((each) => read(each, budget)));
    return items.length === 0 ? nilList() : items;
  }),
  sortAlpha: func(["any"], sortAlpha),
  ...withMustForms({
    append,
    push: append,
    prepend: func(["any", "any"], (items, item, budget) => concat([[item], read(items, budget)])),
    first: func(["any"], (items, budget) => read(items, budget)[0] ?? null),
    last: func(["any"], (items, budget) => read(items, budget).at(-1) ?? null),
    rest: func(["any"], (items, budget) => {
      const all = read(items, budget);
      return all.length === 0 ? nilList() : all.slice(1);
    }),
    initial: func(["any"], (items, budget) => {
      const all = read(items, budget);
      return all.length === 0 ? nilList() : all.slice(0, -1);
    }),
    reverse: func(["any"], (items, budget) => read(items, budget).toReversed()),
    compact: func(["any"], (items, budget) => read(items, budget).filter(isTrue)),
    uniq: func(["any"], (items, budget) => unique(read(items, budget), budget)),
    without: func(["any", "...any"], (items, unwanted, budget) =>
      read(items, budget).filter((item) => !includes(unwanted, item, budget)),
    ),
    has: func(
      ["any", "any"],
      (wanted, items, budget) => items !== null && includes(read(items, budget), wanted, budget),
    ),
    slice: func(["any", "...any"], slice),
    chunk: func(["int", "any"], chunk),
  }),
};
