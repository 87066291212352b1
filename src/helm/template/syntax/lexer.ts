import { decodeText, isDigit } from "../bytes.js";
import { MAX_TOKENS } from "../limits.js";
import { ParseError } from "./code.js";

const KEYWORD_LIST = [
  "block",
  "break",
  "continue",
  "define",
  "else",
  "end",
  "if",
  "range",
  "template",
  "with",
] as const;

type Keyword = (typeof KEYWORD_LIST)[number];
type Sign = "{{" | "}}" | "(" | ")" | "|" | "," | ":=" | "=" | ".";
/** A `field` may be a chain of them, such as `.a.b`. */
type WithText = "text" | "word" | "field" | "variable" | "number" | "string" | "character";
export type Kind = Keyword | Sign | WithText | "end of file";

export interface Token {
  readonly text: string;
  readonly line: number;
}

const KEYWORDS: ReadonlyMap<string, Keyword> = new Map(KEYWORD_LIST.map((word) => [word, word]));

// Patterns scan where they can: they run as machine code at once, and a loop only once it is hot.
const SPACES = /[ \t\r\n]*/y;
const NAME_END = String.raw`(?=[ \t\r\n.,|:()]|\}\}|$)`;
const ASCII_NAME = new RegExp(String.raw`\w*${NAME_END}`, "y");
const ASCII_FIELDS = new RegExp(String.raw`(?:\.[A-Za-z_]\w*){1,16}${NAME_END}`, "y");
const NAME = /[\w\x80-\xff]*/y;
const AT_NAME_END = new RegExp(NAME_END, "y");
const UNICODE_NAME = /^[\p{L}\p{Nd}_]*$/u;
const UNESCAPED = /[^"'\\\n]*/y;
const ASSIGNMENT = /[ \t\r\n]*:?=/y;
const COMMA = /[ \t\r\n]*,/y;
/** Takes all that could belong to a number. `literals.ts` decides whether it is one. */
const NUMBER = /[+-]?(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?|[\d_]*(?:\.[\d_]*)?)[\w+-]*/y;

function isSpace(character: string | undefined): boolean {
  return character === " " || character === "\n" || character === "\t" || character === "\r";
}

/** A cursor on the tokens of a source. It applies trim markers and drops comments. */
export class Lexer implements Token {
  kind: Kind = "}}";
  /** Of the last token that has one: no sign does. */
  text = "";
  line = 1;
  afterSpace = false;
  readonly #source: string;
  #at = 0;
  #nextNewline: number;
  #tokens = 0;

  constructor(source: string) {
    this.#source = source;
    this.#nextNewline = source.indexOf("\n");
    this.advance();
  }

  advance(): void {
    if (++this.#tokens > MAX_TOKENS)
      throw new ParseError(`a template has over ${MAX_TOKENS} tokens`, this.line, true);
    const { kind } = this;
    this.kind = kind === "}}" || kind === "text" ? this.#betweenActions() : this.#insideAction();
  }

  /** Whether `:=` or `=` comes after this token. */
  precedesAssignment(): boolean {
    return this.#endOf(ASSIGNMENT, this.#at) > 0;
  }

  precedesComma(): boolean {
    return this.#endOf(COMMA, this.#at) > 0;
  }

  /** For a message. */
  describe(): string {
    const { kind } = this;
    return KEYWORDS.has(kind) || /^\W/.test(kind) ? kind : `a ${kind}`;
  }

  #betweenActions(): Kind {
    const source = this.#source;
    for (;;) {
      const start = this.#at;
      this.#countLines(start);
      if (start >= source.length) return "end of file";
      const open = source.indexOf("{{", start);
      if (open < 0) return this.#take("text", start, source.length);
      const trims = source[open + 2] === "-" && isSpace(source[open + 3]);
      if (open > start && !(trims && this.#endOf(SPACES, start) === open)) {
        let end = open;
        while (trims && isSpace(source[end - 1])) end--;
        return this.#take("text", start, end);
      }
      this.#at = open + (trims ? 4 : 2);
      if (source[this.#at] !== "/" || source[this.#at + 1] !== "*") return "{{";
      this.#countLines(open);
      const close = source.indexOf("*/", this.#at + 2);
      if (close < 0) this.#fail("a comment is not closed");
      this.#countLines(close);
      if (!this.#closes(close + (isSpace(source[close + 2]) && source[close + 3] === "-" ? 3 : 2)))
        this.#fail("a comment must end right at }}");
    }
  }

  /** Passes a `}}` that is at this place, or a `-}}` that follows a space. */
  #closes(at: number): boolean {
    const source = this.#source;
    if (source[at] === "}" && source[at + 1] === "}") this.#at = at + 2;
    else if (isSpace(source[at - 1]) && source.startsWith("-}}", at))
      this.#at = this.#endOf(SPACES, at + 3);
    else return false;
    return true;
  }

  #insideAction(): Kind {
    const source = this.#source;
    let at = this.#at;
    this.afterSpace = isSpace(source[at]);
    if (this.afterSpace) at = isSpace(source[at + 1]) ? this.#endOf(SPACES, at) : at + 1;
    this.#countLines(at);
    this.#at = at + 1;
    const character = source[at];
    switch (character) {
      case "}":
        return this.#closes(at) ? "}}" : this.#fail('unexpected character "}"');
      case ".": {
        const end = this.#endOf(ASCII_FIELDS, at);
        if (end > 0) return this.#take("field", at, end);
        if (isDigit(source[at + 1])) return this.#number(at);
        this.#take("field", at, this.#endOfName(at + 1));
        return this.text === "." ? "." : "field";
      }
      case '"':
        return this.#take("string", at, this.#endOfQuoted(at));
      case "$":
        return this.#take("variable", at, this.#endOfName(at + 1));
      case "(":
      case ")":
      case "|":
      case ",":
      case "=":
        return character;
      case ":":
        return source[this.#at++] === "=" ? ":=" : this.#fail("expected := after :");
      case "-":
        return this.afterSpace && this.#closes(at) ? "}}" : this.#number(at);
      case "'":
        return this.#take("character", at, this.#endOfQuoted(at));
      case "`": {
        const close = source.indexOf("`", at + 1);
        if (close < 0) this.#fail("a raw string is not closed");
        return this.#take("string", at, close + 1);
      }
      case undefined:
        return this.#fail("an action is not closed with }}");
      default:
        if (character === "+" || isDigit(character)) return this.#number(at);
        this.#take("word", at, this.#endOfName(at));
        return KEYWORDS.get(this.text) ?? "word";
    }
  }

  #number(start: number): Kind {
    return this.#take("number", start, this.#endOf(NUMBER, start));
  }

  #endOfName(start: number): number {
    const asciiEnd = this.#endOf(ASCII_NAME, start);
    if (asciiEnd > 0) return asciiEnd;
    const end = this.#endOf(NAME, start);
    if (!UNICODE_NAME.test(decodeText(this.#source.slice(start, end))))
      this.#fail("a name holds a character that is not a letter");
    if (this.#endOf(AT_NAME_END, end) > 0) return end;
    const next = this.#source[end];
    const hint = next === "-" ? '; for a key with a dash, write index . "the-key"' : "";
    return this.#fail(`unexpected character ${JSON.stringify(next)}${hint}`);
  }

  #endOfQuoted(start: number): number {
    const source = this.#source;
    for (let at = start + 1; at < source.length; at++) {
      at = this.#endOf(UNESCAPED, at);
      if (source[at] === source[start]) return at + 1;
      if (source[at] === "\\") at++;
      if (source[at] === "\n") break;
    }
    return this.#fail("a quote is not closed on its line");
  }

  /** 0 if the pattern does not match there. */
  #endOf(pattern: RegExp, start: number): number {
    pattern.lastIndex = start;
    pattern.test(this.#source);
    return pattern.lastIndex;
  }

  #take(kind: WithText, start: number, end: number): Kind {
    this.text = this.#source.slice(start, end);
    this.#at = end;
    return kind;
  }

  #countLines(upTo: number): void {
    while (this.#nextNewline < upTo && this.#nextNewline >= 0) {
      this.line++;
      this.#nextNewline = this.#source.indexOf("\n", this.#nextNewline + 1);
    }
  }

  #fail(message: string): never {
    throw new ParseError(message, this.line);
  }
}
