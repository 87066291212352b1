import { hasCode, type KubeObject, KubewrightError } from "../../core/internal.js";
import {
  formatRef,
  groupKind,
  listAt,
  numberAt,
  refOf,
  textAt,
  valueAt,
} from "../../manifest/internal.js";
import { allOrFail } from "../failures.js";
import { Lineage, listMetadata } from "../keep/lineage.js";
import {
  CLAIM,
  claimsToRetain,
  reasonToKeepVolume,
  STATEFUL_SET,
  VOLUME,
} from "../keep/volumes.js";
import { isWorkload } from "../order.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { isSelected } from "../wait/pods.js";
import { isCustom } from "../wait/readiness.js";

/** `allowDelete` lets a claim be replaced or pruned. It does not give it up with another object. */
export function sparingClaims(run: Run): Run {
  return { ...run, settings: { ...run.settings, allowDelete: [] } };
}

/** How to delete an object that is being replaced, so that no stored data goes with it. */
export async function choosePropagation(
  run: Run,
  live: KubeObject,
  successor: KubeObject,
): Promise<"Background" | "Orphan"> {
  const kind = groupKind(live);
  if (kind === VOLUME) {
    const reason = await reasonToKeepVolume(run, live, []);
    if (reason) throw refusal(`${reason}, and would be lost to it`);
  }
  if (kind === STATEFUL_SET) {
    if (listAt(live, "spec", "volumeClaimTemplates").length > 0) {
      const ref = refOf(live);
      const message = `${formatRef(ref)} keeps its claims as they are. A changed claim template applies only to new ones.`;
      run.cluster.emit({ type: "warning", message, ref });
    }
    if (canAdoptPods(successor, live)) return "Orphan";
    // Fails now, and in a plan, if the claims could not be detached later.
    await claimsToRetain(sparingClaims(run), live);
    return "Background";
  }
  const claims = await dependentClaims(run, live);
  if (!claims) return isCustom(live) ? "Orphan" : "Background";
  if (!claims[0]) return "Background";
  if (!isWorkload(live)) return "Orphan";
  // Its pods have to go, and nothing would own them if they were orphaned with the claim.
  throw refusal(`it owns ${formatRef(refOf(claims[0]))}, which would be deleted with it`);
}

/** A StatefulSet neither rolls nor repairs a pod that has other labels, claims or DNS names. */
function canAdoptPods(successor: KubeObject, set: KubeObject): boolean {
  const claimNames = (object: KubeObject): unknown[] =>
    listAt(object, "spec", "volumeClaimTemplates").map((each) => textAt(each, "metadata", "name"));
  const serviceOf = (object: KubeObject): string => textAt(object, "spec", "serviceName") ?? "";
  const template = valueAt(set, "spec", "template") as KubeObject;
  return (
    (numberAt(set, "status", "replicas") ?? 0) > 0 &&
    isSelected(template, valueAt(successor, "spec", "selector")) &&
    serviceOf(successor) === serviceOf(set) &&
    claimNames(successor).every((name) => claimNames(set).includes(name))
  );
}

/** The claims that the garbage collector would take with the object. Undefined if that is unknown. */
async function dependentClaims(run: Run, owner: KubeObject): Promise<KubeObject[] | undefined> {
  let claims: KubeObject[];
  try {
    claims = await listMetadata(run, { apiVersion: "v1", kind: CLAIM }, owner.metadata.namespace);
  } catch (error) {
    if (hasCode(error, "FORBIDDEN")) return undefined;
    throw error;
  }
  // A pod's own claim is an ephemeral volume.
  const lasting = claims.filter(
    (claim) =>
      !isTerminating(claim) && claim.metadata.ownerReferences?.some(({ kind }) => kind !== "Pod"),
  );
  const [withOwnerGone, asItIs] = [new Lineage(run, [owner]), new Lineage(run, [])];
  // A claim whose own owner is being replaced beside this one has no root either way.
  const isDependent = async (claim: KubeObject): Promise<boolean> =>
    (await withOwnerGone.rootsOf(claim)).length === 0 && (await asItIs.rootsOf(claim)).length > 0;
  const verdicts = await allOrFail(lasting.map(isDependent));
  return lasting.filter((_, index) => verdicts[index]);
}

function refusal(reason: string): KubewrightError {
  const message = `it cannot be replaced, since ${reason}. Undo the change, or delete that claim first.`;
  return new KubewrightError("INVALID_OBJECT", message);
}
