import { runsToCompletion } from "../../../apply/wait/readiness.js";
import type { KubeObject } from "../../../core/object.js";
import { printable } from "../../../core/text.js";
import type { ReleaseFacts } from "../../render/context.js";
import type { Generation } from "../ledger.js";
import type { Revision } from "../revision.js";
import { compareDocuments } from "./difference.js";
import { documentsOf, type Output } from "./documents.js";
import { graftOutput } from "./graft.js";
import { certificatesIn } from "./ingredients.js";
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
export async function describeGeneration(
  request: ChartRequest,
  facts: ReleaseFacts,
  own: readonly KubeObject[],
): Promise<Generation | undefined> {
  const found = await new Probe(request, facts).digest(own);
  const { revision, isUpgrade } = facts;
  return found && { revision, isUpgrade, digest: found.digest };
}
