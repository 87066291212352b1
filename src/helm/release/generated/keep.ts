import { runsToCompletion } from "../../../apply/wait/readiness.js";
import type { KubeObject } from "../../../core/object.js";
import { printable } from "../../../core/text.js";
import type { ReleaseFacts } from "../../render/context.js";
import type { ReleaseRecord } from "../record.js";
import { factsOf } from "../repeat.js";
import type { Revision } from "../revision.js";
import {
  type Document,
  documentsOf,
  fitsPattern,
  holdsGenerated,
  type Output,
  unmatched,
} from "./documents.js";
import { graftOutput } from "./graft.js";
import { certificatesIn, hasOtherIngredients } from "./ingredients.js";
import { type ChartRequest, Probe } from "./probe.js";

/** The part of its life that a certificate has left when its renewal is due. */
const RENEWAL_MARGIN = 1 / 5;

/** Whether the chart would render the revision again, but for what it generates. */
export async function isRepeatOf(
  request: ChartRequest,
  revision: Revision,
  next: ReleaseFacts,
): Promise<boolean> {
  const stored = documentsOf(revision.output());
  const before = new Probe(request, factsOf(revision));
  const recorded = revision.record.kubewright_rendering;
  const now = recorded?.version === 1 ? await before.digest(objectsOf(stored)) : undefined;
  if (now)
    return now.digest === recorded?.digest && (now.isComplete || rendersAgain(before, stored));
  // Helm's records only hint at what the chart was told.
  for (const probe of recorded ? [before] : [before, new Probe(request, next)]) {
    if (await rendersAgain(probe, stored)) {
      return !(await hasOtherIngredients(probe, objectsOf(stored)));
    }
  }
  return false;
}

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

/** For a new revision that repeats `source`. Only what the chart says of the revision is new. */
export async function keepAll(
  request: ChartRequest,
  source: Revision,
  facts: ReleaseFacts,
  fresh: Output,
): Promise<Output> {
  const output = source.output();
  const stored = documentsOf(output);
  const probe = new Probe(request, facts);
  if (await rendersAgain(probe, stored)) return output;
  const patterns = await probe.patterns();
  return patterns ? graftOutput(fresh, stored, patterns) : output;
}

/**
 * Helm follows a failed install with an upgrade, which leaves what the install's hooks made. We run
 * those hooks again, under workloads that may already use their passwords.
 */
export async function keepInstallHooks(
  request: ChartRequest,
  attempt: Revision,
  facts: ReleaseFacts,
  fresh: Output,
): Promise<Output> {
  const made = documentsOf({ ...attempt.output(), manifest: "" }).filter(
    ({ hook, objects }) =>
      hook?.events?.some((event) => event.endsWith("-install")) && !objects.some(runsToCompletion),
  );
  const patterns = made.length > 0 ? await new Probe(request, facts).patterns() : undefined;
  return patterns ? graftOutput(fresh, made, patterns) : fresh;
}

/** What lets a later call tell whether it would generate from the same ingredients. */
export async function describeRendering(
  request: ChartRequest,
  facts: ReleaseFacts,
  own: readonly KubeObject[],
): Promise<ReleaseRecord["kubewright_rendering"]> {
  const found = await new Probe(request, facts).digest(own);
  const { revision, isUpgrade } = facts;
  return found && { version: 1, revision, isUpgrade, digest: found.digest };
}

async function rendersAgain(probe: Probe, stored: readonly Document[]): Promise<boolean> {
  const patterns = await probe.patterns();
  if (!patterns) return false;
  const left = unmatched(stored, patterns);
  if (left.documents.length + left.patterns.length === 0) return true;
  return followFromOwnObjects(probe, stored, left);
}

/**
 * A chart that looks up its own Secret renders otherwise once that exists. A checksum that was
 * taken of a second, unused password now has the real one, or the Secret is left out. Neither is a
 * change, unless an object that the chart finds would itself be rendered otherwise.
 */
async function followFromOwnObjects(
  probe: Probe,
  stored: readonly Document[],
  left: ReturnType<typeof unmatched>,
): Promise<boolean> {
  const blind = await probe.blindView(objectsOf(stored));
  if (!blind || blind.sought.size === 0) return false;
  const unexplained = new Set(left.patterns);
  const isExplained = (document: Document): boolean => {
    const origin = blind.patterns.find((one) => holdsGenerated(one) && fitsPattern(document, one));
    if (!origin) return false;
    const present = [...unexplained].find(([now]) => fitsPattern(now, origin));
    if (!present) return true;
    unexplained.delete(present);
    return !document.objects.some((object) => blind.sought.has(object));
  };
  return left.documents.every(isExplained) && unexplained.size === 0;
}

function objectsOf(documents: readonly Document[]): KubeObject[] {
  return documents.flatMap(({ objects }) => objects);
}
