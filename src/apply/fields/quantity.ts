const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** Whether both are the same amount, as `0.5` and `500m` are. The server rounds to thousandths. */
export function sameQuantity(a: unknown, b: unknown): boolean {
  return Math.abs(amountOf(a) - amountOf(b)) < 0.001 - 1e-9;
}

export function amountOf(quantity: unknown): number {
  if (typeof quantity === "number") return quantity;
  if (typeof quantity !== "string") return NaN;
  const [, digits, suffix = ""] = /^([-+]?[\d.]+(?:e[-+]?\d+)?)([a-z]*)$/i.exec(quantity) ?? [];
  const binary = BINARY_SUFFIXES.indexOf(suffix);
  if (binary >= 0) return Number(digits) * 1024 ** binary;
  const decimal = DECIMAL_SUFFIXES.indexOf(suffix);
  return decimal >= 0 ? Number(digits) * 1000 ** (decimal - 3) : NaN;
}
