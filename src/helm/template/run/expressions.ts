import { count } from "../../../core/internal.js";
import { decodeText } from "../bytes.js";
import { func, type ParameterType, TemplateError, type TemplateFunction } from "../function.js";
import { type Budget, checkBytes, checkItems } from "../limits.js";
import type { Command, Literal, Operand, Pipeline } from "../syntax/tree.js";
import {
  elementTypeOf,
  goTypeOf,
  isDict,
  isList,
  isTrue,
  nilDict,
  nilList,
  Struct,
  typeOf,
  type Value,
  zeroElement,
} from "../value.js";
import type { Evaluate, Frame, Scope } from "./frame.js";

/** One command of a pipeline. */
type Stage = (frame: Frame, dot: Value, piped?: Value) => Value;

/** Defers an error until the code runs. Go does too, so charts may have such errors in unused code. */
function failing(message: string, line: number): (frame: Frame) => never {
  return (frame) => {
    frame.line = line;
    throw new TemplateError(message);
  };
}

export function compilePipeline(pipeline: Pipeline, scope: Scope): Evaluate {
  const stages = pipeline.commands.map((command, index) =>
    compileCommand(command, index > 0, scope),
  );
  const setters = pipeline.variables.map((name) => compileSetter(name, pipeline, scope));
  // A pipeline turns nil into no value. That is why `(.a).b` is safe where `.a.b` is not.
  const [first] = stages;
  if (first && stages.length === 1 && setters.length === 0)
    return (frame, dot) => first(frame, dot) ?? undefined;
  return (frame, dot) => {
    let value: Value;
    for (const stage of stages) value = stage(frame, dot, value) ?? undefined;
    for (const set of setters) set(frame, value);
    return value;
  };
}

function compileSetter(
  name: string,
  { assigns, line }: Pipeline,
  scope: Scope,
): (frame: Frame, value: Value) => unknown {
  if (assigns) {
    const find = scope.finder(name, line);
    return (frame, value) => (find(frame).value = value);
  }
  const slot = scope.declare(name);
  return (frame, value) => (frame.variables[slot] = { value });
}

function compileCommand({ head, operands, line }: Command, isPiped: boolean, scope: Scope): Stage {
  if (head.type === "literal" && head.value === null) return failing("nil is not a command", line);
  if (operands.length === 0 && !isPiped) return compileOperand(head, line, scope);
  if (head.type !== "function" && head.type !== "fields") {
    return failing("only a function or a method takes arguments", line);
  }
  scope.operands++;
  const firstSlot = scope.nextSlot;
  const site = {
    line,
    isPiped,
    operands: operands.map((operand): Argument => ({
      evaluate: compileOperand(operand, line, scope),
      literal: operand.type === "literal" ? operand : undefined,
    })),
  };
  if (head.type === "fields") return compileFields(head, site, scope);
  const stage = compileCall({ name: head.name, ...site });
  const endSlot = scope.nextSlot;
  if (endSlot === firstSlot || !SHORT_CIRCUITS.has(head.name)) return stage;
  // An operand that is skipped must not keep what it declared on an earlier turn of a loop.
  return (frame, dot, piped) => {
    frame.variables.fill(undefined, firstSlot, endSlot);
    return stage(frame, dot, piped);
  };
}

function compileOperand(operand: Operand, line: number, scope: Scope): Evaluate {
  scope.operands++;
  switch (operand.type) {
    case "literal": {
      const { value } = operand;
      return value === undefined ? failing("a number is too large for int", line) : () => value;
    }
    case "dot":
      return (_, dot) => dot;
    case "variable": {
      const find = scope.finder(operand.name, line);
      return (frame) => find(frame).value;
    }
    case "pipeline":
      return compilePipeline(operand, scope);
    case "function":
      return compileCall({ name: operand.name, line, isPiped: false, operands: [] });
    case "fields":
      return compileFields(operand, { line, isPiped: false, operands: [] }, scope);
  }
}

/** The functions that are compiled in place, since they stop at the operand that decides. */
export const SHORT_CIRCUITS: ReadonlyMap<string, boolean> = new Map([
  ["and", false],
  ["or", true],
]);

function compileCall(site: CallSite): Stage {
  const { name, operands, isPiped } = site;
  const decisive = SHORT_CIRCUITS.get(name);
  if (decisive === undefined) {
    return (frame, dot, piped) => {
      const callee = frame.runtime.functions.get(name);
      if (!callee) throw new TemplateError(`the function ${name} is not defined`);
      return call(callee, site, frame, dot, piped);
    };
  }
  if (operands.length === 0 && !isPiped)
    return failing(`${name} takes at least 1 argument, not 0`, site.line);
  return (frame, dot, piped) => {
    let value: Value;
    for (const operand of operands) {
      value = operand.evaluate(frame, dot);
      if (isTrue(value) === decisive) return value;
    }
    return isPiped ? piped : value;
  };
}

function compileFields(
  { of, names }: Extract<Operand, { type: "fields" }>,
  last: Omit<CallSite, "name">,
  scope: Scope,
): Stage {
  const { line } = last;
  const start = compileOperand(of, line, scope);
  const sites = names.map((name, index): CallSite =>
    index === names.length - 1 ? { name, ...last } : { name, line, isPiped: false, operands: [] },
  );
  scope.operands += names.length;
  const fail = (frame: Frame, problem: string): never => {
    const path = (of.type === "variable" ? of.name : "") + names.map((name) => `.${name}`).join("");
    return failing(decodeText(`cannot evaluate ${path}: ${problem}`), line)(frame);
  };

  return (frame, dot, piped) => {
    let value = start(frame, dot);
    for (const site of sites) {
      const { name } = site;
      if (value === undefined) return undefined;
      if (value === null) return fail(frame, `what comes before .${name} is nil or missing`);
      const method = methodOf(value, name);
      if (method) {
        value = call(method, site, frame, dot, piped);
        continue;
      }
      if (site.isPiped || site.operands.length > 0)
        return fail(frame, `${typeOf(value)} has no method ${name}`);
      if (isDict(value)) value = value.get(name) ?? zeroElement(value);
      else if (value instanceof Struct && value.fields.has(name))
        value = value.fields.get(name) ?? null;
      else return fail(frame, `${typeOf(value)} has no field ${name}`);
    }
    return value;
  };
}

function methodOf(value: Value, name: string): TemplateFunction | undefined {
  const type = goTypeOf(value);
  if (!type) return undefined;
  const { methods } = type;
  if (methods && Object.hasOwn(methods, name)) return methods[name];
  return name === "String" && type.string ? func([], type.string) : undefined;
}

interface Argument {
  readonly evaluate: Evaluate;
  readonly literal: Literal | undefined;
}

interface CallSite {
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
