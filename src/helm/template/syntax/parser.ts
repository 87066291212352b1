import { isInt64 } from "../../../manifest/internal.js";
import { codePointOf, decodeText, encodeRune, encodeText, splitRunes } from "../bytes.js";
import { LETTER_ESCAPES } from "../go-quote.js";
import { MAX_SYNTAX_DEPTH, MAX_TOKENS, MAX_VARIABLES } from "../limits.js";
import { parseGoFloat } from "../number-text.js";
import { Complex } from "../value.js";
import { Lexer, type Token } from "./lexer.js";
import {
  type Branch,
  type Command,
  type Control,
  type Literal,
  type Operand,
  type ParsedSource,
  ParseError,
  type Pipeline,
  type Statement,
  type Template,
} from "./tree.js";

const KEYWORDS = new Set("block break continue define else end if range template with".split(" "));
const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));
const DOT: Operand = { type: "dot" };

/** What starts afresh inside each `define`. */
interface Context {
  readonly variables: string[];
  /** The depth of its own body, from which `deepest` is counted. */
  readonly start: number;
  loops: number;
  deepest: number;
}

/** The token that ended a run of statements: `else`, `end`, or the end of the file. */
type Closed = [body: Statement[], closer: Token];

const NONE: readonly never[] = [];

/** An array that has grown keeps room for 16 more items, which would be most of a tree's memory. */
function compact<T>(items: readonly T[]): readonly T[] {
  return items.length === 0 ? NONE : items.slice();
}

export function parseSource(source: string, file: string | undefined): ParsedSource {
  return new Parser(source, file).parse();
}

class Parser {
  readonly #lexer: Lexer;
  readonly #file: string | undefined;
  readonly #defines = new Map<string, Template>();
  readonly #functions = new Map<string, number>();
  #context: Context = { variables: ["$"], start: 0, loops: 0, deepest: 0 };
  #token: Token;
  #following: Token | undefined;
  #tokens = 0;
  #depth = 0;

  constructor(source: string, file: string | undefined) {
    this.#lexer = new Lexer(source);
    this.#file = file;
    this.#token = this.#lexer.next();
  }

  parse(): ParsedSource {
    const [body, closer] = this.#statements();
    if (closer.kind !== "end of file")
      throw new ParseError(`{{${closer.text}}} has no block to belong to`, closer.line);
    return { main: this.#template(body), defines: this.#defines, functions: this.#functions };
  }

  #template(body: Statement[]): Template {
    const blank = body.every(
      (part) => part.type === "text" && !/\P{White_Space}/u.test(decodeText(part.text)),
    );
    return { file: this.#file, body, depth: this.#context.deepest, blank };
  }

  #statements(): Closed {
    const body: Statement[] = [];
    for (;;) {
      const token = this.#advance();
      if (token.kind === "end of file") return [body, token];
      if (token.kind === "text") body.push({ type: "text", text: token.text });
      else if (!KEYWORDS.has(this.#token.text)) body.push(this.#pipeline("}}"));
      else {
        const keyword = this.#advance();
        if (keyword.text === "else" || keyword.text === "end") return [body, keyword];
        if (keyword.text === "define") this.#define(keyword);
        else body.push(this.#keywordStatement(keyword));
      }
    }
  }

  #keywordStatement(keyword: Token): Statement {
    const { text, line } = keyword;
    if (text === "if" || text === "with" || text === "range") return this.#control(text, keyword);
    if (text === "break" || text === "continue") {
      if (this.#context.loops === 0)
        throw new ParseError(`{{${text}}} is outside any {{range}}`, line);
      this.#expect("}}");
      return { type: text };
    }
    const name = parseString(this.#expect("string"));
    const dot = text === "template" && this.#accept("}}") ? undefined : this.#pipeline("}}");
    if (text === "block") this.#definition(name, keyword);
    return { type: "template", line, name, dot };
  }

  #define(keyword: Token): void {
    if (this.#depth > 0) throw new ParseError("{{define}} cannot be inside a block", keyword.line);
    const name = parseString(this.#expect("string"));
    this.#expect("}}");
    this.#definition(name, keyword);
  }

  #definition(name: string, keyword: Token): void {
    const outer = this.#context;
    this.#context = { variables: ["$"], start: this.#depth + 1, loops: 0, deepest: 0 };
    this.#enter();
    const template = this.#template(this.#untilEnd(this.#statements(), keyword));
    this.#context = outer;
    this.#depth--;
    if (this.#defines.get(name)?.blank !== false) this.#defines.set(name, template);
    else if (!template.blank)
      throw new ParseError(`"${decodeText(name)}" is defined twice in one file`, keyword.line);
  }

  #control(type: Control["type"], keyword: Token): Control {
    const context = this.#context;
    const variables = context.variables.length;
    this.#enter();
    let [branch, closer] = this.#branch(type);
    const branches: [Branch, ...Branch[]] = [branch];
    while (closer.text === "else" && type !== "range" && this.#token.text === type) {
      this.#advance();
      [branch, closer] = this.#branch(type);
      branches.push(branch);
    }
    const hasElse = closer.text === "else";
    if (hasElse) this.#expect("}}");
    const otherwise = this.#untilEnd(hasElse ? this.#statements() : [[], closer], keyword);
    this.#depth--;
    context.variables.length = variables;
    return { type, branches, otherwise: compact(otherwise) };
  }

  #branch(type: Control["type"]): [Branch, Token] {
    const loops = type === "range" ? 1 : 0;
    const pipeline = this.#pipeline("}}", type === "range");
    this.#context.loops += loops;
    const [body, closer] = this.#statements();
    this.#context.loops -= loops;
    return [{ pipeline, body: compact(body) }, closer];
  }

  #untilEnd([body, closer]: Closed, opener: Token): Statement[] {
    if (closer.kind === "end of file")
      throw new ParseError(`{{${opener.text}}} has no {{end}}`, opener.line);
    if (closer.text === "else") throw new ParseError("expected {{end}}, not {{else}}", closer.line);
    this.#expect("}}");
    return body;
  }

  #pipeline(closer: "}}" | ")", isRange = false): Pipeline {
    const { line } = this.#token;
    const variables: string[] = [];
    let assigns = false;
    while (this.#token.kind === "variable") {
      const { kind } = (this.#following ??= this.#lexer.next());
      if (kind !== ":=" && kind !== "=" && !(kind === "," && isRange && variables.length === 0))
        break;
      variables.push(this.#advance().text);
      assigns = this.#advance().kind === "=";
      if (kind !== ",") break;
      if (!this.#sees("variable")) this.#unexpected("a variable");
    }
    for (const name of variables) {
      const known = this.#context.variables;
      if (!known.includes(name) && known.push(name) > MAX_VARIABLES)
        this.#refuse(`over ${MAX_VARIABLES} variables are in scope`);
    }
    const commands = [this.#command()];
    while (this.#accept("|") && !this.#sees(closer)) {
      const command = this.#command();
      if (command.head.type === "literal" || command.head.type === "dot") {
        throw new ParseError("only a function or a method can follow |", command.line);
      }
      commands.push(command);
    }
    this.#expect(closer);
    return {
      type: "pipeline",
      line,
      variables: compact(variables),
      assigns,
      commands: compact(commands),
    };
  }

  #command(): Command {
    const { line } = this.#token;
    const head = this.#operand();
    const operands: Operand[] = [];
    while (!this.#sees("}}") && !this.#sees("|") && !this.#sees(")")) {
      if (!this.#token.afterSpace) this.#unexpected("a space");
      operands.push(this.#operand());
    }
    return { line, head, operands: compact(operands) };
  }

  #operand(): Operand {
    const names = this.#sees("field") ? [this.#advance().text.slice(1)] : [];
    const term = names.length > 0 ? DOT : this.#term();
    if (names.length === 0 && (term.type === "literal" || term.type === "dot")) return term;
    while (this.#sees("field") && !this.#token.afterSpace)
      names.push(this.#advance().text.slice(1));
    return names.length === 0 ? term : { type: "fields", of: term, names: compact(names) };
  }

  #term(): Operand {
    const { kind, text, line } = this.#token;
    if (kind === "string") return { type: "literal", value: parseString(this.#advance()) };
    if (kind === "number") return parseNumber(this.#advance());
    if (kind === "character") return parseCharacter(this.#advance());
    if (this.#accept(".")) return DOT;
    if (this.#accept("(")) {
      this.#enter();
      const pipeline = this.#pipeline(")");
      this.#depth--;
      return pipeline;
    }
    if (this.#accept("variable")) {
      if (this.#context.variables.includes(text)) return { type: "variable", name: text };
      throw new ParseError(`the variable ${decodeText(text)} is not defined`, line);
    }
    if (KEYWORDS.has(text) || !this.#accept("word")) this.#unexpected("a value");
    if (CONSTANTS.has(text)) return { type: "literal", value: CONSTANTS.get(text) };
    if (!this.#functions.has(text)) this.#functions.set(text, line);
    return { type: "function", name: text };
  }

  #enter(): void {
    const context = this.#context;
    context.deepest = Math.max(context.deepest, ++this.#depth - context.start);
    if (this.#depth > MAX_SYNTAX_DEPTH)
      this.#refuse(`blocks and parentheses nest over ${MAX_SYNTAX_DEPTH} deep`);
  }

  #advance(): Token {
    if (++this.#tokens > MAX_TOKENS) this.#refuse(`a template has over ${MAX_TOKENS} tokens`);
    const token = this.#token;
    this.#token = this.#following ?? this.#lexer.next();
    this.#following = undefined;
    return token;
  }

  #sees(kind: Token["kind"]): boolean {
    return this.#token.kind === kind;
  }

  #accept(kind: Token["kind"]): boolean {
    if (!this.#sees(kind)) return false;
    this.#advance();
    return true;
  }

  #expect(kind: "}}" | ")" | "string"): Token {
    if (!this.#sees(kind)) this.#unexpected(kind === "string" ? "a quoted name" : kind);
    return this.#advance();
  }

  #unexpected(expected: string): never {
    const { kind, text, line } = this.#token;
    const found = KEYWORDS.has(text) || kind === text ? text : `a ${kind}`;
    throw new ParseError(`expected ${expected}, not ${found}`, line);
  }

  #refuse(message: string): never {
    throw new ParseError(message, this.#token.line, true);
  }
}

const ESCAPE = /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|[^])/g;

function parseString(token: Token): string {
  const inner = token.text.slice(1, -1);
  return token.text.startsWith("`") ? inner.replaceAll("\r", "") : unescape(inner, token);
}

function parseCharacter(token: Token): Literal {
  const [rune, ...more] = splitRunes(unescape(token.text.slice(1, -1), token));
  const isOne =
    rune !== undefined &&
    more.length === 0 &&
    token.text.lastIndexOf("\\") <= (rune === "\\" ? 2 : 1);
  if (!isOne)
    throw new ParseError(
      "single quotes hold one character; a string takes double quotes",
      token.line,
    );
  const codePoint = rune.length === 1 ? rune.charCodeAt(0) : codePointOf(rune);
  return {
    type: "literal",
    value: BigInt(codePoint),
    integer: BigInt(codePoint),
    float: codePoint,
  };
}

function unescape(inner: string, { text, line }: Token): string {
  return encodeText(decodeText(inner)).replace(ESCAPE, (escape) => {
    const letter = escape.charAt(1);
    if (letter === "\\" || text.startsWith(letter)) return letter;
    if (escape.length === 4) {
      return String.fromCharCode(
        letter === "x" ? parseInt(escape.slice(2), 16) : parseInt(escape.slice(1), 8),
      );
    }
    const codePoint = parseInt(escape.slice(2), 16);
    if (codePoint < 0xd800 || (codePoint > 0xdfff && codePoint <= 0x10ffff))
      return encodeRune(codePoint);
    const control = LETTER_ESCAPES.get(letter);
    if (control === undefined)
      throw new ParseError(
        "a quoted string has an unknown escape; write \\\\ for a backslash",
        line,
      );
    return control;
  });
}

const LONGEST_NUMBER = 1000;
const MISPLACED_UNDERSCORE = /(?<!\d|^[+-]?0[ob])_|_(?!\d)/i;
const MISPLACED_HEX_UNDERSCORE = /(?<![\da-fx])_|_(?![\da-f])/i;
const INTEGER = /^[+-]?(?:0x[\da-f]+|0o?[0-7]+|0b[01]+|[1-9]\d*|0)$/i;

function parseNumber({ text, line }: Token): Literal {
  const literal =
    text.length > LONGEST_NUMBER
      ? undefined
      : text.endsWith("i")
        ? complexLiteral(text)
        : realLiteral(text);
  if (!literal) throw new ParseError("a number is malformed or too large", line);
  return literal;
}

function realLiteral(text: string): Literal | undefined {
  const digits = withoutUnderscores(text);
  if (!INTEGER.test(digits)) {
    const float = /[.ep]/i.test(digits) ? floatOf(digits) : undefined;
    return float === undefined
      ? undefined
      : { type: "literal", value: float, ...conversionsOf(float) };
  }
  const magnitude = BigInt(digits.replace(/^[+-]/, "").replace(/^0(?=\d)/, "0o"));
  const integer = digits.startsWith("-") ? -magnitude : magnitude;
  const float = Number(integer);
  if (!isInt64(integer)) {
    return /^\d/.test(digits) && integer < 2n ** 64n
      ? { type: "literal", value: undefined, float }
      : undefined;
  }
  // Go takes the E of a signed hexadecimal number for an exponent.
  return { type: "literal", value: /^[+-].*e/i.test(digits) ? float : integer, integer, float };
}

function complexLiteral(text: string): Literal | undefined {
  const parts = text.slice(0, -1).split(/(?<![ep])(?=[+-])/i);
  const [real, imaginary] = (parts.length === 1 ? ["0", ...parts] : parts).map((part) =>
    floatOf(withoutUnderscores(part)),
  );
  if (parts.length > 2 || real === undefined || imaginary === undefined) return undefined;
  return {
    type: "literal",
    value: new Complex(real, imaginary),
    ...(imaginary === 0 && conversionsOf(real)),
  };
}

function conversionsOf(float: number): Pick<Literal, "integer" | "float"> {
  const isWhole = Number.isInteger(float) && float >= -(2 ** 63) && float < 2 ** 63;
  return { float, integer: isWhole ? BigInt(float) : undefined };
}

/** Leaves a misplaced underscore in, so that the number is refused. */
function withoutUnderscores(text: string): string {
  const misplaced = /x/i.test(text) ? MISPLACED_HEX_UNDERSCORE : MISPLACED_UNDERSCORE;
  return misplaced.test(text) ? text : text.replaceAll("_", "");
}

/** A literal cannot spell infinity, as text that is converted can. */
function floatOf(text: string): number | undefined {
  const float = parseGoFloat(text);
  return Number.isFinite(float) ? float : undefined;
}
