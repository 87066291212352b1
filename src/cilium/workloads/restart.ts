import type { Run } from "../../apply/internal.js";
import type { Change, KubeObject, ObjectRef } from "../../core/internal.js";
import { formatFieldPath, formatRef, refOf, textAt, withField } from "../../manifest/internal.js";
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
  const workloads = found.filter((workload) => workload !== undefined);
  const now = new Date().toISOString();
  if (dryRun) return workloads.map((workload) => stampChange(workload, now));

  // All are written before any is awaited, so that a stuck one does not hold up the others.
  const rolling: KubeObject[] = [];
  for (const workload of workloads) rolling.push(await stamp(run, workload, now));
  if (run.settings.waitForRollout) {
    await Promise.all(
      rolling.map((applied) => run.waiter.rollout(refOf(applied), { signal, applied })),
    );
  }
  return workloads.map((workload) => stampChange(workload, now));
}

async function stamp(run: Run, workload: KubeObject, now: string): Promise<KubeObject> {
  const ref = refOf(workload);
  const stamped = await run.fence((signal) =>
    run.cluster.patch(ref, withField({}, STAMP, now), { fieldManager: FIELD_MANAGER, signal }),
  );
  run.record(stampChange(workload, now));
  if (textAt(workload, "spec", "updateStrategy", "type") === "OnDelete") {
    const message = `${formatRef(ref)} has the update strategy OnDelete, so its pods keep their settings until you delete them.`;
    run.cluster.emit({ type: "warning", message, ref });
  }
  return stamped;
}

function stampChange(workload: KubeObject, after: string): Change {
  const before = textAt(workload, ...STAMP);
  const field = { path: formatFieldPath(STAMP), ...(before && { before }), after };
  return { action: "update", ref: refOf(workload), fields: [field] };
}
