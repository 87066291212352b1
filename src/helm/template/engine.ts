import { abortError, KubewrightError, prepareToBlock, untilAborted } from "../../core/internal.js";
import { encodeText } from "./bytes.js";
import { Failure, locate } from "./failure.js";
import { type FunctionTable, Need } from "./function.js";
import { Budget, checkBytes, LONG_STRETCH_STEPS, LongStretch, MAX_WAITS } from "./limits.js";
import { Execution, withoutNoValue } from "./run/execution.js";
import { parseSource } from "./syntax/parser.js";
import type { ParsedSource } from "./syntax/tree.js";
import type { Value } from "./value.js";

/** One parsed file. It holds nothing of any render, so it can be kept and shared. */
export interface TemplateFile {
  readonly name: string;
  readonly parsed: ParsedSource;
}

/** Runs the file or `define` of this name. The result is a byte string with no `<no value>`. */
export type Render = (name: string, dot: Value) => Promise<string>;

/**
 * Parses a file. `name` is ordinary text, such as `web/templates/service.yaml`, and `source` a
 * byte string. Throws `RENDER_FAILED` or `LIMIT_EXCEEDED`, with `source`. Files that share a
 * `budget` are held to its limit on memory together.
 */
export function parseTemplate(name: string, source: string, budget?: Budget): TemplateFile {
  try {
    budget?.advance(source.length);
    return { name, parsed: parseSource(source, name) };
  } catch (error) {
    throw published(locate(error, name, 1));
  }
}

/**
 * Calls `job` with the means to render `files`, of which a later one's `define` wins. Go's
 * builtins, `include`, `tpl`, `required` and `fail` are added to `functions`, which may differ from
 * one call to the next. When a function or `job` itself throws a `Need`, `job` is called again
 * after the wait, so it must build its values afresh. Rejects with `RENDER_FAILED` or
 * `LIMIT_EXCEEDED`, or with whatever a `Need` rejects with.
 */
export async function runTemplates<T>(
  options: { files: readonly TemplateFile[]; functions: FunctionTable; signal?: AbortSignal },
  job: (render: Render) => Promise<T>,
): Promise<T> {
  const { files, functions, signal } = options;
  let ready: Promise<unknown> = loadLibraries(files, functions);
  let blocks = false;
  for (let waits = 0; ; waits++) {
    await (signal ? untilAborted(ready, signal) : ready);
    if (waits > MAX_WAITS) {
      throw new KubewrightError(
        "LIMIT_EXCEEDED",
        `The render had to wait over ${MAX_WAITS} times. Look for a lookup whose arguments differ on every run, such as a random name.`,
      );
    }
    try {
      return await job(startRender(files, functions, blocks, signal));
    } catch (error) {
      if (error instanceof LongStretch) blocks = true;
      else if (error instanceof Need) ready = error.ready;
      else throw published(error);
    }
  }
}

function loadLibraries(files: readonly TemplateFile[], functions: FunctionTable): Promise<unknown> {
  const mentioned = new Set(files.flatMap(({ parsed }) => [...parsed.functions.keys()]));
  const libraries = Object.entries(functions).flatMap(([name, { libraries }]) =>
    mentioned.has(name) ? libraries : [],
  );
  return Promise.all(Array.from(new Set(libraries), (library) => library.load()));
}

function startRender(
  files: readonly TemplateFile[],
  functions: FunctionTable,
  blocks: boolean,
  signal?: AbortSignal,
): Render {
  const execution = new Execution(functions, new Budget(blocks ? Infinity : LONG_STRETCH_STEPS));
  for (const { name, parsed } of files) execution.add(encodeText(name), parsed);
  let written = 0;
  return async (name, dot) => {
    await execution.budget.pause();
    if (blocks) await prepareToBlock(signal);
    if (signal?.aborted) throw abortError(signal);
    try {
      const output = execution.include(encodeText(name), dot ?? undefined);
      checkBytes((written += output.length));
      return withoutNoValue(output);
    } catch (error) {
      throw published(error instanceof Failure ? error : locate(error, name, 1));
    }
  };
}

function published(error: unknown): unknown {
  return error instanceof Failure ? error.toError() : error;
}
