import { isRecord } from "../../core/object.js";
import { fieldAt, type FieldPath } from "../../manifest/field-path.js";
import { withField } from "../../manifest/with-field.js";

const TEXT_MAPS =
  /^(data|binaryData|stringData|labels|annotations|matchLabels|selector|nodeSelector|parameters)$/;

/** Whether a field of this name maps keys of the user's own to text, so that it has no defaults. */
export function isTextMap(name: string | number | undefined): boolean {
  return typeof name === "string" && TEXT_MAPS.test(name);
}

/** `null`, `""`, `[]` or `{}`. Zero and `false` say something. */
export function isBlank(value: unknown): boolean {
  return value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

/** The paths to the blank values in `root`. */
export function blankPaths(root: unknown, path: FieldPath = []): FieldPath[] {
  if (isBlank(root)) return [path];
  if (Array.isArray(root)) return root.flatMap((item, index) => blankPaths(item, [...path, index]));
  if (!isRecord(root)) return [];
  return Object.keys(root).flatMap((key) => blankPaths(root[key], [...path, key]));
}

/** `root` without the fields, and without a map that held nothing else. */
export function withoutPaths<T>(root: T, paths: readonly FieldPath[]): T {
  return paths.reduce((rest, path) => {
    if (fieldAt(rest, path) === undefined) return rest;
    const parent = path.slice(0, -1);
    const without = withField(rest, path, undefined);
    const isHollow = isTextMap(parent.at(-1)) && isBlank(fieldAt(without, parent));
    return isHollow ? withField(without, parent, undefined) : without;
  }, root);
}
