import { formatWith } from "../format.js";
import { TemplateError } from "../function.js";
import { Complex, Integer, isNil, kindOf, Struct, typeOf, type Value } from "../value.js";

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

export function equals(first: Value, second: Value): boolean {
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

export function isLess(first: Value, second: Value): boolean {
  const left = unwrap(first);
  const right = unwrap(second);
  if (typeof left === "string" && typeof right === "string") return left < right;
  if (typeof left === "number" && typeof right === "number") return left < right;
  if (typeof left === "bigint" && typeof right === "bigint") return left < right;
  throw incomparable(first, second);
}
