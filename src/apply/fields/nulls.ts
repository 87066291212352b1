import type { KubeObject } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { fieldAt, type FieldPath, groupOf, isSecret, withField } from "../../manifest/internal.js";
import { counterpart } from "./counterpart.js";
import { blankFields, isTextMap } from "./values.js";

/**
 * The manifest with each null as a client-side apply ends it, which is mostly as an absent field.
 * Server-side apply would refuse it, or store a zero. Helm differs from kubectl when it creates an
 * object: a null in a map of text becomes `""`, on which a pod's reference to that key may rely.
 */
export function resolveNulls(
  manifest: KubeObject,
  live: KubeObject | undefined,
  as: "kubectl" | "helm",
): KubeObject {
  const resolve = (path: FieldPath): null | "" | undefined => {
    const place = live && counterpart(manifest, live, storedPath(manifest, path));
    const stored = place && fieldAt(live, place);
    if (stored === null) return null;
    if (!isText(manifest, path)) return undefined;
    if (as === "helm") return !live || stored === "" ? "" : undefined;
    return path.length === 3 && path[1] === "annotations" && !stored ? "" : undefined;
  };
  return nullPaths(manifest).reduce((rest, path) => withField(rest, path, resolve(path)), manifest);
}

/** Whether the server may store one of its nulls, which only a custom resource's schema can allow. */
export function mayStoreNull(manifest: KubeObject): boolean {
  return nullPaths(manifest).some((path) => !isTyped(manifest, path) && path[0] !== "status");
}

function isTyped(manifest: KubeObject, path: FieldPath): boolean {
  return path[0] === "metadata" || isBuiltInGroup(groupOf(manifest.apiVersion));
}

function isText(manifest: KubeObject, path: FieldPath): boolean {
  const [map, key] = [path.at(-2), path.at(-1)];
  // A workload's selector is no map of text, but holds one.
  const isLabelSelector = key === "matchLabels" || key === "matchExpressions";
  return isTyped(manifest, path) && isTextMap(map) && !isLabelSelector;
}

function storedPath(manifest: KubeObject, path: FieldPath): FieldPath {
  return isSecret(manifest) && path[0] === "stringData" ? path.with(0, "data") : path;
}

function nullPaths(manifest: KubeObject): FieldPath[] {
  return blankFields(manifest).filter((path) => fieldAt(manifest, path) === null);
}
