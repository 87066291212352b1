import { isUtf8 } from "node:buffer";
import { resolvePlainScalar } from "../../../../manifest/internal.js";
import { decodeText, encodeText, isAscii, isDigit, replaceEach, toBuffer } from "../../bytes.js";
import { formatValue } from "../../format.js";
import { hex } from "../../go-quote.js";
import { type Budget, checkBytes } from "../../limits.js";
import {
  Bytes,
  Complex,
  goTypeOf,
  Integer,
  itemsOf,
  type List,
  Struct,
  typeOf,
  type Value,
} from "../../value.js";
import { UTC } from "../time/calendar.js";
import { parseTime } from "../time/layout.js";
import { EncodingError, jsonShape, Output, replaceStrayBytes, writeJson } from "./json-writer.js";

/** A scalar that is not a string, as it is written. */
class Bare {
  constructor(readonly text: string) {}
}

/** A string that is not UTF-8. */
class Binary {
  constructor(readonly base64: string) {}
}

/** One level of a YAML document. A string is ordinary text. A struct's fields keep their order. */
type YamlShape = string | Bare | Binary | List | ReadonlyMap<string, Value> | Struct;

/** `toYaml` and `toYamlPretty` use different libraries in Helm, which differ in more than indents. */
interface YamlDialect {
  readonly pretty: boolean;
  shapeOf(value: Value, budget: Budget): YamlShape;
  keyOf(key: string, budget: Budget): string;
}

/** `toYaml` writes JSON and reads that as YAML first, which refuses or alters a few characters. */
function throughJson(bytes: string, budget: Budget): string {
  if (!/[\x7f-\xff]/.test(bytes)) return bytes;
  const text = decodeText(replaceStrayBytes(bytes, "\xef\xbf\xbd", budget));
  if (/[\x7f-\x84\x86-\x9f\ufffe\uffff]|\x85(?:---|\.\.\.)[ \x85]/.test(text)) {
    throw new EncodingError("yaml: control characters are not allowed");
  }
  // U+0085 is a line break in YAML, so it is folded.
  return text.replace(/[ \x85]+/g, (run) => {
    const breaks = run.replaceAll(" ", "").length;
    return breaks === 0 ? run : "\n".repeat(breaks - 1) || " ";
  });
}

const LONGEST_JSON_KEY = 1024;

export const STANDARD: YamlDialect = {
  pretty: false,
  shapeOf(value, budget) {
    const shape = jsonShape(value);
    if (typeof shape === "string") return throughJson(shape, budget);
    if (shape instanceof Struct) return shape.fields;
    if (typeof shape === "object" && shape !== null) return shape;
    const isFloat =
      typeof shape === "number" &&
      !(Number.isInteger(shape) && shape > -(2 ** 63) && shape < 2 ** 64);
    return new Bare(isFloat ? formatValue(shape) : String(shape));
  },
  keyOf(key, budget) {
    const mayBeLong = key.length > LONGEST_JSON_KEY / 8;
    const json = mayBeLong ? writeJson(key, { escapeHtml: true, indented: false }, budget) : "";
    if (key.includes("\xc2\x85") || decodeText(json).length > LONGEST_JSON_KEY) {
      throw new EncodingError("yaml: a key is too long, or spans lines");
    }
    return throughJson(key, budget);
  },
};

export const PRETTY: YamlDialect = {
  pretty: true,
  shapeOf(value) {
    if (typeof value === "string") {
      if (isAscii(value) || isUtf8(toBuffer(value))) return decodeText(value);
      return new Binary(toBuffer(value).toString("base64"));
    }
    if (typeof value === "number") {
      return new Bare(
        formatValue(value).replace(/\+?Inf|NaN/, (word) => `.${word.slice(-3).toLowerCase()}`),
      );
    }
    if (typeof value !== "object" || value === null) return new Bare(String(value ?? null));
    if (value instanceof Complex) throw new EncodingError("cannot marshal type: complex128");
    if (value instanceof Bytes) return [...(itemsOf(value) ?? [])];
    if (value instanceof Integer) {
      return typeOf(value) === "time.Duration"
        ? decodeText(formatValue(value))
        : new Bare(String(value.value));
    }
    const text = value instanceof Struct ? goTypeOf(value)?.json?.() : undefined;
    if (typeof text !== "string") return value;
    return typeOf(value) === "time.Time" ? new Bare(text) : decodeText(text);
  },
  keyOf: decodeText,
};

const INDENT = 2;
const FOLD_COLUMN = 80;
const LONGEST_SIMPLE_KEY = 128;

type Entry = readonly [key: string, value: Value];

/** A value as YAML, byte for byte as Helm writes it, without the final line break. */
export function writeYaml(value: Value, dialect: YamlDialect, budget: Budget): string {
  const writer = new YamlWriter(dialect, budget);
  writer.node(value, 0);
  return encodeText(writer.text.endsWith("\n") ? writer.text.slice(0, -1) : writer.text);
}

class YamlWriter extends Output {
  /** Whether a block scalar has just ended its own last line. */
  #atLineStart = false;

  constructor(
    private readonly dialect: YamlDialect,
    budget: Budget,
  ) {
    super(budget);
  }

  /**
   * Writes a value that starts at `indent`, after a `- ` or the like. If it follows `key:` instead,
   * `keyEnd` is the column after the colon.
   */
  node(value: Value, indent: number, depth = 0, keyEnd?: number): void {
    this.visit(depth);
    const shape = this.dialect.shapeOf(value, this.budget);
    const gap = keyEnd === undefined ? "" : " ";
    if (typeof shape === "string") {
      this.write(gap);
      this.#string(shape, keyEnd === undefined ? indent : keyEnd + 1, indent);
    } else if (shape instanceof Bare) this.write(gap + shape.text);
    else if (shape instanceof Binary) {
      this.write(`${gap}!!binary `);
      const { base64 } = shape;
      if (base64.length < 70) this.write(base64);
      else this.#string(base64.replace(/.{1,70}/g, "$&\n"), 0, indent);
    } else if (Array.isArray(shape)) {
      if (shape.length === 0) this.write(`${gap}[]`);
      const dashAt = gap && !this.dialect.pretty ? indent - INDENT : indent;
      for (const [at, item] of shape.entries()) {
        if (at > 0 || gap) this.#newLine(dashAt);
        this.write("- ");
        this.node(item, dashAt + INDENT, depth + 1);
      }
    } else {
      const entries = this.#entries(shape);
      if (entries.length === 0) this.write(`${gap}{}`);
      for (const [at, entry] of entries.entries()) {
        if (at > 0 || gap) this.#newLine(indent);
        this.#entry(entry, indent, depth + 1);
      }
    }
  }

  #entries(shape: ReadonlyMap<string, Value> | Struct): Entry[] {
    if (shape instanceof Struct) {
      return Array.from(shape.fields, ([name, value]) => [name.toLowerCase(), value]);
    }
    const { dialect, budget } = this;
    const entries = Array.from(shape, ([key, value]): Entry => [dialect.keyOf(key, budget), value]);
    return entries.sort(([a], [b]) => {
      budget.spendBytes(32 + 4 * Math.min(a.length, b.length));
      return compareKeys(a, b, dialect.pretty);
    });
  }

  #entry([key, value]: Entry, indent: number, depth: number): void {
    const inner = indent + INDENT;
    if (LINE_BREAK.test(key) || Buffer.byteLength(key) > LONGEST_SIMPLE_KEY) {
      this.write("? ");
      this.#string(key, inner, inner);
      this.#newLine(indent);
      this.write(": ");
      this.node(value, inner, depth);
    } else {
      const text = formatYamlString(key, {
        column: 0,
        indent,
        width: Infinity,
        tabsInBlocks: false,
      });
      this.write(`${text}:`);
      this.node(value, inner, depth, indent + text.length + 1);
    }
  }

  #string(value: string, column: number, indent: number): void {
    // Choosing the quotes of one line is slower than indenting a block.
    if (value.includes("\n")) this.budget.spendOnPieces(Math.floor(value.length / 4));
    else this.budget.spend(value.length);
    const { pretty } = this.dialect;
    const text = formatYamlString(value, {
      column,
      indent: Math.max(indent, INDENT),
      width: pretty ? Infinity : FOLD_COLUMN,
      tabsInBlocks: pretty,
    });
    this.write(text);
    this.#atLineStart = LINE_BREAK.test(text.slice(-1));
  }

  #newLine(indent: number): void {
    this.write((this.#atLineStart ? "" : "\n") + " ".repeat(indent));
    this.#atLineStart = false;
  }
}

const LETTER = /^\p{L}/u;

function isLetterAt(text: string, at: number): boolean {
  return LETTER.test(text.slice(at, at + 2));
}

function digitsAt(text: string, start: number): string {
  let end = start;
  while (isDigit(text.charAt(end))) end++;
  return text.slice(start, end);
}

/** Whether the digits that end before `at` are more than zeros. */
function continuesNumber(text: string, at: number): boolean {
  let before = at - 1;
  while (text.charAt(before) === "0") before--;
  return isDigit(text.charAt(before));
}

/** Helm counts in 64 bits, which 10^64 and its multiples wrap to zero. */
function wrapped(digits: string): bigint {
  return BigInt.asIntN(64, BigInt(digits.slice(-64)));
}

/**
 * Helm's natural order: `a2` comes before `a10`, and anything else before a letter. With
 * `lettersEndNumbers`, as in `toYamlPretty`, a letter comes first where it follows a digit.
 */
function compareKeys(a: string, b: string, lettersEndNumbers: boolean): number {
  let at = 0;
  while (at < a.length && a.codePointAt(at) === b.codePointAt(at)) at++;
  if (at === a.length || at === b.length) return a.length - b.length;
  const byCharacter = (a.codePointAt(at) ?? 0) - (b.codePointAt(at) ?? 0);

  const isLetter = isLetterAt(a, at);
  if (isLetter !== isLetterAt(b, at)) {
    const lettersFirst = lettersEndNumbers && isDigit(a.charAt(at - 1));
    return isLetter === lettersFirst ? -1 : 1;
  }
  if (isLetter) return byCharacter;

  const [first, second] = [digitsAt(a, at), digitsAt(b, at)];
  const lead = continuesNumber(a, at) ? "1" : "0";
  const byNumber = Number(wrapped(lead + first) - wrapped(lead + second));
  return byNumber || first.length - second.length || byCharacter;
}

/** Where a string is to be written. */
interface Place {
  /** The column of its first character. */
  readonly column: number;
  /** The indentation of any further lines. */
  readonly indent: number;
  /** A space past this column becomes a line break. */
  readonly width: number;
  readonly tabsInBlocks: boolean;
}

const LINE_BREAK = /[\n\r\x85\u2028\u2029]/;
const SIMPLE_WORD = /^[A-Za-z/_][\w./-]*$/;
/** Characters that only double quotes can hold. Oddly, all past U+FFFF are among them. */
const UNPRINTABLE = /[^\n\t -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| [\n\u2028\u2029]/;
const NOT_PLAIN = /^(?:---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[?-](?: |$))|:(?: |$)| #| $|[\u2028\u2029]/;
const SEXAGESIMAL = /^[+-]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const TIMESTAMP_LAYOUTS = [
  "2006-1-2",
  "2006-1-2T15:4:5Z07:00",
  "2006-1-2t15:4:5Z07:00",
  "2006-1-2 15:4:5",
];

/** Whether a reader would take the bare text for something other than a string. */
function wouldBeRetyped(text: string): boolean {
  return (
    resolvePlainScalar(text) !== text ||
    SEXAGESIMAL.test(text) ||
    (/^\d{4}-/.test(text) && TIMESTAMP_LAYOUTS.some((layout) => parseTime(layout, text, UTC)))
  );
}

/** Ordinary text as a YAML scalar, in the style that Helm picks for it. */
function formatYamlString(text: string, place: Place): string {
  if (text.includes("\n")) {
    const fitsBlock =
      !UNPRINTABLE.test(text) &&
      !text.endsWith(" ") &&
      (place.tabsInBlocks || !text.includes("\t"));
    return fitsBlock ? block(text, place) : doubleQuoted(text, place);
  }
  if (wouldBeRetyped(text)) return doubleQuoted(text, place);
  if (SIMPLE_WORD.test(text)) return text;
  if (UNPRINTABLE.test(text) || /\t|[\u2028\u2029] /.test(text)) return doubleQuoted(text, place);
  return NOT_PLAIN.test(text) ? singleQuoted(text, place) : fold(text, place, LONE_SPACE);
}

const LINE_START = /(?<=[\n\u2028\u2029])(?=[^\n\u2028\u2029])/;

function indentLines(text: string, indent: number): string {
  const lines = text.split(LINE_START);
  checkBytes(text.length + (lines.length - 1) * indent);
  return lines.join(" ".repeat(indent));
}

function block(text: string, { indent }: Place): string {
  const indentHint = /^[ \n\u2028\u2029]/.test(text) ? "2" : "";
  const endsLine = (at: number): boolean => LINE_BREAK.test(text.at(at) ?? "\n");
  const chomping = endsLine(-1) ? (endsLine(-2) ? "+" : "") : "-";
  const lines = indentLines(`\n${text}`, indent);
  return `|${indentHint}${chomping}${lines}`;
}

function singleQuoted(text: string, place: Place): string {
  const doubled = replaceEach(text, /'/g, () => "''");
  const lines = indentLines(doubled, place.indent);
  return fold(`'${lines}'`, place, INNER_LONE_SPACE);
}

const ESCAPES = new Map(
  Array.from('\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029', (character, at) => [
    character,
    '0abtnvfre"\\N_LP'.charAt(at),
  ]),
);
const NEEDS_ESCAPE = /[^ !#-[\]-~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/gu;

function escape(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const [letter, width] = code > 0xffff ? ["U", 8] : code > 0xff ? ["u", 4] : ["x", 2];
  return `\\${ESCAPES.get(character) ?? letter + hex(code, width).toUpperCase()}`;
}

function doubleQuoted(text: string, place: Place): string {
  // Helm escapes every character of a string that starts with a byte order mark.
  const escaped = replaceEach(text, text.startsWith("\ufeff") ? /[^]/gu : NEEDS_ESCAPE, escape);
  return fold(`"${escaped}"`, place, INNER_FIRST_SPACE);
}

// The spaces at which each style may fold.
const LONE_SPACE = /(?<! ) (?! )/g;
const INNER_LONE_SPACE = /[\u2028\u2029]|(?<! |^'|[\u2028\u2029]) (?! |'$)/g;
const INNER_FIRST_SPACE = /(?<! |^") (?!"$)/g;

function fold(text: string, { column, indent, width }: Place, spaces: RegExp): string {
  if (column + text.length <= width) return text;
  let result = "";
  let copied = 0;
  /** The index that is, or would be, in the first column of the current line. */
  let origin = -column;
  for (const { 0: found, index } of text.matchAll(spaces)) {
    if (found !== " ") origin = index + 1;
    else if (index - origin > width) {
      // A reader drops spaces at the start of a line, unless the first is escaped.
      const lead = " ".repeat(indent) + (text[index + 1] === " " ? "\\" : "");
      result += `${text.slice(copied, index)}\n${lead}`;
      checkBytes(result.length);
      copied = index + 1;
      origin = copied - lead.length;
    }
  }
  return result + text.slice(copied);
}
