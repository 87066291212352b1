import { codePointOf, decodeText, replaceEach, splitRunes } from "../bytes.js";
import { formatOutput, formatWith, sprint, sprintf } from "../format.js";
import { func, type FunctionTable, TemplateError, type TemplateFunction } from "../function.js";
import { hex, isPrintable, percentEncode } from "../go-quote.js";
import type { Budget } from "../limits.js";
import {
  byteAt,
  Bytes,
  Complex,
  Integer,
  integerOf,
  isDict,
  isList,
  isNil,
  isTrue,
  kindOf,
  type List,
  Struct,
  typeOf,
  type Value,
  zeroElement,
} from "../value.js";

/** Printing a list, a map or a float costs far more for each byte written than copying a string does. */
export function chargeFormatting(text: string, values: readonly Value[], budget: Budget): string {
  if (values.some((value) => typeof value === "object" || typeof value === "number"))
    budget.spend(text.length);
  return text;
}

const ELABORATE_DIRECTIVE = /%[^sdv%]/;
const STEPS_PER_ELABORATE_BYTE = 8;

function printf(format: string, values: readonly Value[], budget: Budget): string {
  budget.spend(format.length >> 2);
  if (!ELABORATE_DIRECTIVE.test(format))
    return chargeFormatting(sprintf(format, values, budget), values, budget);
  // Quoting and padding go character by character.
  for (const value of values) if (typeof value === "string") budget.spend(value.length);
  const text = sprintf(format, values, budget);
  budget.spend(
    text.length *
      (values.every((value) => typeof value === "string") ? 1 : STEPS_PER_ELABORATE_BYTE),
  );
  return text;
}

function lengthOf(value: Value): number {
  if (typeof value === "string" || isList(value)) return value.length;
  if (isDict(value)) return value.size;
  if (value instanceof Bytes) return value.data.length;
  throw new TemplateError(`expected a list, a map or a string, not ${typeOf(value)}`);
}

function elementOf(collection: Value, key: Value): Value {
  if (isDict(collection)) {
    if (typeof key !== "string")
      throw new TemplateError(`a key must be a string, not ${typeOf(key)}`);
    return collection.get(key) ?? zeroElement(collection);
  }
  const length = lengthOf(collection);
  const position = Number(integerOf(key));
  if (Number.isNaN(position))
    throw new TemplateError(`a position must be an integer, not ${typeOf(key)}`);
  if (position < 0 || position >= length) throw new TemplateError("the position is out of range");
  if (typeof collection === "string") return byteAt(collection, position);
  return collection instanceof Bytes
    ? byteAt(collection.data, position)
    : (collection as List)[position];
}

/** `html`, `js` and `urlquery` print their operands, and then replace what `unsafe` matches. */
function escaper(unsafe: RegExp, escape: (match: string) => string): TemplateFunction {
  return func(["...any"], (values, budget) => {
    const text = sprint(values.map((value) => value ?? formatOutput(value)));
    budget.spend(text.length);
    return replaceEach(text, unsafe, escape);
  });
}

const HTML_ESCAPES = new Map(
  Object.entries({
    '"': "&#34;",
    "'": "&#39;",
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "\0": "\xef\xbf\xbd",
  }),
);

function escapeJs(rune: string): string {
  if ("\\'\"".includes(rune)) return `\\${rune}`;
  return rune > "\x7f" && isPrintable(rune)
    ? rune
    : `\\u${hex(codePointOf(rune), 4).toUpperCase()}`;
}

const isAtMost = (left: Value, right: Value): boolean => isLess(left, right) || equals(left, right);

/**
 * Go's own functions, and Helm's two ways to stop a render. `and` and `or` are compiled in place,
 * and Sprig's `slice` hides Go's.
 */
export const builtins: FunctionTable = {
  not: func(["any"], (value) => !isTrue(value)),
  eq: func(
    ["any", "any", "...any"],
    (left, right, others) => equals(left, right) || others.some((other) => equals(left, other)),
  ),
  ne: func(["any", "any"], (left, right) => !equals(left, right)),
  lt: func(["any", "any"], isLess),
  le: func(["any", "any"], isAtMost),
  gt: func(["any", "any"], (left, right) => !isAtMost(left, right)),
  ge: func(["any", "any"], (left, right) => !isLess(left, right)),
  len: func(["any"], (value) => BigInt(lengthOf(value))),
  index: func(["any", "...any"], (collection, keys) => {
    if (collection === null) throw new TemplateError("cannot index nil");
    return keys.reduce(elementOf, collection);
  }),
  call: func(["any", "...any"], (value) => {
    throw new TemplateError(`${typeOf(value)} is not a function`);
  }),
  print: func(["...any"], (values, budget) => chargeFormatting(sprint(values), values, budget)),
  println: func(["...any"], (values, budget) => {
    const spaced = values.flatMap((value, index) => (index === 0 ? [value] : [" ", value]));
    return chargeFormatting(`${sprint(spaced)}\n`, values, budget);
  }),
  printf: func(["string", "...any"], printf),
  html: escaper(/["'&<>\0]/g, (character) => HTML_ESCAPES.get(character) ?? character),
  js: escaper(/[\\'"<>&=]|[^ -\x7f]+/g, (run) => splitRunes(run).map(escapeJs).join("")),
  urlquery: escaper(/[^\w.~-]/g, (byte) => (byte === " " ? "+" : percentEncode(byte))),
  required: func(["string", "any"], (message, value) => {
    if (value === null || value === "") throw new TemplateError(decodeText(message));
    return value;
  }),
  fail: func(["string"], (message) => {
    throw new TemplateError(decodeText(message));
  }),
};

/** Integers of all types compare with each other, and with nothing else. */
function unwrap(value: Value): Value {
  return value instanceof Integer ? value.value : value;
}

function isBasic(value: Value): boolean {
  return typeof value !== "object" || value instanceof Complex;
}

function incomparable(left: Value, right: Value): TemplateError {
  const kinds = [kindOf(unwrap(left)), kindOf(unwrap(right))];
  const hint =
    kinds.includes("int") && kinds.includes("float64") ? "; convert one with int or float64" : "";
  return new TemplateError(`cannot compare ${typeOf(left)} with ${typeOf(right)}${hint}`);
}

function equals(first: Value, second: Value): boolean {
  const left = unwrap(first);
  const right = unwrap(second);
  if (left === null || right === null) return isNil(left) && isNil(right);
  if (kindOf(left) !== kindOf(right)) throw incomparable(first, second);
  if (left instanceof Complex && right instanceof Complex) {
    return left.real === right.real && left.imaginary === right.imaginary;
  }
  if (isBasic(left) || kindOf(left) === "ptr") return left === right;
  if (isNil(left) || isNil(right)) return isNil(left) && isNil(right);
  if (left instanceof Struct && right instanceof Struct)
    return left.hasStateOf(right) && fieldsOf(left) === fieldsOf(right);
  throw incomparable(first, second);
}

function fieldsOf(struct: Struct): string {
  return formatWith(struct, { verb: "v", goSyntax: true });
}

function isLess(first: Value, second: Value): boolean {
  const left = unwrap(first);
  const right = unwrap(second);
  if (typeof left === "string" && typeof right === "string") return left < right;
  if (typeof left === "number" && typeof right === "number") return left < right;
  if (typeof left === "bigint" && typeof right === "bigint") return left < right;
  throw incomparable(first, second);
}
