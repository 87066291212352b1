import { isInt64 } from "../../../manifest/internal.js";
import { codePointOf, decodeText, encodeRune, encodeText, splitRunes } from "../bytes.js";
import { LETTER_ESCAPES } from "../go-quote.js";
import { parseGoFloat } from "../number-text.js";
import { Complex } from "../value.js";
import { type Literal, ParseError } from "./code.js";
import type { Token } from "./lexer.js";

const NOT_VERBATIM = /[\\\r\x80-\xff]/;
const ESCAPE = /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|[^])/g;

export function parseString(token: Token): string {
  const inner = token.text.slice(1, -1);
  if (!NOT_VERBATIM.test(inner)) return inner;
  return token.text.startsWith("`") ? inner.replaceAll("\r", "") : unescape(inner, token);
}

export function parseCharacter(token: Token): Literal {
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
  return wholeLiteral(rune.length === 1 ? rune.charCodeAt(0) : codePointOf(rune));
}

function wholeLiteral(float: number): Literal {
  const integer = BigInt(float);
  return { value: integer, integer, float };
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

const SMALL_INTEGER = /^(?:0|[1-9]\d{0,8})$/;
const LONGEST_NUMBER = 1000;
const MISPLACED_UNDERSCORE = /(?<!\d|^[+-]?0[ob])_|_(?!\d)/i;
const MISPLACED_HEX_UNDERSCORE = /(?<![\da-fx])_|_(?![\da-f])/i;
const INTEGER = /^[+-]?(?:0x[\da-f]+|0o?[0-7]+|0b[01]+|[1-9]\d*|0)$/i;

export function parseNumber({ text, line }: Token): Literal {
  if (SMALL_INTEGER.test(text)) return wholeLiteral(Number(text));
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
    return float === undefined ? undefined : { value: float, ...conversionsOf(float) };
  }
  const magnitude = BigInt(digits.replace(/^[+-]/, "").replace(/^0(?=\d)/, "0o"));
  const integer = digits.startsWith("-") ? -magnitude : magnitude;
  const float = Number(integer);
  if (!isInt64(integer)) {
    return /^\d/.test(digits) && integer < 2n ** 64n ? { value: undefined, float } : undefined;
  }
  // Go takes the E of a signed hexadecimal number for an exponent.
  return { value: /^[+-].*e/i.test(digits) ? float : integer, integer, float };
}

function complexLiteral(text: string): Literal | undefined {
  const parts = text.slice(0, -1).split(/(?<![ep])(?=[+-])/i);
  const [real, imaginary] = (parts.length === 1 ? ["0", ...parts] : parts).map((part) =>
    floatOf(withoutUnderscores(part)),
  );
  if (parts.length > 2 || real === undefined || imaginary === undefined) return undefined;
  return {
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
