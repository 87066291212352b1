import { hasCode, type KubeObject } from "../../core/internal.js";
import { fieldAt, formatRef, groupKind, refOf } from "../../manifest/internal.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import { ownerOf } from "../ownership.js";
import { allOrFail } from "../parallel.js";
import { patchFields } from "../patch.js";
import type { Run } from "../run.js";
import { reasonToKeep } from "./guards.js";
import { Lineage, listMetadata } from "./lineage.js";

export const VOLUME = "PersistentVolume";
export const CLAIM = "PersistentVolumeClaim";
export const STATEFUL_SET = "StatefulSet.apps";

const CLAIMS = { apiVersion: "v1", kind: CLAIM };

interface ClaimRef {
  readonly name?: string;
  readonly namespace?: string;
  readonly uid?: string;
}

/** A volume that is deleted under its claim hangs in Terminating, and cannot be brought back. */
export async function reasonToKeepVolume(
  run: Run,
  volume: KubeObject,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { name, namespace, uid } = (fieldAt(volume, ["spec", "claimRef"]) ?? {}) as ClaimRef;
  if (!name || !namespace) return undefined;
  const claim = { ...CLAIMS, name, namespace };
  if (await new Lineage(run, going).goes(claim, uid)) return undefined;
  return `it is the volume of ${formatRef(claim)}`;
}

/** A claim that is deleted under a pod hangs too. Old pods of a workload that dropped it do not count. */
export async function reasonToKeepClaim(
  run: Run,
  { metadata: { name, namespace } }: KubeObject,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { cluster, signal } = run;
  const mounts = (podSpec: unknown): boolean =>
    ((fieldAt(podSpec, ["volumes"]) ?? []) as unknown[]).some(
      (volume) => fieldAt(volume, ["persistentVolumeClaim", "claimName"]) === name,
    );
  const pods = await cluster
    .list({ apiVersion: "v1", kind: "Pod", namespace }, { signal })
    .catch((error: unknown) => {
      // Safe to go on: allowDelete lists claims, and the server keeps one while a pod uses it.
      if (hasCode(error, "FORBIDDEN")) return [];
      throw error;
    });
  const lineage = new Lineage(run, going);
  const users = pods.filter(({ spec }) => mounts(spec)).map((pod) => lineage.rootsOf(pod));
  const holder = (await allOrFail(users)).flat().find((root) => {
    const template = fieldAt(root, ["spec", "template", "spec"]);
    return !template || mounts(template) || groupKind(root) === STATEFUL_SET;
  });
  return holder && `${formatRef(refOf(holder))} uses it`;
}

/** The claims that have to stay, and that the garbage collector would take with a StatefulSet. */
export async function claimsToRetain(run: Run, object: KubeObject): Promise<KubeObject[]> {
  if (groupKind(object) !== STATEFUL_SET) return [];
  const { settings } = run;
  const { uid, namespace } = object.metadata;
  try {
    return (await listMetadata(run, CLAIMS, namespace)).filter(
      (claim) =>
        claim.metadata.ownerReferences?.some((owner) => owner.uid === uid) &&
        (reasonToKeep(claim, settings) ?? ownerOf(claim, settings.fieldManager)),
    );
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
    if (!deletesClaims(object) || settings.allowDelete.includes(CLAIM)) return [];
    const message =
      `Deleting ${formatRef(refOf(object))} would delete its claims. To keep them, allow list and ` +
      `patch on them; to let them go, pass allowDelete: ["${CLAIM}"]. ${error.message}`;
    throw error.amend({ message });
  }
}

/** Detaches the claims that must stay from a StatefulSet that is to be deleted. Gives its new state. */
export async function retainClaims(run: Run, object: KubeObject): Promise<KubeObject> {
  const { settings } = run;
  const patch = (target: KubeObject, change: object): Promise<KubeObject> =>
    patchFields(run, refOf(target), change, { type: "strategic", fieldManager: HANDOVER_MANAGER });
  const { uid, resourceVersion } = object.metadata;
  // The policy changes first, or the controller would put the owner references back.
  const mustRetain =
    deletesClaims(object) &&
    (!settings.allowDelete.includes(CLAIM) || (await claimsToRetain(run, object)).length > 0);
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } };
  const latest = mustRetain ? await patch(object, { metadata: { resourceVersion }, spec }) : object;
  const detach = (claim: KubeObject): Promise<unknown> =>
    patch(claim, { metadata: { ownerReferences: [{ $patch: "delete", uid }] } }).catch(
      (error: unknown) => {
        if (!hasCode(error, "NOT_FOUND")) throw error;
      },
    );
  await allOrFail((await claimsToRetain(run, object)).map(detach));
  return latest;
}

function deletesClaims(object: KubeObject): boolean {
  const policy = fieldAt(object, ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]);
  return groupKind(object) === STATEFUL_SET && policy === "Delete";
}
