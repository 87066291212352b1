import { encodeText } from "../../../src/helm/template/bytes.js";
import { checkDepth } from "../../../src/helm/template/limits.js";
import { int64, type Value } from "../../../src/helm/template/value.js";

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
