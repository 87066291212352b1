import { decodeText, isDigit } from "../bytes.js";
import { ParseError } from "./tree.js";

export interface Token {
  readonly kind:
    | "text"
    | "{{"
    | "}}"
    | "("
    | ")"
    | "|"
    | ","
    | ":="
    | "="
    | "."
    | "word"
    | "field"
    | "variable"
    | "number"
    | "string"
    | "character"
    | "end of file";
  readonly text: string;
  readonly line: number;
  readonly afterSpace: boolean;
}

const ASCII_NAME = /\w*/y;
const NAME = /[\w\x80-\xff]*/y;
const UNICODE_NAME = /^[\p{L}\p{Nd}_]*$/u;
/** Takes all that could belong to a number. `literals.ts` decides whether it is one. */
const NUMBER = /[+-]?(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?|[\d_]*(?:\.[\d_]*)?)[\w+-]*/y;

function isSpace(character: string | undefined): boolean {
  return character === " " || character === "\n" || character === "\t" || character === "\r";
}

/** Reads tokens one at a time. It applies trim markers and drops comments. */
export class Lexer {
  readonly #source: string;
  #at = 0;
  #inAction = false;
  #afterSpace = false;
  #line = 1;
  #nextNewline: number;

  constructor(source: string) {
    this.#source = source;
    this.#nextNewline = source.indexOf("\n");
  }

  next(): Token {
    return this.#inAction ? this.#insideAction() : this.#betweenActions();
  }

  #betweenActions(): Token {
    const source = this.#source;
    for (;;) {
      if (this.#at >= source.length) return this.#take("end of file", this.#at);
      const open = source.indexOf("{{", this.#at);
      if (open < 0) return this.#take("text", source.length);
      const trims = source[open + 2] === "-" && isSpace(source[open + 3]);
      let end = open;
      while (trims && end > this.#at && isSpace(source[end - 1])) end--;
      if (end > this.#at) return this.#take("text", end);
      this.#at = open;
      const inside = open + (trims ? 4 : 2);
      if (!source.startsWith("/*", inside)) {
        this.#inAction = true;
        return this.#take("{{", inside);
      }
      const close = source.indexOf("*/", inside + 2);
      if (close < 0) this.#fail("a comment is not closed");
      this.#at = close + 2;
      if (!this.#closeAction()) this.#fail("a comment must end right at }}");
    }
  }

  #closeAction(): boolean {
    const source = this.#source;
    if (source.startsWith("}}", this.#at)) {
      this.#at += 2;
    } else if (isSpace(source[this.#at]) && source.startsWith("-}}", this.#at + 1)) {
      this.#at += 4;
      while (isSpace(source[this.#at])) this.#at++;
    } else {
      return false;
    }
    this.#inAction = false;
    return true;
  }

  #insideAction(): Token {
    const source = this.#source;
    this.#afterSpace = isSpace(source[this.#at]);
    while (isSpace(source[this.#at]) && isSpace(source[this.#at + 1])) this.#at++;
    const line = this.#currentLine();
    if (this.#closeAction()) return { kind: "}}", text: "}}", line, afterSpace: false };
    if (this.#afterSpace) this.#at++;
    if (this.#closeAction()) return { kind: "}}", text: "}}", line, afterSpace: true };

    const at = this.#at;
    const character = source[at];
    switch (character) {
      case undefined:
        return this.#fail("an action is not closed with }}");
      case "(":
      case ")":
      case "|":
      case ",":
      case "=":
        return this.#take(character, at + 1);
      case ":":
        return source[at + 1] === "="
          ? this.#take(":=", at + 2)
          : this.#fail("expected := after :");
      case '"':
        return this.#take("string", this.#endOfQuoted(character));
      case "'":
        return this.#take("character", this.#endOfQuoted(character));
      case "`": {
        const close = source.indexOf("`", at + 1);
        return close < 0
          ? this.#fail("a raw string is not closed")
          : this.#take("string", close + 1);
      }
      case "$":
        return this.#take("variable", this.#endOfName(at + 1));
      case ".": {
        if (isDigit(source[at + 1])) return this.#number();
        const end = this.#endOfName(at + 1);
        return this.#take(end === at + 1 ? "." : "field", end);
      }
      default:
        if (character === "+" || character === "-" || isDigit(character)) return this.#number();
        return this.#take("word", this.#endOfName(at));
    }
  }

  #number(): Token {
    return this.#take("number", this.#endOf(NUMBER, this.#at));
  }

  #endOfName(start: number): number {
    const source = this.#source;
    let end = this.#endOf(ASCII_NAME, start);
    if (source.charCodeAt(end) >= 0x80) {
      end = this.#endOf(NAME, end);
      if (!UNICODE_NAME.test(decodeText(source.slice(start, end))))
        this.#fail("a name holds a character that is not a letter");
    }
    const next = source[end] ?? " ";
    if (isSpace(next) || ".,|:()".includes(next) || source.startsWith("}}", end)) return end;
    const hint = next === "-" ? '; for a key with a dash, write index . "the-key"' : "";
    return this.#fail(`unexpected character ${JSON.stringify(next)}${hint}`);
  }

  #endOf(pattern: RegExp, start: number): number {
    pattern.lastIndex = start;
    pattern.test(this.#source);
    return pattern.lastIndex;
  }

  #endOfQuoted(quote: string): number {
    const source = this.#source;
    for (let at = this.#at + 1; at < source.length && source[at] !== "\n"; at++) {
      if (source[at] === quote) return at + 1;
      if (source[at] === "\\" && source[at + 1] !== "\n") at++;
    }
    return this.#fail("a quote is not closed on its line");
  }

  #take(kind: Token["kind"], end: number): Token {
    const text = this.#source.slice(this.#at, end);
    const token = { kind, text, line: this.#currentLine(), afterSpace: this.#afterSpace };
    this.#at = end;
    return token;
  }

  #currentLine(): number {
    while (this.#nextNewline >= 0 && this.#nextNewline < this.#at) {
      this.#line++;
      this.#nextNewline = this.#source.indexOf("\n", this.#nextNewline + 1);
    }
    return this.#line;
  }

  #fail(message: string): never {
    throw new ParseError(message, this.#currentLine());
  }
}
