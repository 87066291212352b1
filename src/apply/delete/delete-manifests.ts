import type { Change } from "../../core/change.js";
import { KubewrightError } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { formatRef } from "../../manifest/ref.js";
import { throwIfAny } from "../failures.js";
import { defaultNamespace, scopedRef } from "../prepare/scope.js";
import type { Run } from "../run.js";
import { judgeMembers, toMember } from "./judge.js";
import { removeAll } from "./remove-all.js";

/** Deletes the objects that the manifests name, unless any of them has an owner. */
export async function deleteManifests(
  run: Run,
  manifests: readonly KubeObject[],
): Promise<Change[]> {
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
