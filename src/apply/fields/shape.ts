// What can be told of an object's fields without its schema.
import { isRecord, type KindRef, type KubeObject } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import {
  fieldAt,
  type FieldPath,
  groupKind,
  groupOf,
  withField,
  withFields,
} from "../../manifest/internal.js";
import { CRD } from "../order.js";

export function isCustom(kind: KindRef): boolean {
  return !isBuiltInGroup(groupOf(kind.apiVersion));
}

const POD_SPEC_PATHS: readonly FieldPath[] = [
  ["spec", "template", "spec"],
  ["spec", "jobTemplate", "spec", "template", "spec"],
  ["template", "spec"],
];

/** Where a built-in kind has the spec of its pods. */
export function podSpecPath(object: KubeObject): FieldPath | undefined {
  if (isCustom(object)) return undefined;
  if (object.kind === "Pod") return ["spec"];
  return POD_SPEC_PATHS.find((path) => isRecord(fieldAt(object, path)));
}

const TEXT_MAPS =
  /^(data|binaryData|stringData|labels|annotations|matchLabels|selector|nodeSelector|parameters)$/;

/** Whether a field of this name maps keys of the user's own to text, so that it has no defaults. */
export function isTextMap(name: string | number | undefined): boolean {
  return typeof name === "string" && TEXT_MAPS.test(name);
}

/** A line break in base64, which scaffolding puts where a `caBundle` is to be injected. */
const PLACEHOLDER = "Cg==";

/** `null`, `""`, `[]`, `{}` or that placeholder. Zero and `false` are not blank. */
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

/** One field, by its path in the manifest and in the live object. */
export interface Field {
  readonly inManifest: FieldPath;
  readonly inLive: FieldPath;
}

/** Those of the manifest's fields that have a value in the live object. */
export function liveFields(manifest: KubeObject, live: KubeObject, paths: FieldPath[]): Field[] {
  return paths.flatMap((inManifest) => {
    const inLive = counterpart(manifest, live, inManifest);
    return inLive && fieldAt(live, inLive) !== undefined ? { inManifest, inLive } : [];
  });
}

/** `root` without the fields, and without a map that held nothing else. */
export function withoutPaths<T>(root: T, paths: readonly FieldPath[]): T {
  const removal = (path: FieldPath): [FieldPath, undefined] => [path, undefined];
  const present = paths.filter((path) => fieldAt(root, path) !== undefined);
  const without = withFields(root, present.map(removal));
  const parents = present.map((path) => path.slice(0, -1));
  const hollow = [...new Map(parents.map((path) => [JSON.stringify(path), path])).values()].filter(
    (parent) => isTextMap(parent.at(-1)) && isBlank(fieldAt(without, parent)),
  );
  return withFields(without, hollow.map(removal));
}

/** What tells the items of a list apart, in the order in which it is tried. */
const ITEM_KEYS = ["mountPath", "name", "containerPort", "port"];

/** The same place in another form of the object, where list items may have moved. */
export function counterpart(from: unknown, to: unknown, path: FieldPath): FieldPath | undefined {
  const [step, ...rest] = path;
  if (step === undefined) return [];
  const child = fieldAt(from, [step]);
  let otherStep = step;
  if (typeof step === "number") {
    if (!Array.isArray(to)) return undefined;
    const key = ITEM_KEYS.find((name) => fieldAt(child, [name]));
    const isSame = (item: unknown): boolean =>
      key === undefined || fieldAt(item, [key]) === fieldAt(child, [key]);
    if (!isSame(to[step])) otherStep = to.findIndex(isSame);
    if (!(otherStep in to)) return undefined;
  }
  const below = counterpart(child, fieldAt(to, [otherStep]), rest);
  return below && [otherStep, ...below];
}
