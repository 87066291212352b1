import { decodeText, encodeText } from "./bytes.js";
import { checkDepth, checkItems } from "./limits.js";
import { Bytes, Complex, goTypeOf, int64, Integer, isList, Struct, type Value } from "./value.js";

/** Plain data as a fresh template value. A `number` is a `float64`, and a `bigint` an `int64`. */
export function fromPlain(data: unknown, depth = 0): Value {
  if (typeof data === "string") return encodeText(data);
  if (typeof data === "number" || typeof data === "boolean") return data;
  if (typeof data === "bigint") return int64(data);
  if (typeof data !== "object" || data === null) return null;
  checkDepth(depth);
  if (Array.isArray(data)) return data.map((item) => fromPlain(item, depth + 1));
  const dict = new Map<string, Value>();
  for (const [key, item] of Object.entries(data))
    dict.set(encodeText(key), fromPlain(item, depth + 1));
  return dict;
}

/** A value as plain data, shaped as Go would write it to JSON. Every integer is a `bigint`. */
export function toPlain(root: Value): unknown {
  let visited = 0;
  const convert = (value: Value, depth: number): unknown => {
    checkItems(++visited);
    if (typeof value === "string") return decodeText(value);
    if (typeof value !== "object" || value === null) return value ?? null;
    checkDepth(depth);
    const type = goTypeOf(value);
    if (type?.json) return convert(type.json(), depth + 1);
    if (type?.nil || value instanceof Complex) return null;
    if (value instanceof Integer) return value.value;
    if (value instanceof Bytes) return btoa(value.data);
    if (isList(value)) return value.map((item) => convert(item, depth + 1));
    const entries = [...(value instanceof Struct ? value.fields : value)];
    return Object.fromEntries(
      entries.map(([key, item]) => [decodeText(key), convert(item, depth + 1)]),
    );
  };
  return convert(root, 0);
}
