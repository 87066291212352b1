// The float functions count in decimals, so that 0.1 + 0.2 is 0.3.
import { type Decimal, shortestDecimal } from "../../../core/internal.js";
import { TemplateError } from "../function.js";

const QUOTIENT_PLACES = 16;

export function toDecimal(value: number): Decimal {
  if (!Number.isFinite(value)) throw new TemplateError("cannot calculate with NaN or infinity");
  return shortestDecimal(value);
}

export function fromDecimal({ digits, exponent }: Decimal): number {
  return Number(`${String(digits)}e${exponent}`);
}

function shift(digits: bigint, places: number): bigint {
  return places > 0 ? digits * 10n ** BigInt(places) : digits;
}

export function add(a: Decimal, b: Decimal): Decimal {
  const gap = a.exponent - b.exponent;
  return {
    digits: shift(a.digits, gap) + shift(b.digits, -gap),
    exponent: Math.min(a.exponent, b.exponent),
  };
}

export function subtract(a: Decimal, b: Decimal): Decimal {
  return add(a, { ...b, digits: -b.digits });
}

export function multiply(a: Decimal, b: Decimal): Decimal {
  return { digits: a.digits * b.digits, exponent: a.exponent + b.exponent };
}

/** Rounds to 16 places, halves away from zero. */
export function divide(a: Decimal, b: Decimal): Decimal {
  if (b.digits === 0n) throw new TemplateError("division by zero");
  const gap = a.exponent - b.exponent + QUOTIENT_PLACES;
  const doubled = (2n * shift(a.digits, gap)) / shift(b.digits, -gap);
  return { digits: (doubled + (doubled < 0n ? -1n : 1n)) / 2n, exponent: -QUOTIENT_PLACES };
}
