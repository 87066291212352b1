import { isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, withField } from "../../manifest/internal.js";
import { counterpart } from "./counterpart.js";
import { holdingsOf } from "./holdings.js";
import { type FieldSet, holdOn } from "./managed-fields.js";
import { blankFields, isBlank } from "./values.js";

/**
 * The maps and lists of `live` that hold only our entries, and that `desired` states as empty. An
 * apply leaves null in their place, and only the next one writes `{}` or `[]`.
 */
export function emptiedPaths(
  desired: KubeObject,
  live: KubeObject,
  fieldManager: string,
): FieldPath[] {
  return blankFields(desired).flatMap((path) => {
    const inLive = counterpart(desired, live, path);
    const value = inLive && fieldAt(live, inLive);
    if (!inLive || !fieldAt(desired, path) || isBlank(value)) return [];
    if (!isRecord(value) && !Array.isArray(value)) return [];
    const steps = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
    const { ours, others } = holdingsOf(live, fieldManager);
    const holds = (by: FieldSet): boolean =>
      steps.some((step) => holdOn(by, live, [...inLive, step]) === "direct");
    return holds(ours) && !holds(others) ? [inLive] : [];
  });
}

/** The merge patch that empties them. */
export function emptyingPatch(live: KubeObject, paths: readonly FieldPath[]): object {
  return paths.reduce((patch: object, path) => {
    const value = fieldAt(live, path);
    const listAt = path.findIndex((step) => typeof step === "number");
    if (listAt < 0) {
      const nulls = Object.keys(value ?? {}).map((key) => [key, null]);
      return withField(patch, path, Array.isArray(value) ? [] : Object.fromEntries(nulls));
    }
    // A merge patch replaces a list whole.
    const list = path.slice(0, listAt);
    const items = fieldAt(patch, list) ?? fieldAt(live, list);
    const empty = Array.isArray(value) ? [] : {};
    return withField(patch, list, withField(items, path.slice(listAt), empty));
  }, {});
}
