import {
  formatOwner,
  isLocked,
  Lease,
  type Owner,
  pauseAfter,
  type Removal,
  removeAll,
  type Run,
  whenUnlocked,
} from "../../apply/internal.js";
import { type Change, hasCode, type KubeObject, KubewrightError } from "../../core/internal.js";
import { refOf } from "../../manifest/internal.js";
import { type Entry, History, isSameVersion, readEntries } from "./history.js";
import { encodeRewrite, recordRef, type ReleaseRecord, withInfo } from "./record.js";
import { learnStored } from "./secrets.js";

/** Attempts that were lost although nobody changed the release. Waiting for a turn is not counted. */
const MOST_FRUITLESS_ATTEMPTS = 10;

/** Twelve times helm's default timeout. */
const LONGEST_HELM_RUN_MS = 60 * 60_000;

const INTERRUPTED = {
  status: "failed",
  description: "Interrupted before it could finish",
} as const;

/**
 * Calls `attempt` with a history in which no living run of ours is at work. An attempt gives
 * undefined if another run came first, and is then made again on what that run has left.
 */
export async function inTurn<T>(
  run: Run,
  first: History,
  attempt: (history: History) => Promise<T | undefined>,
): Promise<T> {
  const { owner } = first;
  let history = first;
  let fruitless = 0;
  while (fruitless < MOST_FRUITLESS_ATTEMPTS) {
    const idle = await whenIdle(run, history);
    learnStored(run, idle);
    const result = await attempt(idle);
    if (result !== undefined) return result;
    if (fruitless > 0) await pauseAfter(fruitless, run.signal);
    history = await History.read(run.cluster, owner, run.signal);
    fruitless = isSameVersion(history.latest?.secret, idle.latest?.secret) ? fruitless + 1 : 0;
  }
  const ref = recordRef(owner, history.nextNumber);
  throw new KubewrightError(
    "LOCKED",
    `The next revision of the ${formatOwner(owner)} cannot be recorded. If the Secret ${ref.name} ` +
      "exists, it has lost Helm's labels: restore them, or delete it. Otherwise try again.",
    { ref },
  );
}

async function whenIdle(run: Run, history: History): Promise<History> {
  const found = history.latest?.secret;
  const idle = await whenUnlocked(run, found);
  if (isSameVersion(idle, found)) return history;
  const fresh = await History.read(run.cluster, history.owner, run.signal);
  return isSameVersion(idle, fresh.latest?.secret) ? fresh : whenIdle(run, fresh);
}

function isPending({ status }: Entry): boolean {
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

/** A rollback or an uninstall is the usual way out of a pending revision, so an old one lets it by. */
export function refuseLatelyPending(history: History): void {
  const began = Date.parse(history.latest?.secret.metadata.creationTimestamp ?? "");
  if (Date.now() - began < LONGEST_HELM_RUN_MS) refusePending(history);
}

export function movedOn(owner: Owner): KubewrightError {
  const message = `The ${formatOwner(owner)} has changed since it was read. Run this again.`;
  return new KubewrightError("CONFLICT", message);
}

/**
 * Records the next revision and locks it. A run that makes no revision locks the latest instead, so
 * each kind of run looks for the other once it has its own lock.
 */
export async function lockNext(
  run: Run,
  history: History,
  { record, secret }: { record: ReleaseRecord; secret: KubeObject },
): Promise<Lease | undefined> {
  const { latest, owner } = history;
  const lease = await Lease.take(run, secret, undefined).catch((error: unknown) => {
    throw explainUnrecorded(error, owner);
  });
  if (!lease) return undefined;
  try {
    // A number that is free may be one that others have since used and trimmed.
    const [last, before] = (await readEntries(run.cluster, owner, run.signal)).reverse();
    const isAlone =
      last?.number === history.nextNumber && isSameVersion(before?.secret, latest?.secret);
    if (isAlone && (!latest || (await dismiss(run, history, latest)))) return lease;
    await lease.destroy();
    return undefined;
  } catch (error) {
    // Helm would not upgrade a pending revision. If this fails too, the next run of ours mends it.
    const rewrite = await encodeRewrite(withInfo(record, INTERRUPTED));
    await lease.release(rewrite, { failed: true }).catch(() => undefined);
    throw error;
  }
}

/** Locks the latest revision, for work that makes no new one. */
export async function lockLatest(
  run: Run,
  history: History,
  latest: Entry,
): Promise<Lease | undefined> {
  const lease = await seize(run, history, latest);
  if (!lease) return undefined;
  try {
    const entries = await readEntries(run.cluster, history.owner, run.signal);
    if (entries.at(-1)?.number === latest.number) return lease;
  } catch (error) {
    await unlockAfterFailure(lease);
    throw error;
  }
  await lease.release();
  return undefined;
}

/** The failure is the news, and a lock that cannot be released expires. */
export function unlockAfterFailure(lease: Lease): Promise<void> {
  return lease.release({}, { failed: true }).catch(() => undefined);
}

export function removeUnder(
  lease: Lease,
  run: Run,
  removals: readonly Removal[],
): Promise<Change[]> {
  return removeAll(run, removals, undefined, { confirmLock: () => lease.update({}) });
}

/** Ends the claim of a run that has died, which can then write no more even if it wakes. */
async function dismiss(run: Run, history: History, entry: Entry): Promise<boolean> {
  if (!isPending(entry) && !isLocked(entry.secret)) return true;
  const lease = await seize(run, history, entry);
  await lease?.release();
  return lease !== undefined;
}

async function seize(run: Run, history: History, entry: Entry): Promise<Lease | undefined> {
  const { apiVersion, kind, ...place } = refOf(entry.secret);
  const pending = isPending(entry) ? await history.load(entry.number, run.signal) : undefined;
  const rewrite = pending && (await encodeRewrite(withInfo(pending.record, INTERRUPTED)));
  const content = { apiVersion, kind, ...rewrite, metadata: { ...place, ...rewrite?.metadata } };
  return Lease.take(run, content, entry.secret);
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
