export const MAX_INT64 = 2n ** 63n - 1n;
export const MIN_INT64 = -(2n ** 63n);

/** Longer text is not tried as a number, which keeps the patterns and `BigInt` cheap. */
const LONGEST_NUMBER = 1024;

const INTEGER =
  /^([+-]?)(?:(0x(?:_?[\da-f])+|0b(?:_?[01])+|0o(?:_?[0-7])+|[1-9](?:_?\d)*)|(0(?:_?[0-7])*))$/i;

/** An integer in any of Go's spellings: `0x1f`, `0b11`, `0o17`, `017`, `1_000`. */
export function parseGoInteger(text: string): bigint | undefined {
  const match = text.length > LONGEST_NUMBER ? null : INTEGER.exec(text);
  if (!match) return undefined;
  const [, sign, digits, octal = ""] = match;
  const magnitude = BigInt((digits ?? `0o${octal}`).replaceAll("_", ""));
  return sign === "-" ? -magnitude : magnitude;
}

const DIGITS = String.raw`\d(?:_?\d)*`;
const DECIMAL_FLOAT = new RegExp(
  String.raw`^[+-]?(?:${DIGITS}(?:\.(?:${DIGITS})?)?|\.${DIGITS})(?:e[+-]?${DIGITS})?$`,
  "i",
);
const HEX_FLOAT = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i;

/** A float in any of Go's spellings. Undefined too if it is too large for a `float64`. */
export function parseGoFloat(text: string): number | undefined {
  if (text.length > LONGEST_NUMBER) return undefined;
  if (/^nan$/i.test(text)) return NaN;
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  const value = DECIMAL_FLOAT.test(text) ? Number(text.replaceAll("_", "")) : parseHexFloat(text);
  return Number.isFinite(value) ? value : undefined;
}

function parseHexFloat(text: string): number {
  const match = HEX_FLOAT.exec(text);
  if (!match) return NaN;
  const [, sign, whole = "", fraction = "", exponent] = match;
  const magnitude = Number(`0x${whole}${fraction}`) * 2 ** (Number(exponent) - 4 * fraction.length);
  return sign === "-" ? -magnitude : magnitude;
}
