import { X509Certificate } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { giveWay, isRecord, type KubeObject } from "../../../core/internal.js";
import type { ReleaseFacts } from "../../render/context.js";
import type { Edits } from "../../render/edits.js";
import { decodeText } from "../../template/bytes.js";
import type { FunctionTable } from "../../template/function.js";
import { isDict, type Value } from "../../template/value.js";
import { toStoredEdits } from "../history/edits.js";
import { factsOf, type Revision } from "../history/revision.js";
import {
  counterpartOf,
  decodedText,
  type Document,
  documentsOf,
  fitsPattern,
  holdsGenerated,
  unmatched,
} from "./documents.js";
import { type ChartRequest, Probe } from "./probe.js";
import { watchGenerators } from "./stand-ins.js";

/** How a rendering differs from a stored one, apart from generated values. */
type Difference =
  | "none"
  /** The chart finds the objects that it has made itself, and renders more from them. */
  | "own-objects"
  /** Only what the caller does to the rendering has changed. */
  | "edits"
  /** A lookup, a capability or a subchart has changed. */
  | "other";

/** For a revision with the same chart and values. `next` is what a new revision would be told. */
export async function differenceFrom(
  request: ChartRequest,
  revision: Revision,
  next: ReleaseFacts,
): Promise<Difference> {
  const { edits: now = {} } = request;
  const stored = revision.edits();
  const then: Edits = {
    patches: stored.patches,
    postRender: stored.hasPostRender ? now.postRender : undefined,
    decrypted: stored.decrypted.length > 0 ? now.decrypted : undefined,
  };
  const difference = await differenceOfChart({ ...request, edits: then }, revision, next);
  if (difference !== "none") return difference;
  if (!isDeepStrictEqual(stored, toStoredEdits(now, revision.record.config))) return "edits";
  if (!now.postRender) return "none";
  // Only its result shows whether a function has changed.
  const probe = new Probe(request, factsOf(revision));
  const isSame = (await compareDocuments(probe, documentsOf(revision.output()))) === "none";
  return isSame ? "none" : "edits";
}

async function differenceOfChart(
  request: ChartRequest,
  revision: Revision,
  next: ReleaseFacts,
): Promise<Difference> {
  await giveWay(request.signal);
  const stored = documentsOf(revision.output());
  const objects = stored.flatMap((document) => document.objects);
  const before = new Probe(request, factsOf(revision));
  const recorded = revision.record.kubewright?.generation;
  const now = recorded && (await before.digest(objects));
  if (now && now.digest !== recorded.digest) return "other";
  if (now?.isComplete) return "none";
  // Helm's records only hint at what the chart was told.
  for (const probe of recorded ? [before] : [before, new Probe(request, next)]) {
    const difference = await compareDocuments(probe, stored);
    // The digest says that the chart's inputs are the same, and a function cannot be run as it was.
    if (difference === "other" && now && revision.edits().hasPostRender) return "edits";
    if (difference === "other") continue;
    return (await hasOtherIngredients(probe, objects)) ? "other" : difference;
  }
  return "other";
}

export async function compareDocuments(
  probe: Probe,
  stored: readonly Document[],
): Promise<Difference> {
  const patterns = await probe.patterns();
  if (!patterns) return "other";
  const left = unmatched(stored, patterns);
  const rendered = left.patterns.map(([document]) => document);
  if (left.documents.length + rendered.length === 0) return "none";

  // A chart that looks up its own objects renders differently once they exist.
  const blind = await probe.blindView(stored.flatMap(({ objects }) => objects));
  if (!blind || blind.sought.size === 0) return "other";
  const originOf = (document: Document): (typeof blind.patterns)[number] | undefined =>
    blind.patterns.find((pattern) => fitsPattern(document, pattern));

  const ofStored = (document: Document): Difference => {
    const origin = originOf(document);
    const now = counterpartOf(document, left.documents, rendered);
    // Someone has edited an object that the chart reads back, as when rotating a password.
    const isEdited = document.objects.some((object) => {
      const live = blind.sought.get(object);
      return live !== undefined && (now !== undefined || hasOtherData(live, object));
    });
    if (!origin || isEdited) return "other";
    // Such as a Secret that is rendered only while there is none, or the checksum of a password
    // that was generated a second time and never used.
    const isByChance = holdsGenerated(origin) && (!now || fitsPattern(now, origin));
    return isByChance || document.hook ? "none" : "own-objects";
  };
  const ofNew = (document: Document): Difference => {
    if (originOf(document)) return "other";
    return document.hook ? "none" : "own-objects";
  };
  const differences = [
    ...left.documents.map(ofStored),
    ...rendered.filter((one) => !counterpartOf(one, rendered, left.documents)).map(ofNew),
  ];
  return differences.includes("other")
    ? "other"
    : (differences.find((one) => one !== "none") ?? "none");
}

/** What the chart left empty is for others to fill. */
function hasOtherData(live: Value, stored: KubeObject): boolean {
  const data = isDict(live) ? live.get("data") : undefined;
  const differs = (field: string, encode: (text: string) => string): boolean =>
    Object.entries(isRecord(stored[field]) ? stored[field] : {}).some(
      ([key, text]) =>
        typeof text === "string" &&
        text !== "" &&
        isDict(data) &&
        !isSameText(data.get(key), encode(text)),
    );
  return (
    differs("data", (text) => text) ||
    differs("stringData", (text) => Buffer.from(text).toString("base64"))
  );
}

function isSameText(live: Value, text: string): boolean {
  return typeof live === "string" && decodeText(live).trim() === text.trim();
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const BCRYPT_HASH = /\$2[aby]\$10\$[./A-Za-z\d]{53}/g;
/** Neither of those is shorter, so most texts need no decoding. */
const SHORTEST_MATCH = 50;

/** What the certificates and password hashes of one rendering were made from. */
interface Ingredients {
  readonly subjects: readonly string[];
  readonly passwords: readonly string[];
}

/**
 * Whether a stored certificate has other names than a new one would, or a stored hash is of another
 * password. A record with no digest shows a changed lookup inside those in no other way.
 */
export async function hasOtherIngredients(
  probe: Probe,
  stored: readonly KubeObject[],
): Promise<boolean> {
  const subjects = certificatesIn(stored).map(subjectOf);
  const hashes = [...new Set(matchesIn(stored, BCRYPT_HASH))];
  if (subjects.length + hashes.length === 0) return false;
  const [first, second] = await Promise.all([ingredientsOf(probe), ingredientsOf(probe)]);
  // One that differs between two renderings is itself generated.
  const fixed = (key: keyof Ingredients): string[] =>
    first[key].filter((text) => second[key].includes(text));
  if (fixed("subjects").some((subject) => !subjects.includes(subject))) return true;
  for (const password of fixed("passwords")) {
    const { compare } = await import("bcryptjs");
    const verdicts = await Promise.all(hashes.map((hash) => compare(password, hash)));
    if (!verdicts.includes(true)) return true;
  }
  return false;
}

async function ingredientsOf(probe: Probe): Promise<Ingredients> {
  const hashed = new Map<string, string>();
  const watch = (functions: FunctionTable): FunctionTable =>
    watchGenerators(functions, (name, args, result) => {
      const password = name === "bcrypt" ? args[0] : name === "htpasswd" && args[1];
      const [hash] = (typeof result === "string" && result.match(BCRYPT_HASH)) || [];
      if (hash && typeof password === "string") hashed.set(hash, decodeText(password));
    });
  const objects = await probe.sample(watch);
  return {
    subjects: certificatesIn(objects).map(subjectOf),
    passwords: matchesIn(objects, BCRYPT_HASH).flatMap((hash) => hashed.get(hash) ?? []),
  };
}

export function certificatesIn(objects: readonly KubeObject[]): X509Certificate[] {
  return [...new Set(matchesIn(objects, CERTIFICATE))].flatMap((pem) => {
    try {
      return new X509Certificate(pem);
    } catch {
      // Charts hold examples and placeholders too.
      return [];
    }
  });
}

function subjectOf({ subject, subjectAltName = "" }: X509Certificate): string {
  return [subject, ...subjectAltName.split(", ").sort()].join();
}

function matchesIn(value: unknown, pattern: RegExp): string[] {
  if (typeof value === "string") {
    return value.length < SHORTEST_MATCH
      ? []
      : ((decodedText(value) ?? value).match(pattern) ?? []);
  }
  const children: unknown[] = Array.isArray(value) || isRecord(value) ? Object.values(value) : [];
  return children.flatMap((child) => matchesIn(child, pattern));
}
