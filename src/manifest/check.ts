import { isRecord } from "../core/object.js";
import { type FieldPath, formatFieldPath } from "./field-path.js";

/** Something wrong with one field. The message names types, never values. */
export interface Flaw {
  readonly path: FieldPath;
  readonly message: string;
}

const API_VERSION = /^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/i;
const KIND = /^[a-z][a-z\d-]*$/i;
/** The server's rule for every kind. Stricter ones differ by kind, and are left to it. */
const BREAKS_URL_PATH = /^\.\.?$|[/%]|\p{Surrogate}/u;

/** What keeps an object from being named in a request. */
export function identityFlaws({ apiVersion, kind, metadata }: Record<string, unknown>): Flaw[] {
  const flaws = [
    ...textFlaws(["apiVersion"], apiVersion, (text) =>
      API_VERSION.test(text) ? undefined : "must look like v1 or apps/v1",
    ),
    ...textFlaws(["kind"], kind, (text) =>
      KIND.test(text) ? undefined : "must be one word, such as ConfigMap",
    ),
  ];
  const fields = metadata ?? {};
  if (!isRecord(fields)) return [...flaws, wrongType(["metadata"], "a map", fields)];
  const { name, generateName, namespace } = fields;
  if (isBlank(name) && !isBlank(generateName)) {
    const reason = "cannot be applied, since a later run could not find the object";
    flaws.push(flaw(["metadata", "generateName"], `${reason}; set metadata.name`));
  } else {
    flaws.push(...textFlaws(["metadata", "name"], name, segmentRule));
  }
  if (!isBlank(namespace)) {
    flaws.push(...textFlaws(["metadata", "namespace"], namespace, segmentRule));
  }
  return flaws;
}

/** Wrong types in the fields that we read, or that the server would quote in its refusal. */
export function contentFlaws(object: Record<string, unknown>, isSecret: boolean): Flaw[] {
  const metadata = isRecord(object.metadata) ? object.metadata : {};
  return [
    ...["labels", "annotations"].flatMap((key) => textMapFlaws(["metadata", key], metadata[key])),
    ...listFlaws(["metadata", "finalizers"], metadata.finalizers, "a string"),
    ...listFlaws(["metadata", "ownerReferences"], metadata.ownerReferences, "a map"),
    ...(isSecret ? ["data", "stringData"] : []).flatMap((key) => textMapFlaws([key], object[key])),
  ];
}

function segmentRule(text: string): string | undefined {
  return BREAKS_URL_PATH.test(text)
    ? 'must be valid text without "/" or "%", and not "." or ".."'
    : undefined;
}

function textFlaws(
  path: FieldPath,
  value: unknown,
  rule: (text: string) => string | undefined,
): Flaw[] {
  if (isBlank(value)) return [flaw(path, "is missing")];
  if (typeof value !== "string") return [wrongType(path, "a string", value)];
  const broken = rule(value);
  return broken === undefined ? [] : [flaw(path, broken)];
}

/** Null passes, for the map and in it: templates leave it behind, and the server accepts it. */
function textMapFlaws(path: FieldPath, map: unknown): Flaw[] {
  if (map === undefined || map === null) return [];
  if (!isRecord(map)) return [wrongType(path, "a map", map)];
  return Object.entries(map)
    .filter(([, value]) => value !== null && typeof value !== "string")
    .map(([key, value]) => wrongType([...path, key], "a string", value));
}

function listFlaws(path: FieldPath, list: unknown, itemType: string): Flaw[] {
  if (list === undefined || list === null) return [];
  if (!Array.isArray(list)) return [wrongType(path, "a list", list)];
  return list.flatMap((item, index) =>
    typeOf(item) === itemType ? [] : [wrongType([...path, index], itemType, item)],
  );
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

export function wrongType(path: FieldPath, expected: string, value: unknown): Flaw {
  const advice = expected === "a string" && typeof value !== "object" ? "; quote it" : "";
  return flaw(path, `must be ${expected}, not ${typeOf(value)}${advice}`);
}

export function flaw(path: FieldPath, predicate: string): Flaw {
  return { path, message: `${formatFieldPath(path) || "a manifest"} ${predicate}` };
}

function typeOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}
