import { func, TemplateError, type FunctionTable } from "../function.js";
import { checkItems, type Budget } from "../limits.js";
import { int64, withType, type List, type Value } from "../value.js";
import { toFloat, toInteger } from "./conversions.js";
import * as decimal from "./decimal.js";

function foldIntegers(first: Value, rest: List, combine: (a: bigint, b: bigint) => bigint): Value {
  const wrapping = (a: bigint, b: bigint): bigint => BigInt.asIntN(64, combine(a, b));
  return int64(rest.map(toInteger).reduce(wrapping, toInteger(first)));
}

function foldDecimals(
  first: Value,
  rest: List,
  combine: typeof decimal.add,
  budget: Budget,
): number {
  // Each operand can lengthen the exact result by hundreds of digits.
  budget.spend(20 * rest.length ** 2);
  const operands = [first, ...rest].map((value) => decimal.toDecimal(toFloat(value)));
  for (const { exponent } of operands) budget.spend(Math.abs(exponent));
  return decimal.fromDecimal(operands.reduce((a, b) => combine(a, b)));
}

function divisor(value: Value): bigint {
  const integer = toInteger(value);
  if (integer === 0n) throw new TemplateError("integer divide by zero");
  return integer;
}

function round(value: Value, places: number, [threshold = 0.5]: number[]): number {
  const scale = Number(`1e${places}`);
  const scaled = scale * toFloat(value);
  return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
}

/** From `start` towards `stop`, which is left out. Empty if `step` leads nowhere near. */
function countTo(start: bigint, stop: bigint, step: bigint, budget: Budget): bigint[] {
  if ((stop - start) * step <= 0n) return [];
  const length = Number((stop - start - (step > 0n ? 1n : -1n)) / step) + 1;
  checkItems(length);
  budget.spend(length);
  return Array.from({ length }, (_, index) => start + BigInt(index) * step);
}

function intList(items: bigint[]): List {
  return withType<List>(items, { name: "[]int", element: "int" });
}

/** As the shell's `seq`: `end`, or `start end`, or `start step end`. */
function sequence(bounds: number[], budget: Budget): string {
  const numbers = bounds.map(BigInt);
  const end = numbers.pop();
  if (end === undefined || numbers.length > 2) return "";
  const [start = 1n, step] = numbers;
  const direction = end < start ? -1n : 1n;
  return countTo(start, end + direction, step ?? direction, budget).join(" ");
}

const max = func(["any", "...any"], (first, rest) =>
  foldIntegers(first, rest, (a, b) => (b > a ? b : a)),
);

export const arithmeticFunctions: FunctionTable = {
  add: func(["...any"], (values) => foldIntegers(0n, values, (a, b) => a + b)),
  add1: func(["any"], (value) => int64(toInteger(value) + 1n)),
  sub: func(["any", "any"], (a, b) => int64(toInteger(a) - toInteger(b))),
  mul: func(["any", "...any"], (first, rest) => foldIntegers(first, rest, (a, b) => a * b)),
  div: func(["any", "any"], (a, b) => int64(toInteger(a) / divisor(b))),
  mod: func(["any", "any"], (a, b) => int64(toInteger(a) % divisor(b))),
  max,
  biggest: max,
  min: func(["any", "...any"], (first, rest) =>
    foldIntegers(first, rest, (a, b) => (b < a ? b : a)),
  ),
  addf: func(["...any"], (values, budget) => foldDecimals(0, values, decimal.add, budget)),
  add1f: func(["any"], (value, budget) => foldDecimals(value, [1], decimal.add, budget)),
  subf: func(["any", "...any"], (first, rest, budget) =>
    foldDecimals(first, rest, decimal.subtract, budget),
  ),
  mulf: func(["any", "...any"], (first, rest, budget) =>
    foldDecimals(first, rest, decimal.multiply, budget),
  ),
  divf: func(["any", "...any"], (first, rest, budget) =>
    foldDecimals(first, rest, decimal.divide, budget),
  ),
  maxf: func(["any", "...any"], (first, rest) =>
    rest.map(toFloat).reduce((a, b) => Math.max(a, b), toFloat(first)),
  ),
  minf: func(["any", "...any"], (first, rest) =>
    rest.map(toFloat).reduce((a, b) => Math.min(a, b), toFloat(first)),
  ),
  ceil: func(["any"], (value) => Math.ceil(toFloat(value))),
  floor: func(["any"], (value) => Math.floor(toFloat(value))),
  round: func(["any", "int", "...float64"], round),
  until: func(["int"], (stop, budget) =>
    intList(countTo(0n, BigInt(stop), stop < 0 ? -1n : 1n, budget)),
  ),
  untilStep: func(["int", "int", "int"], (start, stop, step, budget) =>
    intList(countTo(BigInt(start), BigInt(stop), BigInt(step), budget)),
  ),
  seq: func(["...int"], sequence),
};
