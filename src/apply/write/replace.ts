import { ApiError } from "../../client/internal.js";
import { hasCode, ignoring, type KubeObject, KubewrightError } from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  groupKind,
  isSelected,
  listAt,
  matchFields,
  numberAt,
  parseFieldPattern,
  refOf,
  textAt,
} from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import {
  CLAIM,
  claimsToRetain,
  Lineage,
  listMetadata,
  reasonToKeep,
  reasonToKeepVolume,
  retainClaims,
  STATEFUL_SET,
  VOLUME,
} from "../keep.js";
import { isWorkload } from "../order.js";
import { judgeOwnership } from "../ownership.js";
import { allOrFail } from "../parallel.js";
import { isTerminating, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";

/** A replacement deletes, so whatever prune would keep is not replaced either. */
export function mayReplace({ settings }: Run, { owner }: Target, live: KubeObject): boolean {
  const claim = judgeOwnership(live, owner, settings);
  const owned = "borrowed" in claim && !claim.borrowed;
  return settings.replace && owned && reasonToKeep(live, settings) === undefined;
}

/** Deletes an object that is being replaced, but no claim with it. A dry run only checks that. */
export async function deleteForReplace(
  { run, target, dryRun }: { run: Run; target: Target; dryRun: boolean },
  live: KubeObject,
  successor: KubeObject,
): Promise<void> {
  const propagation = await choosePropagation(run, live, successor);
  if (dryRun) return;
  const { uid } = live.metadata;
  if (propagation === "Background") await retainClaims(sparingClaims(run), live);
  await run.fence((signal) => run.cluster.delete(target.ref, { uid, propagation, signal }));
}

/** Whether a create was refused only for a name, address or node port that `live` still has. */
export function collidesOnlyWith(live: KubeObject, desired: KubeObject, error: unknown): boolean {
  if (hasCode(error, "ALREADY_EXISTS")) return true;
  if (!(error instanceof ApiError) || error.causes.length === 0) return false;
  const valuesAt = (service: KubeObject, field: string): unknown[] =>
    matchFields(service, parseFieldPattern(field)).map((path) => fieldAt(service, path));
  const held = valuesAt(live, "spec.ports[*].nodePort");
  const hasSameIp =
    fieldAt(live, ["spec", "clusterIP"]) === fieldAt(desired, ["spec", "clusterIP"]);
  return error.causes.every(({ field = "", message }) => {
    if (!message.includes("already allocated")) return false;
    if (field.startsWith("spec.clusterIP")) return hasSameIp;
    return valuesAt(desired, field).every((port) => held.includes(port));
  });
}

/** A policy must say that the field is immutable, since it may refuse for other reasons. */
const IMMUTABLE =
  /(?<![-\w])immutable(?![-\w])|may not change once set|updates to \w+ are forbidden/i;

/** The other ways in which validation refuses a change, where it would accept the value. */
const REFUSED_CHANGES: readonly RegExp[] = [
  // Bindings, PriorityClasses, Services, Nodes, Pods, and many rules of custom resources.
  /\b(?:(?:may|must|can) ?not|can't) (?:be )?(?:changed?|modif(?:y|ied)|updated?|unset)\b/i,
  // StatefulSets.
  /updates to \w+ spec for fields other than/,
  // Pods: containers, annotations, scheduling gates, node selectors and deadlines.
  /may not (?:add or remove containers|remove or update|add AppArmor)/,
  /only (?:deletion is|additions (?:to \S+ )?are) allowed|no additions\/deletions/,
  /less than or equal to previous value/,
  // Claims.
  /can not be less than (?:previous value|status\.capacity)|update (?:from|to) .+ is forbidden/,
  // Indexed Jobs.
  /can only be modified in tandem/,
];

const QUOTED = /"(?:[^"\\]|\\.)*"/g;

/** Whether a new object would pass where this update did not. A mere typo must never count. */
export function isImmutableRefusal(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  // Ignores quoted names and values, which may contain these words.
  const says = (reason: string, patterns: readonly RegExp[]): boolean =>
    patterns.some((pattern) => pattern.test(reason.replace(QUOTED, "")));
  if (error.code === "ADMISSION_DENIED") {
    const reasons = error.serverMessage.split(/denied (?:the )?request:/).slice(1);
    return reasons.some((reason) => says(reason, [IMMUTABLE]));
  }
  return (
    error.code === "INVALID_OBJECT" &&
    error.causes.some(({ message }) => says(message, [IMMUTABLE, ...REFUSED_CHANGES]))
  );
}

/** Clears `allowDelete`: it allows deleting a claim itself, not losing it with its owner. */
function sparingClaims(run: Run): Run {
  return { ...run, settings: { ...run.settings, allowDelete: [] } };
}

/** How to delete an object that is being replaced, so that no stored data goes with it. */
async function choosePropagation(
  run: Run,
  live: KubeObject,
  successor: KubeObject,
): Promise<"Background" | "Orphan"> {
  const kind = groupKind(live);
  if (kind === VOLUME) {
    const reason = await reasonToKeepVolume(run, live, []);
    if (reason) throw notReplaceable(`${reason}, and would be lost to it`);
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
  throw notReplaceable(`it owns ${formatRef(refOf(claims[0]))}, which would be deleted with it`);
}

/** A StatefulSet neither rolls nor repairs a pod that has other labels, claims or DNS names. */
function canAdoptPods(successor: KubeObject, set: KubeObject): boolean {
  const claimNames = (object: KubeObject): unknown[] =>
    listAt(object, "spec", "volumeClaimTemplates").map((each) => textAt(each, "metadata", "name"));
  const serviceOf = (object: KubeObject): string => textAt(object, "spec", "serviceName") ?? "";
  const template = fieldAt(set, ["spec", "template"]) as KubeObject;
  return (
    (numberAt(set, "status", "replicas") ?? 0) > 0 &&
    isSelected(template, fieldAt(successor, ["spec", "selector"])) &&
    serviceOf(successor) === serviceOf(set) &&
    claimNames(successor).every((name) => claimNames(set).includes(name))
  );
}

/** The claims that the garbage collector would take with the object. Undefined if that is unknown. */
async function dependentClaims(run: Run, owner: KubeObject): Promise<KubeObject[] | undefined> {
  const listing = listMetadata(run, { apiVersion: "v1", kind: CLAIM }, owner.metadata.namespace);
  const claims = await listing.catch(ignoring("FORBIDDEN"));
  if (!claims) return undefined;
  // A pod's own claim is an ephemeral volume.
  const lasting = claims.filter(
    (claim) =>
      !isTerminating(claim) && claim.metadata.ownerReferences?.some(({ kind }) => kind !== "Pod"),
  );
  const [withOwnerGone, asItIs] = [new Lineage(run, [owner]), new Lineage(run, [])];
  // Skips a claim that is already losing its owner to another replacement.
  const isDependent = async (claim: KubeObject): Promise<boolean> =>
    (await withOwnerGone.rootsOf(claim)).length === 0 && (await asItIs.rootsOf(claim)).length > 0;
  const verdicts = await allOrFail(lasting.map(isDependent));
  return lasting.filter((_, index) => verdicts[index]);
}

function notReplaceable(reason: string): KubewrightError {
  const message = `it cannot be replaced, since ${reason}. Undo the change, or delete that claim first.`;
  return new KubewrightError("INVALID_OBJECT", message);
}
