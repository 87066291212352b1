import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../../client/internal.js";
import {
  hasCode,
  isRecord,
  type KubeObject,
  type ManagedFieldsEntry,
} from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  LAST_APPLIED,
  secretValues,
  withField,
} from "../../manifest/internal.js";
import { markedValues } from "../fields/diff.js";
import { emptiedPaths, emptyingPatch } from "../fields/dropped.js";
import { repeatPaths, withoutRepeats, withRepeatsOf } from "../fields/keyed-lists.js";
import {
  entriesOf,
  fieldsOf,
  holdingsOf,
  isApplyBy,
  otherEntries,
  withEntries,
  withoutFields,
} from "../fields/managed-fields.js";
import { mayStoreNull, withoutServerMetadata } from "../fields/normalize.js";
import { holdersInPlace } from "../fields/preserved.js";
import { isCustom, isTextMap } from "../fields/shape.js";
import { HANDOVER_MANAGER, hasLent, writesAsHelm } from "../fields/takeover.js";
import { ownerOf, sameOwner } from "../ownership.js";
import type { FieldConflict } from "../plan.js";
import { reread } from "../prepare/prepare.js";
import { isOutdatedCopy, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { describeChange } from "./describe.js";
import { desiredAnew, desiredInPlace, planUpdate, predictUpdate, type Update } from "./desired.js";
import { isImmutableRefusal, mayReplace, replace } from "./replace.js";

/** A target with the object as the server now has it, or would. */
export interface Outcome {
  readonly target: Target;
  readonly object: KubeObject;
  readonly replaced: boolean;
  /** The live object with the holders that its fields had just before the apply. */
  readonly handedOver?: KubeObject;
}

interface WriteMode {
  readonly dryRun: boolean;
  /** Fails with `CONFLICT` if an object that was read as absent has appeared since. */
  readonly onlyIfAbsent?: boolean;
  /** Whether the target was read just now, and not before hooks and earlier stages. */
  readonly isFresh?: boolean;
}

/** No live object has this version, and the server ignores the version of a new one. */
const NO_LIVE_VERSION = "1";

/** Brings one object to its manifest. A plan takes the same decisions, as a dry run. */
export async function writeObject(run: Run, target: Target, mode: WriteMode): Promise<Outcome> {
  const { settings } = run;
  const requests = new Requests(run, target, mode.dryRun);
  if (!target.live) return { target, object: await create(requests, mode), replaced: false };
  const live = await withHolders(requests, target.live);
  const plan = planUpdate(target, live, settings);
  const { handedOver } = plan;
  await refuseOutdatedCopy(requests, plan);
  // A handover is pinned to the version that was read, so it proves that read fresh.
  const mayForce = mode.dryRun || mode.isFresh === true || handedOver !== live;
  try {
    const object = await update(requests, plan, { pinned: needsPin(requests, live), mayForce });
    return { target, object, replaced: false, handedOver };
  } catch (error) {
    // The other manager may be an autoscaler or an injector that has written since the read.
    if (hasCode(error, "FIELD_CONFLICT") && !mayForce) {
      return writeObject(run, await reread(run, target), { ...mode, isFresh: true });
    }
    if (!isImmutableRefusal(error)) throw error;
    if (!mayReplace(run, target, live)) throw error.amend({ code: "IMMUTABLE_FIELD" });
    return { target, object: await replaceKeepingFields(requests, plan), replaced: true };
  }
}

async function create(requests: Requests, { onlyIfAbsent }: WriteMode): Promise<KubeObject> {
  const desired = desiredAnew(requests.target, requests.run.settings, await storedForm(requests));
  return requests.apply(onlyIfAbsent ? withField(desired, VERSION, NO_LIVE_VERSION) : desired);
}

/** Helm creates a custom resource with those of its nulls that the schema allows. */
async function storedForm(requests: Requests): Promise<KubeObject | undefined> {
  const { manifest, ref } = requests.target;
  if (!writesAsHelm(requests.run.settings) || !mayStoreNull(manifest)) return undefined;
  const placed = withField(manifest, ["metadata", "namespace"], ref.namespace);
  return requests.tryCreate(withoutServerMetadata(placed)).catch((error: unknown) => {
    if (!hasCode(error, "INVALID_OBJECT", "ALREADY_EXISTS")) throw error;
    return undefined;
  });
}

/** An object may have no record of its managers. An empty apply has the server make one. */
async function withHolders(requests: Requests, live: KubeObject): Promise<KubeObject> {
  const { owner, ref } = requests.target;
  const hasPast = owner !== undefined || live.metadata.annotations?.[LAST_APPLIED] !== undefined;
  if (!hasPast || entriesOf(live).length > 0) return live;
  const { apiVersion, kind, name, namespace } = ref;
  const { resourceVersion } = live.metadata;
  return requests.apply({ apiVersion, kind, metadata: { name, namespace, resourceVersion } });
}

/** An edit of an outdated export would undo what has changed since. A repeat undoes nothing. */
async function refuseOutdatedCopy(requests: Requests, plan: Update): Promise<void> {
  const { target, run } = requests;
  if (!isOutdatedCopy(target)) return;
  const object = predictUpdate(plan, run.settings);
  const { action } = describeChange({ target, object, replaced: false }, run.settings);
  if (action === "unchanged") return;
  await requests.apply(withField(plan.desired, VERSION, fieldAt(target.manifest, VERSION)));
}

/** Two owners write under one manager's name, so the server would let both have the object. */
function needsPin({ target, run }: Requests, live: KubeObject): boolean {
  const { owner, manifest } = target;
  if (manifest.metadata.resourceVersion === live.metadata.resourceVersion) return true;
  return owner !== undefined && !sameOwner(ownerOf(live, run.settings.fieldManager), owner);
}

/** The new object gets the values that an update would have left, and their holders. */
async function replaceKeepingFields(requests: Requests, plan: Update): Promise<KubeObject> {
  const { target, run } = requests;
  const created = await replace(requests, plan.live, desiredInPlace(target, run.settings, plan));
  if (requests.dryRun || plan.left.length === 0) return created;
  const { fieldManager } = run.settings;
  const managedFields = holdersInPlace(created, plan.handedOver, plan.left, fieldManager);
  return requests.patch("merge", { metadata: { managedFields } });
}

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

/** The writes that can be made to one target. In a dry run the server stores none of them. */
export class Requests {
  readonly #secrets: readonly string[];

  constructor(
    readonly run: Run,
    readonly target: Target,
    readonly dryRun: boolean,
  ) {
    const patterns = run.settings.sensitiveFields(target.ref);
    this.#secrets = [target.manifest, target.live].flatMap((form) =>
      form ? [...secretValues(form), ...markedValues(form, patterns)] : [],
    );
  }

  apply(desired: KubeObject, force: boolean = this.run.settings.force): Promise<KubeObject> {
    return this.#send(desired, {
      type: "apply",
      fieldManager: this.run.settings.fieldManager,
      force,
    });
  }

  /** For what an apply cannot express. */
  patch(type: "merge" | "json", patch: unknown): Promise<KubeObject> {
    return this.#send(patch, { type, fieldManager: HANDOVER_MANAGER });
  }

  /** Always a dry run. */
  tryCreate(desired: KubeObject): Promise<KubeObject> {
    const { cluster, settings, signal } = this.run;
    const { fieldManager } = settings;
    return cluster.create(desired, { dryRun: true, fieldManager, secrets: this.#secrets, signal });
  }

  #send(
    body: unknown,
    options: { type: "apply" | "merge" | "json"; fieldManager: string; force?: boolean },
  ): Promise<KubeObject> {
    const { run, target, dryRun } = this;
    return run.fence((signal) =>
      run.cluster.patch(target.ref, body, { ...options, dryRun, secrets: this.#secrets, signal }),
    );
  }
}

/** The strategy whose defaulted `rollingUpdate` the server refused to keep beside a new type. */
export function staleStrategyField(error: unknown): string | undefined {
  if (!(error instanceof ApiError) || error.code !== "INVALID_OBJECT") return undefined;
  const [only, ...others] = error.causes;
  if (others.length > 0) return undefined;
  return /^spec\.(strategy|updateStrategy)\.rollingUpdate$/.exec(only?.field ?? "")?.[1];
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
