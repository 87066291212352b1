import { func, type FunctionTable, TemplateError } from "../function.js";
import { type Budget, checkDepth, checkItems } from "../limits.js";
import {
  Bytes,
  Complex,
  type Dict,
  goTypeOf,
  Integer,
  isDict,
  isList,
  isTrue,
  kindOf,
  type List,
  Struct,
  typeOf,
  type Value,
  withType,
} from "../value.js";

/** Equal in type and content, so `1` is not `1.0`, and a nil list is not an empty one. */
export function deepEqual(a: Value, b: Value, budget: Budget, depth = 0): boolean {
  budget.spend(1);
  if (typeof a === "string" && typeof b === "string" && a.length === b.length) {
    budget.spendBytes(a.length);
  }
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (typeOf(a) !== typeOf(b) || goTypeOf(a)?.nil !== goTypeOf(b)?.nil) return false;
  checkDepth(depth);
  budget.spend(8);
  const equal = (x: Value, y: Value): boolean => deepEqual(x, y, budget, depth + 1);
  if (isList(a)) {
    return isList(b) && a.length === b.length && a.every((item, at) => equal(item, b[at]));
  }
  if (a instanceof Integer) return b instanceof Integer && a.value === b.value;
  if (a instanceof Bytes) return b instanceof Bytes && equal(a.data, b.data);
  if (a instanceof Complex) {
    return b instanceof Complex && a.real === b.real && a.imaginary === b.imaginary;
  }
  if (a instanceof Struct && a.fields.size === 0) return b instanceof Struct && a.hasStateOf(b);
  const others = b instanceof Struct ? b.fields : (b as Dict);
  const entries = a instanceof Struct ? a.fields : a;
  if (entries.size !== others.size) return false;
  for (const [key, item] of entries) if (!equal(item, others.get(key))) return false;
  return true;
}

/** Structs are shared, since no function can change one. */
const deepCopy = func(["any"], (root, budget) => {
  if (root === null) throw new TemplateError("cannot copy nil");
  let copied = 0;
  const copy = (value: Value, depth: number): Value => {
    budget.spend(1);
    checkItems(++copied);
    if (!isList(value) && !isDict(value)) return value;
    checkDepth(depth);
    const type = goTypeOf(value);
    if (isList(value))
      return withType<List>(
        value.map((item) => copy(item, depth + 1)),
        type,
      );
    const dict: Dict = new Map();
    for (const [key, item] of value) dict.set(key, copy(item, depth + 1));
    return type?.adopt?.(dict) ?? withType(dict, type);
  };
  return copy(root, 0);
});

export const reflectionFunctions: FunctionTable = {
  typeOf: func(["any"], typeOf),
  typeIs: func(["string", "any"], (name, value) => typeOf(value) === name),
  typeIsLike: func(["string", "any"], (name, value) => [name, `*${name}`].includes(typeOf(value))),
  kindOf: func(["any"], kindOf),
  kindIs: func(["string", "any"], (name, value) => kindOf(value) === name),
  deepEqual: func(["any", "any"], deepEqual),
  deepCopy,
  mustDeepCopy: deepCopy,
  default: func(["any", "...any"], (fallback, [given]) => (isTrue(given) ? given : fallback)),
  empty: func(["any"], (value) => !isTrue(value)),
  coalesce: func(["...any"], (values) => values.find(isTrue) ?? null),
  all: func(["...any"], (values) => values.every(isTrue)),
  any: func(["...any"], (values) => values.some(isTrue)),
  ternary: func(["any", "any", "bool"], (yes, no, condition) => (condition ? yes : no)),
};
