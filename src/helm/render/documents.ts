import { isUtf8 } from "node:buffer";
import { isRecord, type KubeObject, KubewrightError, printable } from "../../core/internal.js";
import {
  AliasBudget,
  countLineBreaks,
  eachDocument,
  fieldAt,
  formatSource,
  isList,
  itemsOfList,
  setOrigin,
  YamlError,
  type YamlWarning,
} from "../../manifest/internal.js";
import { toBuffer } from "../template/bytes.js";
import { objectText } from "./object-text.js";
import { OutputBudget } from "./output-budget.js";

/** One piece of a template's output, as Helm cuts and records it. */
export interface RenderedDocument {
  readonly path: string;
  readonly text: string;
  /** The top-level map, which decides the order and makes a hook. Absent for only comments. */
  readonly head: Record<string, unknown> | undefined;
  /** With lists flattened. */
  readonly objects: readonly KubeObject[];
}

/** A key that one map has twice. Its last value is used. */
export interface RepeatedKey {
  readonly source: { readonly file: string; readonly line: number };
  readonly message: string;
  /** The map is two objects that were run together, of which the first is lost. */
  readonly hidesObject: boolean;
}

const SEPARATOR = /---(?<=(?:^|\n)---)[\t\n\f\r ]*/g;

/** What the texts of one reading share. */
export interface Reading {
  /** Absent for stored text, since whoever rendered it has given its warnings. */
  readonly onRepeat?: (repeat: RepeatedKey) => void;
  readonly aliases?: AliasBudget;
  readonly budget?: OutputBudget;
}

export function newReading(onRepeat?: Reading["onRepeat"]): Reading {
  return { ...(onRepeat && { onRepeat }), aliases: new AliasBudget(), budget: new OutputBudget() };
}

/** Parses each document only when it is asked for, so that the caller can give way. */
export function* splitDocuments(
  path: string,
  output: string,
  reading: Reading,
): Generator<RenderedDocument> {
  reading.budget?.admitText(outputName(path), output);
  let [line, counted] = [1, 0];
  for (const { text, offset } of cut(output)) {
    line += countLineBreaks(output.slice(counted, offset));
    counted = offset;
    const heads = [...readMaps(`${text}\n`, outputName(path), line, reading)];
    if (heads.length === 0) reading.budget?.admitDocument(outputName(path), null);
    yield { path, text, head: heads[0], objects: heads.flatMap(objectsIn) };
  }
}

/** The text that a release record stores as its `manifest`. */
export function joinManifest(
  documents: readonly Pick<RenderedDocument, "path" | "text">[],
): string {
  return documents.map(({ path, text }) => `---\n# Source: ${path}\n${text}\n`).join("");
}

/**
 * The documents with `objects` in place of theirs, one for one, where undefined removes one. A
 * document keeps its bytes unless one of its objects was replaced.
 */
export function withObjects(
  documents: readonly RenderedDocument[],
  objects: readonly (KubeObject | undefined)[],
): RenderedDocument[] {
  let used = 0;
  return documents.flatMap((document) => {
    const items = objects.slice(used, (used += document.objects.length));
    if (items.every((object, index) => object === document.objects[index])) return document;
    const left = items.filter((object) => object !== undefined);
    return left.length > 0 ? documentOf(document.path, left, document.head) : [];
  });
}

/** A List keeps its `head`, whose annotations may make it a hook. */
export function documentOf(
  path: string,
  objects: readonly KubeObject[],
  head?: Record<string, unknown>,
): RenderedDocument {
  const whole = head && isList(head) ? { ...head, items: objects } : asOneDocument(objects);
  return { path, text: objectText(whole), head: whole, objects };
}

export function asOneDocument<T>(items: readonly T[]): T | Record<string, unknown> | undefined {
  return items.length === 1 ? items[0] : { apiVersion: "v1", kind: "List", items };
}

/** What errors call the output of a template. */
export function outputName(path: string): string {
  return `${path} (rendered)`;
}

/** The objects in a file of `crds/`, parsed as they are asked for. */
export function* eachObject(path: string, text: string, reading: Reading): Generator<KubeObject> {
  reading.budget?.admitText(path, text);
  for (const map of readMaps(text.endsWith("\n") ? text : `${text}\n`, path, 1, reading)) {
    yield* objectsIn(map);
  }
}

/** The objects of one stored document. */
export function readObjects(path: string, text: string): KubeObject[] {
  return [...eachObject(path, text, {})];
}

/** Refuses a byte that is not UTF-8, which would otherwise reach the cluster as U+FFFD. */
export function decodeYaml(data: Buffer, file: string): string {
  if (isUtf8(data)) return data.toString();
  const lines = data.toString("latin1").split("\n");
  const source = { file, line: 1 + lines.findIndex((line) => !isUtf8(toBuffer(line))) };
  throw new KubewrightError(
    "RENDER_FAILED",
    `${formatSource(source)}: this is not valid UTF-8. Binary data must go through b64enc.`,
    { source },
  );
}

interface Piece {
  readonly text: string;
  readonly offset: number;
}

/** Helm cuts at any line that starts with `---`. Only the last piece keeps its trailing space. */
function* cut(output: string): Generator<Piece> {
  const pieceAt = (start: number, piece: string): Piece[] => {
    const text = piece.trimStart();
    return text === "" ? [] : [{ text, offset: start + piece.length - text.length }];
  };
  const body = output.trimStart();
  const lead = output.length - body.length;
  let start = 0;
  for (const { 0: separator, index } of body.matchAll(SEPARATOR)) {
    // A separator takes the line break after it, and so hides one that follows directly.
    if (index === start && index > 0) continue;
    yield* pieceAt(lead + start, body.slice(start, index).trimEnd());
    start = index + separator.length;
  }
  yield* pieceAt(lead + start, body.slice(start));
}

function* readMaps(
  text: string,
  file: string,
  firstLine: number,
  { onRepeat, aliases, budget }: Reading,
): Generator<Record<string, unknown>> {
  const at = (line: number): { file: string; line: number } => ({
    file,
    line: firstLine + line - 1,
  });
  const failure = (line: number, problem: string): KubewrightError =>
    new KubewrightError(
      "RENDER_FAILED",
      `${formatSource(at(line))}: ${printable(problem)}. Check that file and the values it uses.`,
      { source: at(line) },
    );
  for (const document of eachDocument(text, { aliases })) {
    if (document instanceof YamlError) {
      throw failure(document.line, `this is not valid YAML: ${document.message}`);
    }
    const { value } = document;
    if (value === null) continue;
    budget?.admitDocument(file, value);
    if (!isRecord(value)) throw failure(document.lineOf([]), "a document must be a map");
    const joined = joinedMaps(document.warnings);
    for (const { line, message, map } of document.warnings) {
      onRepeat?.({ source: at(line), message, hidesObject: joined.has(map) });
    }
    setOrigin(value, { locate: (path) => at(document.lineOf(path)), warnings: [] });
    yield value;
  }
}

function joinedMaps(repeats: readonly YamlWarning[]): Set<object> {
  const repeating = (name: string): object[] =>
    repeats.filter(({ key }) => key === name).map(({ map }) => map);
  const withTwoKinds = new Set(repeating("kind"));
  return new Set(repeating("metadata").filter((map) => withTwoKinds.has(map)));
}

/** Like `helm template`, this lets through what the applier will refuse, such as a missing name. */
function objectsIn(map: Record<string, unknown>): KubeObject[] {
  const items = itemsOfList(map);
  return items?.every(isRecord) ? items.flatMap(objectsIn) : [map as KubeObject];
}

const HOOK_EVENTS = [
  "pre-install",
  "post-install",
  "pre-upgrade",
  "post-upgrade",
  "pre-rollback",
  "post-rollback",
  "pre-delete",
  "post-delete",
  "test",
] as const;

type HookEvent = (typeof HOOK_EVENTS)[number];

/** A document with a `helm.sh/hook` annotation, with all that a release record says of it. */
export interface RenderedHook {
  readonly name: string;
  readonly kind: string;
  readonly path: string;
  /** The document's text. */
  readonly manifest: string;
  readonly events: readonly HookEvent[];
  readonly weight: number;
  /** In lower case, unknown words included. Empty means `before-hook-creation`. */
  readonly deletePolicies: readonly string[];
  readonly outputLogPolicies: readonly string[];
  readonly objects: readonly KubeObject[];
}

export function isHook(document: RenderedDocument): boolean {
  return annotation(document, "helm.sh/hook") !== undefined;
}

/** Undefined if it names an event that does not exist, for which Helm drops the document. */
export function readHook(document: RenderedDocument): RenderedHook | undefined {
  const words = (key: string): string[] =>
    annotation(document, key)
      ?.split(",")
      .map((word) => word.trim().toLowerCase()) ?? [];
  const events = words("helm.sh/hook").map((word) => (word === "test-success" ? "test" : word));
  if (!events.every(isEvent)) return undefined;
  const weight = annotation(document, "helm.sh/hook-weight") ?? "";
  return {
    name: textOf(fieldAt(document.head, ["metadata", "name"])),
    kind: kindOf(document),
    path: document.path,
    manifest: document.text,
    events,
    weight: /^[+-]?\d{1,15}$/.test(weight) ? Number(weight) : 0,
    deletePolicies: words("helm.sh/hook-delete-policy"),
    outputLogPolicies: words("helm.sh/hook-output-log-policy"),
    objects: document.objects,
  };
}

export function kindOf({ head }: RenderedDocument): string {
  return textOf(head?.kind);
}

function isEvent(word: string): word is HookEvent {
  return (HOOK_EVENTS as readonly string[]).includes(word);
}

function annotation({ head }: RenderedDocument, key: string): string | undefined {
  const annotations = fieldAt(head, ["metadata", "annotations"]);
  return isRecord(annotations) && key in annotations ? textOf(annotations[key]) : undefined;
}

/** Helm reads these fields as text even where YAML says number. */
function textOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return typeof value === "string" ? value : "";
}
