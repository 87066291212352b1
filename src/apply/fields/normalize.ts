// Rewrites a manifest so that a server-side apply treats it as a client-side one would.
import type { KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  foldStringData,
  groupKind,
  isSecret,
  withField,
  withFields,
} from "../../manifest/internal.js";
import { annotationPath, SET_MARK_PATHS } from "../ownership.js";
import { withJoinedRepeats, withoutEmptyProtocols } from "./keyed-lists.js";
import { withoutStatedCount } from "./preserved.js";
import {
  blankFields,
  counterpart,
  isCustom,
  isTextMap,
  podSpecPath,
  withoutPaths,
} from "./shape.js";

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
const SERVER_PATHS: readonly FieldPath[] = [
  ...METADATA.map((name) => ["metadata", name]),
  ...COUNTERS.map(annotationPath),
  ...SET_MARK_PATHS,
];

/** The manifest with its fields where the server stores them, and without the server's own. */
export function normalize(manifest: KubeObject, asHelm: boolean): KubeObject {
  const plain = withoutEmptyProtocols(withoutStatedCount(withoutServerMetadata(manifest)));
  // Users can fix a repeated key in their own manifest, but not in someone else's chart.
  const own = asHelm ? withJoinedRepeats(plain) : plain;
  // The server never removes a key that arrived as `stringData` (kubernetes#108008).
  return isSecret(own) ? foldStringData(own) : withAccountName(own);
}

/** An exported manifest without what was true only of the object that it was read from. */
export function withoutServerMetadata(manifest: KubeObject): KubeObject {
  return withoutPaths(withoutPaths(manifest, SERVER_PATHS), generatedSelector(manifest));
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

/**
 * The manifest with each null as a client-side apply ends it, which is mostly as an absent field.
 * Server-side apply would refuse it, or store a zero. Helm differs from kubectl when it creates an
 * object: a null in a map of text becomes `""`, on which a pod's reference to that key may rely.
 */
export function resolveNulls(
  manifest: KubeObject,
  live: KubeObject | undefined,
  asHelm: boolean,
): KubeObject {
  const resolve = (path: FieldPath): null | "" | undefined => {
    const isStringData = isSecret(manifest) && path[0] === "stringData";
    const place = live && counterpart(manifest, live, isStringData ? path.with(0, "data") : path);
    const stored = place && fieldAt(live, place);
    if (stored === null) return null;
    if (!isText(manifest, path)) return undefined;
    if (asHelm) return !live || stored === "" ? "" : undefined;
    return path.length === 3 && path[1] === "annotations" && !stored ? "" : undefined;
  };
  return withFields(
    manifest,
    nullPaths(manifest).map((path) => [path, resolve(path)]),
  );
}

/** Whether the server may store one of its nulls, which only a custom resource's schema can allow. */
export function mayStoreNull(manifest: KubeObject): boolean {
  return nullPaths(manifest).some((path) => !isTyped(manifest, path) && path[0] !== "status");
}

function isTyped(manifest: KubeObject, path: FieldPath): boolean {
  return path[0] === "metadata" || !isCustom(manifest);
}

function isText(manifest: KubeObject, path: FieldPath): boolean {
  const [map, key] = [path.at(-2), path.at(-1)];
  // A workload's selector is no map of text, but holds one.
  const isLabelSelector = key === "matchLabels" || key === "matchExpressions";
  return isTyped(manifest, path) && isTextMap(map) && !isLabelSelector;
}

function nullPaths(manifest: KubeObject): FieldPath[] {
  return blankFields(manifest).filter((path) => fieldAt(manifest, path) === null);
}

/** Where the two differ, the server prefers the live `serviceAccountName` to a new alias of it. */
function withAccountName(manifest: KubeObject): KubeObject {
  const pod = podSpecPath(manifest);
  const alias = pod && fieldAt(manifest, [...pod, "serviceAccount"]);
  if (!pod || !alias || fieldAt(manifest, [...pod, "serviceAccountName"])) return manifest;
  return withField(manifest, [...pod, "serviceAccountName"], alias);
}
