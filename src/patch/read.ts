import { isEmpty, isRecord, type KubeObject, type SourceLocation } from "../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  formatFieldPath,
  parseDocuments,
  parseJson,
  YamlError,
  type YamlOptions,
} from "../manifest/internal.js";
import { patchError } from "./error.js";

/** A value, with the place where each of its fields was written. */
export interface Located<T> {
  readonly value: T;
  locate(path: FieldPath): SourceLocation;
}

export type MergePatch = Located<KubeObject>;

export interface JsonPatch extends Located<readonly unknown[]> {
  readonly type: "json";
}

/** An empty patch is a merge patch with no documents. */
export type ParsedPatch =
  JsonPatch | { readonly type: "merge"; readonly documents: readonly MergePatch[] };

type Locate = (line: number) => SourceLocation;

/** Reads a kustomization's patch, and refuses what kustomize refuses. */
export function readPatch(text: string, locate: Locate): ParsedPatch {
  if (/^\ufeff?\[/.test(text) && !isJson(text.trim())) {
    throw patchError('a patch that starts with "[" must be valid JSON', locate(1));
  }
  const patch = parsePatch(text, locate);
  if (patch.type === "merge") patch.documents.forEach(requireName);
  return patch;
}

/** A list is a JSON patch, and each map is a merge patch. */
export function parsePatch(text: string, locate: Locate): ParsedPatch {
  const documents = documentsOf(text, locate, { dialect: "kustomize" });
  if (!Array.isArray(documents[0]?.value)) return patchOf(documents);
  // kustomize reads operations as kubectl would, so `yes` is true here and text in a merge patch.
  return patchOf(documentsOf(text, locate, { dialect: "kubectl" }));
}

export function patchOf(documents: readonly Located<unknown>[]): ParsedPatch {
  const [first, second] = documents;
  if (!first || !Array.isArray(first.value)) {
    return { type: "merge", documents: documents.flatMap(mergePatchesOf) };
  }
  if (second) {
    const message = "kustomize would ignore this document; put all operations into one list";
    throw patchError(message, second.locate([]));
  }
  return { ...first, type: "json", value: first.value };
}

function documentsOf(text: string, locate: Locate, options: YamlOptions): Located<unknown>[] {
  return parseDocuments(text, options).flatMap((document) => {
    if (document instanceof YamlError) throw patchError(document.message, locate(document.line));
    const { value } = document;
    if (typeof value === "object" && isEmpty(value)) return [];
    return [{ value, locate: (path: FieldPath) => locate(document.lineOf(path)) }];
  });
}

function mergePatchesOf(document: Located<unknown>): MergePatch[] {
  const { value } = document;
  if (!isRecord(value)) {
    throw patchError(
      "a patch must be a map to merge, or one list of operations",
      document.locate([]),
    );
  }
  if (typeof value.kind === "string" && value.kind.endsWith("List") && "items" in value) {
    const items: unknown = value.items ?? [];
    if (!Array.isArray(items)) throw patchError("items must be a list", document.locate(["items"]));
    return items.flatMap((item: unknown, index) =>
      mergePatchesOf({ value: item, locate: (path) => document.locate(["items", index, ...path]) }),
    );
  }
  const gap = emptyEntryIn(value);
  if (gap) throw patchError(`${formatFieldPath(gap)} is empty; remove it`, document.locate(gap));
  return [document as MergePatch];
}

function emptyEntryIn(value: unknown): FieldPath | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  const isList = Array.isArray(value);
  for (const [key, field] of Object.entries(value)) {
    const rest = isList && field === null ? [] : emptyEntryIn(field);
    if (rest) return [isList ? Number(key) : key, ...rest];
  }
  return undefined;
}

export function requireName(patch: MergePatch): void {
  const isList = String(fieldAt(patch.value, ["kind"])).endsWith("List");
  for (const path of isList ? [] : [["kind"], ["metadata", "name"]]) {
    if ((fieldAt(patch.value, path) ?? "") !== "") continue;
    throw patchError(`a merge patch needs ${formatFieldPath(path)}`, patch.locate(path));
  }
}

function isJson(text: string): boolean {
  try {
    parseJson(text);
    return true;
  } catch {
    return false;
  }
}
