import { count } from "../../../core/internal.js";
import { type ParameterType, TemplateError, type TemplateFunction } from "../function.js";
import { type Budget, checkBytes, checkItems } from "../limits.js";
import type { Literal } from "../syntax/tree.js";
import { elementTypeOf, isDict, isList, nilDict, nilList, typeOf, type Value } from "../value.js";
import type { Evaluate, Frame } from "./frame.js";

export interface Argument {
  readonly evaluate: Evaluate;
  readonly literal: Literal | undefined;
}

export interface CallSite {
  readonly name: string;
  readonly line: number;
  readonly operands: readonly Argument[];
  /** Whether the stage before it in a pipeline supplies one more argument. */
  readonly isPiped: boolean;
}

const BYTES_PER_ITEM = 8;
const GO_NAMES: Partial<Record<ParameterType, string>> = {
  map: "map[string]interface {}",
  list: "[]interface {}",
};

/** Evaluates and checks the arguments, runs the function, and charges for it. */
export function call(
  callee: TemplateFunction,
  site: CallSite,
  frame: Frame,
  dot: Value,
  piped: Value,
): Value {
  const { fixed, variadic } = callee;
  const { budget } = frame.runtime;
  budget.advance(1);
  const given = site.operands.length + (site.isPiped ? 1 : 0);
  const received: unknown[] = [];
  const rest: unknown[] = [];
  if (given < fixed.length || (given > fixed.length && !variadic)) {
    frame.line = site.line;
    throw new TemplateError(
      `${site.name} takes ${variadic ? "at least " : ""}${count(fixed.length, "argument")}, not ${given}`,
    );
  }
  for (let index = 0; index < given; index++) {
    const operand = site.operands[index];
    const type = fixed[index] ?? variadic ?? "any";
    const value = operand ? operand.evaluate(frame, dot) : piped;
    if (typeof value === "string") budget.spendBytes(value.length);
    const argument = type === "any" ? (value ?? null) : convert(value, operand?.literal, type);
    if (argument === undefined) {
      frame.line = site.line;
      const found = value === undefined || value === null ? "nil" : typeOf(value);
      throw new TemplateError(
        `argument ${index + 1} of ${site.name} must be ${GO_NAMES[type] ?? type}, not ${found}`,
      );
    }
    (index < fixed.length ? received : rest).push(argument);
  }
  if (variadic) received.push(rest);
  received.push(budget);
  frame.line = site.line;
  try {
    return charged(callee.run(...received), budget);
  } catch (error) {
    throw error instanceof TemplateError
      ? new TemplateError(`${site.name}: ${error.message}`)
      : error;
  }
}

function charged(result: Value, budget: Budget): Value {
  if (typeof result === "string") {
    checkBytes(result.length);
    budget.spendBytes(result.length);
  } else if (isList(result)) {
    checkItems(result.length);
    budget.spendBytes(result.length * BYTES_PER_ITEM);
  } else if (isDict(result)) {
    checkItems(result.size);
  }
  return result;
}

/** What the function receives, or `undefined` if Go would refuse the argument. */
function convert(
  value: Value,
  literal: Literal | undefined,
  type: Exclude<ParameterType, "any">,
): unknown {
  // A missing key is a nil *interface*, which Go will not turn into a nil map or slice.
  const isUntypedNil = value === undefined || literal?.value === null;
  switch (type) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "bool":
      return typeof value === "boolean" ? value : undefined;
    case "float64":
      return typeof value === "number" ? value : literal?.float;
    case "int": {
      const integer = typeof value === "bigint" ? value : literal?.integer;
      return integer === undefined ? undefined : Number(integer);
    }
    case "uint32": {
      const integer = literal?.integer ?? -1n;
      return integer < 0n ? undefined : Number(BigInt.asUintN(32, integer));
    }
    case "map":
      if (isUntypedNil) return nilDict();
      return isDict(value) && elementTypeOf(value) === "interface {}" ? value : undefined;
    case "list":
      if (isUntypedNil) return nilList();
      return isList(value) && elementTypeOf(value) === "interface {}" ? value : undefined;
  }
}
