import type { Change, FieldChange, Json, KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, formatFieldPath } from "../../manifest/internal.js";
import { differingPaths, maskPair } from "../fields/diff.js";
import { holdingsOf, holdsOf } from "../fields/managed-fields.js";
import { withoutStatedCount } from "../fields/preserved.js";
import { judgeOwnership } from "../ownership.js";
import type { PlannedChange } from "../plan.js";
import type { Target } from "../prepare/target.js";
import type { Settings } from "../settings.js";
import { desiredForCreate, planUpdate, predictUpdate } from "./desired.js";

/** A target with the object as the server now has it, or would. */
export interface Outcome {
  readonly target: Target;
  readonly object: KubeObject;
  readonly replaced: boolean;
  /** The live object with the holders that its fields had just before the apply. */
  readonly handedOver?: KubeObject;
}

/** What a write did, judged by content: a resourceVersion can rise when nothing has changed. */
export function describeChange(outcome: Outcome, settings: Settings): Change {
  const { before, after, ...change } = compare(outcome, settings);
  return change;
}

/** Like `describeChange`, with the whole object before and after, for a plan. */
export function describePlannedChange(outcome: Outcome, settings: Settings): PlannedChange {
  const change = compare(outcome, settings);
  if (change.action !== "create") return change;
  const { target } = outcome;
  const manifest = withoutStatedCount(desiredForCreate(target, settings));
  const { after } = maskPair(undefined, manifest, settings.sensitiveFields(target.ref));
  return { ...change, after };
}

function compare(
  { target, object, replaced, handedOver }: Outcome,
  settings: Settings,
): PlannedChange {
  const { ref, live, owner } = target;
  if (!live || (!replaced && live.metadata.uid !== object.metadata.uid)) {
    return { action: "create", ref };
  }
  // A new object differs in all that the server generates, which would hide the real change.
  const result = replaced ? predictUpdate(planUpdate(target, live, settings), settings) : object;
  const { ours, others } = holdingsOf(result, settings.fieldManager);
  const withStatus = "f:status" in ours;
  const before = contentOf(live, withStatus);
  const after = contentOf(result, withStatus);
  // A controller may have written between our read and our write.
  const ourHold = holdsOf(ours, result);
  const othersHold = holdsOf(others, result);
  let earlierHold: typeof ourHold | undefined;
  const theirs = (path: FieldPath): boolean => {
    if (replaced || live.metadata.resourceVersion === result.metadata.resourceVersion) return false;
    if (ourHold(path) !== "none" || othersHold(path) === "none") return false;
    earlierHold ??= holdsOf(holdingsOf(handedOver ?? live, settings.fieldManager).ours, live);
    return earlierHold(path) === "none";
  };
  const paths = differingPaths(before, after).filter((path) => !theirs(path));
  if (paths.length === 0 && !replaced) return { action: "unchanged", ref };

  const masked = maskPair(before, after, settings.sensitiveFields(ref));
  const claim = judgeOwnership(live, owner, settings);
  return {
    action: replaced ? "replace" : "update",
    ref,
    fields: paths.map((path) => fieldChange(path, masked.before, masked.after)),
    ...("handover" in claim && { ownership: claim.handover }),
    ...masked,
  };
}

function contentOf(object: KubeObject, withStatus: boolean): KubeObject {
  const { status, ...content } = withoutStatedCount(object);
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...metadata } =
    content.metadata;
  return { ...content, metadata, ...(withStatus && { status }) };
}

function fieldChange(path: FieldPath, beforeObject: unknown, afterObject: unknown): FieldChange {
  const before = fieldAt(beforeObject, path) as Json | undefined;
  const after = fieldAt(afterObject, path) as Json | undefined;
  return {
    path: formatFieldPath(path),
    ...(before !== undefined && { before }),
    ...(after !== undefined && { after }),
  };
}
