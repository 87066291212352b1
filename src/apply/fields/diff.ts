import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../core/internal.js";
import { fieldAt, type FieldPath } from "../../manifest/internal.js";

/** Where two values differ: key by key in maps, and item by item in lists of equal length. */
export function differingPaths(before: unknown, after: unknown): FieldPath[] {
  const paths: FieldPath[] = [];
  const visit = (a: unknown, b: unknown, path: FieldPath): void => {
    if (isDeepStrictEqual(a, b)) return;
    const steps = stepsInto(a, b);
    if (steps.length === 0) paths.push(path);
    for (const step of steps) visit(fieldAt(a, [step]), fieldAt(b, [step]), [...path, step]);
  };
  visit(before, after, []);
  return paths;
}

function stepsInto(a: unknown = {}, b: unknown = {}): (string | number)[] {
  if (isRecord(a) && isRecord(b)) return Object.keys({ ...a, ...b }).sort();
  return Array.isArray(a) && Array.isArray(b) && a.length === b.length ? [...a.keys()] : [];
}
