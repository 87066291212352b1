import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../../core/object.js";
import { stringifyJson } from "../../../manifest/json.js";
import { textAt } from "../../../manifest/read-field.js";
import { joinManifest } from "../manifest.js";
import { counterpartOf, Document, documentsOf, holdsGenerated, type Output } from "./documents.js";
import { decodedText, fits, fixedKeys, isGenerated, type Pattern } from "./pattern.js";

/** Each fresh text that gave way, with the stored one that took its place. */
type Replacements = Map<string, string>;

/** A shorter text may turn up elsewhere by chance. */
const SHORTEST_FOLLOWED = 8;

/** The fresh output, with what was generated in `stored` put back, and in its copies too. */
export function graftOutput(
  fresh: Output,
  stored: readonly Document[],
  patterns: readonly Pattern<Document>[],
): Output {
  const documents = documentsOf(fresh);
  const replacements: Replacements = new Map();
  const contents = documents.map((document, index) => {
    const pattern = patterns[index];
    if (pattern?.[0].path !== document.path || !holdsGenerated(pattern)) return undefined;
    const before = counterpartOf(document, documents, stored)?.objects;
    return graft(document.objects, before, [pattern[0].objects, pattern[1].objects], replacements);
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

/** Takes from `stored` each generated part that still fits. */
function graft(fresh: unknown, stored: unknown, pattern: Pattern, noted: Replacements): unknown {
  const [first, second] = pattern;
  if (stored === undefined || !isGenerated(pattern)) return fresh;
  if (isRecord(fresh) && isRecord(stored) && isRecord(first) && isRecord(second)) {
    const grafted = fixedKeys(first, second)
      .filter((key) => Object.hasOwn(fresh, key))
      .map(
        (key) => [key, graft(fresh[key], stored[key], [first[key], second[key]], noted)] as const,
      );
    return fits(stored, pattern) ? stored : { ...fresh, ...Object.fromEntries(grafted) };
  }
  if (isList(fresh) && isList(stored) && isList(first) && isList(second)) {
    return fresh.map((item, i) => graft(item, stored[i], [first[i], second[i]], noted));
  }
  if (!fits(stored, pattern)) return fresh;
  if (typeof fresh === "string" && typeof stored === "string") note(fresh, stored, noted);
  return stored;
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
