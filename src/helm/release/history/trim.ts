import type { RevisionOptions } from "../options.js";
import { allOrFail, patchFields, RECORD_WRITE, type Run } from "../../../apply/internal.js";
import { ApiError } from "../../../client/internal.js";
import { hasCode } from "../../../core/internal.js";
import { refOf } from "../../../manifest/internal.js";
import type { Entry, History } from "./history.js";

export const DEFAULT_MAX_HISTORY = 10;

/**
 * Deletes old records to make room for the new one, and gives those that are left. The new record
 * lists their objects, so only the revision to roll back to must stay. This comes before the writes,
 * since a run that times out or is killed cannot trim afterwards.
 */
export async function trimHistory(
  run: Run,
  history: History,
  options: RevisionOptions,
): Promise<Entry[]> {
  const { entries } = history;
  const rollbackTarget = rollbackTargetOf(history);
  const spare = entries.filter(({ number }) => number !== rollbackTarget);
  const surplus = spare.slice(0, surplusOf(entries, options));
  await deleteRecords(run, surplus);
  return entries.filter((entry) => !surplus.includes(entry));
}

/**
 * Supersedes and trims the revisions before one that has been deployed. It follows that write, so
 * that a run which is killed in between leaves two deployed revisions and not none.
 */
export async function retire(
  run: Run,
  history: History,
  earlier: readonly Entry[],
  options: RevisionOptions,
): Promise<void> {
  const surplus = earlier.slice(0, surplusOf(earlier, options));
  const replaced = earlier.slice(surplus.length).filter(({ status }) => status === "deployed");
  await allOrFail([
    deleteRecords(run, surplus),
    ...replaced.map((entry) => supersede(run, history, entry)),
  ]);
}

/** How many of the records must go, if one more is to be kept. */
function surplusOf(entries: readonly Entry[], options: RevisionOptions): number {
  const { maxHistory = DEFAULT_MAX_HISTORY } = options;
  return maxHistory === 0 ? 0 : Math.max(0, entries.length + 1 - maxHistory);
}

/** A rollback that fails in helm leaves no revision deployed, but only superseded ones. */
export function rollbackTargetOf({ isInstalled, deployed, entries }: History): number | undefined {
  if (!isInstalled) return undefined;
  return deployed?.record.version ?? entries.findLast((e) => e.status === "superseded")?.number;
}

export async function deleteRecords(run: Run, entries: readonly Entry[]): Promise<void> {
  const remove = ({ secret }: Entry): Promise<unknown> =>
    run
      .fence((signal) => run.cluster.delete(refOf(secret), { uid: secret.metadata.uid, signal }))
      .catch(unlessOvertaken);
  await allOrFail(entries.map(remove));
}

async function supersede(run: Run, history: History, { number }: Entry): Promise<void> {
  const revision = await history.load(number, run.signal);
  if (!revision) return;
  const { secret } = revision;
  const rewrite = await revision.superseded();
  // The UID keeps this off a later release of the same name.
  const patch = { ...rewrite, metadata: { ...rewrite.metadata, uid: secret.metadata.uid } };
  await patchFields(run, refOf(secret), patch, RECORD_WRITE).catch(unlessOvertaken);
}

/** Ignores the error of a write to an object that has since been deleted or replaced. */
export function unlessOvertaken(error: unknown): void {
  // A deletion with another UID conflicts, but a patch with one is called invalid.
  const isOtherObject =
    error instanceof ApiError && error.causes.some(({ field }) => field === "metadata.uid");
  if (!isOtherObject && !hasCode(error, "CONFLICT", "NOT_FOUND")) throw error;
}
