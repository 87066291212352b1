import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../../client/internal.js";
import {
  hasCode,
  ignoring,
  isRecord,
  type KubeObject,
  type ManagedFieldsEntry,
} from "../../core/internal.js";
import { fieldAt, type FieldPath, LAST_APPLIED, withField } from "../../manifest/internal.js";
import { sensitiveValues } from "../fields/diff.js";
import { emptiedPaths, emptyingPatch } from "../fields/dropped.js";
import { repeatPaths, withoutRepeats, withRepeatsOf } from "../fields/keyed-lists.js";
import {
  entriesOf,
  fieldsOf,
  holdingsOf,
  otherEntries,
  ownEntries,
  withEntries,
  withoutFields,
} from "../fields/managed-fields.js";
import { mayStoreNull, withoutServerMetadata } from "../fields/normalize.js";
import { holdersAfterReplace } from "../fields/preserved.js";
import { isCustom, isTextMap } from "../fields/shape.js";
import { HANDOVER_MANAGER, hasLent, writesAsHelm } from "../fields/takeover.js";
import { ownerOf, sameOwner } from "../ownership.js";
import { patchFields } from "../patch.js";
import type { FieldConflict } from "../plan.js";
import { reread } from "../prepare/prepare.js";
import { isOutdatedCopy, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { describeChange, type Outcome } from "./describe.js";
import {
  desiredForCreate,
  desiredForReplace,
  planUpdate,
  predictUpdate,
  type Update,
} from "./desired.js";
import { collidesOnlyWith, deleteForReplace, isImmutableRefusal, mayReplace } from "./replace.js";

interface WriteMode {
  readonly dryRun: boolean;
  /** Fails with `CONFLICT` if an object that was read as absent has appeared since. */
  readonly onlyIfAbsent?: boolean;
  /** Whether the target was read just now, and not before hooks and earlier stages. */
  readonly isFresh?: boolean;
}

const VERSION: FieldPath = ["metadata", "resourceVersion"];
/** No live object has this version, and the server ignores the version of a new one. */
const NO_LIVE_VERSION = "1";

/** The writes that can be made to one target. In a dry run the server stores none of them. */
class Requests {
  readonly #secrets: readonly string[];

  constructor(
    readonly run: Run,
    readonly target: Target,
    readonly dryRun: boolean,
  ) {
    const patterns = run.settings.sensitiveFields(target.ref);
    const forms = target.live ? [target.manifest, target.live] : [target.manifest];
    this.#secrets = forms.flatMap((form) => sensitiveValues(form, patterns));
  }

  apply(desired: KubeObject, force: boolean = this.run.settings.force): Promise<KubeObject> {
    const { run, target, dryRun } = this;
    const { fieldManager } = run.settings;
    const options = { type: "apply", fieldManager, force, dryRun, secrets: this.#secrets } as const;
    return run.fence((signal) => run.cluster.patch(target.ref, desired, { ...options, signal }));
  }

  /** For what an apply cannot express. */
  patch(type: "merge" | "json", patch: object): Promise<KubeObject> {
    const options = { type, fieldManager: HANDOVER_MANAGER, dryRun: this.dryRun };
    return patchFields(this.run, this.target.ref, patch, { ...options, secrets: this.#secrets });
  }

  /** Always a dry run. */
  tryCreate(desired: KubeObject): Promise<KubeObject> {
    const { cluster, settings, signal } = this.run;
    const { fieldManager } = settings;
    return cluster.create(desired, { dryRun: true, fieldManager, secrets: this.#secrets, signal });
  }
}

/** Brings one object to its manifest. A plan takes the same decisions, as a dry run. */
export async function writeObject(run: Run, target: Target, mode: WriteMode): Promise<Outcome> {
  const { settings } = run;
  if (!mode.dryRun) await run.approval?.admit(run, target);
  const requests = new Requests(run, target, mode.dryRun);
  if (!target.live) return { target, object: await create(requests, mode), replaced: false };
  const live = await withHolders(requests, target.live);
  const plan = planUpdate(target, live, settings);
  const { handedOver } = plan;
  await refuseOutdatedCopy(requests, plan);
  // A handover fails if the object has changed, so after one the read is known to be current.
  const mayForce = mode.dryRun || mode.isFresh === true || handedOver !== live;
  try {
    const object = await update(requests, plan, mayForce);
    return { target, object, replaced: false, handedOver };
  } catch (error) {
    // The other manager may be an autoscaler or an injector that has written since the read.
    if (hasCode(error, "FIELD_CONFLICT") && !mayForce) {
      return writeObject(run, await reread(run, target), { ...mode, isFresh: true });
    }
    if (!isImmutableRefusal(error)) throw error;
    if (!mayReplace(run, target, live)) throw error.amend({ code: "IMMUTABLE_FIELD" });
    return { target, object: await replace(requests, plan), replaced: true };
  }
}

async function create(requests: Requests, { onlyIfAbsent }: WriteMode): Promise<KubeObject> {
  const { target, run } = requests;
  let stored: KubeObject | undefined;
  // Helm creates a custom resource with the nulls that its schema allows. A dry run shows which.
  if (writesAsHelm(run.settings) && mayStoreNull(target.manifest)) {
    const placed = withField(target.manifest, ["metadata", "namespace"], target.ref.namespace);
    const creation = requests.tryCreate(withoutServerMetadata(placed));
    stored = await creation.catch(ignoring("INVALID_OBJECT", "ALREADY_EXISTS"));
  }
  const desired = desiredForCreate(target, run.settings, stored);
  // A saved plan permits no overwrite, even of an object that nobody owns.
  const isPinned = onlyIfAbsent || (run.approval && !target.owner);
  return requests.apply(isPinned ? withField(desired, VERSION, NO_LIVE_VERSION) : desired);
}

/** If the object has no `managedFields`, an empty apply makes the server record them. */
async function withHolders(requests: Requests, live: KubeObject): Promise<KubeObject> {
  const { owner, ref } = requests.target;
  const hasPast = owner !== undefined || live.metadata.annotations?.[LAST_APPLIED] !== undefined;
  if (!hasPast || entriesOf(live).length > 0) return live;
  const { apiVersion, kind, name, namespace } = ref;
  const { resourceVersion } = live.metadata;
  return requests.apply({ apiVersion, kind, metadata: { name, namespace, resourceVersion } });
}

/** Refuses an outdated export that would change the object, and so undo later edits. */
async function refuseOutdatedCopy(requests: Requests, plan: Update): Promise<void> {
  const { target, run } = requests;
  if (!isOutdatedCopy(target)) return;
  const object = predictUpdate(plan, run.settings);
  const { action } = describeChange({ target, object, replaced: false }, run.settings);
  if (action === "unchanged") return;
  await requests.apply(withField(plan.desired, VERSION, fieldAt(target.manifest, VERSION)));
}

/**
 * Whether the apply must name the version that was read. Sets share one field manager, so without
 * that the server would let two of them take the same object.
 */
function needsPin({ target, run }: Requests, live: KubeObject): boolean {
  const { owner, manifest } = target;
  // A saved plan has been checked against that version alone.
  if (run.approval) return true;
  if (manifest.metadata.resourceVersion === live.metadata.resourceVersion) return true;
  return owner !== undefined && !sameOwner(ownerOf(live, run.settings.fieldManager), owner);
}

/** The new object gets the values that an update would have preserved, and their holders. */
async function replace(requests: Requests, plan: Update): Promise<KubeObject> {
  const { target, run } = requests;
  const { live, handedOver, preserved } = plan;
  const desired = desiredForReplace(target, run.settings, plan);
  // The name is checked last, so "already exists" means that validation and admission passed.
  await requests.tryCreate(desired).catch((error: unknown) => {
    if (!collidesOnlyWith(live, desired, error)) throw error;
  });
  await deleteForReplace(requests, live, desired);
  if (requests.dryRun) return desired;
  let created: KubeObject;
  try {
    await run.waiter.gone(target.ref, { uid: live.metadata.uid, signal: run.signal });
    created = await requests.apply(desired);
  } catch (error) {
    run.record({ action: "delete", ref: target.ref });
    throw error;
  }
  if (preserved.length === 0) return created;
  const { fieldManager } = run.settings;
  const managedFields = holdersAfterReplace(created, handedOver, preserved, fieldManager);
  return requests.patch("merge", { metadata: { managedFields } });
}

/**
 * Applies over an object that exists. Some updates take several writes, which a dry run cannot
 * chain, so it works out their joint effect instead.
 */
async function update(requests: Requests, plan: Update, mayForce: boolean): Promise<KubeObject> {
  if (writesAsHelm(requests.run.settings) && repeatPaths(plan.desired).length > 0) {
    return rewrite(requests, plan);
  }
  if (requests.dryRun) return preview(requests, plan);
  const { live, handedOver, desired } = plan;
  let current = live;
  // The version turns a concurrent write into a conflict. Otherwise its manager would be lost.
  const patch = async (body: object): Promise<void> => {
    current = await requests.patch("merge", withField(body, VERSION, fieldAt(current, VERSION)));
  };
  if (handedOver !== live) await patch({ metadata: { managedFields: entriesOf(handedOver) } });
  const emptied = emptiedPaths(desired, handedOver, requests.run.settings.fieldManager);
  // A custom resource's schema would refuse the null that an apply leaves.
  if (emptied.length > 0 && isCustom(live)) await patch(emptyingPatch(live, emptied));
  const isPinned = needsPin(requests, live);
  const apply = (): Promise<KubeObject> => {
    const body = isPinned ? withField(desired, VERSION, fieldAt(current, VERSION)) : desired;
    return mayForce ? applyOverYielding(requests, plan, body) : requests.apply(body, false);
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

/** A built-in kind stores an empty struct, but no empty list or map of text. */
function mayStoreEmptyMap(live: KubeObject, path: FieldPath): boolean {
  return isRecord(fieldAt(live, path)) && !isTextMap(path.at(-1));
}

/** An apply refuses a repeated list key. So this dry-runs without it, and patches in the rest. */
async function rewrite(requests: Requests, plan: Update): Promise<KubeObject> {
  const { live, desired } = plan;
  const dryRun = new Requests(requests.run, requests.target, true);
  const applied = await preview(dryRun, { ...plan, desired: withoutRepeats(desired) });
  const next = withField(withRepeatsOf(desired, applied), VERSION, fieldAt(live, VERSION));
  return writeWhole(requests, live, next);
}

/**
 * The strategy field whose defaulted `rollingUpdate` the server refused beside a new type. An apply
 * cannot remove that default, since nobody holds it.
 */
function staleStrategy(error: unknown, desired: KubeObject): string | undefined {
  if (!(error instanceof ApiError) || error.code !== "INVALID_OBJECT") return undefined;
  const refused = error.causes.length === 1 ? error.causes[0]?.field : undefined;
  const field = /^spec\.(strategy|updateStrategy)\.rollingUpdate$/.exec(refused ?? "")?.[1];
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
  // The new fields may be invalid only because a dropped field is still there.
  const applied = await previewApply(requests, plan).catch(ignoring("INVALID_OBJECT"));
  if (!applied || isEmptying || hasLent(live, handedOver)) {
    return writeWhole(requests, live, predictUpdate(plan, settings));
  }
  const staying = [...ownEntries(applied, fieldManager), ...otherEntries(handedOver, fieldManager)];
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

/** Writes a whole object by JSON patch. The server validates it and restores its defaults. */
function writeWhole(requests: Requests, live: KubeObject, next: KubeObject): Promise<KubeObject> {
  const operations = Object.keys({ ...live, ...next }).map((key) => {
    const path = `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return key in next ? { op: "add", path, value: next[key] } : { op: "remove", path };
  });
  return requests.patch("json", operations);
}

/** The conflicts with managers other than those that yield. */
export function conflictsIn(
  error: ApiError,
  yielding: readonly ManagedFieldsEntry[],
): FieldConflict[] {
  return error.causes
    .flatMap(({ field = "", message }) => {
      const [, manager = "", subresource] =
        /^conflict with "(.*?)"( with subresource)?(?: |$)/.exec(message) ?? [];
      const yields = yielding.some(
        (entry) => entry.manager === manager && !entry.subresource === !subresource,
      );
      return yields ? [] : { path: field.replace(/^\./, ""), manager };
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}
