import { nearSpellings } from "../../../core/internal.js";
import { decodeText, encodeText } from "../bytes.js";
import { locate } from "../failure.js";
import { type FunctionTable, TemplateError, type TemplateFunction } from "../function.js";
import type { Budget } from "../limits.js";
import { type Instruction, ParseError, type Program, type Template } from "../syntax/code.js";
import { compile } from "../syntax/compiler.js";
import { builtins } from "./builtins.js";

const STEPS_PER_PARSE = 100;
const STEPS_PER_PARSED_BYTE = 2;
const LONGEST_NAME_SHOWN = 200;
/** They are compiled to instructions of their own. */
const INTRINSICS = ["and", "or", "include", "tpl"];

export interface Definition {
  readonly code: readonly Instruction[];
  /** Ordinary text. Absent for what was given to `tpl`. */
  readonly file: string | undefined;
}

/** What names mean in one render: its templates and its functions. */
export class Environment {
  readonly #functions: ReadonlyMap<string, TemplateFunction>;
  readonly #templates = new Map<string, Definition>();
  readonly #compiledStrings = new Map<string, Program>();

  constructor(
    functions: FunctionTable,
    readonly budget: Budget,
  ) {
    this.#functions = new Map([...Object.entries(builtins), ...Object.entries(functions)]);
  }

  /** Adds a file under its name, with all that it defines. */
  add(file: string, program: Program): void {
    this.#checkFunctions(program, file);
    this.budget.advance(program.defines.size);
    this.#define(encodeText(file), program.main, file);
    for (const [name, template] of program.defines) this.#define(name, template, file);
  }

  template(name: string): Definition {
    const definition = this.#templates.get(name);
    if (!definition) throw new TemplateError(`no template is named "${shown(name)}"`);
    return definition;
  }

  function(name: string): TemplateFunction {
    const found = this.#functions.get(name);
    if (!found) throw new TemplateError(this.#describeUnknown(name));
    return found;
  }

  /** The text of a `tpl`. What it defines holds until `close`, for the templates that it calls too. */
  open(text: string): { readonly definition: Definition; readonly close: () => void } {
    const { main, defines } = this.#compiledStrings.get(text) ?? this.#compileString(text);
    this.budget.spend(defines.size);
    const hidden = Array.from(defines.keys(), (name) => [name, this.#templates.get(name)] as const);
    for (const [name, template] of defines) this.#define(name, template, undefined);
    const close = (): void => {
      for (const [name, definition] of hidden) {
        if (definition) this.#templates.set(name, definition);
        else this.#templates.delete(name);
      }
    };
    return { definition: { code: main.code, file: undefined }, close };
  }

  #define(name: string, { code, blank }: Template, file: string | undefined): void {
    if (!blank || !this.#templates.has(name)) this.#templates.set(name, { code, file });
  }

  #compileString(text: string): Program {
    this.budget.spend(STEPS_PER_PARSE + text.length * STEPS_PER_PARSED_BYTE);
    let program: Program;
    try {
      program = compile(text);
    } catch (error) {
      throw locate(error, undefined, 1);
    }
    this.#checkFunctions(program, undefined);
    this.#compiledStrings.set(text, program);
    return program;
  }

  /** As in Go, an unknown function is an error even where it would never be called. */
  #checkFunctions({ functions }: Program, file: string | undefined): void {
    for (const [name, line] of functions) {
      if (!this.#functions.has(name))
        throw locate(new ParseError(this.#describeUnknown(name), line), file, line);
    }
  }

  #describeUnknown(name: string): string {
    const [near] = nearSpellings(shown(name), [...this.#functions.keys(), ...INTRINSICS]);
    const hint = near === undefined ? "" : `; did you mean "${near}"?`;
    return `the function "${shown(name)}" is not defined${hint}`;
  }
}

function shown(name: string): string {
  return decodeText(name.slice(0, LONGEST_NAME_SHOWN));
}
