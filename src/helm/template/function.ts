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

export interface Signature {
  readonly fixed: readonly ParameterType[];
  readonly variadic: ParameterType | undefined;
}

/** The render waits for a promise, and then goes on from the same place. */
export type Result = Value | Promise<Value>;

/** Made by `func`. */
export interface TemplateFunction<R extends Result = Result> extends Signature {
  readonly run: (...args: unknown[]) => R;
}

/** A function that is bound to its value, and never waits. */
export type Method = TemplateFunction<Value>;
export type Methods = Readonly<Record<string, Method>>;

export type FunctionTable = Readonly<Record<string, TemplateFunction>>;

/**
 * Declares a function. `run` gets the arguments and then the budget, and fails by throwing a
 * `TemplateError`.
 *
 * ```ts
 * const repeat = func(["int", "string"], (times, text) => {
 *   checkBytes(times * text.length);
 *   return text.repeat(times);
 * });
 * const list = func(["...any"], (items) => items);
 * ```
 */
export function func<const P extends readonly Parameter[], R extends Result>(
  parameters: P,
  run: (...args: [...Arguments<P>, Budget]) => R,
): TemplateFunction<R> {
  const last = parameters.at(-1);
  const variadic = last?.startsWith("...") ? (last.slice(3) as ParameterType) : undefined;
  const fixed = (variadic ? parameters.slice(0, -1) : parameters) as readonly ParameterType[];
  return { fixed, variadic, run: run as TemplateFunction<R>["run"] };
}

/** A form of `func` that adds to the function. */
export type Declare = <const P extends readonly Parameter[]>(
  parameters: P,
  run: (...args: [...Arguments<P>, Budget]) => Result,
) => TemplateFunction;

/** The same function, which also hands each call's result and arguments to `observe`. */
export function observed(
  original: TemplateFunction,
  observe: (result: Value, args: readonly unknown[]) => void,
): TemplateFunction {
  const run = (...args: unknown[]): Result => {
    const pass = (value: Value): Value => (observe(value, args), value);
    const result = original.run(...args);
    return result instanceof Promise ? result.then(pass) : pass(result);
  };
  return { ...original, run };
}

/**
 * What Go would return as an error, or panic with. The engine adds the function's name and the
 * place. The message is ordinary text and must not quote a value, which may be a secret.
 */
export class TemplateError extends Error {}

/** A heavy module that loads on first use: `new Library(() => import("re2js"))`. */
export class Library<T> {
  #module: T | undefined;

  constructor(private readonly importModule: () => Promise<T>) {}

  async load(): Promise<void> {
    this.#module ??= await this.importModule();
  }

  /** The module, once it is loaded. */
  get(): T {
    if (this.#module === undefined) throw new Error("The library has not been loaded.");
    return this.#module;
  }

  /** The same function, whose first call waits for the module. */
  serve(user: TemplateFunction): TemplateFunction {
    const run = (...args: unknown[]): Result =>
      this.#module === undefined ? this.load().then(() => user.run(...args)) : user.run(...args);
    return { ...user, run };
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
