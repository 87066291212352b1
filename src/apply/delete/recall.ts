import { randomUUID } from "node:crypto";
import { hasCode } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { allOrFail } from "../failures.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { explainFailure } from "../write/refusal.js";

const RECALLED = "kubewright.dev/recalled";

/**
 * Voids deletions that an earlier run sent and that may still be on their way. A deletion is pinned
 * to one resourceVersion, which an apply that changes nothing would leave standing.
 */
export async function recallAll(run: Run, targets: readonly Target[]): Promise<void> {
  await allOrFail(targets.map((target) => recall(run, target)));
}

async function recall({ cluster, signal }: Run, target: Target): Promise<void> {
  const { ref, live } = target;
  if (!live) return;
  const served = { ...ref, apiVersion: live.apiVersion };
  try {
    for (const value of [randomUUID(), null]) {
      const patch = { metadata: { annotations: { [RECALLED]: value } } };
      await cluster.patch(served, patch, { fieldManager: HANDOVER_MANAGER, signal });
    }
  } catch (error) {
    // The deletion came first, so the apply makes the object anew.
    if (hasCode(error, "NOT_FOUND")) return;
    if (!hasCode(error, "WEBHOOK_UNAVAILABLE", "ADMISSION_DENIED")) {
      throw explainFailure(error, target, "apply");
    }
    // A webhook must not stop this run, which may be the one that repairs it.
    const message =
      `An earlier run set out to delete ${formatRef(ref)}, and a webhook keeps this run from ` +
      "voiding that. If the deletion is still on its way and lands, apply again.";
    cluster.emit({ type: "warning", message, ref });
  }
}
