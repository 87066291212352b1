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
  /** Where no type is asked for. Absent for an integer that is too large for `int`. */
  readonly value: Value;
  readonly integer?: bigint;
  readonly float?: number;
}

/** Where a jump lands. A forward jump is compiled before its place is known. */
export interface Label {
  at: number;
}

/** A template keeps its variables in numbered slots, and each value that `.` takes too. */
export const ROOT_SLOT = 0;
export const DOT_SLOT = 1;

export interface Variable {
  readonly name: string;
  /** It stays empty if `and` or `or` skipped the `:=`. Absent if nothing declares the name. */
  readonly slot?: number;
  /** The one of the same name that this one hides. */
  readonly outer?: Variable | undefined;
}

/** A call, whose operands are on the stack. A piped value is below them, and is the last argument. */
export interface CallSite {
  readonly name: string;
  readonly operands: number;
  readonly isPiped: boolean;
  /** The operands that are numbers or `nil`, by position. */
  readonly literals: readonly (Literal | undefined)[] | undefined;
}

export interface Chain {
  readonly names: readonly string[];
  /** As a message shows it, such as `$pod.spec.name`. */
  readonly path: string;
}

export interface Range {
  /** How many ranges of the template are around it. */
  readonly depth: number;
  /** The slot of `.` in its body. The body's own slots follow it. */
  readonly dot: number;
  readonly key: Variable | undefined;
  readonly element: Variable | undefined;
}

/** What the machine does, on a stack of values that is empty between actions. */
export type Instruction = { readonly line: number } & (
  | { readonly op: "text"; readonly text: string }
  | { readonly op: "print" | "drop" }
  /** Go finds some faults only when the code runs, so charts may have them in unused code. */
  | { readonly op: "fail"; readonly message: string }
  | { readonly op: "constant"; readonly value: Value }
  /** Ends a pipeline in parentheses, where nil becomes no value. So `(.a).b` is safe. */
  | { readonly op: "unwrap" }
  | { readonly op: "dot" | "declare"; readonly slot: number }
  | { readonly op: "variable" | "assign"; readonly variable: Variable }
  /** Starts from the `.` in a slot, or else from the top of the stack. */
  | { readonly op: "fields"; readonly chain: Chain; readonly slot: number | undefined }
  /** Checks that a method exists before its operands run. On no value, it skips the call. */
  | {
      readonly op: "receiver";
      readonly name: string;
      readonly path: string;
      readonly isPiped: boolean;
      readonly to: Label;
    }
  | ({ readonly op: "call" | "method" | "include" | "tpl" } & CallSite)
  | { readonly op: "template"; readonly name: string }
  /** Jumps with the operand that decides, and drops any other. */
  | { readonly op: "and" | "or"; readonly isPiped: boolean; readonly to: Label }
  /** `if` and `with` jump on false, `range` on empty, and `next` while there are elements. */
  | { readonly op: "jump" | "if"; readonly to: Label }
  | { readonly op: "with"; readonly slot: number; readonly to: Label }
  | { readonly op: "range" | "next"; readonly range: Range; readonly to: Label }
);

/** A file's own body, or one `define`. */
export interface Template {
  readonly code: readonly Instruction[];
  /** A blank template never replaces another of its name. */
  readonly blank: boolean;
}

/** A compiled source. It holds nothing of any render, so it can be kept and shared. */
export interface Program {
  readonly main: Template;
  /** By name, as byte strings. */
  readonly defines: ReadonlyMap<string, Template>;
  /** Each function that is called, and the first line to do so. */
  readonly functions: ReadonlyMap<string, number>;
}
