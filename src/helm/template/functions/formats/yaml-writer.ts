import { encodeText } from "../../bytes.js";
import type { Budget } from "../../limits.js";
import { Struct, type Value } from "../../value.js";
import { Output } from "./output.js";
import { Bare, Binary, type YamlDialect } from "./yaml-dialects.js";
import { formatYamlString, LINE_BREAK } from "./yaml-scalar.js";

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

function isDigit(character: string): boolean {
  return character >= "0" && character <= "9";
}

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
