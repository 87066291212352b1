import { isRecord, type KubeObject } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { fieldAt, type FieldPath, groupOf, withField } from "../../manifest/internal.js";

const PLACES: readonly FieldPath[] = [
  ["spec", "template", "spec"],
  ["spec", "jobTemplate", "spec", "template", "spec"],
  ["template", "spec"],
];

/** Where a built-in kind has the spec of its pods. */
export function podSpecPath(object: KubeObject): FieldPath | undefined {
  if (!isBuiltInGroup(groupOf(object.apiVersion))) return undefined;
  if (object.kind === "Pod") return ["spec"];
  return PLACES.find((path) => isRecord(fieldAt(object, path)));
}

/** Where the two differ, the server prefers the live `serviceAccountName` to a new alias of it. */
export function withAccountName(manifest: KubeObject): KubeObject {
  const pod = podSpecPath(manifest);
  const alias = pod && fieldAt(manifest, [...pod, "serviceAccount"]);
  if (!pod || !alias || fieldAt(manifest, [...pod, "serviceAccountName"])) return manifest;
  return withField(manifest, [...pod, "serviceAccountName"], alias);
}
