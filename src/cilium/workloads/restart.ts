import { patchOf, type Run, sendPatch } from "../../apply/internal.js";
import type { Change, KubeObject, ObjectRef } from "../../core/internal.js";
import { formatRef, refOf, textAt } from "../../manifest/internal.js";
import { workloadRef } from "./components.js";

/** Upgrades leave the fields of other managers alone, so none of them rolls the pods back. */
const FIELD_MANAGER = "kubewright-restart";
const STAMP = ["spec", "template", "metadata", "annotations", "kubewright.dev/restarted-at"];

/** The operator is first, since agents wait for the CRDs that it registers for new features. */
export function readersOfConfig(namespace: string): ObjectRef[] {
  return [workloadRef("operator", namespace), workloadRef("agent", namespace)];
}

/**
 * Rolls the workloads, each at the pace of its own update strategy, and waits unless
 * the run's `waitForRollout` is off. A workload that does not exist is left out.
 */
export async function restart(
  run: Run,
  refs: readonly ObjectRef[],
  { dryRun }: { dryRun: boolean },
): Promise<Change[]> {
  const { cluster, signal } = run;
  const found = await Promise.all(refs.map((ref) => cluster.get(ref, { signal })));
  const now = new Date().toISOString();
  const patches = found.flatMap((live) => (live ? patchOf(live, [STAMP], now, FIELD_MANAGER) : []));
  const changes = patches.map(({ change }) => change);
  if (dryRun) return changes;

  // All are written before any is awaited, so that a stuck one does not hold up the others.
  const rolling: KubeObject[] = [];
  for (const patch of patches) {
    const workload = await sendPatch(run, patch);
    rolling.push(workload);
    if (textAt(workload, "spec", "updateStrategy", "type") !== "OnDelete") continue;
    const message = `${formatRef(patch.ref)} has the update strategy OnDelete, so its pods keep their settings until you delete them.`;
    cluster.emit({ type: "warning", message, ref: patch.ref });
  }
  if (run.settings.waitForRollout) {
    await Promise.all(
      rolling.map((applied) => run.waiter.rollout(refOf(applied), { signal, applied })),
    );
  }
  return changes;
}
