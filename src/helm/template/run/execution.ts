import { nearSpellings } from "../../../core/internal.js";
import { decodeText } from "../bytes.js";
import { locate } from "../failure.js";
import { formatOutput } from "../format.js";
import { func, type FunctionTable, TemplateError, type TemplateFunction } from "../function.js";
import { type Budget, checkBytes, LimitError, MAX_STACK } from "../limits.js";
import { parseSource } from "../syntax/parser.js";
import {
  type Control,
  type ParsedSource,
  ParseError,
  type Pipeline,
  type Statement,
  type Template,
} from "../syntax/tree.js";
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
import { builtins, chargeFormatting } from "./builtins.js";
import { compilePipeline, SHORT_CIRCUITS } from "./expressions.js";
import { type Frame, Scope } from "./frame.js";

const STEPS_PER_TEMPLATE = 4;
const STEPS_PER_PARSE = 100;
const STEPS_PER_PARSED_BYTE = 2;
const LONGEST_NAME_SHOWN = 200;

/** A call takes about as much of JavaScript's stack as four levels of blocks or parentheses. */
function stackCostOf(template: Template): number {
  return 4 + template.depth;
}

export function withoutNoValue(output: string): string {
  return output.replaceAll("<no value>", "");
}

/** One attempt at a render: its templates, its functions and what it has used. */
export class Execution {
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  readonly #templates = new Map<string, Template>();
  readonly #parsedStrings = new Map<string, ParsedSource>();
  #stack = 0;

  constructor(
    functions: FunctionTable,
    readonly budget: Budget,
  ) {
    this.functions = new Map([
      ...Object.entries(builtins),
      ...Object.entries(functions),
      ["include", func(["string", "any"], (name, dot) => this.include(name, dot ?? undefined))],
      ["tpl", func(["string", "any"], (source, dot) => this.#tpl(source, dot ?? undefined))],
    ]);
  }

  /** Adds a file under its name, a byte string, with all that it defines. */
  add(name: string, source: ParsedSource): void {
    this.#checkFunctions(source);
    this.#define(name, source.main);
    for (const [defined, template] of source.defines) this.#define(defined, template);
  }

  include(name: string, dot: Value): string {
    const template = this.#templates.get(name);
    if (template) return this.#run(template, dot);
    throw new TemplateError(
      `no template is named "${decodeText(name.slice(0, LONGEST_NAME_SHOWN))}"`,
    );
  }

  #define(name: string, template: Template): void {
    if (!template.blank || !this.#templates.has(name)) this.#templates.set(name, template);
  }

  #checkFunctions({ functions, main }: ParsedSource): void {
    for (const [name, line] of functions) {
      if (this.functions.has(name) || SHORT_CIRCUITS.has(name)) continue;
      const shown = decodeText(name.slice(0, LONGEST_NAME_SHOWN));
      const [near] = nearSpellings(shown, this.functions.keys());
      const hint = near === undefined ? "" : `; did you mean "${near}"?`;
      const error = new ParseError(`the function "${shown}" is not defined${hint}`, line);
      throw locate(error, main.file, line);
    }
  }

  #run(template: Template, dot: Value): string {
    this.budget.spend(STEPS_PER_TEMPLATE);
    if (this.#stack + stackCostOf(template) > MAX_STACK)
      throw new LimitError("templates call each other too deeply");
    const frame: Frame = { runtime: this, variables: [{ value: dot }], output: "", line: 1 };
    this.#stack += stackCostOf(template);
    try {
      executeTemplate(template, frame, dot);
      this.budget.spendBytes(frame.output.length);
      return frame.output;
    } catch (error) {
      throw locate(error, template.file, frame.line);
    } finally {
      this.#stack -= stackCostOf(template);
    }
  }

  /** What the text defines holds while it runs, for the templates that it calls too. */
  #tpl(text: string, dot: Value): string {
    if (!text.includes("{{")) return withoutNoValue(text);
    const { main, defines } = this.#parseString(text);
    this.budget.spend(defines.size);
    const hidden = Array.from(defines.keys(), (name) => [name, this.#templates.get(name)] as const);
    for (const [name, template] of defines) this.#define(name, template);
    try {
      return withoutNoValue(this.#run(main, dot));
    } finally {
      for (const [name, template] of hidden) {
        if (template) this.#templates.set(name, template);
        else this.#templates.delete(name);
      }
    }
  }

  #parseString(text: string): ParsedSource {
    let source = this.#parsedStrings.get(text);
    if (source) return source;
    this.budget.spend(STEPS_PER_PARSE + text.length * STEPS_PER_PARSED_BYTE);
    try {
      source = parseSource(text, undefined);
    } catch (error) {
      throw locate(error, undefined, 1);
    }
    this.#checkFunctions(source);
    this.#parsedStrings.set(text, source);
    return source;
  }
}

/** Writes to the frame, and tells the nearest `range` if it is to jump. */
type Execute = (frame: Frame, dot: Value) => "break" | "continue" | undefined;

const compiled = new WeakMap<Template, Execute>();

/** Compiles on first use, since a render leaves most of a library chart alone. */
function executeTemplate(template: Template, frame: Frame, dot: Value): void {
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
    if (typeof value === "string") write(frame, value);
    else write(frame, chargeFormatting(formatOutput(value), [value], frame.runtime.budget));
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
