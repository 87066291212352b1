import type { KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, groupKind } from "../../manifest/internal.js";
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
const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
const PATHS: readonly FieldPath[] = [
  ...METADATA.map((name) => ["metadata", name]),
  ...COUNTERS.map(annotationPath),
  ...SET_MARK_PATHS,
];

/** An exported manifest without what was true only of the object that it was read from. */
export function withoutServerMetadata(manifest: KubeObject): KubeObject {
  return withoutPaths(withoutPaths(manifest, PATHS), generatedSelector(manifest));
}

/** The server selects a Job's pods by its UID, and refuses a new Job that names another. */
function generatedSelector(job: KubeObject): FieldPath[] {
  if (groupKind(job) !== "Job.batch" || fieldAt(job, ["spec", "manualSelector"])) return [];
  const selector = ["spec", "selector"];
  if (!JOB_UID_LABELS.some((name) => fieldAt(job, [...selector, "matchLabels", name]))) return [];
  const labels = JOB_UID_LABELS.flatMap((name) => [
    ["metadata", "labels", name],
    ["spec", "template", "metadata", "labels", name],
  ]);
  return [selector, ...labels];
}
