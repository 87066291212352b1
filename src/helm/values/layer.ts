import { isRecord, KubewrightError } from "../../core/internal.js";
import { formatFieldPath, isInt64, setField } from "../../manifest/internal.js";
import { decodeText, encodeText } from "../template/bytes.js";
import { type Dict, int64, Integer, isDict, isList, type Value } from "../template/value.js";

/**
 * Values from one source, in the template engine's form: nulls are kept, and an integer is not a
 * float. No function of this module changes a layer or shares a part of one.
 */
export type Layer = Dict;

export const MAX_VALUES_DEPTH = 200;

/** From a file, a chart or a record's `config`, where Helm reads every number as a float. */
export function layerFromJson(data: unknown, origin = "The values"): Layer {
  return convertRoot(data, origin, Number);
}

/** From a caller's object, where a whole number is an integer, as it is with `--set`. */
export function layerFromObject(data: unknown, origin = "values"): Layer {
  return convertRoot(data, origin, (number) => {
    if (typeof number === "number" && !Number.isSafeInteger(number)) return number;
    const whole = BigInt(number);
    return isInt64(whole) ? int64(whole) : Number(whole);
  });
}

/** Plain data, for a record's `config` or for the caller. An integer past 2^53 is a `bigint`. */
export function layerToObject(layer: Layer): Record<string, unknown> {
  const object: Record<string, unknown> = {};
  layer.forEach((value, key) => setField(object, decodeText(key), toPlainValue(value)));
  return object;
}

/** Lays `upper` over `lower`, as a later values file is: maps merge, and all else replaces. */
export function overlay(lower: Layer, upper: Layer): Layer {
  const merged: Layer = new Map();
  // A key that `upper` has too only keeps its place, since its value is made below.
  lower.forEach((value, key) => merged.set(key, upper.has(key) ? null : copyValue(value)));
  for (const [key, value] of upper) {
    const beneath = lower.get(key);
    merged.set(key, isDict(beneath) && isDict(value) ? overlay(beneath, value) : copyValue(value));
  }
  return merged;
}

export function copyLayer(layer: Layer): Layer {
  const copy: Layer = new Map();
  // Until V8 has optimised it, a loop over the entries makes several objects for each.
  layer.forEach((value, key) => copy.set(key, copyValue(value)));
  return copy;
}

export function copyValue(value: Value): Value {
  if (typeof value !== "object") return value;
  if (isDict(value)) return copyLayer(value);
  return isList(value) ? value.map(copyValue) : value;
}

/** The value at a dotted path. */
export function valueAt(layer: Layer, path: string): Value {
  return path
    .split(".")
    .reduce<Value>((value, key) => (isDict(value) ? value.get(key) : undefined), layer);
}

function toPlainValue(value: Value): unknown {
  if (typeof value === "string") return decodeText(value);
  if (isDict(value)) return layerToObject(value);
  if (isList(value)) return value.map(toPlainValue);
  if (!(value instanceof Integer)) return value;
  return Number.isSafeInteger(Number(value.value)) ? Number(value.value) : value.value;
}

function convertRoot(
  root: unknown,
  origin: string,
  convertNumber: (number: number | bigint) => Value,
): Layer {
  const path: (string | number)[] = [];
  const invalid = (problem: string): KubewrightError =>
    new KubewrightError(
      "INVALID_VALUES",
      `${origin}${path.length > 0 ? `: ${formatFieldPath(path)}` : ""} ${problem}.`,
    );
  const convertAt = (step: string | number, data: unknown): Value => {
    if (path.push(step) > MAX_VALUES_DEPTH) {
      throw new KubewrightError(
        "LIMIT_EXCEEDED",
        `${origin}: ${formatFieldPath(path.slice(0, 1))} contains itself, or is nested over ` +
          `${MAX_VALUES_DEPTH} deep, which is the limit. Flatten it.`,
      );
    }
    const value = convert(data);
    path.pop();
    return value;
  };
  const convert = (data: unknown): Value => {
    if (typeof data === "string") return encodeText(data);
    if (typeof data === "boolean") return data;
    if (data === null || data === undefined) return null;
    if (typeof data === "bigint") return convertNumber(data);
    if (typeof data === "number") {
      if (!Number.isFinite(data)) throw invalid("is not a finite number. Use one, or a string");
      return convertNumber(data);
    }
    if (Array.isArray(data)) return Array.from(data, (item, index) => convertAt(index, item));
    if (data instanceof Date && !Number.isNaN(data.getTime())) return data.toISOString();
    if (!isRecord(data) || Object.prototype.toString.call(data) !== "[object Object]") {
      throw invalid("is not plain data. Use objects, arrays, strings, numbers, booleans and null");
    }
    const dict: Dict = new Map();
    for (const key of Object.keys(data)) {
      if (data[key] !== undefined) dict.set(encodeText(key), convertAt(key, data[key]));
    }
    return dict;
  };
  const layer = convert(root ?? {});
  if (!isDict(layer)) throw invalid("must be a map of keys to values");
  return layer;
}
