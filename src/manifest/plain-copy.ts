import { types } from "node:util";
import { type Flaw, flaw } from "./check.js";
import { setField } from "./field-path.js";
import { fromInteger, isInt64 } from "./integer.js";
import { MAX_DEPTH } from "./limits.js";

class Refusal extends Error {}

/** A deep copy that holds only what JSON can carry, or the first thing that it cannot. */
export function plainCopy(root: unknown): { copy: unknown } | { flaw: Flaw } {
  const path: (string | number)[] = [];
  const ancestors: object[] = [];

  function copyValue(value: unknown): unknown {
    switch (typeof value) {
      case "number":
        if (Number.isFinite(value)) return value;
        throw new Refusal(`is ${value}, which JSON cannot carry`);
      case "bigint":
        if (isInt64(value)) return fromInteger(value);
        throw new Refusal("does not fit a 64-bit integer");
      case "function":
      case "symbol":
        throw new Refusal(`is a ${typeof value}, which JSON cannot carry`);
      case "object":
        return value && copyObject(value);
      default:
        return value;
    }
  }

  function copyObject(value: object): unknown {
    if (ancestors.includes(value)) throw new Refusal("refers back to an object that holds it");
    if (ancestors.length >= MAX_DEPTH) {
      path.length = 1;
      throw new Refusal(`is nested more than ${MAX_DEPTH} levels deep, which is the limit`);
    }
    ancestors.push(value);
    const copy = Array.isArray(value) ? copyList(value) : copyInstance(value);
    ancestors.pop();
    return copy;
  }

  function copyList(list: readonly unknown[]): unknown[] {
    return list.map((item, index) => copyField(index, item)).filter((item) => item !== undefined);
  }

  function copyInstance(value: object): unknown {
    // Not by prototype: generated models are classes, and test runners have several realms.
    const tag = Object.prototype.toString.call(value);
    if (tag === "[object Object]") return copyMap(value as Record<string, unknown>);
    if (types.isPromise(value)) throw new Refusal("is a Promise; await it");
    if (!types.isDate(value)) {
      const type = tag.slice("[object ".length, -1);
      throw new Refusal(`is of type ${type}; use a plain object, an array or a string`);
    }
    if (Number.isNaN(value.getTime())) throw new Refusal("is an invalid Date");
    return value.toISOString();
  }

  function copyMap(map: Record<string, unknown>): Record<string, unknown> {
    const copy: Record<string, unknown> = {};
    for (const key of Object.keys(map)) {
      const field = copyField(key, map[key]);
      if (field !== undefined) setField(copy, key, field);
    }
    return copy;
  }

  function copyField(step: string | number, value: unknown): unknown {
    if (typeof value === "string") return value;
    path.push(step);
    const copy = copyValue(value);
    path.pop();
    return copy;
  }

  try {
    return { copy: copyValue(root) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { flaw: flaw(path, error.message) };
  }
}
