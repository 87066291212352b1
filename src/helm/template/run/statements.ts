import { formatOutput } from "../format.js";
import { TemplateError } from "../function.js";
import { checkBytes } from "../limits.js";
import type { Control, Pipeline, Statement, Template } from "../syntax/tree.js";
import {
  byteAt,
  Bytes,
  Integer,
  isDict,
  isList,
  isTrue,
  sortedKeys,
  typeOf,
  type Value,
} from "../value.js";
import { chargeFormatting } from "./builtins.js";
import { compilePipeline } from "./expressions.js";
import { type Frame, Scope } from "./frame.js";

/** Writes to the frame, and tells the nearest `range` if it is to jump. */
type Execute = (frame: Frame, dot: Value) => "break" | "continue" | undefined;

const compiled = new WeakMap<Template, Execute>();

/** Compiles on first use, since a render leaves most of a library chart alone. */
export function executeTemplate(template: Template, frame: Frame, dot: Value): void {
  let execute = compiled.get(template);
  if (!execute) compiled.set(template, (execute = compileBody(template.body, new Scope())));
  execute(frame, dot);
}

function compileBody(body: readonly Statement[], scope: Scope): Execute {
  const outerOperands = scope.operands;
  const statements = scope.nested(() =>
    body.map((statement) => compileStatement(statement, scope)),
  );
  const steps = 1 + statements.length + scope.operands - outerOperands;
  scope.operands = outerOperands;
  return (frame, dot) => {
    frame.runtime.budget.spend(steps);
    for (const statement of statements) {
      const jump = statement(frame, dot);
      if (jump) return jump;
    }
    return undefined;
  };
}

function write(frame: Frame, text: string): undefined {
  frame.output += text;
  checkBytes(frame.output.length);
}

function compileStatement(statement: Statement, scope: Scope): Execute {
  switch (statement.type) {
    case "text":
      return (frame) => write(frame, statement.text);
    case "pipeline":
      return compileAction(statement, scope);
    case "if":
    case "with":
      return scope.nested(() => compileChoice(statement, scope));
    case "range":
      return scope.nested(() => compileRange(statement, scope));
    case "break":
    case "continue": {
      const { type } = statement;
      return () => type;
    }
    case "template": {
      const evaluate = statement.dot && compilePipeline(statement.dot, scope);
      return (frame, dot) => {
        const value = evaluate?.(frame, dot);
        frame.line = statement.line;
        write(frame, frame.runtime.include(statement.name, value));
      };
    }
  }
}

function compileAction(pipeline: Pipeline, scope: Scope): Execute {
  const evaluate = compilePipeline(pipeline, scope);
  if (pipeline.variables.length > 0) return (frame, dot) => void evaluate(frame, dot);
  return (frame, dot) => {
    const value = evaluate(frame, dot);
    frame.line = pipeline.line;
    write(
      frame,
      typeof value === "string"
        ? value
        : chargeFormatting(formatOutput(value), [value], frame.runtime.budget),
    );
  };
}

function compileChoice(control: Control, scope: Scope): Execute {
  const setsDot = control.type === "with";
  const branches = control.branches.map(({ pipeline, body }) => ({
    evaluate: compilePipeline(pipeline, scope),
    execute: compileBody(body, scope),
  }));
  const otherwise =
    control.otherwise.length > 0 ? compileBody(control.otherwise, scope) : undefined;
  return (frame, dot) => {
    for (const { evaluate, execute } of branches) {
      const value = evaluate(frame, dot);
      if (isTrue(value)) return execute(frame, setsDot ? value : dot);
    }
    return otherwise?.(frame, dot);
  };
}

function compileRange(control: Control, scope: Scope): Execute {
  const [{ pipeline, body }] = control.branches;
  const evaluate = compilePipeline(pipeline, scope);
  const finders = pipeline.variables.map((name) => scope.finder(name, pipeline.line)).reverse();
  const execute = compileBody(body, scope);
  const otherwise = compileBody(control.otherwise, scope);
  return (frame, dot) => {
    const collection = evaluate(frame, dot);
    frame.line = pipeline.line;
    const { length, keyAt, elementAt } = sequenceOf(collection, frame);
    const [elementVariable, keyVariable] = finders.map((find) => find(frame));
    if (keyVariable && !keyAt) throw new TemplateError("range over an integer takes one variable");
    // Go lets the range whose `else` this is catch a break, but not a continue.
    if (length <= 0) return otherwise(frame, dot) === "continue" ? "continue" : undefined;
    for (let index = 0; index < length; index++) {
      const element = elementAt(index);
      if (keyVariable) keyVariable.value = keyAt?.(index);
      if (elementVariable) elementVariable.value = element;
      if (execute(frame, element) === "break") break;
    }
    return undefined;
  };
}

interface Sequence {
  readonly length: number;
  readonly keyAt?: (index: number) => Value;
  readonly elementAt: (index: number) => Value;
}

function sequenceOf(value: Value, { runtime }: Frame): Sequence {
  if (value === undefined || isList(value)) {
    return { length: value?.length ?? 0, keyAt: BigInt, elementAt: (index) => value?.[index] };
  }
  if (isDict(value)) {
    runtime.budget.spend(value.size * Math.ceil(Math.log2(value.size + 1)));
    // The body may change the map, and Go goes on with the entries that it began with.
    const keys = sortedKeys(value);
    const elements = keys.map((key) => value.get(key));
    return {
      length: keys.length,
      keyAt: (index) => keys[index],
      elementAt: (index) => elements[index],
    };
  }
  if (value instanceof Bytes) {
    return {
      length: value.data.length,
      keyAt: BigInt,
      elementAt: (index) => byteAt(value.data, index),
    };
  }
  if (typeof value === "bigint") return { length: Number(value), elementAt: BigInt };
  if (value instanceof Integer) {
    return {
      length: Number(value.value),
      elementAt: (index) => new Integer(BigInt(index), value.kind, value.type),
    };
  }
  throw new TemplateError(`range cannot iterate over ${typeOf(value)}`);
}
