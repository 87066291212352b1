import {
  asRecord,
  isEmpty,
  isRecord,
  type KubeObject,
  type ObjectRef,
  printable,
  type SourceLocation,
} from "../core/internal.js";
import {
  type AliasBudget,
  fieldAt,
  type FieldPath,
  formatFieldPath,
  parseDocuments,
  parseJson,
  setField,
  setStyle,
  spellingOf,
  type YamlDocument,
  YamlError,
  type YamlOptions,
} from "../manifest/internal.js";
import { patchError } from "./error.js";

/** A value, with the place where each of its fields was written. */
export interface Located<T> {
  readonly value: T;
  locate(path: FieldPath): SourceLocation;
}

export interface MergePatch extends Located<KubeObject> {
  /** Keys that a map has twice. They fail unless that map is merged into one of the object. */
  readonly repeats?: readonly Repeat[];
}

interface Repeat {
  readonly map: object;
  readonly problem: string;
  readonly source: SourceLocation;
}

export interface JsonPatch extends Located<readonly unknown[]> {
  readonly type: "json";
}

/** An empty patch is a merge patch with no documents. */
export type ParsedPatch =
  JsonPatch | { readonly type: "merge"; readonly documents: readonly MergePatch[] };

type Locate = (line: number) => SourceLocation;

/** Hears of a part that kustomize ignores or garbles. If it returns, kustomize is followed. */
type OnFlaw = (problem: string, source: SourceLocation) => void;

/** Reads a kustomization's patch, and refuses what kustomize refuses. */
export function readPatch(
  text: string,
  locate: Locate,
  aliases: AliasBudget,
  onFlaw: OnFlaw,
): ParsedPatch {
  if (/^\ufeff?\[/.test(text) && !isJson(text.trim())) {
    throw patchError('a patch that starts with "[" must be valid JSON', locate(1));
  }
  const patch = parsePatch(text, locate, aliases, onFlaw);
  if (patch.type === "merge") patch.documents.forEach(requireName);
  return patch;
}

/** A list is a JSON patch, and each map is a merge patch. */
export function parsePatch(
  text: string,
  locate: Locate,
  aliases: AliasBudget,
  onFlaw: OnFlaw = refuse,
): ParsedPatch {
  const located = (document: YamlDocument): Located<unknown> => ({
    value: document.value,
    locate: (path) => locate(document.lineOf(path)),
  });
  const documents = documentsOf(text, locate, { dialect: "kustomize", aliases }).filter(hasContent);
  if (!Array.isArray(documents[0]?.value)) {
    const patches = documents.flatMap((document) => {
      const repeats = keepFirstValues(document, locate);
      for (const { problem, source } of repeats) onFlaw(problem, source);
      return mergePatchesOf(located(document), onFlaw).map((patch) => ({ ...patch, repeats }));
    });
    return { type: "merge", documents: patches };
  }
  // kustomize reads operations as kubectl would, so `yes` is true here and text in a merge patch.
  const [first, ...rest] = documentsOf(text, locate, { aliases });
  const unread = rest.find(hasContent);
  if (unread) {
    const problem = "kustomize ignores this document; put all operations into the first";
    onFlaw(problem, locate(unread.lineOf([])));
  }
  if (!first || !Array.isArray(first.value)) return { type: "merge", documents: [] };
  return { ...located(first), type: "json", value: first.value };
}

/** A patch that was given as data. */
export function patchOf(patch: Located<unknown>): ParsedPatch {
  if (isEmpty(patch.value)) return { type: "merge", documents: [] };
  if (Array.isArray(patch.value)) return { ...patch, type: "json", value: patch.value };
  return { type: "merge", documents: mergePatchesOf(patch, refuse) };
}

function refuse(problem: string, source: SourceLocation): never {
  throw patchError(problem, source);
}

function documentsOf(text: string, locate: Locate, options: YamlOptions): YamlDocument[] {
  return parseDocuments(text, options).map((document) =>
    document instanceof YamlError ? refuse(document.message, locate(document.line)) : document,
  );
}

function hasContent({ value }: YamlDocument): boolean {
  return typeof value !== "object" || !isEmpty(value);
}

/** A merge sees the first value of a repeated key, but the last of a label or an annotation. */
function keepFirstValues({ value, warnings }: YamlDocument, locate: Locate): Repeat[] {
  const pairs = ["labels", "annotations"].map((key) => fieldAt(value, ["metadata", key]));
  const repeated = warnings.filter(({ map }) => !pairs.includes(map));
  for (const { map, key, earlier } of repeated.toReversed()) {
    setField(map as Record<string, unknown>, key, earlier.value);
    setStyle(map, key, earlier.style);
  }
  return repeated.map(({ map, key, line }) => ({
    map,
    problem: `the key "${printable(key)}" is repeated, and this value would be lost; join the two`,
    source: locate(line),
  }));
}

function mergePatchesOf(document: Located<unknown>, onFlaw: OnFlaw): MergePatch[] {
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
      mergePatchesOf(
        { value: item, locate: (path) => document.locate(["items", index, ...path]) },
        onFlaw,
      ),
    );
  }
  const gap = emptyEntryIn(value);
  if (gap) onFlaw(`${formatFieldPath(gap)} is empty; remove it`, document.locate(gap));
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
  const { kind, name } = idOfPatch(patch);
  if (kind.endsWith("List") || (kind && name)) return;
  const path = kind ? ["metadata", "name"] : ["kind"];
  throw patchError(`a merge patch needs ${formatFieldPath(path)}`, patch.locate(path));
}

/** The object that a patch names. Its fields may be missing or of any type, and are read as text. */
export function idOfPatch({ value }: MergePatch): ObjectRef {
  const metadata = asRecord(value.metadata);
  const textOf = (map: Record<string, unknown>, key: string): string =>
    map[key] === null ? "" : spellingOf(map, key);
  const namespace = textOf(metadata, "namespace");
  return {
    apiVersion: textOf(value, "apiVersion"),
    kind: textOf(value, "kind"),
    name: textOf(metadata, "name"),
    ...(namespace && { namespace }),
  };
}

function isJson(text: string): boolean {
  try {
    parseJson(text);
    return true;
  } catch {
    return false;
  }
}
