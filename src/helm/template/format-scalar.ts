import { encodeRune, isAscii, splitRunes, toBuffer } from "./bytes.js";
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

/** The number 0.`digits` × 10^`point`, with no trailing zero in `digits`. Zero has no digits. */
interface Decimal {
  readonly digits: string;
  readonly point: number;
}

const FRACTION_BITS = 52;

/**
 * A finite float that is not negative, in one of Go's notations: `e`, `f`, `g`, `x` or `b`.
 * With no precision, it has the fewest digits that read back as the same number.
 */
function formatMagnitude(value: number, notation: string, precision?: number): string {
  if (notation === "x") return hexadecimal(value, precision);
  if (notation === "b") {
    const { mantissa, exponent } = binaryParts(value);
    return `${mantissa}p${signed(exponent, 1)}`;
  }
  if (precision === undefined) {
    const decimal = shortest(value);
    if (notation === "e") return scientific(decimal);
    return notation === "f" ? positional(decimal) : general(decimal, 6);
  }
  const decimal = exact(value);
  if (notation === "e") return scientific(round(decimal, precision + 1), precision);
  if (notation === "f") return positional(round(decimal, decimal.point + precision), precision);
  const significant = Math.max(precision, 1);
  return general(round(decimal, significant), significant);
}

function general(decimal: Decimal, mostWholeDigits: number): string {
  const fits = decimal.point > -4 && decimal.point <= mostWholeDigits;
  return fits ? positional(decimal) : scientific(decimal);
}

function scientific({ digits, point }: Decimal, places = 0): string {
  const exponent = digits === "" ? 0 : point - 1;
  return `${withFraction(digits[0] ?? "0", digits.slice(1), places)}e${signed(exponent, 2)}`;
}

function positional({ digits, point }: Decimal, places = 0): string {
  if (point <= 0) return withFraction("0", "0".repeat(-point) + digits, places);
  return withFraction(digits.slice(0, point).padEnd(point, "0"), digits.slice(point), places);
}

function withFraction(whole: string, fraction: string, places: number): string {
  return fraction === "" && places === 0 ? whole : `${whole}.${fraction.padEnd(places, "0")}`;
}

function signed(exponent: number, digits: number): string {
  return (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(digits, "0");
}

function decimalOf(allDigits: string, point: number): Decimal {
  let end = allDigits.length;
  while (allDigits[end - 1] === "0") end--;
  return { digits: allDigits.slice(0, end), point: end === 0 ? 0 : point };
}

function shortest(value: number): Decimal {
  const [digits = "", exponent] = value.toExponential().split("e");
  return decimalOf(digits.replace(".", ""), Number(exponent) + 1);
}

/** `toFixed` stops at 100 places and rounds a tie up, so Go's digits need the whole expansion. */
function exact(value: number): Decimal {
  const { mantissa, exponent } = binaryParts(value);
  const digits = String(
    exponent < 0 ? mantissa * 5n ** BigInt(-exponent) : mantissa << BigInt(exponent),
  );
  return decimalOf(digits, digits.length + Math.min(exponent, 0));
}

/** Keeps this many digits, and rounds a tie to even. */
function round(decimal: Decimal, keep: number): Decimal {
  if (keep >= decimal.digits.length) return decimal;
  if (keep < 0) return decimalOf("", 0);
  const kept = BigInt(decimal.digits.slice(0, keep));
  const rest = decimal.digits.slice(keep);
  const digits = String(rest > "5" || (rest === "5" && kept % 2n === 1n) ? kept + 1n : kept);
  return decimalOf(digits, decimal.point + digits.length - keep);
}

/** The value is `mantissa` × 2^`exponent`. */
function binaryParts(value: number): { mantissa: bigint; exponent: number } {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, value);
  const bits = view.getBigUint64(0);
  const biased = Number(bits >> BigInt(FRACTION_BITS));
  const leadingOne = biased === 0 ? 0n : 1n << BigInt(FRACTION_BITS);
  return {
    mantissa: BigInt.asUintN(FRACTION_BITS, bits) | leadingOne,
    exponent: Math.max(biased, 1) - 1023 - FRACTION_BITS,
  };
}

function hexadecimal(value: number, places?: number): string {
  if (value === 0) return `0x${withFraction("0", "", places ?? 0)}p+00`;
  const parts = binaryParts(value);
  const bits = parts.mantissa.toString(2).length;
  let mantissa = parts.mantissa << BigInt(FRACTION_BITS + 1 - bits);
  let exponent = parts.exponent + bits - 1;
  if (places !== undefined && places * 4 < FRACTION_BITS) {
    const dropped = BigInt(FRACTION_BITS - places * 4);
    const justUnderHalf = (1n << (dropped - 1n)) - 1n;
    mantissa = (mantissa + justUnderHalf + ((mantissa >> dropped) & 1n)) >> dropped;
    if (mantissa >> BigInt(places * 4) === 2n) exponent++;
  }
  const fraction = mantissa.toString(16).slice(1).replace(/0+$/, "");
  return `0x${withFraction("1", fraction, places ?? 0)}p${signed(exponent, 2)}`;
}
