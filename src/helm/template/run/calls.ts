import { count } from "../../../core/internal.js";
import {
  type ParameterType,
  type Result,
  type Signature,
  TemplateError,
  type TemplateFunction,
} from "../function.js";
import { type Budget, checkBytes, checkItems } from "../limits.js";
import type { CallSite, Literal } from "../syntax/code.js";
import { elementTypeOf, isDict, isList, nilDict, nilList, typeOf, type Value } from "../value.js";

const BYTES_PER_ITEM = 8;
const GO_NAMES: Partial<Record<ParameterType, string>> = {
  map: "map[string]interface {}",
  list: "[]interface {}",
};

type Site = Pick<CallSite, "name" | "literals">;

/** Checks the arguments, runs the function, and charges for it. */
export function call<R extends Result>(
  callee: TemplateFunction<R>,
  site: Site,
  values: readonly Value[],
  budget: Budget,
): R;
export function call(
  callee: TemplateFunction,
  site: Site,
  values: readonly Value[],
  budget: Budget,
): Result {
  const received = receive(callee, site, values, budget);
  try {
    const result = callee.run(...received, budget);
    if (!(result instanceof Promise)) return charged(result, budget);
    return result.then(undefined, (error: unknown) => {
      throw blame(site.name, error);
    });
  } catch (error) {
    throw blame(site.name, error);
  }
}

/** Names the function in its own error. */
export function blame(name: string, error: unknown): unknown {
  return error instanceof TemplateError ? new TemplateError(`${name}: ${error.message}`) : error;
}

/** The arguments as a function receives them, if Go would take them. */
export function receive(
  { fixed, variadic }: Signature,
  { name, literals }: Site,
  values: readonly Value[],
  budget: Budget,
): unknown[] {
  const given = values.length;
  if (given < fixed.length || (given > fixed.length && !variadic)) {
    throw new TemplateError(
      `${name} takes ${variadic ? "at least " : ""}${count(fixed.length, "argument")}, not ${given}`,
    );
  }
  const received = values.map((value, index) => {
    const type = fixed[index] ?? variadic ?? "any";
    if (typeof value === "string") budget.spendBytes(value.length);
    const argument = type === "any" ? (value ?? null) : convert(value, literals?.[index], type);
    if (argument !== undefined) return argument;
    const found = value === undefined || value === null ? "nil" : typeOf(value);
    throw new TemplateError(
      `argument ${index + 1} of ${name} must be ${GO_NAMES[type] ?? type}, not ${found}`,
    );
  });
  if (variadic) received.push(received.splice(fixed.length));
  return received;
}

/** Holds a function's result to the limits, and charges for its size. */
export function charged(result: Value, budget: Budget): Value {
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
