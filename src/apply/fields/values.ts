import { isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, groupKind, withField } from "../../manifest/internal.js";
import { CRD } from "../order.js";

const TEXT_MAPS =
  /^(data|binaryData|stringData|labels|annotations|matchLabels|selector|nodeSelector|parameters)$/;

/** Whether a field of this name maps keys of the user's own to text, so that it has no defaults. */
export function isTextMap(name: string | number | undefined): boolean {
  return typeof name === "string" && TEXT_MAPS.test(name);
}

/** A line break in base64, which scaffolding puts where a `caBundle` is to be injected. */
const PLACEHOLDER = "Cg==";

/** `null`, `""`, `[]`, `{}` or that placeholder. Zero and `false` say something. */
export function isBlank(value: unknown): boolean {
  if (typeof value === "object") return Object.keys(value ?? {}).length === 0;
  return value === "" || value === PLACEHOLDER;
}

/** The paths to the manifest's blank values, other than the items of lists. */
export function blankFields(manifest: KubeObject): FieldPath[] {
  const paths: FieldPath[] = [];
  const trail: (string | number)[] = [];
  const visit = (step: string | number, value: unknown): void => {
    trail.push(step);
    if (isBlank(value)) {
      if (typeof step === "string") paths.push([...trail]);
    } else if (Array.isArray(value))
      for (const [index, item] of value.entries()) visit(index, item);
    else if (isRecord(value)) for (const key of Object.keys(value)) visit(key, value[key]);
    trail.pop();
  };
  // A CRD's schemas are large, and are stored as they are.
  const isCrd = groupKind(manifest) === CRD;
  const searched = isCrd ? withField(manifest, ["spec", "versions"], undefined) : manifest;
  for (const key of Object.keys(searched)) visit(key, searched[key]);
  return paths;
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
