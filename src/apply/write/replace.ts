import { ApiError } from "../../client/internal.js";
import { hasCode, type KubeObject } from "../../core/internal.js";
import { fieldAt, matchFields, parseFieldPattern } from "../../manifest/internal.js";
import { reasonToKeep } from "../keep/guards.js";
import { retainClaims } from "../keep/volumes.js";
import { judgeClaim } from "../ownership.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { choosePropagation, sparingClaims } from "./dependants.js";
import type { Requests } from "./requests.js";

/** A replacement deletes, so whatever prune would keep is not replaced either. */
export function mayReplace({ settings }: Run, { owner }: Target, live: KubeObject): boolean {
  const claim = judgeClaim(live, owner, settings);
  const owned = "borrowed" in claim && !claim.borrowed;
  return settings.replace && owned && reasonToKeep(live, settings) === undefined;
}

export async function replace(
  requests: Requests,
  live: KubeObject,
  desired: KubeObject,
): Promise<KubeObject> {
  const { run, target } = requests;
  // The name is checked last, so "already exists" means that validation and admission passed.
  await requests.tryCreate(desired).catch((error: unknown) => {
    if (!hasCode(error, "ALREADY_EXISTS") && !collidesOnlyWith(live, desired, error)) throw error;
  });
  const propagation = await choosePropagation(run, live, desired);
  if (requests.dryRun) return desired;
  const { uid } = live.metadata;
  if (propagation === "Background") await retainClaims(sparingClaims(run), live);
  await run.fence((signal) => run.cluster.delete(target.ref, { uid, propagation, signal }));
  try {
    await run.waiter.gone(target.ref, { uid, signal: run.signal });
    return await requests.apply(desired);
  } catch (error) {
    run.record({ action: "delete", ref: target.ref });
    throw error;
  }
}

/** A Service's fixed address or node port is taken for as long as the old Service has it. */
function collidesOnlyWith(live: KubeObject, desired: KubeObject, error: unknown): boolean {
  if (!(error instanceof ApiError) || error.causes.length === 0) return false;
  const held = matchFields(live, parseFieldPattern("spec.ports[*].nodePort")).map((path) =>
    fieldAt(live, path),
  );
  return error.causes.every(({ field = "", message }) => {
    if (!message.includes("already allocated")) return false;
    const clusterIp = ["spec", "clusterIP"];
    if (field.startsWith("spec.clusterIP"))
      return fieldAt(live, clusterIp) === fieldAt(desired, clusterIp);
    return matchFields(desired, parseFieldPattern(field)).every((path) =>
      held.includes(fieldAt(desired, path)),
    );
  });
}
