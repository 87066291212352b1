import { TemplateError } from "../function.js";
import type { Budget } from "../limits.js";
import {
  byteAt,
  Bytes,
  Integer,
  isDict,
  isList,
  sortedKeys,
  typeOf,
  type Value,
} from "../value.js";

/** What `range` goes through. An integer has no keys. */
export interface Sequence {
  readonly length: number;
  readonly keyAt?: (index: number) => Value;
  readonly elementAt: (index: number) => Value;
}

export function sequenceOf(value: Value, budget: Budget): Sequence {
  if (value === undefined || isList(value)) {
    return { length: value?.length ?? 0, keyAt: BigInt, elementAt: (index) => value?.[index] };
  }
  if (isDict(value)) {
    budget.spend(value.size * Math.ceil(Math.log2(value.size + 1)));
    // The body may change the map, and Go goes on with the entries that it began with.
    const keys = sortedKeys(value);
    const elements = keys.map((key) => value.get(key));
    return {
      length: keys.length,
      keyAt: (index) => keys[index],
      elementAt: (index) => elements[index],
    };
  }
  if (value instanceof Bytes) {
    return {
      length: value.data.length,
      keyAt: BigInt,
      elementAt: (index) => byteAt(value.data, index),
    };
  }
  if (typeof value === "bigint") return { length: Number(value), elementAt: BigInt };
  if (value instanceof Integer) {
    return {
      length: Number(value.value),
      elementAt: (index) => new Integer(BigInt(index), value.kind, value.type),
    };
  }
  throw new TemplateError(`range cannot iterate over ${typeOf(value)}`);
}
