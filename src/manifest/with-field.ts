import { isRecord } from "../core/internal.js";
import { fieldAt, type FieldPath } from "./field-path.js";

/** `root` with one field set, or removed if `value` is undefined. Only what changes is copied. */
export function withField<T>(root: T, path: FieldPath, value: unknown): T {
  if (fieldAt(root, path) === value) return root;
  const [step, ...rest] = path;
  if (step === undefined) return value as T;
  const child = withField(fieldAt(root, [step]), rest, value);
  if (Array.isArray(root)) return root.with(Number(step), child) as T;
  const copy = { ...(isRecord(root) && root), [step]: child };
  if (child === undefined) Reflect.deleteProperty(copy, step);
  return copy as T;
}
