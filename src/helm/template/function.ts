import type { Budget } from "./limits.js";
import type { Dict, List, Value } from "./value.js";

/**
 * The Go types that a parameter can have, and what the function receives for each. The engine
 * checks arguments as Go does: a literal is converted, and any other value must have the type.
 */
interface ParameterTypes {
  /** `interface{}`. Never `undefined`: no value arrives as `null`. */
  any: Value;
  string: string;
  bool: boolean;
  /** Rounded past 2^53. */
  int: number;
  uint32: number;
  float64: number;
  /** `map[string]interface{}`, or a named type of that shape. `nil` arrives as a nil map. */
  map: Dict;
  /** `[]interface{}`. `nil` arrives as a nil slice. */
  list: List;
}

export type ParameterType = keyof ParameterTypes;

/** A parameter's type. The last may be variadic, and is then received as one array. */
type Parameter = ParameterType | `...${ParameterType}`;

type Received<P extends Parameter> = P extends `...${infer T extends ParameterType}`
  ? ParameterTypes[T][]
  : ParameterTypes[P & ParameterType];

type Arguments<P extends readonly Parameter[]> = { -readonly [I in keyof P]: Received<P[I]> };

/** A function, or a method bound to its value. Made by `func`. */
export interface TemplateFunction {
  readonly fixed: readonly ParameterType[];
  readonly variadic: ParameterType | undefined;
  readonly libraries: readonly Library<unknown>[];
  readonly run: (...args: unknown[]) => Value;
}

export type FunctionTable = Readonly<Record<string, TemplateFunction>>;

/**
 * Declares a function. `run` gets the arguments and then the budget, and fails by throwing a
 * `TemplateError`. `libraries` are loaded before a render whose templates mention the function.
 *
 * ```ts
 * const repeat = func(["int", "string"], (times, text) => {
 *   checkBytes(times * text.length);
 *   return text.repeat(times);
 * });
 * const list = func(["...any"], (items) => items);
 * ```
 */
export function func<const P extends readonly Parameter[]>(
  parameters: P,
  run: (...args: [...Arguments<P>, Budget]) => Value,
  libraries: readonly Library<unknown>[] = [],
): TemplateFunction {
  const last = parameters.at(-1);
  const variadic = last?.startsWith("...") ? (last.slice(3) as ParameterType) : undefined;
  const fixed = (variadic ? parameters.slice(0, -1) : parameters) as readonly ParameterType[];
  return { fixed, variadic, libraries, run: run as TemplateFunction["run"] };
}

/**
 * What Go would return as an error, or panic with. The engine adds the function's name and the
 * place. The message is ordinary text and must not quote a value, which may be a secret.
 */
export class TemplateError extends Error {}

/**
 * Thrown by a function that has to wait. The render is dropped, and run again from fresh values
 * once `ready` resolves; if it rejects, so does the render. No function may swallow it.
 */
export class Need extends Error {
  constructor(readonly ready: Promise<unknown>) {
    super("The render has to wait.");
  }
}

/** A heavy module that loads on first use: `new Library(() => import("re2js"))`. */
export class Library<T> {
  #module: T | undefined;

  constructor(private readonly importModule: () => Promise<T>) {}

  async load(): Promise<void> {
    this.#module ??= await this.importModule();
  }

  /** The module. If it has not been loaded, the render waits for it and starts again. */
  get(): T {
    if (this.#module === undefined) throw new Need(this.load());
    return this.#module;
  }
}

/** Adds `mustFirst` for `first`, and so on, for functions whose two forms fail alike. */
export function withMustForms(functions: FunctionTable): FunctionTable {
  return Object.fromEntries(
    Object.entries(functions).flatMap(([name, definition]) => [
      [name, definition],
      [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, definition],
    ]),
  );
}
