import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../../core/internal.js";
import { stringifyJson, textAt } from "../../../manifest/internal.js";
import { joinManifest } from "../../render/documents.js";
import type { Output } from "../history/revision.js";
import { counterpartOf, Document, documentsOf, holdsGenerated } from "./documents.js";
import { decodedText, fits, fixedKeys, isGenerated, type Pattern } from "./pattern.js";

/** Each fresh text that gave way, with the stored one that took its place. */
type Replacements = Map<string, string>;

/** What is known of one part of a fresh document. */
interface Sources {
  readonly stored: unknown;
  readonly pattern: Pattern;
  readonly recipes: Pattern;
}

/** A shorter text may turn up elsewhere by chance. */
const SHORTEST_FOLLOWED = 8;

/**
 * The fresh output, with what was generated in `stored` put back, and in its copies too. `recipes`
 * say how each part was made then and is made now. Where they differ, the fresh part stays.
 */
export function graftOutput(
  fresh: Output,
  stored: readonly Document[],
  patterns: readonly Pattern<Document>[],
  [then, now]: Pattern<readonly Document[]> = [[], []],
): Output {
  const documents = documentsOf(fresh);
  const replacements: Replacements = new Map();
  const contents = documents.map((document, index) => {
    const pattern = patterns[index];
    if (pattern?.[0].path !== document.path || !holdsGenerated(pattern)) return undefined;
    const before = counterpartOf(document, documents, stored)?.objects;
    const recipe = now[index];
    const sources: Sources = {
      stored: before,
      pattern: [pattern[0].objects, pattern[1].objects],
      recipes: [recipe && counterpartOf(recipe, now, then)?.objects, recipe?.objects],
    };
    return graft(document.objects, sources, replacements);
  });
  const grafted = documents.map((document, index) => {
    const content = contents[index];
    return content ? withContent(document, replaceIn(content, replacements)) : document;
  });
  return {
    manifest: joinManifest(grafted.filter(({ hook }) => !hook)),
    hooks: grafted.flatMap(({ hook, text, objects }) =>
      hook
        ? { ...hook, manifest: text, name: textAt(objects[0], "metadata", "name") ?? hook.name }
        : [],
    ),
    notes: replaceText(fresh.notes, replacements),
  };
}

/** Takes from `stored` each generated part that still fits, and is still made in the same way. */
function graft(fresh: unknown, sources: Sources, noted: Replacements): unknown {
  const { stored, pattern, recipes } = sources;
  if (stored === undefined || !isGenerated(pattern)) return fresh;
  const [first, second] = pattern;
  const stays = isDeepStrictEqual(...recipes) && fits(stored, pattern);
  if (isRecord(fresh) && isRecord(stored) && isRecord(first) && isRecord(second)) {
    const grafted = fixedKeys(first, second)
      .filter((key) => Object.hasOwn(fresh, key))
      .map((key) => [key, graft(fresh[key], partOf(sources, key), noted)] as const);
    return stays ? stored : { ...fresh, ...Object.fromEntries(grafted) };
  }
  if (isList(fresh) && isList(stored) && isList(first) && isList(second)) {
    return fresh.map((item, index) => graft(item, partOf(sources, index), noted));
  }
  if (!stays) return fresh;
  if (typeof fresh === "string" && typeof stored === "string") note(fresh, stored, noted);
  return stored;
}

function partOf({ stored, pattern, recipes }: Sources, key: string | number): Sources {
  const at = (whole: unknown): unknown =>
    isList(whole) ? whole[Number(key)] : isRecord(whole) ? whole[key] : undefined;
  const both = ([first, second]: Pattern): Pattern => [at(first), at(second)];
  return { stored: at(stored), pattern: both(pattern), recipes: both(recipes) };
}

function note(fresh: string, stored: string, noted: Replacements): void {
  if (fresh.length >= SHORTEST_FOLLOWED) noted.set(fresh, stored);
  const [freshText, storedText] = [decodedText(fresh), decodedText(stored)];
  if (freshText && storedText) note(freshText, storedText, noted);
}

function replaceIn(value: unknown, replacements: Replacements): unknown {
  if (isList(value)) return value.map((item) => replaceIn(item, replacements));
  if (isRecord(value)) {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([key, item]) => [key, replaceIn(item, replacements)]));
  }
  if (typeof value !== "string") return value;
  const decoded = decodedText(value) ?? "";
  const inner = replaceText(decoded, replacements);
  return inner === decoded
    ? replaceText(value, replacements)
    : Buffer.from(inner).toString("base64");
}

function replaceText(text: string, replacements: Replacements): string {
  return [...replacements].reduce((now, [fresh, stored]) => now.split(fresh).join(stored), text);
}

/** JSON is YAML too, and needs no care with quotes. */
function withContent(document: Document, items: unknown): Document {
  if (!isList(items) || isDeepStrictEqual(items, document.objects)) return document;
  const content = items.length === 1 ? items[0] : { apiVersion: "v1", kind: "List", items };
  return new Document(document.path, stringifyJson(content), document.hook);
}

function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}
