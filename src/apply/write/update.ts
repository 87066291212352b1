import { ApiError } from "../../client/api-error.js";
import type { KubeObject, ManagedFieldsEntry } from "../../core/object.js";
import { fieldAt } from "../../manifest/field-path.js";
import { withField } from "../../manifest/with-field.js";
import { entriesOf, fieldsOf, isApplyBy, withoutFields } from "../fields/managed-fields.js";
import { afterTakeover, inheritedFields, predecessorsOf } from "../fields/takeover.js";
import { conflictsIn, staleStrategyField } from "./refusal.js";
import type { Requests } from "./requests.js";

/**
 * Applies over an object that exists. Some updates take two writes, which a dry run cannot chain,
 * so it works out their joint effect instead.
 */
export async function update(
  requests: Requests,
  live: KubeObject,
  desired: KubeObject,
): Promise<KubeObject> {
  const { settings } = requests.run;
  const predecessors = predecessorsOf(live, settings);
  if (predecessors.length > 0) {
    if (requests.dryRun) return previewTakeover(requests, live, desired, predecessors);
    // With the version, a write that races ours is a conflict and not a lost manager.
    const { resourceVersion } = live.metadata;
    const managedFields = afterTakeover(live, settings);
    await requests.patch("merge", { metadata: { resourceVersion, managedFields } });
  }
  return applyClearingStrategy(requests, live, desired);
}

/** An apply cannot remove the `rollingUpdate` that the server defaulted, since nobody holds it. */
async function applyClearingStrategy(
  requests: Requests,
  live: KubeObject,
  desired: KubeObject,
  force?: boolean,
): Promise<KubeObject> {
  try {
    return await requests.apply(desired, force);
  } catch (error) {
    const field = staleStrategyField(error);
    if (!field || fieldAt(desired, ["spec", field, "rollingUpdate"])) throw error;
    const path = ["spec", field];
    const type = fieldAt(desired, [...path, "type"]);
    if (requests.dryRun) {
      const rest = await requests.apply(withField(desired, path, fieldAt(live, path)), force);
      return withField(rest, path, { type });
    }
    await requests.patch("merge", { spec: { [field]: { type, rollingUpdate: null } } });
    return requests.apply(desired, force);
  }
}

async function previewTakeover(
  requests: Requests,
  live: KubeObject,
  desired: KubeObject,
  predecessors: readonly ManagedFieldsEntry[],
): Promise<KubeObject> {
  const applied = await applyClearingStrategy(requests, live, desired).catch((error: unknown) => {
    if (!(error instanceof ApiError) || error.code !== "FIELD_CONFLICT") throw error;
    if (conflictsIn(error, predecessors).length > 0) throw error;
    return applyClearingStrategy(requests, live, desired, true);
  });
  const isPredecessor = ({ manager, operation, subresource }: ManagedFieldsEntry): boolean =>
    !subresource && predecessors.some((p) => p.manager === manager && p.operation === operation);
  const staying = entriesOf(applied).filter(
    (entry) => isApplyBy(entry, requests.run.settings.fieldManager) || !isPredecessor(entry),
  );
  const pruned = withoutFields(applied, inheritedFields(live, predecessors), fieldsOf(staying));
  // A client-side manager also holds the defaults, which only the server can put back.
  const operations = Object.keys({ ...live, ...pruned }).map((key) => {
    const path = `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return key in pruned ? { op: "add", path, value: pruned[key] } : { op: "remove", path };
  });
  return withField(
    await requests.patch("json", operations),
    ["metadata", "managedFields"],
    staying,
  );
}
