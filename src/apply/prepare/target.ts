import { ApiError } from "../../client/internal.js";
import {
  bulletList,
  type ErrorCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
  type SourceLocation,
} from "../../core/internal.js";
import {
  type FieldPath,
  formatRef,
  formatSource,
  matchFields,
  parseFieldPattern,
  sourceOf,
} from "../../manifest/internal.js";
import type { Owner } from "../ownership.js";
import type { Provider } from "./kinds.js";

/** A manifest, and on whose behalf it is to be applied. */
export interface Submission {
  readonly manifest: KubeObject;
  readonly owner: Owner | undefined;
  /**
   * The manifest that the owner last deployed for this object, then those of its failed attempts,
   * where the owner stores them, as a release does. It is a function because it means parsing.
   */
  readonly lastManifests?: () => readonly KubeObject[];
  /** Set if the object is only to be created, as a chart's `crds/` are. */
  readonly keepsExisting?: boolean;
}

/** An object to write: its submission, and what is known of it before the first write. */
export interface Target extends Submission {
  /** With the namespace that the object will have. */
  readonly ref: ObjectRef;
  /** False while nothing says whether the kind is namespaced, so that `ref` is a guess. */
  readonly scopeKnown: boolean;
  readonly live: KubeObject | undefined;
  /** Whether an autoscaler scales the object. Looked up only if `live` does not show it. */
  readonly hasAutoscaler?: boolean;
  /** Why the object cannot be written yet: its kind is not served, or cannot be read. */
  readonly obstacle?: KubewrightError;
  /** What serves its kind, in the same input or in another part of the stack. */
  readonly provider?: Provider | undefined;
  /** Set if it was checked against a CRD that is yet to be written: what that check left out. */
  readonly beyondSchema?: readonly ("rules" | "formats" | "schema")[];
}

/** `Deployment shop/web (deploy/web.yaml:12)` */
export function formatTarget(
  { manifest, ref }: Pick<Target, "manifest" | "ref">,
  source = sourceOf(manifest),
): string {
  return source ? `${formatRef(ref)} (${formatSource(source)})` : formatRef(ref);
}

export function isTerminating(live: KubeObject | undefined): boolean {
  return live?.metadata.deletionTimestamp !== undefined;
}

/** Whether it was only to be created, and exists. */
export function isLeftAlone({ keepsExisting, live }: Target): boolean {
  return keepsExisting === true && live !== undefined && !isTerminating(live);
}

/** Whether the manifest was exported from this very object, which has changed since. */
export function isOutdatedCopy({ manifest, live }: Target): boolean {
  const { resourceVersion, uid = live?.metadata.uid } = manifest.metadata;
  if (!live || !resourceVersion) return false;
  return uid === live.metadata.uid && resourceVersion !== live.metadata.resourceVersion;
}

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
  // All queued requests fail like this at once. Naming each would hide the real cause.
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
    // A webhook may name a field that is no path. Falls back to the object's own line.
  }
  return sourceOf(manifest, path);
}
