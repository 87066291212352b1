import type { Change } from "../../core/change.js";
import { hasCode } from "../../core/error.js";
import { allOrFail } from "../failures.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import { inDeleteOrder } from "../order.js";
import { releaseMarks } from "../ownership.js";
import { paced } from "../pace.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { outlastWebhook } from "../stall.js";
import { explainFailure } from "../write/refusal.js";
import { judgeRemoval } from "./guards.js";
import { findMembers, type Removal, removalChange, spareContainers } from "./judge.js";

/** What a set asks of the removal of its members. */
interface Precautions {
  /** Gets a stage of its own, after all others. */
  readonly last?: Removal | undefined;
  /** Runs between reading an object again and deleting it, and throws if the lock was lost. */
  readonly confirmLock?: () => Promise<void>;
}

/** The changes that `removeAll` would report. */
export function previewRemovals(removals: readonly Removal[]): Change[] {
  return inDeleteOrder(removals).flat().map(removalChange);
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
  { last, confirmLock }: Precautions = {},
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
  let settled: Removal[] = [];
  for (const stage of stages) {
    // An object may have been reprieved since it was judged, and then its namespace must be too.
    const staying = settled.filter(({ verdict }) => verdict.action !== "delete");
    settled = settled.concat(await allOrFail(paced(run, spareContainers(stage, staying), settle)));
  }
  return settled.map(removalChange);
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
    const isSameVersion = ref.apiVersion === removal.ref.apiVersion;
    if (isSameVersion && live.metadata.resourceVersion === resourceVersion) throw error;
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
    const state = isTerminating(live)
      ? "terminating"
      : await fence((signal) => cluster.delete(ref, { uid, resourceVersion, signal }));
    if (state === "terminating") await waiter.gone(ref, { uid, signal: run.signal });
  } else if (verdict.action === "keep" && owner?.type === "set") {
    // Helm leaves its marks on what it keeps, and by them a later install takes it back.
    const patch = { metadata: { resourceVersion, annotations: releaseMarks(live, owner) } };
    await fence((signal) => cluster.patch(ref, patch, { fieldManager: HANDOVER_MANAGER, signal }));
  }
}
