import { func, type FunctionTable } from "../function.js";
import { isTrue } from "../value.js";

export const defaultFunctions: FunctionTable = {
  default: func(["any", "...any"], (fallback, [given]) => (isTrue(given) ? given : fallback)),
  empty: func(["any"], (value) => !isTrue(value)),
  coalesce: func(["...any"], (values) => values.find(isTrue) ?? null),
  all: func(["...any"], (values) => values.every(isTrue)),
  any: func(["...any"], (values) => values.some(isTrue)),
  ternary: func(["any", "any", "bool"], (yes, no, condition) => (condition ? yes : no)),
};
