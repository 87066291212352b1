import type { KubeObject } from "../../core/object.js";
import { fieldAt, type FieldPath } from "../../manifest/field-path.js";
import { groupKind } from "../../manifest/ref.js";
import { foldStringData, isSecret } from "../../manifest/secrets.js";
import { withField } from "../../manifest/with-field.js";
import { leaveIgnoredFields } from "../fields/ignore.js";
import { holdingsOf } from "../fields/takeover.js";
import { judgeClaim, withMarks } from "../ownership.js";
import type { Target } from "../prepare/target.js";
import type { Settings } from "../settings.js";

/** What is sent for a target. These are all the ways in which it differs from the manifest. */
export function desiredState(
  { manifest, ref, owner, live }: Target,
  settings: Settings,
): KubeObject {
  let object = withField(manifest, ["metadata", "namespace"], ref.namespace);
  // The server never removes a key that arrived as `stringData` (kubernetes#108008).
  object = isSecret(object) ? foldStringData(object) : unclaimEmptyField(object);
  const ignored = settings.ignoredFields(ref);
  if (live && ignored.length > 0) {
    object = leaveIgnoredFields(object, live, ignored, holdingsOf(live, settings));
  }
  if (!owner) return object;
  const claim = judgeClaim(live, owner, settings);
  return withMarks(object, owner, "borrowed" in claim && claim.borrowed);
}

/** Claiming these as empty would fight the controller that fills them, at every apply. */
function controllerFilledField(object: KubeObject): FieldPath | undefined {
  switch (groupKind(object)) {
    case "ClusterRole.rbac.authorization.k8s.io":
      return object.aggregationRule ? ["rules"] : undefined;
    case "PersistentVolumeClaim":
      return ["spec", "volumeName"];
    default:
      return undefined;
  }
}

function unclaimEmptyField(object: KubeObject): KubeObject {
  const path = controllerFilledField(object);
  if (!path) return object;
  const value = fieldAt(object, path);
  const empty = Array.isArray(value) ? value.length === 0 : !value;
  return empty ? withField(object, path, undefined) : object;
}
