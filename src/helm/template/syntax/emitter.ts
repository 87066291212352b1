import { MAX_SYNTAX_DEPTH } from "../limits.js";
import { type Chain, type Instruction, type Label, ParseError, type Template } from "./code.js";
import type { Kind, Lexer } from "./lexer.js";
import { Scope } from "./scope.js";

/** What the templates of one source share while they are compiled. */
export interface Source {
  readonly token: Lexer;
  readonly defines: Map<string, Template>;
  /** Each function that is called, and the first line to do so. */
  readonly functions: Map<string, number>;
  /** By path. Charts repeat them often, and they would be most of the code's memory. */
  readonly chains: Map<string, Chain>;
}

/** What the two halves of the compiler share while they turn one template's tokens into code. */
export class Emitter {
  readonly token: Lexer;
  readonly code: Instruction[] = [];
  readonly scope = new Scope();

  constructor(
    readonly source: Source,
    /** How many blocks and parentheses are open. */
    public depth: number,
  ) {
    this.token = source.token;
  }

  /** Makes jumps to the label land on the next instruction. */
  place(label: Label): void {
    label.at = this.code.length;
  }

  nest(): void {
    if (++this.depth > MAX_SYNTAX_DEPTH) {
      const message = `blocks and parentheses nest over ${MAX_SYNTAX_DEPTH} deep`;
      throw new ParseError(message, this.token.line, true);
    }
  }

  sees(kind: Kind): boolean {
    return this.token.kind === kind;
  }

  accept(kind: Kind): boolean {
    if (this.token.kind !== kind) return false;
    this.token.advance();
    return true;
  }

  expect(kind: "}}" | ")"): void {
    if (!this.accept(kind)) this.unexpected(kind);
  }

  unexpected(expected: string): never {
    throw new ParseError(`expected ${expected}, not ${this.token.describe()}`, this.token.line);
  }
}

export function newLabel(): Label {
  return { at: -1 };
}
