import { isDeepStrictEqual } from "node:util";
import { podSpecPath } from "../../../apply/internal.js";
import { isRecord, type KubeObject, printable } from "../../../core/internal.js";
import { identityFlaws, textAt } from "../../../manifest/internal.js";
import type { ReleaseFacts } from "../../render/context.js";
import { asOneDocument, joinManifest } from "../../render/documents.js";
import { objectText } from "../../render/object-text.js";
import type { Generation } from "../history/record.js";
import type { Output, Revision } from "../history/revision.js";
import { certificatesIn, compareDocuments, hasOtherIngredients } from "./difference.js";
import {
  counterpartOf,
  decodedText,
  Document,
  documentsOf,
  fits,
  fixedKeys,
  holdsGenerated,
  isGenerated,
  type Pattern,
} from "./documents.js";
import { type ChartRequest, Probe } from "./probe.js";

/** The part of its life that a certificate has left when its renewal is due. */
const RENEWAL_MARGIN = 1 / 5;

/** A kept certificate grows old, where a fresh one would not. Says which are near their end. */
export function expiryWarnings(
  kept: readonly KubeObject[],
  fresh: readonly KubeObject[],
): string[] {
  const given = new Set(certificatesIn(fresh).map(({ fingerprint256 }) => fingerprint256));
  return certificatesIn(kept).flatMap(({ fingerprint256, subject, validFrom, validTo }) => {
    const [from, to] = [Date.parse(validFrom), Date.parse(validTo)];
    if (given.has(fingerprint256) || to - Date.now() > (to - from) * RENEWAL_MARGIN) return [];
    return (
      `The certificate that the chart generated for ${printable(subject)} is valid until ` +
      `${new Date(to).toISOString()}. Pass regenerate: true to renew all that the chart generates.`
    );
  });
}

/** For a new revision from the same ingredients as `source`. */
export async function keepAll(
  request: ChartRequest,
  source: Revision,
  facts: ReleaseFacts,
  fresh: Output,
): Promise<Output> {
  const output = source.output();
  const stored = documentsOf(output);
  const probe = new Probe(request, facts);
  if ((await compareDocuments(probe, stored)) === "none") return output;
  const patterns = await probe.patterns();
  return patterns ? graftOutput(fresh, stored, patterns) : output;
}

/**
 * Helm follows a failed install with an upgrade, which leaves what the install's hooks made. We run
 * those hooks again, under workloads that may already use their passwords. So what they generated
 * stays, and with it the rest, which may hold the authority of a hook's certificate.
 */
export async function keepInstallHooks(
  request: ChartRequest,
  attempt: Revision,
  facts: ReleaseFacts,
  fresh: Output,
): Promise<Output> {
  const all = documentsOf(attempt.output());
  // A Job needs its new name, and a random annotation is there to restart pods.
  const stored = all.filter((document) => !runsPods(document));
  const isInstallHook = ({ hook }: Document): boolean =>
    hook?.events?.some((event) => event.endsWith("-install")) === true;
  if (!stored.some(isInstallHook)) return fresh;
  const probe = new Probe(request, facts);
  const patterns = await probe.patterns();
  const isKept = (pattern: Pattern<Document>): boolean =>
    isInstallHook(pattern[0]) && !runsPods(pattern[0]) && holdsGenerated(pattern);
  if (!patterns?.some(isKept)) return fresh;

  const earlier = new Probe(requestOf(attempt, request), facts);
  const grafted = async (salt?: string): Promise<Output> => {
    const [then, now] = await Promise.all([earlier.recipes(salt), probe.recipes()]);
    return graftOutput(fresh, stored, patterns, then && now && [then, now]);
  };
  const output = await grafted();
  const objects = objectsIn(documentsOf(output));
  const addsTo = (other: readonly Document[]): boolean => {
    const known = new Set(certificatesIn(objectsIn(other)).map((one) => one.fingerprint256));
    return certificatesIn(objects).some((one) => !known.has(one.fingerprint256));
  };
  // Certificates sign each other, so either all stay or none does.
  const isMixed = addsTo(all) && addsTo(documentsOf(fresh));
  return isMixed || (await hasOtherIngredients(probe, objects)) ? grafted("renewed") : output;
}

/** A record holds no subcharts, so today's stand in for them. */
function requestOf(revision: Revision, request: ChartRequest): ChartRequest {
  const { templates, files, values } = revision.chart();
  const chart = { ...request.chart, templates, files, values };
  return { ...request, chart, values: revision.config() };
}

function runsPods({ objects }: Document): boolean {
  return objects.some((object) => identityFlaws(object).length === 0 && podSpecPath(object));
}

function objectsIn(documents: readonly Document[]): KubeObject[] {
  return documents.flatMap(({ objects }) => objects);
}

/** What lets a later call tell whether it would generate from the same ingredients. */
export async function describeGeneration(
  request: ChartRequest,
  facts: ReleaseFacts,
  own: readonly KubeObject[],
): Promise<{ generation?: Generation; standIns?: readonly KubeObject[] }> {
  const probe = new Probe(request, facts);
  const found = await probe.digest(own);
  const { revision, isUpgrade } = facts;
  if (!found) return {};
  const { patches, postRender } = request.edits ?? {};
  const standIns = patches?.length || postRender ? await probe.editedStandIns(own) : found.standIns;
  return { generation: { revision, isUpgrade, digest: found.digest }, standIns };
}

/** Each fresh text that was replaced, with the stored one that replaced it. */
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
function graftOutput(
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
    return fresh.map((item, index) => {
      const part = partOf(sources, index);
      return graft(
        item,
        { ...part, stored: storedItem(stored, fresh, index, part.pattern) },
        noted,
      );
    });
  }
  if (!stays) return fresh;
  if (typeof fresh === "string" && typeof stored === "string") note(fresh, stored, noted);
  return stored;
}

/** The stored form of a list's item, which a patch may have moved. */
function storedItem(
  stored: readonly unknown[],
  fresh: readonly unknown[],
  index: number,
  pattern: Pattern,
): unknown {
  const [name, otherName] = pattern.map((item) => textAt(item, "name"));
  const isNamed = name !== undefined && name === otherName;
  const isAlike = (item: unknown): boolean =>
    isNamed
      ? textAt(item, "name") === name
      : fits(item, pattern) && !fresh.some((other) => isDeepStrictEqual(item, other));
  const isInPlace = isNamed ? isAlike(stored[index]) : stored.length === fresh.length;
  return isInPlace ? stored[index] : stored.find(isAlike);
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

function withContent(document: Document, items: unknown): Document {
  if (!isList(items) || isDeepStrictEqual(items, document.objects)) return document;
  return new Document(document.path, objectText(asOneDocument(items)), document.hook);
}

function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}
