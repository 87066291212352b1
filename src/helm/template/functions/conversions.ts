import { isInt64 } from "../../../manifest/internal.js";
import { formatValue } from "../format.js";
import { func, type FunctionTable } from "../function.js";
import { type Budget, checkBytes } from "../limits.js";
import { MAX_INT64, MIN_INT64, parseGoFloat, parseGoInteger } from "../number-text.js";
import {
  Bytes,
  goTypeOf,
  int64,
  Integer,
  itemsOf,
  stringList,
  typeOf,
  type Value,
} from "../value.js";

/** How functions read any value as a string: as it prints, except that a `[]byte` is its text. */
export function toText(value: Value, budget: Budget): string {
  if (typeof value === "string") return value;
  const text = value instanceof Bytes ? value.data : formatValue(value);
  // Printing a collection walks it, which costs about a step for each few bytes.
  budget.spend(Math.ceil(text.length / 4));
  return text;
}

/** `convert` applied to every value but nil, stopping once the results are too long together. */
export function textsOf(values: readonly Value[], convert: (value: Value) => string): string[] {
  let length = 0;
  return values
    .filter((value) => value !== null)
    .map((value) => {
      const text = convert(value);
      checkBytes((length += text.length));
      return text;
    });
}

/** A list's items as strings, or any other value as a list of one. A `[]string` is not copied. */
export function toTexts(value: Value, budget: Budget): string[] {
  const items = itemsOf(value) ?? [value];
  budget.spend(items.length);
  if (typeOf(value) === "[]string") return value as string[];
  return textsOf(items, (item) => toText(item, budget));
}

/** Named integer types convert to zero, except for these. */
const CALENDAR_TYPES = new Set(["time.Month", "time.Weekday"]);

/** Never fails: what is not a number is zero. */
export function toInteger(value: Value): bigint {
  if (typeof value === "bigint") return value;
  if (typeof value === "boolean") return BigInt(value);
  if (typeof value === "number") {
    // Go leaves a float that does not fit to the processor. This is what amd64 gives.
    return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : MIN_INT64;
  }
  if (typeof value === "string") {
    const parsed = parseGoInteger(value.replace(/\.0+\.*$/, ""));
    return parsed !== undefined && isInt64(parsed) ? parsed : 0n;
  }
  return value instanceof Integer ? BigInt.asIntN(64, magnitudeOf(value)) : 0n;
}

/** Never fails: what is not a number is zero. */
export function toFloat(value: Value): number {
  if (typeof value === "string") return parseGoFloat(value) ?? 0;
  if (value instanceof Integer) return Number(magnitudeOf(value));
  return typeof value === "object" ? 0 : Number(value);
}

function magnitudeOf(integer: Integer): bigint {
  const name = goTypeOf(integer)?.name;
  return name === undefined || CALENDAR_TYPES.has(name) ? integer.value : 0n;
}

/** Decimal digits as an integer that stops at the ends of its range, or zero. */
export function clampedDecimal(text: string): bigint {
  if (!/^[+-]?\d+$/.test(text)) return 0n;
  const parsed = parseGoInteger(text.replace(/^([+-]?)0+(?=\d)/, "$1"));
  if (parsed !== undefined && isInt64(parsed)) return parsed;
  return text.startsWith("-") ? MIN_INT64 : MAX_INT64;
}

export const conversionFunctions: FunctionTable = {
  toString: func(["any"], toText),
  toStrings: func(["any"], (value, budget) => stringList(toTexts(value, budget))),
  atoi: func(["string"], clampedDecimal),
  int: func(["any"], toInteger),
  int64: func(["any"], (value) => int64(toInteger(value))),
  float64: func(["any"], toFloat),
  toDecimal: func(["any"], (value, budget) => {
    const text = value instanceof Bytes ? "" : toText(value, budget);
    return int64(/^[+-]?[0-7]+$/.test(text) ? toInteger(text.replace(/\d/, "0$&")) : 0n);
  }),
};
