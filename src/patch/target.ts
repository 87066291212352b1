import type { KubeObject, ObjectRef } from "../core/internal.js";
import { groupOf, refOf } from "../manifest/internal.js";
import { compileLabelSelector } from "./label-selector.js";
import type { PatchTarget } from "./option.js";
import { compilePattern } from "./pattern.js";
import { effectiveNamespace, type MergeSchema } from "./schema.js";

/** `original` is what the object was first called. Its name and namespace count as well. */
export type TargetTest = (object: KubeObject, original?: ObjectRef) => boolean;

export async function compileTarget(target: PatchTarget, schema: MergeSchema): Promise<TargetTest> {
  const [isGroup, isVersion, isKind, isName, isNamespace] = await Promise.all([
    testOf(target.group),
    testOf(target.version),
    testOf(target.kind),
    testOf(target.name),
    testOf(target.namespace),
  ]);
  const hasLabels = selectorOf(target.labelSelector);
  const hasAnnotations = selectorOf(target.annotationSelector);
  return (object, original) => {
    const { apiVersion, kind, metadata } = object;
    if (!isKind(kind)) return false;
    if (!isName(metadata.name) && !(original && isName(original.name))) return false;
    const ids = original ? [refOf(object), original] : [refOf(object)];
    // kustomize builds objects that have no apiVersion.
    const groupVersion = typeof apiVersion === "string" ? apiVersion : "";
    return (
      ids.some((id) => isNamespace(effectiveNamespace(id, schema))) &&
      isGroup(groupOf(groupVersion)) &&
      isVersion(groupVersion.slice(groupVersion.indexOf("/") + 1)) &&
      hasLabels(metadata.labels) &&
      hasAnnotations(metadata.annotations)
    );
  };
}

async function testOf(pattern: string | undefined): Promise<(text: string) => boolean> {
  return pattern ? compilePattern(pattern) : () => true;
}

/** kustomize refuses a malformed selector only once an object has passed the other tests. */
function selectorOf(selector = ""): (labels: unknown) => boolean {
  let test: ((labels: unknown) => boolean) | undefined;
  return (labels) => (test ??= compileLabelSelector(selector))(labels);
}

/** Whether a patch that has no target, and names `named`, is meant for the object with this id. */
export function isNamedBy(named: ObjectRef, id: ObjectRef, schema: MergeSchema): boolean {
  return (
    named.kind === id.kind &&
    named.apiVersion === id.apiVersion &&
    named.name === id.name &&
    effectiveNamespace(named, schema) === effectiveNamespace(id, schema)
  );
}
