import { types } from "node:util";
import { Output, output } from "@pulumi/pulumi";
import { KubewrightError } from "../../core/internal.js";
import { type FieldPath, formatFieldPath, MAX_DEPTH } from "../../manifest/internal.js";

/** The option with every Promise and Output in it resolved. */
export function resolveOption(given: unknown, path: FieldPath): Output<unknown> {
  return output<unknown>(toPlain(given, path));
}

/** Pulumi would turn a Date or a Map into `{}`, and drop a function, without a word. */
function toPlain(value: unknown, path: FieldPath): unknown {
  if (path.length > MAX_DEPTH) {
    throw refusal(path.slice(0, 1), `contains itself, or is nested over ${MAX_DEPTH} deep`);
  }
  if (Output.isInstance(value)) return value.apply((inner) => toPlain(inner, path));
  if (types.isPromise(value)) return value.then((inner) => toPlain(inner, path));
  if (types.isDate(value)) return value.toISOString();
  if (Array.isArray(value)) return value.map((item, index) => toPlain(item, [...path, index]));
  const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (type === "Object") {
    const entries = Object.entries(value as object);
    return Object.fromEntries(entries.map(([key, field]) => [key, toPlain(field, [...path, key])]));
  }
  if (typeof value === "number" && !Number.isFinite(value)) throw refusal(path, `is ${value}`);
  if (["String", "Number", "Boolean", "BigInt", "Null", "Undefined"].includes(type)) return value;
  throw refusal(path, `is of type ${type}`);
}

function refusal(path: FieldPath, problem: string): KubewrightError {
  return new KubewrightError(
    "INVALID_OPTION",
    `${formatFieldPath(path)} ${problem}, which Pulumi cannot store. Give plain data.`,
  );
}
