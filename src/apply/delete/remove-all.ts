import type { Cluster } from "../../cluster.js";
import { type Change, hasCode, type KubeObject } from "../../core/internal.js";
import { formatRef, groupKind } from "../../manifest/internal.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import {
  CLAIM,
  judgeRemoval,
  reasonToKeepClaim,
  reasonToKeepVolume,
  retainClaims,
  VOLUME,
} from "../keep.js";
import { inDeleteOrder, NAMESPACE } from "../order.js";
import { releaseMarks } from "../ownership.js";
import { allOrFail, paced } from "../parallel.js";
import { patchFields } from "../patch.js";
import type { PlannedChange } from "../plan.js";
import { explainFailure, isTerminating, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { retryWhileWebhookIsDown } from "../stall.js";
import { contentsOf, reasonToKeepNamespace } from "./contents.js";
import { findMembers, keepWhatIsNeeded, type Removal, willBeDeleted } from "./judge.js";
import { randomUUID } from "node:crypto";

const RECALLED = "kubewright.dev/recalled";

/** The changes that `removeAll` would report, each with what would go with it. It writes nothing. */
export async function planRemovals(
  run: Run,
  removals: readonly Removal[],
): Promise<PlannedChange[]> {
  const settled = await settleStages(run, removals, (removal) => Promise.resolve(removal));
  const going = settled.filter(willBeDeleted).map(({ live }) => live);
  run.recorder?.observe(going);
  const describe = async (removal: Removal): Promise<PlannedChange> => {
    const contents = willBeDeleted(removal) && (await contentsOf(run, removal, going));
    return { ...changeOf(removal), ...(contents && { contents }) };
  };
  return allOrFail(settled.map(describe));
}

/**
 * Carries out the verdicts, in the reverse of the order of writing. Each stage is gone before the
 * next begins, so that a controller outlives the finalizers that need it. `onSettled` gets each
 * removal with its final verdict.
 */
export async function removeAll(
  run: Run,
  removals: readonly Removal[],
  onSettled: (removal: Removal) => void = () => undefined,
): Promise<Change[]> {
  if (removals.length === 0) return [];
  await run.approval?.check(run, async (checking) => ({
    changes: await planRemovals(checking, removals),
  }));
  run.cluster.emit({ type: "start", operation: "delete", total: removals.length });
  const settle = async (judged: Removal): Promise<Removal> => {
    if (willBeDeleted(judged)) run.approval?.admitDeletion(run, judged.ref);
    const removal = await remove(run, judged).catch((error: unknown) => {
      throw explainFailure(error, { ref: judged.ref, manifest: judged.live }, "delete");
    });
    onSettled(removal);
    run.record(changeOf(removal));
    return removal;
  };
  // Only a plan may count on another part's deletions. Here they have been made, or have not.
  const peers = run.settings.peers && { ...run.settings.peers, goesEarlier: undefined };
  const actual = { ...run, settings: { ...run.settings, peers } };
  return (await settleStages(actual, removals, settle)).map(changeOf);
}

function changeOf({ ref, verdict }: Removal): Change {
  if (verdict.action === "delete") return { action: "delete", ref };
  return { action: "skip", ref, reason: verdict.reason };
}

/** The owner's record goes with the owner's namespace, so that namespace is deleted last. */
function stagesOf(removals: readonly Removal[]): Removal[][] {
  const last = removals.find(
    (one) =>
      willBeDeleted(one) &&
      groupKind(one.ref) === NAMESPACE &&
      one.ref.name === one.owner?.namespace,
  );
  const stages = inDeleteOrder(removals.filter((removal) => removal !== last));
  return last ? [...stages, [last]] : stages;
}

/** Judges each stage again when its turn comes, by what has become of the earlier ones. */
async function settleStages(
  run: Run,
  removals: readonly Removal[],
  settle: (removal: Removal) => Promise<Removal>,
): Promise<Removal[]> {
  let settled: Removal[] = [];
  for (const stage of stagesOf(removals)) {
    // An object of an earlier stage may have been kept after all, and then its namespace stays too.
    const due = keepWhatIsNeeded(
      stage,
      settled.filter((removal) => !willBeDeleted(removal)),
    );
    const going = [...settled, ...due].filter(willBeDeleted).map(({ live }) => live);
    const lookAndSettle = async (removal: Removal): Promise<Removal> => {
      const reason = await findReasonToKeep(run, removal, going);
      return settle(reason ? { ...removal, verdict: { action: "keep", reason } } : removal);
    };
    settled = settled.concat(await allOrFail(paced(run, due, lookAndSettle)));
  }
  return settled;
}

/** Why an object has to stay: deleting it would delete, or wait for, an object that stays. */
async function findReasonToKeep(
  run: Run,
  removal: Removal,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { ref, live } = removal;
  if (!willBeDeleted(removal)) return undefined;
  switch (groupKind(ref)) {
    case NAMESPACE:
      if (isTerminating(live) || run.settings.allowDelete.includes(NAMESPACE)) return undefined;
      return reasonToKeepNamespace(run, removal, going);
    case VOLUME:
      return reasonToKeepVolume(run, live, going);
    case CLAIM:
      return reasonToKeepClaim(run, live, going);
    default:
      return undefined;
  }
}

/** Every write is pinned to the version that was judged. If the object has changed, it is judged again. */
async function remove(run: Run, removal: Removal): Promise<Removal> {
  try {
    const { ref } = removal;
    await retryWhileWebhookIsDown(run.cluster, { ref, signal: run.signal }, () =>
      carryOut(run, removal),
    );
    return removal;
  } catch (error) {
    if (!hasCode(error, "CONFLICT", "NOT_FOUND", "UNKNOWN_KIND")) throw error;
    const [found] = await findMembers(run, [removal.member]);
    const { uid, resourceVersion } = removal.live.metadata;
    if (!found || found.live.metadata.uid !== uid) return removal;
    const { ref, live } = found;
    // Nothing has changed, so the refusal had another cause, and would only come again.
    const isSameApi = ref.apiVersion === removal.ref.apiVersion;
    if (isSameApi && live.metadata.resourceVersion === resourceVersion) throw error;
    const verdict = judgeRemoval(live, { owner: removal.owner, uid }, run.settings);
    const spared = removal.verdict.action !== "delete" && verdict.action === "delete";
    // The change may be the work of a run that has taken the lock, and wants the object.
    await run.confirmLock();
    const rejudged = { ...removal, ref, live, verdict: spared ? removal.verdict : verdict };
    return remove(run, rejudged);
  }
}

async function carryOut(run: Run, { ref, live, owner, verdict }: Removal): Promise<void> {
  const { cluster, fence, waiter } = run;
  const { uid, resourceVersion } = live.metadata;
  if (verdict.action === "delete") {
    const send = async (): ReturnType<Cluster["delete"]> => {
      const pin = (await retainClaims(run, live)).metadata.resourceVersion;
      return fence((signal) => cluster.delete(ref, { uid, resourceVersion: pin, signal }));
    };
    const state = isTerminating(live) ? "terminating" : await send();
    if (state === "terminating") await waiter.gone(ref, { uid, signal: run.signal });
  } else if (verdict.action === "keep" && owner?.type === "set") {
    // Only a set removes its marks. Helm leaves them, so that a later install takes the object back.
    const patch = { metadata: { resourceVersion, annotations: releaseMarks(live, owner) } };
    await patchFields(run, ref, patch, { fieldManager: HANDOVER_MANAGER });
  }
}

/**
 * Cancels deletions that an interrupted run may still have in flight. Each is pinned to one
 * resourceVersion, so it is enough to change the object, which an apply might not do.
 */
export async function cancelDeletions(run: Run, targets: readonly Target[]): Promise<void> {
  await allOrFail(targets.map((target) => cancelDeletion(run, target)));
}

async function cancelDeletion(run: Run, target: Target): Promise<void> {
  const { ref, live } = target;
  if (!live) return;
  const served = { ...ref, apiVersion: live.apiVersion };
  try {
    for (const value of [randomUUID(), null]) {
      const patch = { metadata: { annotations: { [RECALLED]: value } } };
      await patchFields(run, served, patch, { fieldManager: HANDOVER_MANAGER });
    }
  } catch (error) {
    // The deletion came first, so the apply makes the object anew.
    if (hasCode(error, "NOT_FOUND")) return;
    if (!hasCode(error, "WEBHOOK_UNAVAILABLE", "ADMISSION_DENIED")) {
      throw explainFailure(error, target, "apply");
    }
    // Only warns, since this run may be the one that repairs the webhook.
    const message =
      `An earlier run set out to delete ${formatRef(ref)}, and a webhook keeps this run from ` +
      "voiding that. If the deletion is still on its way and lands, apply again.";
    run.cluster.emit({ type: "warning", message, ref });
  }
}
