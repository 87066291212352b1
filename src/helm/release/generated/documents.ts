import type { Output } from "../history/revision.js";
import type { KubeObject } from "../../../core/internal.js";
import { textAt } from "../../../manifest/internal.js";
import { readObjects } from "../../render/documents.js";
import { splitManifest } from "../history/manifest.js";
import type { HookRecord } from "../history/record.js";
import { fits, isGenerated, type Pattern } from "./pattern.js";

/** One document of a manifest, or one hook. Most are told apart by their text, and never parsed. */
export class Document {
  #objects: readonly KubeObject[] | undefined;

  constructor(
    readonly path: string,
    readonly text: string,
    readonly hook?: HookRecord,
  ) {}

  get objects(): readonly KubeObject[] {
    return (this.#objects ??= readObjects(this.path, `${this.text}\n`, () => undefined));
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
