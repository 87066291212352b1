import type { KubeObject, ManagedFieldsEntry } from "../../core/internal.js";
import { fieldAt, type FieldPath, withField } from "../../manifest/internal.js";
import { annotationPath } from "../ownership.js";
import { entriesHolding, entriesOf, type FieldSet, fieldsOf } from "./managed-fields.js";
import { withoutPaths } from "./shape.js";

const REPLICAS: FieldPath = ["spec", "replicas"];
/** The count that the manifest last stated, for callers that store no manifest. */
const STATED_COUNT = annotationPath("kubewright.dev/replicas");

/** Any manager but kubectl that writes through `/scale`. */
export function isAutoscaler({ manager = "", subresource }: ManagedFieldsEntry): boolean {
  return subresource === "scale" && !/^kubectl(-|\.|$)/.test(manager);
}

/** The count that an autoscaler has set. A custom resource may have it in any field. */
export function autoscaledPath(
  live: KubeObject,
  hasAutoscaler: boolean | undefined,
): FieldPath | undefined {
  const path = firstPath(fieldsOf(entriesOf(live).filter(isAutoscaler)));
  if (path.length > 0) return path;
  return hasAutoscaler ? REPLICAS : undefined;
}

function firstPath(set: FieldSet): FieldPath {
  const [key, child] = Object.entries(set).find(([name]) => name.startsWith("f:")) ?? [];
  return key && child ? [key.slice(2), ...firstPath(child)] : [];
}

/** After a scale to zero, the server no longer records who scales the object. */
export function wasScaledUnseen(manifest: KubeObject, live: KubeObject): boolean {
  const [stated, count] = [fieldAt(manifest, REPLICAS), fieldAt(live, REPLICAS)];
  return (
    typeof stated === "number" &&
    typeof count === "number" &&
    stated !== count &&
    entriesHolding(live, REPLICAS).length === 0
  );
}

/** The count, if no manifest or manager sets it. Applies and replacements preserve it. */
export function unheldCountPath(manifest: KubeObject, live: KubeObject): FieldPath | undefined {
  const isUnheld =
    fieldAt(live, REPLICAS) !== undefined && entriesHolding(live, REPLICAS).length === 0;
  return isUnheld && fieldAt(manifest, REPLICAS) === undefined ? REPLICAS : undefined;
}

/** Whether the manifest states a count that is known to be new. */
export function isCountChanged(
  manifest: KubeObject,
  last: KubeObject | undefined,
  live: KubeObject,
  path: FieldPath,
): boolean {
  const count = fieldAt(manifest, path);
  if (typeof count !== "number") return false;
  if (last) return fieldAt(last, path) !== count;
  const stated = fieldAt(live, STATED_COUNT);
  return stated !== undefined && stated !== String(count);
}

/** `desired` with a note of the manifest's count, which an autoscaler will overwrite. */
export function withStatedCount(
  desired: KubeObject,
  manifest: KubeObject,
  path: FieldPath = REPLICAS,
): KubeObject {
  const count = fieldAt(manifest, path);
  return typeof count === "number" ? withField(desired, STATED_COUNT, String(count)) : desired;
}

export function withoutStatedCount(object: KubeObject): KubeObject {
  return withoutPaths(object, [STATED_COUNT]);
}
