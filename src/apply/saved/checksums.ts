// Charts put a checksum of a Secret on their pods, so that they restart when it changes. Whoever
// read one in a plan could test guesses at the Secret against it, millions in a second.
import { createHash } from "node:crypto";
import { isRecord, type Json } from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";
import type { PlannedChange } from "../plan.js";
import type { PlannedWork } from "./format.js";

/** MD5, SHA-512, or SHA-256, also as cut to fit a label. */
const DIGEST = /^(?:[\da-f]{32}|[\da-f]{63,64}|[\da-f]{128})$/i;
/** Under such a name, any length counts. Elsewhere it may be a commit. */
const CHECKSUM_NAME = /checksum|hash|secret|password/i;
const HEXADECIMAL = /[\da-f]{8,}/gi;
const SHORTEST = 8;

/** Whether a run of hexadecimal digits, which starts at `index` of a field's text, is one. */
type IsChecksum = (digits: string, index: number, text: string, name: string) => boolean;

/**
 * Masks what is named as a checksum, what is a digest of one of the `secrets` and, if the input may
 * hold secrets, all that looks like a checksum.
 */
export function withoutChecksums<P extends PlannedWork>(
  plan: P,
  mayHoldSecrets: boolean,
  secrets: readonly string[],
): P {
  const starts = new Set([...new Set(secrets)].flatMap(startsOfDigests));
  const isChecksum: IsChecksum = (digits, index, text, name) => {
    if (starts.has(digits.slice(0, SHORTEST).toLowerCase())) return true;
    if (digits === text) return CHECKSUM_NAME.test(name) || (mayHoldSecrets && DIGEST.test(text));
    // An image's digest and tag follow a colon.
    return mayHoldSecrets && digits.length === 64 && text[index - 1] !== ":";
  };
  const maskChange = (change: PlannedChange): PlannedChange => {
    // A schema holds no secret, and most of a plan's text.
    if (change.ref.kind === "CustomResourceDefinition") return change;
    const fields = "fields" in change && change.fields.map((f) => maskSides(f, f.path, isChecksum));
    return { ...maskSides(change, "", isChecksum), ...(fields && { fields }) };
  };
  const { changes, hookChanges } = plan;
  return {
    ...plan,
    changes: changes.map(maskChange),
    ...(hookChanges && { hookChanges: hookChanges.map(maskChange) }),
  };
}

function startsOfDigests(secret: string): string[] {
  return [secret, Buffer.from(secret).toString("base64")].flatMap((form) =>
    ["sha1", "sha256", "sha512"].map((algorithm) =>
      createHash(algorithm).update(form).digest("hex").slice(0, SHORTEST),
    ),
  );
}

function maskSides<T extends { before?: Json; after?: Json }>(
  holder: T,
  path: string,
  isChecksum: IsChecksum,
): T {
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
    if (typeof value !== "string") return value;
    return value.replace(HEXADECIMAL, (digits, index: number) => {
      if (!isChecksum(digits, index, value, name)) return digits;
      const isShared = typeof other === "string" && other.includes(digits);
      return other === undefined || isShared ? "***" : `*** (${side})`;
    });
  }
  const { before, after } = holder;
  return {
    ...holder,
    ...(before !== undefined && { before: mask(before, after, path, "before") }),
    ...(after !== undefined && { after: mask(after, before, path, "after") }),
  };
}
