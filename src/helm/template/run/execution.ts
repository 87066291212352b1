import { nearSpellings } from "../../../core/internal.js";
import { decodeText } from "../bytes.js";
import { locate } from "../failure.js";
import { func, type FunctionTable, TemplateError, type TemplateFunction } from "../function.js";
import { Budget, LimitError, MAX_STACK } from "../limits.js";
import { parseSource } from "../syntax/parser.js";
import { type ParsedSource, ParseError, type Template } from "../syntax/tree.js";
import type { Value } from "../value.js";
import { builtins } from "./builtins.js";
import { SHORT_CIRCUITS } from "./expressions.js";
import type { Frame, Runtime } from "./frame.js";
import { executeTemplate } from "./statements.js";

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
export class Execution implements Runtime {
  readonly budget: Budget;
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  readonly #templates = new Map<string, Template>();
  readonly #parsedStrings = new Map<string, ParsedSource>();
  #stack = 0;

  constructor(functions: FunctionTable, budget: Budget = new Budget()) {
    this.budget = budget;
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
      throw locate(
        new ParseError(`the function "${shown}" is not defined${hint}`, line),
        main.file,
        line,
      );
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
