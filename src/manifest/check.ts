import { asRecord, isRecord } from "../core/internal.js";
import { type FieldPath, formatFieldPath } from "./field-path.js";

/** Something wrong with one field. The message names types, never values. */
export interface Flaw {
  readonly path: FieldPath;
  readonly message: string;
}

interface TextRule {
  readonly pattern: RegExp;
  readonly demand: string;
}

const API_VERSION: TextRule = {
  pattern: /^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/i,
  demand: "must look like v1 or apps/v1",
};
const KIND: TextRule = {
  pattern: /^[a-z][a-z\d-]*$/i,
  demand: "must be one word, such as ConfigMap",
};
/** The server's rule for every kind. Stricter ones differ by kind, and are left to it. */
const PATH_SEGMENT: TextRule = {
  pattern: /^(?!\.\.?$|.*?[/%\ud800-\udfff])/su,
  demand: 'must be valid text without "/" or "%", and not "." or ".."',
};
const GENERATED_NAME =
  "cannot be applied, since a later run could not find the object; set metadata.name";

/** What keeps an object from being named in a request. */
export function identityFlaws({ apiVersion, kind, metadata }: Record<string, unknown>): Flaw[] {
  return textFlaws(["apiVersion"], apiVersion, API_VERSION).concat(
    textFlaws(["kind"], kind, KIND),
    nameFlaws(metadata ?? {}),
  );
}

function nameFlaws(metadata: unknown): Flaw[] {
  if (!isRecord(metadata)) return [wrongType(["metadata"], "a map", metadata)];
  const { name, generateName, namespace } = metadata;
  const flaws =
    isBlank(name) && !isBlank(generateName)
      ? [flaw(["metadata", "generateName"], GENERATED_NAME)]
      : textFlaws(["metadata", "name"], name, PATH_SEGMENT);
  if (isBlank(namespace)) return flaws;
  return flaws.concat(textFlaws(["metadata", "namespace"], namespace, PATH_SEGMENT));
}

/** Wrong types in the fields that we read, or that the server would quote in its refusal. */
export function contentFlaws(object: Record<string, unknown>, isSecret: boolean): Flaw[] {
  const metadata = asRecord(object.metadata);
  return textMapFlaws(["metadata", "labels"], metadata.labels).concat(
    textMapFlaws(["metadata", "annotations"], metadata.annotations),
    listFlaws(["metadata", "finalizers"], metadata.finalizers, "a string"),
    listFlaws(["metadata", "ownerReferences"], metadata.ownerReferences, "a map"),
    isSecret ? ["data", "stringData"].flatMap((key) => textMapFlaws([key], object[key])) : [],
  );
}

function textFlaws(path: FieldPath, value: unknown, { pattern, demand }: TextRule): Flaw[] {
  if (isBlank(value)) return [flaw(path, "is missing")];
  if (typeof value !== "string") return [wrongType(path, "a string", value)];
  return pattern.test(value) ? [] : [flaw(path, demand)];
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

export const KUSTOMIZE_ADVICE = 'build it with buildKustomization, from "kubewright/kustomize"';

/** Whether a document is Kustomize's own, which no cluster serves. Its `apiVersion` is optional. */
export function isKustomization({ apiVersion, kind }: Record<string, unknown>): boolean {
  if (apiVersion === undefined) return kind === "Kustomization";
  return typeof apiVersion === "string" && apiVersion.startsWith("kustomize.config.k8s.io/");
}

/** How SOPS writes each value that it encrypts. */
const CIPHERTEXT = /^ENC\[AES256_GCM,data:[^,]*,iv:[^,]+,tag:[^,]+,type:\w+\]$/;

/** What to say after naming the document or its file. */
export const ENCRYPTED =
  "is encrypted with SOPS, and its ciphertext would be used as the values; " +
  "read the whole file, as SOPS wrote it, with the option decrypt";

/** Whether a parsed document is a SOPS file, or holds values that were cut out of one. */
export function isEncrypted(document: unknown): boolean {
  return hasSopsMetadata(document) || holdsCiphertext(document);
}

/** A chart may well have a value named `sops`, but only SOPS writes a `mac` under it. */
export function hasSopsMetadata(value: unknown): boolean {
  return isRecord(value) && isRecord(value.sops) && typeof value.sops.mac === "string";
}

/** A whole SOPS document further down is left alone: it is there for an operator to decrypt. */
function holdsCiphertext(value: unknown): boolean {
  if (typeof value === "string") return CIPHERTEXT.test(value);
  if (typeof value !== "object" || value === null || hasSopsMetadata(value)) return false;
  return Object.values(value).some(holdsCiphertext);
}
