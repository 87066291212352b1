import {
  formatOwner,
  isLocked,
  isSameVersion,
  type Lease,
  type Owner,
  retryWhenUnlocked,
  type Run,
  withLease,
} from "../../../apply/internal.js";
import { hasCode, type KubeObject, KubewrightError } from "../../../core/internal.js";
import { refOf } from "../../../manifest/internal.js";
import { History, learnStored } from "./history.js";
import { type Entry, readEntries } from "./listing.js";
import { encodeRewrite, recordRef, type ReleaseRecord, type Rewrite, withInfo } from "./record.js";

/** Twelve times helm's default timeout. */
const LONGEST_HELM_RUN_MS = 60 * 60_000;

const INTERRUPTED = {
  status: "failed",
  description: "Interrupted before it could finish",
} as const;

type LockedWork<T> = (run: Run, lease: Lease) => Promise<T>;

/**
 * Calls `attempt` with a history that no living run of ours has locked. An attempt gives undefined
 * if another run came first, and is then repeated on the history which that run leaves.
 */
export function onceUnlocked<T>(
  run: Run,
  first: History,
  attempt: (history: History) => Promise<T | undefined>,
): Promise<T> {
  const { owner } = first;
  const unused = [first];
  const read = async (): Promise<History> =>
    unused.pop() ?? History.read(run.cluster, owner, run.signal);
  const stuck = ({ nextNumber }: History): KubewrightError => {
    const ref = recordRef(owner, nextNumber);
    return new KubewrightError(
      "LOCKED",
      `The next revision of the ${formatOwner(owner)} cannot be recorded. If the Secret ${ref.name} ` +
        "exists, it has lost Helm's labels: restore them, or delete it. Otherwise try again.",
      { ref },
    );
  };
  const recordOf = ({ latest }: History): KubeObject | undefined => latest?.secret;
  return retryWhenUnlocked(run, { read, recordOf, stuck }, (history) => {
    learnStored(run, history);
    return attempt(history);
  });
}

export function isPending({ status }: Entry): boolean {
  return status.startsWith("pending-");
}

/** Helm's records have no heartbeat, so only the caller can know that helm has stopped. */
export function refusePending({ latest, owner }: History): void {
  if (!latest || !isPending(latest) || isLocked(latest.secret)) return;
  throw new KubewrightError(
    "RELEASE_PENDING",
    `Revision ${latest.number} of the ${formatOwner(owner)} is ${latest.status}: helm is at work ` +
      "on it, or was interrupted. If helm is no longer running, pass recoverPending: true.",
    { ref: refOf(latest.secret) },
  );
}

/** A rollback or an uninstall is the usual way out of a pending revision, so only a recent one refuses it. */
export function refuseRecentPending(history: History): void {
  const began = Date.parse(history.latest?.secret.metadata.creationTimestamp ?? "");
  if (Date.now() - began < LONGEST_HELM_RUN_MS) refusePending(history);
}

export function historyChanged(owner: Owner): KubewrightError {
  const message = `The ${formatOwner(owner)} has changed since it was read. Run this again.`;
  return new KubewrightError("CONFLICT", message);
}

interface NextRecord {
  readonly history: History;
  readonly record: ReleaseRecord;
  readonly secret: KubeObject;
  /** The record to store if the work fails. */
  readonly failedRecord: (error: unknown) => ReleaseRecord;
  /** A last check under the lock. If it throws, the record is deleted as if it had never been. */
  readonly confirm?: ((run: Run) => Promise<void>) | undefined;
}

/**
 * Records the next revision, and does `work` under its lock. A run that makes no revision locks the
 * latest instead, so each kind of run looks for the other once it has its own lock.
 */
export function lockNext<T>(
  call: Run,
  { history, record, secret, failedRecord, confirm }: NextRecord,
  work: LockedWork<T>,
): Promise<T | undefined> {
  const { latest, owner } = history;
  let hasBegun = false;
  const request = {
    content: secret,
    current: undefined,
    explain: (error: unknown) => explainUnrecorded(error, owner),
    // Helm refuses to upgrade a revision that is left pending.
    onFailure: (error: unknown) =>
      encodeRewrite(hasBegun ? failedRecord(error) : withInfo(record, INTERRUPTED)),
  };
  return withLease(call, request, async (run, lease) => {
    // The number may have been free only because other runs have used and trimmed it.
    const [last, before] = (await readEntries(run.cluster, owner, run.signal)).reverse();
    const isAlone =
      last?.number === history.nextNumber && isSameVersion(before?.secret, latest?.secret);
    if (!isAlone || !(await endDeadRun(call, history))) {
      await lease.destroy();
      return undefined;
    }
    await confirm?.(run).catch(async (error: unknown) => {
      await lease.destroy();
      throw error;
    });
    hasBegun = true;
    return work(run, lease);
  });
}

/** Does `work` under the lock of the latest revision, for a run that makes no new one. */
export function lockLatest<T>(
  call: Run,
  history: History,
  work: LockedWork<T>,
  onFailure?: () => Promise<Rewrite>,
): Promise<T | undefined> {
  const ifStillLatest: LockedWork<T | undefined> = async (run, lease) => {
    const entries = await readEntries(run.cluster, history.owner, run.signal);
    return entries.at(-1)?.number === history.latest?.number ? work(run, lease) : undefined;
  };
  return takeLatest(call, history, ifStillLatest, onFailure);
}

/** Takes and releases a dead run's lock, so that it cannot write if it wakes. False if that fails. */
async function endDeadRun(run: Run, history: History): Promise<boolean> {
  const { latest } = history;
  if (!latest || (!isPending(latest) && !isLocked(latest.secret))) return true;
  return (await takeLatest(run, history, () => Promise.resolve(true))) ?? false;
}

/** The write that takes the lock also marks a pending revision as failed. */
async function takeLatest<T>(
  run: Run,
  history: History,
  work: LockedWork<T>,
  onFailure?: () => Promise<Rewrite>,
): Promise<T | undefined> {
  const entry = history.latest;
  if (!entry) return undefined;
  const { apiVersion, kind, ...place } = refOf(entry.secret);
  const pending = isPending(entry) ? await history.load(entry.number, run.signal) : undefined;
  const rewrite = pending && (await encodeRewrite(withInfo(pending.record, INTERRUPTED)));
  const content = { apiVersion, kind, ...rewrite, metadata: { ...place, ...rewrite?.metadata } };
  return withLease(run, { content, current: entry.secret, onFailure }, work);
}

function explainUnrecorded(error: unknown, owner: Owner): unknown {
  if (!hasCode(error, "NOT_FOUND", "FORBIDDEN")) return error;
  const remedy =
    error.code === "NOT_FOUND" || error.message.includes("being terminated")
      ? "Create the namespace, or pass createNamespace: true."
      : "Allow list, get, create, patch and delete on Secrets there.";
  return error.amend({
    message: `Could not record the ${formatOwner(owner)}: ${error.message}\n${remedy}`,
  });
}
