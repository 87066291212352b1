import { ApiError } from "../../client/internal.js";
import {
  bulletList,
  type ErrorCode,
  type KubeObject,
  KubewrightError,
  type ManagedFieldsEntry,
  printable,
  type SourceLocation,
} from "../../core/internal.js";
import {
  type FieldPath,
  formatSource,
  matchFields,
  parseFieldPattern,
  sourceOf,
} from "../../manifest/internal.js";
import type { FieldConflict } from "../plan.js";
import { formatTarget, type Target } from "../prepare/target.js";

const REMEDIES: Partial<Record<ErrorCode, string>> = {
  CONFLICT: "If the manifest has a metadata.resourceVersion, remove it. Then try again.",
  FIELD_CONFLICT:
    "Remove these fields from the manifest, list them in ignoreFields, or pass force: true to take them.",
  IMMUTABLE_FIELD:
    "Undo the change, or pass replace: true to delete and recreate the object. A protected kind " +
    "also needs allowDelete, a borrowed object needs adopt, and a kept one is never replaced.",
  NOT_FOUND: "Add what is missing to the manifests, or create it first.",
};

/** Says which object, field and line a failure is about. */
export function explainFailure(
  error: unknown,
  target: Pick<Target, "manifest" | "ref">,
  verb: string,
): unknown {
  if (!(error instanceof KubewrightError)) return error;
  const { manifest, ref } = target;
  // Every queued request fails like this at once, and listing them would bury the cause.
  if (error.code === "ABORTED" || error.code === "TIMEOUT") return error;
  const causes = error instanceof ApiError ? error.causes.filter((cause) => cause.field) : [];
  const places = causes.map(({ field = "" }) => placeOf(manifest, field));
  const source = places[0] ?? sourceOf(manifest);
  const heading = `Could not ${verb} ${formatTarget(target, source)}:`;
  const details = causes.map(({ field = "", message }, index) => {
    const place = places[index];
    const text = printable(message.includes(field) ? message : `${field}: ${message}`);
    return place && causes.length > 1 ? `${text} (${formatSource(place)})` : text;
  });
  const summary = error instanceof ApiError ? printable(error.serverMessage) : error.message;
  const body = details.length > 0 ? `${heading}\n${bulletList(details)}` : `${heading} ${summary}`;
  const remedy = REMEDIES[error.code];
  return error.amend({ message: remedy ? `${body}\n${remedy}` : body, ref, source });
}

/** The line of a field that the server names, or of as much of its path as the manifest has. */
function placeOf(manifest: KubeObject, field: string): SourceLocation | undefined {
  let path: FieldPath | undefined;
  try {
    const pattern = parseFieldPattern(field);
    for (let length = pattern.length; length > 0 && !path; length--) {
      [path] = matchFields(manifest, pattern.slice(0, length));
    }
  } catch {
    // A webhook may call anything a field, and the object's own line is still of use.
  }
  return sourceOf(manifest, path);
}

/** A policy counts only if it says that the field is fixed: it may forbid changes for other reasons. */
const IMMUTABLE =
  /(?<![-\w])immutable(?![-\w])|may not change once set|updates to \w+ are forbidden/i;

/** The other ways in which validation refuses a change, where it would accept the value. */
const REFUSED_CHANGES: readonly RegExp[] = [
  // Bindings, PriorityClasses, Services, Nodes, Pods, and many rules of custom resources.
  /\b(?:(?:may|must|can) ?not|can't) (?:be )?(?:changed?|modif(?:y|ied)|updated?|unset)\b/i,
  // StatefulSets.
  /updates to \w+ spec for fields other than/,
  // Pods: containers, annotations, scheduling gates, node selectors and deadlines.
  /may not (?:add or remove containers|remove or update|add AppArmor)/,
  /only (?:deletion is|additions (?:to \S+ )?are) allowed|no additions\/deletions/,
  /less than or equal to previous value/,
  // Claims.
  /can not be less than (?:previous value|status\.capacity)|update (?:from|to) .+ is forbidden/,
  // Indexed Jobs.
  /can only be modified in tandem/,
];

const QUOTED = /"(?:[^"\\]|\\.)*"/g;

/** Whether a new object would pass where this update did not. A mere typo must never count. */
export function isImmutableRefusal(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  // A name or a value may hold the very words that are looked for.
  const says = (reason: string, patterns: readonly RegExp[]): boolean =>
    patterns.some((pattern) => pattern.test(reason.replace(QUOTED, "")));
  if (error.code === "ADMISSION_DENIED") {
    const reasons = error.serverMessage.split(/denied (?:the )?request:/).slice(1);
    return reasons.some((reason) => says(reason, [IMMUTABLE]));
  }
  return (
    error.code === "INVALID_OBJECT" &&
    error.causes.some(({ message }) => says(message, [IMMUTABLE, ...REFUSED_CHANGES]))
  );
}

/** The strategy whose defaulted `rollingUpdate` the server refused to keep beside a new type. */
export function staleStrategyField(error: unknown): string | undefined {
  if (!(error instanceof ApiError) || error.code !== "INVALID_OBJECT") return undefined;
  const [only, ...others] = error.causes;
  if (others.length > 0) return undefined;
  return /^spec\.(strategy|updateStrategy)\.rollingUpdate$/.exec(only?.field ?? "")?.[1];
}

/** The conflicts with managers other than those that yield. */
export function conflictsIn(
  error: ApiError,
  yielding: readonly ManagedFieldsEntry[],
): FieldConflict[] {
  return error.causes
    .flatMap(({ field = "", message }) => {
      const [, manager = "", subresource] =
        /^conflict with "(.*?)"( with subresource)?(?: |$)/.exec(message) ?? [];
      const yields = yielding.some(
        (entry) => entry.manager === manager && !entry.subresource === !subresource,
      );
      return yields ? [] : { path: field.replace(/^\./, ""), manager };
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}
