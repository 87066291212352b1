// Charts put a checksum of a Secret on their pods, so that they restart when it changes. Whoever
// read one in a plan could test guesses at the Secret against it, millions in a second.
import { isRecord, type Json } from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";
import type { PlannedChange } from "../plan.js";
import type { PlannedWork } from "./format.js";

/** From MD5 to SHA-512, or SHA-256 as cut to fit a label. An image's digest follows a colon. */
const DIGEST = /^(?:[\da-f]{32}|[\da-f]{63,64}|[\da-f]{128})$/;
/** Under such a name, a shorter one counts too. Elsewhere it may be a commit. */
const CHECKSUM_NAME = /checksum|hash|secret|password/i;
const SHORT_DIGEST = /^[\da-f]{8,}$/;

/** Masks what looks like a checksum. Any may be of a secret, if only of one among the values. */
export function withoutChecksums<P extends PlannedWork>(plan: P): P {
  const { changes, hookChanges } = plan;
  return {
    ...plan,
    changes: changes.map(maskChange),
    ...(hookChanges && { hookChanges: hookChanges.map(maskChange) }),
  };
}

function maskChange(change: PlannedChange): PlannedChange {
  // A schema holds no secret, and most of a plan's text.
  if (change.ref.kind === "CustomResourceDefinition") return change;
  const fields = "fields" in change && change.fields.map((field) => maskSides(field, field.path));
  return { ...maskSides(change, ""), ...(fields && { fields }) };
}

function maskSides<T extends { before?: Json; after?: Json }>(holder: T, name: string): T {
  const { before, after } = holder;
  return {
    ...holder,
    ...(before !== undefined && { before: mask(before, after, name, "before") }),
    ...(after !== undefined && { after: mask(after, before, name, "after") }),
  };
}

function mask(value: unknown, other: unknown, name: string, side: string): unknown {
  if (Array.isArray(value))
    return value.map((item, i) => mask(item, fieldAt(other, [i]), "", side));
  if (isRecord(value)) {
    const entries = Object.entries(value).map(([key, child]) => {
      // A variable of a container is a name beside a value.
      const label = key === "value" ? String(value.name) : key;
      return [key, mask(child, fieldAt(other, [key]), label, side)];
    });
    return Object.fromEntries(entries);
  }
  if (typeof value !== "string" || !SHORT_DIGEST.test(value)) return value;
  if (!DIGEST.test(value) && !CHECKSUM_NAME.test(name)) return value;
  return other === undefined || other === value ? "***" : `*** (${side})`;
}
