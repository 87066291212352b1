import type { Change } from "../../core/change.js";
import { hasCode } from "../../core/error.js";
import { allOrFail } from "../failures.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import { inDeleteOrder } from "../order.js";
import { releaseMarks } from "../ownership.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { explainFailure } from "../write/refusal.js";
import { judgeRemoval } from "./guards.js";
import { type Removal, removalChange } from "./judge.js";

/** The changes that `removeAll` would report. */
export function previewRemovals(removals: readonly Removal[]): Change[] {
  return inDeleteOrder(removals).flat().map(removalChange);
}

/**
 * Carries out the verdicts, in the reverse of the order of writing. Each stage is gone before the
 * next begins, so that a controller outlives the finalizers that need it.
 */
export async function removeAll(
  run: Run,
  removals: readonly Removal[],
  onSettled: (removal: Removal) => void = () => undefined,
): Promise<Change[]> {
  if (removals.length === 0) return [];
  run.cluster.emit({ type: "start", operation: "delete", total: removals.length });
  const settle = async (removal: Removal): Promise<Change> => {
    const change = await remove(run, removal).catch((error: unknown) => {
      throw explainFailure(error, { ref: removal.ref, manifest: removal.live }, "delete");
    });
    onSettled(removal);
    run.record(change);
    return change;
  };
  const stages: Change[][] = [];
  for (const stage of inDeleteOrder(removals)) stages.push(await allOrFail(stage.map(settle)));
  return stages.flat();
}

/** Every write is pinned to the state that was judged, and a newer state is judged afresh. */
async function remove(run: Run, judged: Removal): Promise<Change> {
  const { cluster, settings, signal } = run;
  for (let removal = judged; ;) {
    try {
      await carryOut(run, removal);
      return removalChange(removal);
    } catch (error) {
      if (!hasCode(error, "CONFLICT", "NOT_FOUND", "UNKNOWN_KIND")) throw error;
      const live = await cluster.get(removal.ref, { signal }).catch(async (unread: unknown) => {
        const { member } = removal;
        const kindGone =
          hasCode(unread, "UNKNOWN_KIND") &&
          !(await cluster.discovery.resolveAnyVersion(member, { signal }));
        if (!kindGone) throw unread;
        return undefined;
      });
      const { uid, resourceVersion } = removal.live.metadata;
      if (!live || live.metadata.uid !== uid) return removalChange(removal);
      // The object is as it was, so the refusal had another cause, and would only come again.
      if (live.metadata.resourceVersion === resourceVersion) throw error;
      const verdict = judgeRemoval(live, { owner: removal.owner, uid }, settings);
      const spared = removal.verdict.action !== "delete" && verdict.action === "delete";
      removal = { ...removal, live, verdict: spared ? removal.verdict : verdict };
    }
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
