import { ApiError } from "../../client/internal.js";
import { hasCode, type KubeObject, KubewrightError } from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  groupKind,
  listAt,
  matchFields,
  numberAt,
  parseFieldPattern,
  refOf,
  textAt,
  valueAt,
} from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { reasonToKeep } from "../keep/guards.js";
import { Lineage, listMetadata } from "../keep/lineage.js";
import {
  CLAIM,
  claimsToRetain,
  reasonToKeepVolume,
  retainClaims,
  STATEFUL_SET,
  VOLUME,
} from "../keep/volumes.js";
import { isWorkload } from "../order.js";
import { judgeOwnership } from "../ownership.js";
import { allOrFail } from "../parallel.js";
import { isTerminating, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { isSelected } from "../wait/pods.js";
import type { Requests } from "./write-object.js";

/** A replacement deletes, so whatever prune would keep is not replaced either. */
export function mayReplace({ settings }: Run, { owner }: Target, live: KubeObject): boolean {
  const claim = judgeOwnership(live, owner, settings);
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

/** A policy counts only if it says that the field is fixed: it may forbid changes for other reasons. */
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
  // A name or a value may hold the very words that are looked for.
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
