import { decodeText } from "../bytes.js";
import { func, TemplateError, type TemplateFunction } from "../function.js";
import type { Command, Operand, Pipeline } from "../syntax/tree.js";
import { goTypeOf, isDict, isTrue, Struct, typeOf, type Value, zeroElement } from "../value.js";
import { type Argument, call, type CallSite } from "./call.js";
import type { Evaluate, Frame, Scope } from "./frame.js";

/** One command of a pipeline. */
type Stage = (frame: Frame, dot: Value, piped?: Value) => Value;

/** Go finds many mistakes only if it comes to run them, so a chart may hold them unharmed. */
function failing(message: string, line: number): (frame: Frame) => never {
  return (frame) => {
    frame.line = line;
    throw new TemplateError(message);
  };
}

/** Also gives the slots of the variables that the pipeline sets. */
export function compilePipeline(
  pipeline: Pipeline,
  scope: Scope,
): { evaluate: Evaluate; slots: number[] } {
  const stages = pipeline.commands.map((command, index) =>
    compileCommand(command, index > 0, scope),
  );
  const slots: number[] = [];
  for (const name of pipeline.variables) {
    const slot = pipeline.assigns ? scope.slotOf(name) : scope.declare(name);
    if (slot === undefined) stages.push(undefinedVariable(name, pipeline.line));
    else slots.push(slot);
  }
  // A pipeline turns nil into no value. That is why `(.a).b` is safe where `.a.b` is not.
  const [first] = stages;
  if (first && stages.length === 1 && slots.length === 0) {
    return { evaluate: (frame, dot) => first(frame, dot) ?? undefined, slots };
  }
  const evaluate: Evaluate = (frame, dot) => {
    let value: Value;
    for (const stage of stages) value = stage(frame, dot, value) ?? undefined;
    for (const slot of slots) frame.variables[slot] = value;
    return value;
  };
  return { evaluate, slots };
}

function undefinedVariable(name: string, line: number): Evaluate {
  return failing(`the variable ${decodeText(name)} is not defined`, line);
}

function compileCommand({ head, operands, line }: Command, isPiped: boolean, scope: Scope): Stage {
  if (head.type === "literal" && head.value === null) return failing("nil is not a command", line);
  if (operands.length === 0 && !isPiped) return compileOperand(head, line, scope);
  if (head.type !== "function" && head.type !== "fields") {
    return failing("only a function or a method takes arguments", line);
  }
  scope.operands++;
  const site = {
    line,
    isPiped,
    operands: operands.map((operand): Argument => ({
      evaluate: compileOperand(operand, line, scope),
      literal: operand.type === "literal" ? operand : undefined,
    })),
  };
  return head.type === "fields"
    ? compileFields(head, site, scope)
    : compileCall({ name: head.name, ...site });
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
      const slot = scope.slotOf(operand.name);
      return slot === undefined
        ? undefinedVariable(operand.name, line)
        : (frame) => frame.variables[slot];
    }
    case "pipeline":
      return compilePipeline(operand, scope).evaluate;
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
  if (type.methods && Object.hasOwn(type.methods, name)) return type.methods[name];
  return name === "String" && type.string ? func([], type.string) : undefined;
}
