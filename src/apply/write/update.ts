import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../../client/internal.js";
import { hasCode, isRecord, type KubeObject } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { fieldAt, type FieldPath, groupOf, withField } from "../../manifest/internal.js";
import { emptiedPaths, emptyingPatch } from "../fields/emptied.js";
import { holdingsOf, otherEntries } from "../fields/holdings.js";
import { repeatPaths, withoutRepeats, withRepeatsOf } from "../fields/keyed-lists.js";
import {
  entriesOf,
  fieldsOf,
  isApplyBy,
  withEntries,
  withoutFields,
} from "../fields/managed-fields.js";
import { hasLent } from "../fields/takeover.js";
import { isTextMap } from "../fields/values.js";
import { predictUpdate, type Update, writesAsHelm } from "./desired.js";
import { conflictsIn, staleStrategyField } from "./refusal.js";
import { Requests } from "./requests.js";

export const VERSION: FieldPath = ["metadata", "resourceVersion"];

export interface UpdateMode {
  /** Whether any write since `live` was read is a `CONFLICT`. */
  readonly pinned: boolean;
  /** Whether `force`, and managers that yield, may settle a conflict. */
  readonly mayForce: boolean;
}

/**
 * Applies over an object that exists. Some updates take several writes, which a dry run cannot
 * chain, so it works out their joint effect instead.
 */
export async function update(
  requests: Requests,
  plan: Update,
  mode: UpdateMode,
): Promise<KubeObject> {
  if (writesAsHelm(requests.run.settings) && repeatPaths(plan.desired).length > 0) {
    return rewrite(requests, plan);
  }
  if (requests.dryRun) return preview(requests, plan);
  const { live, handedOver, desired } = plan;
  let current = live;
  // With the version, a write that races ours is a conflict and not a lost manager.
  const patch = async (body: object): Promise<void> => {
    current = await requests.patch("merge", withField(body, VERSION, fieldAt(current, VERSION)));
  };
  if (handedOver !== live) await patch({ metadata: { managedFields: entriesOf(handedOver) } });
  const emptied = emptiedPaths(desired, handedOver, requests.run.settings.fieldManager);
  // A custom resource's schema would refuse the null that an apply leaves.
  if (emptied.length > 0 && isCustom(live)) await patch(emptyingPatch(live, emptied));
  const apply = (): Promise<KubeObject> => {
    const body = mode.pinned ? withField(desired, VERSION, fieldAt(current, VERSION)) : desired;
    return mode.mayForce ? applyOverYielding(requests, plan, body) : requests.apply(body, false);
  };
  try {
    current = await apply();
  } catch (error) {
    const field = staleStrategy(error, desired);
    if (!field) throw error;
    const type = fieldAt(desired, ["spec", field, "type"]);
    await patch({ spec: { [field]: { type, rollingUpdate: null } } });
    current = await apply();
  }
  const isLost = (path: FieldPath): boolean =>
    mayStoreEmptyMap(live, path) && fieldAt(current, path) === undefined;
  return emptied.some(isLost) ? apply() : current;
}

function isCustom({ apiVersion }: KubeObject): boolean {
  return !isBuiltInGroup(groupOf(apiVersion));
}

/** A built-in kind stores an empty struct, but no empty list or map of text. */
function mayStoreEmptyMap(live: KubeObject, path: FieldPath): boolean {
  return isRecord(fieldAt(live, path)) && !isTextMap(path.at(-1));
}

/** An apply takes no two list items of one key. Its outcome is worked out, and written with both. */
async function rewrite(requests: Requests, plan: Update): Promise<KubeObject> {
  const { live, desired } = plan;
  const rehearsal = new Requests(requests.run, requests.target, true);
  const applied = await preview(rehearsal, { ...plan, desired: withoutRepeats(desired) });
  const next = withField(withRepeatsOf(desired, applied), VERSION, fieldAt(live, VERSION));
  return writeWhole(requests, live, next);
}

/** An apply cannot remove the `rollingUpdate` that the server defaulted, since nobody holds it. */
function staleStrategy(error: unknown, desired: KubeObject): string | undefined {
  const field = staleStrategyField(error);
  return field && !fieldAt(desired, ["spec", field, "rollingUpdate"]) ? field : undefined;
}

async function applyOverYielding(
  requests: Requests,
  { yielding }: Update,
  body: KubeObject,
): Promise<KubeObject> {
  try {
    return await requests.apply(body);
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "FIELD_CONFLICT") throw error;
    if (conflictsIn(error, yielding).length > 0) throw error;
    return requests.apply(body, true);
  }
}

async function preview(requests: Requests, plan: Update): Promise<KubeObject> {
  const { settings } = requests.run;
  const { fieldManager } = settings;
  const { live, handedOver, desired } = plan;
  const isEmptying = isCustom(live) && emptiedPaths(desired, handedOver, fieldManager).length > 0;
  if (handedOver === live && !isEmptying) return previewApply(requests, plan);
  // Beside a field that has yet to go, the new ones may be invalid.
  const applied = await previewApply(requests, plan).catch((error: unknown) => {
    if (!hasCode(error, "INVALID_OBJECT")) throw error;
  });
  if (!applied || isEmptying || hasLent(live, handedOver)) {
    return writeWhole(requests, live, predictUpdate(plan, settings));
  }
  const staying = [
    ...entriesOf(applied).filter((entry) => isApplyBy(entry, fieldManager)),
    ...otherEntries(handedOver, fieldManager),
  ];
  const { ours } = holdingsOf(handedOver, fieldManager);
  const pruned = withoutFields(applied, ours, fieldsOf(staying));
  const isSame = isDeepStrictEqual(pruned, applied);
  return withEntries(isSame ? applied : await writeWhole(requests, live, pruned), staying);
}

async function previewApply(requests: Requests, plan: Update): Promise<KubeObject> {
  const { live, desired } = plan;
  try {
    return await applyOverYielding(requests, plan, desired);
  } catch (error) {
    const field = staleStrategy(error, desired);
    if (!field) throw error;
    const path = ["spec", field];
    const others = withField(desired, path, fieldAt(live, path));
    const rest = await applyOverYielding(requests, plan, others);
    return withField(rest, path, { type: fieldAt(desired, [...path, "type"]) });
  }
}

/** Sends an object that we worked out. The server checks it, and puts back its defaults. */
function writeWhole(requests: Requests, live: KubeObject, next: KubeObject): Promise<KubeObject> {
  const operations = Object.keys({ ...live, ...next }).map((key) => {
    const path = `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return key in next ? { op: "add", path, value: next[key] } : { op: "remove", path };
  });
  return requests.patch("json", operations);
}
