import { encodeRune, isAscii, splitRunes, toBuffer } from "./bytes.js";
import { formatMagnitude } from "./format-float.js";
import { canBackquote, goQuote, goQuoteRune, isPrintable } from "./go-quote.js";
import { checkBytes } from "./limits.js";
import type { Complex } from "./value.js";

/** One directive of a format, such as `%-8.2f`. */
export interface Directive {
  readonly verb: string;
  readonly width?: number;
  readonly precision?: number;
  readonly plus?: boolean;
  readonly minus?: boolean;
  readonly sharp?: boolean;
  readonly space?: boolean;
  readonly zero?: boolean;
  /** `%#v`, which does not count as `sharp`. */
  readonly goSyntax?: boolean;
  /** `%+v`, which does not count as `plus`. */
  readonly fieldNames?: boolean;
}

// Each formatter gives `undefined` for a verb that does not suit its type.

export function pad(text: string, { width, minus, zero }: Directive): string {
  if (width === undefined) return text;
  const length = isAscii(text) ? text.length : splitRunes(text.slice(0, width * 4)).length;
  const padding = (zero && !minus ? "0" : " ").repeat(Math.max(0, width - length));
  return minus ? text + padding : padding + text;
}

function padWithSpaces(text: string, directive: Directive): string {
  return pad(text, { ...directive, zero: false });
}

function signOf(negative: boolean, { plus, space }: Directive): string {
  if (negative) return "-";
  if (plus) return "+";
  return space ? " " : "";
}

export function formatString(text: string, directive: Directive): string | undefined {
  const { verb, precision, goSyntax, sharp, plus } = directive;
  if (verb === "x" || verb === "X")
    return pad(hexBytes(text.slice(0, precision), directive), directive);
  if (verb !== "s" && verb !== "v" && verb !== "q") return undefined;
  const kept =
    precision === undefined
      ? text
      : splitRunes(text.slice(0, precision * 4))
          .slice(0, precision)
          .join("");
  if (verb !== "q" && !goSyntax) return pad(kept, directive);
  return pad(sharp && canBackquote(kept) ? `\`${kept}\`` : goQuote(kept, plus), directive);
}

function hexBytes(bytes: string, { verb, sharp, space }: Directive): string {
  if (bytes === "") return "";
  checkBytes(bytes.length * (space ? 5 : 2));
  const prefix = sharp ? "0x" : "";
  const digits = toBuffer(bytes).toString("hex");
  const text = prefix + (space ? (digits.match(/../g) ?? []).join(` ${prefix}`) : digits);
  return verb === "X" ? text.toUpperCase() : text;
}

const BASES = new Map(Object.entries({ v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }));

export function formatInteger(
  value: bigint,
  unsigned: boolean,
  directive: Directive,
): string | undefined {
  const { verb, width, precision, goSyntax } = directive;
  if (goSyntax && unsigned && verb === "v")
    return formatInteger(value, true, { ...directive, verb: "x", sharp: true });
  const base = BASES.get(verb);
  if (base === undefined) return formatCharacter(value, directive);
  if (precision === 0 && value === 0n) return padWithSpaces("", directive);
  const sign = signOf(value < 0n, directive);
  const zeroFill = directive.zero && !directive.minus ? (width ?? 0) - sign.length : 0;
  const digits = (value < 0n ? -value : value).toString(base).padStart(precision ?? zeroFill, "0");
  const text =
    (verb === "O" ? "0o" : "") + (directive.sharp ? basePrefix(base, digits) : "") + digits;
  return padWithSpaces(sign + (verb === "X" ? text.toUpperCase() : text), directive);
}

function basePrefix(base: number, digits: string): string {
  if (base === 8) return digits.startsWith("0") ? "" : "0";
  if (base === 10) return "";
  return base === 2 ? "0b" : "0x";
}

function formatCharacter(value: bigint, directive: Directive): string | undefined {
  const { verb, precision = 0, sharp, plus = false } = directive;
  const codePoint = Number(value);
  const rune = encodeRune(codePoint);
  if (verb === "c") return pad(rune, directive);
  if (verb === "q") return pad(goQuoteRune(codePoint, plus), directive);
  if (verb !== "U") return undefined;
  const digits = BigInt.asUintN(64, value).toString(16).toUpperCase();
  const exists = codePoint === 0xfffd || rune !== encodeRune(0xfffd);
  const shown = sharp && exists && isPrintable(rune) ? ` '${rune}'` : "";
  return padWithSpaces(`U+${digits.padStart(Math.max(precision, 4), "0")}${shown}`, directive);
}

export function formatFloat(value: number, directive: Directive): string | undefined {
  const { verb, width = 0, sharp, zero, minus } = directive;
  if (!/^[vbgGxXfFeE]$/.test(verb)) return undefined;
  const sign = signOf(value < 0 || Object.is(value, -0), directive);
  if (Number.isNaN(value)) return padWithSpaces(`${sign}NaN`, directive);
  if (!Number.isFinite(value)) return padWithSpaces(`${sign || "+"}Inf`, directive);
  const notation = verb === "v" ? "g" : verb.toLowerCase();
  const precision = directive.precision ?? (notation === "e" || notation === "f" ? 6 : undefined);
  let text = formatMagnitude(Math.abs(value), notation, precision);
  if (sharp && verb !== "b")
    text = withPoint(text, notation === "g" || verb === "x" ? (precision ?? 6) : 0);
  if (verb === "E" || verb === "G" || verb === "X") text = text.toUpperCase();
  return pad(sign + (zero && !minus ? text.padStart(width - sign.length, "0") : text), directive);
}

/** The `#` flag: always a decimal point, and trailing zeros up to this many significant digits. */
function withPoint(text: string, significant: number): string {
  const exponentAt = text.search(/[ep][+-]/);
  const number = exponentAt < 0 ? text : text.slice(0, exponentAt);
  const present = number === "0" ? 1 : number.replace(".", "").replace(/^0+/, "").length;
  const zeros = "0".repeat(Math.max(0, significant - present));
  return number + (number.includes(".") ? "" : ".") + zeros + text.slice(number.length);
}

export function formatComplex(
  { real, imaginary }: Complex,
  directive: Directive,
): string | undefined {
  const first = formatFloat(real, directive);
  const second = formatFloat(imaginary, { ...directive, plus: true });
  return first === undefined || second === undefined ? undefined : `(${first}${second}i)`;
}
