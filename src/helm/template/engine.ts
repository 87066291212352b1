import { encodeText } from "./bytes.js";
import { Failure, locate } from "./failure.js";
import type { FunctionTable } from "./function.js";
import { Budget, checkBytes } from "./limits.js";
import { Environment } from "./run/environment.js";
import { Machine } from "./run/machine.js";
import type { Program } from "./syntax/code.js";
import { compile } from "./syntax/compiler.js";
import type { Value } from "./value.js";

export interface TemplateFile {
  /** Ordinary text, such as `web/templates/service.yaml`. */
  readonly name: string;
  readonly program: Program;
}

/**
 * Runs the file or `define` of this name. The result is a byte string with no `<no value>`.
 * Rejects with `RENDER_FAILED` or `LIMIT_EXCEEDED`, or with what a function threw.
 */
export type Render = (name: string, dot: Value) => Promise<string>;

/**
 * Compiles a file, whose `source` is a byte string. Throws `RENDER_FAILED` or `LIMIT_EXCEEDED`.
 * Files that share a `budget` are held to its limit on memory together.
 */
export function parseTemplate(name: string, source: string, budget?: Budget): TemplateFile {
  try {
    budget?.advance(source.length);
    return { name, program: compile(source) };
  } catch (error) {
    throw published(error, name);
  }
}

/**
 * Begins one render of `files`, of which a later one's `define` wins. Go's builtins, `include`,
 * `tpl`, `required` and `fail` are added to `functions`. All that it runs shares one set of limits.
 */
export async function startRender(options: {
  files: readonly TemplateFile[];
  functions: FunctionTable;
  signal?: AbortSignal;
}): Promise<Render> {
  const budget = new Budget(options.signal);
  const environment = new Environment(options.functions, budget);
  await budget.pause();
  for (const { name, program } of options.files) {
    if (budget.isPauseDue) await budget.pause();
    try {
      environment.add(name, program);
    } catch (error) {
      throw published(error, name);
    }
  }
  let written = 0;
  return async (name, dot) => {
    try {
      const output = await new Machine(environment).run(encodeText(name), dot ?? undefined);
      checkBytes((written += output.length));
      return output;
    } catch (error) {
      throw published(error, name);
    }
  };
}

function published(error: unknown, file: string): unknown {
  const located = error instanceof Failure ? error : locate(error, file, 1);
  return located instanceof Failure ? located.toError() : located;
}
