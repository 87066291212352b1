import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject } from "../../../core/internal.js";
import { textAt } from "../../../manifest/internal.js";
import { readObjects } from "../../render/documents.js";
import { splitManifest } from "../history/manifest.js";
import type { HookRecord } from "../history/record.js";
import type { Output } from "../history/revision.js";

/** One document of a manifest, or one hook. Most are told apart by their text, and never parsed. */
export class Document {
  #objects: readonly KubeObject[] | undefined;

  constructor(
    readonly path: string,
    readonly text: string,
    readonly hook?: HookRecord,
  ) {}

  get objects(): readonly KubeObject[] {
    return (this.#objects ??= readObjects(this.path, `${this.text}\n`));
  }
}

export function documentsOf({ manifest, hooks }: Output): Document[] {
  return [
    ...splitManifest(manifest).map(({ path, text }) => new Document(path, text)),
    ...hooks.map((hook) => new Document(hook.path, hook.manifest, hook)),
  ];
}

/** Undefined if chance decides which documents there are. */
export function patternsOf([first, second]: Pattern<Output>): Pattern<Document>[] | undefined {
  const [a, b] = [documentsOf(first), documentsOf(second)];
  const patterns = a.flatMap((document, index): Pattern<Document>[] => {
    const other = b[index];
    return other?.path === document.path ? [[document, other]] : [];
  });
  return patterns.length === a.length && a.length === b.length ? patterns : undefined;
}

export function holdsGenerated([first, second]: Pattern<Document>): boolean {
  return first.text !== second.text && isGenerated([first.objects, second.objects]);
}

export function fitsPattern(document: Document, [first, second]: Pattern<Document>): boolean {
  if (document.path !== first.path) return false;
  return document.text === first.text || fits(document.objects, [first.objects, second.objects]);
}

/** What is left of each side once every document has found its pattern. */
export function unmatched(
  documents: readonly Document[],
  patterns: readonly Pattern<Document>[],
): { documents: Document[]; patterns: Pattern<Document>[] } {
  const left = new Set(documents);
  const take = (pattern: Pattern<Document>): boolean => {
    const match = [...left].find((document) => fitsPattern(document, pattern));
    return match !== undefined && left.delete(match);
  };
  // A pattern with generated parts might also fit the document of one without.
  const fixedFirst = patterns.toSorted(
    (a, b) => Number(holdsGenerated(a)) - Number(holdsGenerated(b)),
  );
  const isEmpty = ({ objects }: Document): boolean => objects.length === 0;
  return {
    patterns: fixedFirst.filter((pattern) => !take(pattern) && !isEmpty(pattern[0])),
    documents: [...left].filter((document) => !isEmpty(document)),
  };
}

/** The stored form of a document: that of its name or, if names vary, that in its place. */
export function counterpartOf(
  document: Document,
  siblings: readonly Document[],
  stored: readonly Document[],
): Document | undefined {
  const isAlike = (other: Document): boolean =>
    other.path === document.path && other.objects[0]?.kind === document.objects[0]?.kind;
  const [now, before] = [siblings.filter(isAlike), stored.filter(isAlike)];
  const isNamed = (one: Document, other: Document): boolean => nameOf(one) === nameOf(other);
  const renamed = (these: Document[], those: Document[]): Document[] =>
    these.filter((one) => !those.some((other) => isNamed(one, other)));
  const [arrived, left] = [renamed(now, before), renamed(before, now)];
  return (
    before.findLast((other) => isNamed(other, document)) ??
    (arrived.length === left.length ? left[arrived.indexOf(document)] : undefined)
  );
}

function nameOf({ objects: [object] }: Document): string {
  return ["namespace", "name"].map((key) => textAt(object, "metadata", key)).join("/");
}

/** One value as it is rendered with each set of stand-ins. Where the two differ, it is generated. */
export type Pattern<T = unknown> = readonly [T, T];

/** A word takes in all of base64, whose length and padding vary with what is generated. */
const WORDS_AND_GAPS = /[\w+/=]+|[^\w+/=]/g;
const WORD = /^[\w+/=]/;
const NOT_BASE64 = /[^A-Za-z\d+/=]/;
const SHORTEST_STEM = 6;

export function isGenerated([first, second]: Pattern): boolean {
  return !isDeepStrictEqual(first, second);
}

/** Whether the chart could have rendered this value. */
export function fits(value: unknown, pattern: Pattern): boolean {
  const [first, second] = pattern;
  if (!isGenerated(pattern)) return isDeepStrictEqual(value, first);
  if (isRecord(first) && isRecord(second)) {
    if (!isRecord(value)) return false;
    const fixed = fixedKeys(first, second);
    const mostKeys = Math.max(Object.keys(first).length, Object.keys(second).length);
    return (
      Object.keys(value).length <= mostKeys &&
      fixed.every((key) => Object.hasOwn(value, key) && fits(value[key], [first[key], second[key]]))
    );
  }
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length) {
    if (!Array.isArray(value) || value.length !== first.length) return false;
    return value.every((item, index) => fits(item, [first[index], second[index]]));
  }
  // Unquoted, generated text may be read as a number or a boolean.
  const areTexts =
    typeof value === "string" && typeof first === "string" && typeof second === "string";
  return !areTexts || fitsText(value, [first, second]);
}

/** The keys that are not themselves generated. */
export function fixedKeys(first: object, second: object): string[] {
  return Object.keys(first).filter((key) => Object.hasOwn(second, key));
}

/** One text may hold a generated password beside a host that was looked up, and in base64. */
function fitsText(text: string, pattern: Pattern<string>): boolean {
  const [first, second] = pattern.map(decodedText);
  if (first && second && isBase64(text)) {
    return fitsText(Buffer.from(text, "base64").toString(), [first, second]);
  }
  const [start = "", ...middle] = fixedParts(pattern);
  const end = middle.pop() ?? "";
  if (!text.startsWith(start) || !text.endsWith(end)) return false;
  let at = start.length;
  for (const part of middle) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return at <= text.length - end.length;
}

/** The text before, between and after the generated words. */
function fixedParts([first, second]: Pattern<string>): string[] {
  const a: string[] = first.match(WORDS_AND_GAPS) ?? [];
  const b: string[] = second.match(WORDS_AND_GAPS) ?? [];
  if (a.length !== b.length) {
    const start = sharedStart(a, b);
    const [restA, restB] = [a.slice(start.length).reverse(), b.slice(start.length).reverse()];
    return [start.join(""), sharedStart(restA, restB).reverse().join("")];
  }
  const parts: string[][] = [[]];
  a.forEach((token, index) => {
    const other = b[index] ?? "";
    parts.at(-1)?.push(token === other ? token : stemOf(token, other));
    if (token !== other) parts.push([]);
  });
  // Punctuation between generated words, as in a time, may be generated itself.
  const isFixed = (tokens: readonly string[], index: number): boolean =>
    index === 0 || index === parts.length - 1 || tokens.some((token) => WORD.test(token));
  return parts.filter(isFixed).map((tokens) => tokens.join(""));
}

/** The fixed start of a generated word, such as a path before a token. */
function stemOf(first: string, second: string): string {
  const shared = sharedStart(first.split(""), second.split("")).join("");
  // A few characters, or digits, may agree by chance. In base64 the last one is partly generated.
  return shared.length >= SHORTEST_STEM && /\D/.test(shared) ? shared.slice(0, -1) : "";
}

function sharedStart(a: readonly string[], b: readonly string[]): string[] {
  const end = a.findIndex((token, index) => token !== b[index]);
  return a.slice(0, end < 0 ? a.length : end);
}

/** The first test spares decoding, since most texts fail it within a few characters. */
function isBase64(text: string): boolean {
  return !NOT_BASE64.test(text) && Buffer.from(text, "base64").toString("base64") === text;
}

/** Undefined unless it is the base64 of readable text. */
export function decodedText(base64: string): string | undefined {
  if (!isBase64(base64)) return undefined;
  const text = Buffer.from(base64, "base64").toString();
  return /^[^\p{Cc}\ufffd]+$/u.test(text.replace(/[\t\n\r]/g, " ")) ? text : undefined;
}
