import type { Plan } from "../../apply/internal.js";
import { type ErrorCode, hasCode } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { publicReason } from "./state.js";

/**
 * What was accepted once can meet these only because the cluster or kubewright has changed since.
 * A refresh that failed on them would stand in the way of the update that mends them.
 */
const REFUSALS: readonly ErrorCode[] = [
  "INVALID_OPTION",
  "INVALID_MANIFEST",
  "INVALID_VALUES",
  "IMMUTABLE_FIELD",
  "OWNED_BY_OTHER",
  "INVALID_OBJECT",
  "ADMISSION_DENIED",
  "UNKNOWN_KIND",
  "RELEASE_PENDING",
  "UNSAFE_CHANGE",
  "MESH_CHECK_FAILED",
];

/** Names objects only, since the result is not a secret. */
export async function driftIn(
  planning: Promise<Pick<Plan, "changes"> & Partial<Plan>>,
): Promise<string[]> {
  try {
    const { changes, hasChanges } = await planning;
    const lines = changes.flatMap(({ action, ref }) =>
      action === "unchanged" || action === "skip" ? [] : [`${action} ${formatRef(ref)}`],
    );
    return hasChanges && lines.length === 0 ? ["update the release's record"] : lines;
  } catch (error) {
    if (!hasCode(error, ...REFUSALS)) throw error;
    return [publicReason(error)];
  }
}
