import type { Value } from "../value.js";

/** Source that does not parse. The message never quotes a string, which `tpl` may get from values. */
export class ParseError extends Error {
  constructor(
    message: string,
    readonly line: number,
    readonly pastLimit = false,
  ) {
    super(message);
  }
}

/** Like Go's untyped constants, a number takes the type of the parameter that it is given to. */
export interface Literal {
  readonly type: "literal";
  /** Where no type is asked for. Absent for an integer that is too large for `int`. */
  readonly value: Value;
  readonly integer?: bigint;
  readonly float?: number;
}

export type Operand =
  | Literal
  | Pipeline
  | { readonly type: "dot" }
  | { readonly type: "variable" | "function"; readonly name: string }
  | { readonly type: "fields"; readonly of: Operand; readonly names: readonly string[] };

export interface Command {
  readonly line: number;
  readonly head: Operand;
  readonly operands: readonly Operand[];
}

export interface Pipeline {
  readonly type: "pipeline";
  readonly line: number;
  readonly variables: readonly string[];
  /** `=` rather than `:=`. */
  readonly assigns: boolean;
  readonly commands: readonly Command[];
}

export interface Branch {
  readonly pipeline: Pipeline;
  readonly body: readonly Statement[];
}

export type Statement =
  | Pipeline
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "break" | "continue" }
  | {
      readonly type: "template";
      readonly line: number;
      readonly name: string;
      readonly dot?: Pipeline;
    }
  | Control;

/** A chain of `else if` or `else with` is flat, so that its length does not count as nesting. */
export interface Control {
  readonly type: "if" | "with" | "range";
  readonly branches: readonly [Branch, ...Branch[]];
  readonly otherwise: readonly Statement[];
}

/** A file's own body, or one `define`. */
export interface Template {
  /** Ordinary text. Absent for what was given to `tpl`. */
  readonly file: string | undefined;
  readonly body: readonly Statement[];
  /** How deeply its blocks and parentheses nest, which is what it takes of the stack. */
  readonly depth: number;
  /** A blank template never replaces another of its name. */
  readonly blank: boolean;
}

export interface ParsedSource {
  readonly main: Template;
  /** By name, as byte strings. */
  readonly defines: ReadonlyMap<string, Template>;
  /** Each function that is mentioned, and the first line to do so. */
  readonly functions: ReadonlyMap<string, number>;
}
