/** Kubernetes holds an integer exactly if it fits an int64, and as a float if it does not. */
export function fromInteger(value: bigint): number | bigint {
  const rounded = Number(value);
  return Number.isSafeInteger(rounded) || !isInt64(value) ? rounded : value;
}

export function isInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}
