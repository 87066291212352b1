import { isRecord, type KubeObject } from "../../../core/internal.js";
import type { ReleaseFacts } from "../../render/context.js";
import { decodeText } from "../../template/bytes.js";
import { isDict, type Value } from "../../template/value.js";
import { factsOf } from "../history/compare.js";
import type { Revision } from "../history/revision.js";
import {
  counterpartOf,
  type Document,
  documentsOf,
  fitsPattern,
  holdsGenerated,
  unmatched,
} from "./documents.js";
import { hasOtherIngredients } from "./ingredients.js";
import { type ChartRequest, Probe } from "./probe.js";

/** What a chart now renders otherwise than it once did, apart from what it generates. */
export type Difference =
  | "none"
  /** The chart finds the objects that it has made itself, and renders more from them. */
  | "own-objects"
  /** A lookup, a capability or a subchart has changed. */
  | "other";

/** For a revision with the same chart and values. `next` is what a new revision would be told. */
export async function differenceFrom(
  request: ChartRequest,
  revision: Revision,
  next: ReleaseFacts,
): Promise<Difference> {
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

  // A chart that looks up its own objects renders otherwise once they exist.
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
