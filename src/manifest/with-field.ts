import { isRecord } from "../core/object.js";
import { fieldAt, type FieldPath } from "./field-path.js";

/** A copy with one field set, or removed if `value` is undefined. It shares all the rest. */
export function withField<T>(root: T, path: FieldPath, value: unknown): T {
  const [step, ...rest] = path;
  if (step === undefined) return value as T;
  if (value === undefined && fieldAt(root, path) === undefined) return root;
  const child = withField(fieldAt(root, [step]), rest, value);
  if (Array.isArray(root)) return root.with(Number(step), child) as T;
  const copy = { ...(isRecord(root) && root), [step]: child };
  if (child === undefined) Reflect.deleteProperty(copy, step);
  return copy as T;
}
