import { podSpecPath } from "../../../apply/internal.js";
import { type KubeObject, printable } from "../../../core/internal.js";
import { identityFlaws } from "../../../manifest/internal.js";
import type { ReleaseFacts } from "../../render/context.js";
import type { Generation } from "../history/ledger.js";
import type { Output, Revision } from "../history/revision.js";
import { compareDocuments } from "./difference.js";
import { type Document, documentsOf, holdsGenerated } from "./documents.js";
import { graftOutput } from "./graft.js";
import { certificatesIn, hasOtherIngredients } from "./ingredients.js";
import type { Pattern } from "./pattern.js";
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
): Promise<Generation | undefined> {
  const found = await new Probe(request, facts).digest(own);
  const { revision, isUpgrade } = facts;
  return found && { revision, isUpgrade, digest: found.digest };
}
