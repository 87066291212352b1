import type { KubeObject } from "../../core/object.js";
import type { FieldPath } from "../../manifest/field-path.js";
import { annotationPath, SET_MARK_PATHS } from "../ownership.js";
import { withoutPaths } from "./values.js";

const METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "selfLink",
  "managedFields",
];
const COUNTERS = ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];
const PATHS: readonly FieldPath[] = [
  ...METADATA.map((name) => ["metadata", name]),
  ...COUNTERS.map(annotationPath),
  ...SET_MARK_PATHS,
];

/** An exported manifest without what was true only of the object that it was read from. */
export function withoutServerMetadata(manifest: KubeObject): KubeObject {
  return withoutPaths(manifest, PATHS);
}
