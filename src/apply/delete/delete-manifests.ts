import { type Change, hasCode, type KubeObject, KubewrightError } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { formatRef, groupOf, refOf } from "../../manifest/internal.js";
import { allOrFail, throwIfAny } from "../failures.js";
import { defaultNamespace, scopedRef } from "../prepare/scope.js";
import type { Run } from "../run.js";
import { explainFailure } from "../write/refusal.js";
import { judgeMembers, toMember } from "./judge.js";
import { removeAll } from "./remove-all.js";

/** Deletes the objects that the manifests name, unless any of them has an owner. */
export async function deleteManifests(
  run: Run,
  manifests: readonly KubeObject[],
): Promise<Change[]> {
  await allOrFail(manifests.map((manifest) => refuseTypo(run, manifest)));
  const namespace = await defaultNamespace(run);
  const members = manifests.map((manifest) => toMember(scopedRef(manifest, true, namespace)));
  const removals = await judgeMembers(run, members, { owner: undefined });
  throwIfAny(
    removals.flatMap(({ ref, verdict }) => {
      if (verdict.action !== "leave") return [];
      const remedy = "Remove it through its owner, or pass adopt: true to delete it anyway.";
      const message = `${formatRef(ref)} was not deleted: ${verdict.reason}. ${remedy}`;
      return new KubewrightError("OWNED_BY_OTHER", message, { ref });
    }),
  );
  return removeAll(run, removals);
}

/** A custom kind may have gone with its CRD. A built-in one that no version serves is a mistake. */
async function refuseTypo({ cluster, signal }: Run, manifest: KubeObject): Promise<void> {
  const group = groupOf(manifest.apiVersion);
  if (!isBuiltInGroup(group)) return;
  try {
    await cluster.discovery.resolve(manifest, { signal });
  } catch (error) {
    if (!hasCode(error, "UNKNOWN_KIND")) throw error;
    const { kind } = manifest;
    if (await cluster.discovery.resolveAnyVersion({ group, kind }, { signal })) return;
    throw explainFailure(error, { manifest, ref: refOf(manifest) }, "delete");
  }
}
