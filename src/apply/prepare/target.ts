import type { KubeObject, KubewrightError, ObjectRef } from "../../core/internal.js";
import { formatRef, formatSource, sourceOf } from "../../manifest/internal.js";
import type { Owner } from "../ownership.js";

/** A manifest, and on whose behalf it is to be applied. */
export interface Submission {
  readonly manifest: KubeObject;
  readonly owner: Owner | undefined;
  /**
   * The manifest that the owner last deployed for this object, then those of its failed attempts,
   * where the owner stores them, as a release does. It is a function because it means parsing.
   */
  readonly lastManifests?: () => readonly KubeObject[];
}

/** A submission with all that could be learnt about it before the first write. */
export interface Target extends Submission {
  /** With the namespace that the object will have. */
  readonly ref: ObjectRef;
  /** False while nothing says whether the kind is namespaced, so that `ref` is a guess. */
  readonly scopeKnown: boolean;
  readonly live: KubeObject | undefined;
  /** Whether an autoscaler aims at the object. Asked only where `live` does not tell. */
  readonly hasAutoscaler?: boolean;
  /** Why the object cannot be written yet: its kind is not served, or cannot be read. */
  readonly obstacle?: KubewrightError;
  /** The CRD or APIService in the same input that serves its kind. */
  readonly provider?: ObjectRef;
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

/** Whether the manifest was exported from this very object, which has changed since. */
export function isOutdatedCopy({ manifest, live }: Target): boolean {
  const { resourceVersion, uid = live?.metadata.uid } = manifest.metadata;
  if (!live || !resourceVersion) return false;
  return uid === live.metadata.uid && resourceVersion !== live.metadata.resourceVersion;
}
