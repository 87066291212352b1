import { isRecord, type KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  matchFields,
  withField,
} from "../../manifest/internal.js";
import { counterpart } from "./counterpart.js";
import type { Holdings } from "./holdings.js";
import { holdOn } from "./managed-fields.js";

/** The manifest, changed so that applying it leaves the ignored fields as they are. */
export function leaveIgnoredFields(
  manifest: KubeObject,
  live: KubeObject,
  patterns: readonly FieldPattern[],
  holdings: Holdings,
): KubeObject {
  let result = manifest;
  for (const pattern of patterns) {
    const pairs = [
      ...matchFields(manifest, pattern).map((path) => [path, counterpart(manifest, live, path)]),
      ...matchFields(live, pattern).map((path) => [counterpart(live, manifest, path), path]),
    ];
    for (const [inManifest, inLive] of pairs) {
      if (!inManifest || !inLive) continue;
      result = withField(result, inManifest, valueThatChangesNothing(live, inLive, holdings));
    }
  }
  return result;
}

/**
 * Leaving a field out is safest, since it cannot undo a write that races ours. But a field that
 * only we hold would then be removed, so its live value is sent back.
 */
export function valueThatChangesNothing(
  live: KubeObject,
  path: FieldPath,
  holdings: Holdings,
): unknown {
  const value = fieldAt(live, path);
  const ours = holdOn(holdings.ours, live, path);
  const others = holdOn(holdings.others, live, path);
  if (ours === "atomic" || others === "atomic" || typeof path.at(-1) === "number") return value;
  if (ours === "none") return undefined;
  if (!isRecord(value)) return others === "none" || Array.isArray(value) ? value : undefined;
  return Object.fromEntries(
    Object.keys(value)
      .map((key) => [key, valueThatChangesNothing(live, [...path, key], holdings)] as const)
      .filter(([, child]) => child !== undefined),
  );
}
