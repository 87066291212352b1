import { hasCode, type KubeObject } from "../../core/internal.js";
import { fieldAt, LAST_APPLIED, withField } from "../../manifest/internal.js";
import { holdersInPlace } from "../fields/filled.js";
import { entriesOf } from "../fields/managed-fields.js";
import { mayStoreNull } from "../fields/nulls.js";
import { withoutServerMetadata } from "../fields/server-metadata.js";
import { ownerOf, sameOwner } from "../ownership.js";
import { reread } from "../prepare/prepare.js";
import { isOutdatedCopy, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { describeChange } from "./describe.js";
import {
  desiredAnew,
  desiredInPlace,
  planUpdate,
  predictUpdate,
  type Update,
  writesAsHelm,
} from "./desired.js";
import { isImmutableRefusal } from "./refusal.js";
import { mayReplace, replace } from "./replace.js";
import { Requests } from "./requests.js";
import { update, VERSION } from "./update.js";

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
