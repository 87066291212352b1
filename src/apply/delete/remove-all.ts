import type { Cluster } from "../../cluster.js";
import { type Change, hasCode, type KubeObject } from "../../core/internal.js";
import { groupKind } from "../../manifest/internal.js";
import { allOrFail } from "../failures.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import { judgeRemoval } from "../keep/guards.js";
import {
  CLAIM,
  reasonToKeepClaim,
  reasonToKeepVolume,
  retainClaims,
  VOLUME,
} from "../keep/volumes.js";
import { inDeleteOrder, NAMESPACE } from "../order.js";
import { releaseMarks } from "../ownership.js";
import { paced } from "../pace.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { outlastWebhook } from "../stall.js";
import { explainFailure } from "../write/refusal.js";
import { findMembers, isDoomed, type Removal, removalChange, spareContainers } from "./judge.js";
import { reasonToKeepNamespace } from "./namespaces.js";

/** What a set asks of the removal of its members. */
interface Precautions {
  /** Gets a stage of its own, after all others. */
  readonly last?: Removal | undefined;
  /** Runs between reading an object again and deleting it, and throws if the lock was lost. */
  readonly confirmLock?: () => Promise<void>;
}

/** The changes that `removeAll` would report. It writes nothing. */
export function planRemovals(run: Run, removals: readonly Removal[]): Promise<Change[]> {
  return settleStages(run, inDeleteOrder(removals), (removal) => Promise.resolve(removal));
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
  { last, confirmLock = run.confirmLock }: Precautions = {},
): Promise<Change[]> {
  if (removals.length === 0) return [];
  run.cluster.emit({ type: "start", operation: "delete", total: removals.length });
  const settle = async (judged: Removal): Promise<Removal> => {
    const removal = await remove(run, judged, confirmLock).catch((error: unknown) => {
      throw explainFailure(error, { ref: judged.ref, manifest: judged.live }, "delete");
    });
    onSettled(removal);
    run.record(removalChange(removal));
    return removal;
  };
  const stages = inDeleteOrder(removals.filter((removal) => removal !== last));
  if (last) stages.push([last]);
  return settleStages(run, stages, settle);
}

/** Judges each stage again when its turn comes, by what has become of the earlier ones. */
async function settleStages(
  run: Run,
  stages: readonly Removal[][],
  settle: (removal: Removal) => Promise<Removal>,
): Promise<Change[]> {
  let settled: Removal[] = [];
  for (const stage of stages) {
    // An object may have been reprieved since it was judged, and then its namespace must be too.
    const due = spareContainers(
      stage,
      settled.filter((removal) => !isDoomed(removal)),
    );
    const going = [...settled, ...due].filter(isDoomed).map(({ live }) => live);
    const lookAndSettle = async (removal: Removal): Promise<Removal> => {
      const reason = await findHolder(run, removal, going);
      return settle(reason ? { ...removal, verdict: { action: "keep", reason } } : removal);
    };
    settled = settled.concat(await allOrFail(paced(run, due, lookAndSettle)));
  }
  return settled.map(removalChange);
}

/** Looks in the cluster for an object that stays, and that the deletion would take or hang on. */
async function findHolder(
  run: Run,
  removal: Removal,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { ref, live } = removal;
  if (!isDoomed(removal)) return undefined;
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

/** Every write is pinned to the state that was judged, and a newer state is judged afresh. */
async function remove(
  run: Run,
  removal: Removal,
  confirmLock: Precautions["confirmLock"],
): Promise<Removal> {
  try {
    const { ref } = removal;
    await outlastWebhook(run.cluster, { ref, signal: run.signal }, () => carryOut(run, removal));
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
    await confirmLock?.();
    const rejudged = { ...removal, ref, live, verdict: spared ? removal.verdict : verdict };
    return remove(run, rejudged, confirmLock);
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
    // Helm leaves its marks on what it keeps, and by them a later install takes it back.
    const patch = { metadata: { resourceVersion, annotations: releaseMarks(live, owner) } };
    await fence((signal) => cluster.patch(ref, patch, { fieldManager: HANDOVER_MANAGER, signal }));
  }
}
