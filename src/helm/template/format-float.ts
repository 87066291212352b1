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
export function formatMagnitude(value: number, notation: string, precision?: number): string {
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
