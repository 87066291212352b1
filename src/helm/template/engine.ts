import type { FunctionTable } from "./function.js";
import type { Value } from "./value.js";

/** One parsed file. It holds nothing of any render, so it can be kept and shared. */
export interface TemplateFile {
  readonly name: string;
}

/** Runs the file or `define` of this name. The result is a byte string with no `<no value>`. */
export type Render = (name: string, dot: Value) => string;

/**
 * Parses a file. `name` is ordinary text, such as `web/templates/service.yaml`, and `source` a
 * byte string. Throws `RENDER_FAILED` or `LIMIT_EXCEEDED`, with `source`.
 */
export declare function parseTemplate(name: string, source: string): TemplateFile;

/**
 * Calls `job` with the means to render `files`, of which a later one's `define` wins. Go's
 * builtins, `include`, `tpl`, `required` and `fail` are added to `functions`, which may differ from
 * one call to the next. When a function or `job` itself throws a `Need`, `job` is called again
 * after the wait, so it must build its values afresh. Rejects with `RENDER_FAILED` or
 * `LIMIT_EXCEEDED`, or with whatever a `Need` rejects with.
 */
export declare function runTemplates<T>(
  options: { files: readonly TemplateFile[]; functions: FunctionTable; signal?: AbortSignal },
  job: (render: Render) => T,
): Promise<T>;
