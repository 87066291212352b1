import { randomUUID } from "node:crypto";
import {
  hasCode,
  isRecord,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  onAbort,
  openScope,
  type Scope,
} from "../core/internal.js";
import { fieldAt, foldStringData, formatRef, refOf } from "../manifest/internal.js";
import type { Fence, Run } from "./run.js";
import { retryWhileWebhookIsDown, pauseAfter, Stall } from "./stall.js";

const HOLDER = "kubewright.dev/lock-holder";
const RENEWED = "kubewright.dev/lock-renewed";

/** A lock that is seen unchanged for this long is free. Each run measures this on its own clock. */
const LEASE_MS = 10_000;
/** The holder stops writing this long after a renewal, so that its requests land before `LEASE_MS`. */
const TERM_MS = 8000;
const RENEWAL_INTERVAL_MS = 2000;
/** Short enough to leave time for a second renewal if the answer to the first is lost. */
const RENEWAL_TIMEOUT_MS = 4000;
const RENEWAL_RETRY_MS = 200;
/** A longer gap between two reads of a lock may be an outage that also stopped its holder. */
const LONGEST_COUNTED_GAP_MS = 2000;
/** After this long without a renewal, checks whether the server is refusing all writes. */
const OVERDUE_MS = 3000;
/** A lock this old is free at once: no two working clocks differ by so much. */
const CLEARLY_ABANDONED_MS = 10 * 60_000;
/** For unlocking, which is tried even after the call has failed or been aborted. */
const UNLOCK_TIMEOUT_MS = 5000;
/** How long an aborted call still waits to hear whether it created the record. */
const GRACE_MS = 2000;
const MAX_ATTEMPTS_TO_CREATE = 8;
/** Attempts that lost the lock although nobody changed the record. Waiting is not counted. */
const MAX_FRUITLESS_ATTEMPTS = 10;

/**
 * A record can be a megabyte, and its writes must be quick on a slow link too. On maps, a strategic
 * patch means the same as a merge patch, and the server reads it faster.
 */
export const RECORD_WRITE = { urgent: true, metadataOnly: true, type: "strategic" } as const;

/** A patch of the object that carries the lock. It holds maps and text, but no lists. */
interface RecordPatch {
  readonly metadata?: { readonly labels?: object; readonly annotations?: object };
  readonly [field: string]: unknown;
}

/** The steady clock stands still while a machine is suspended, and the wall clock can be set back. */
interface Moment {
  readonly steady: number;
  readonly wall: number;
}

function now(): Moment {
  return { steady: performance.now(), wall: Date.now() };
}

function msSince({ steady, wall }: Moment): number {
  return Math.max(performance.now() - steady, Date.now() - wall);
}

interface PinnedWrite {
  readonly send: (resourceVersion: string | undefined) => Promise<KubeObject | undefined>;
  readonly hasLanded: (record: KubeObject | undefined) => boolean;
}

/** Whether a run of ours has locked the record. That run may have died since. */
export function isLocked(record: KubeObject): boolean {
  return holderOf(record) !== undefined;
}

function holderOf(record: KubeObject | undefined): string | undefined {
  return record?.metadata.annotations?.[HOLDER];
}

/** How to read some state that a lock guards. */
interface Guarded<State> {
  readonly read: () => Promise<State>;
  /** The object that carries the lock, if it exists yet. */
  readonly recordOf: (state: State) => KubeObject | undefined;
  /** The error for a lock that cannot be taken although nobody holds it. */
  readonly stuck: (state: State) => KubewrightError;
}

/**
 * Calls `attempt` with a state that no living run has locked. An attempt gives undefined if another
 * run came first, and is then repeated on the state which that run leaves.
 */
export async function retryWhenUnlocked<State, T>(
  run: Run,
  { read, recordOf, stuck }: Guarded<State>,
  attempt: (state: State) => Promise<T | undefined>,
): Promise<T> {
  let state = await read();
  let fruitless = 0;
  while (fruitless < MAX_FRUITLESS_ATTEMPTS) {
    const unlocked = await whenUnlocked(run, recordOf(state));
    if (!isSameVersion(unlocked, recordOf(state))) {
      state = await read();
      if (!isSameVersion(unlocked, recordOf(state))) continue;
    }
    const result = await attempt(state);
    if (result !== undefined) return result;
    if (fruitless > 0) await pauseAfter(fruitless, run.signal);
    state = await read();
    fruitless = isSameVersion(unlocked, recordOf(state)) ? fruitless + 1 : 0;
  }
  throw stuck(state);
}

export function isSameVersion(a: KubeObject | undefined, b: KubeObject | undefined): boolean {
  return (
    a?.metadata.uid === b?.metadata.uid &&
    a?.metadata.resourceVersion === b?.metadata.resourceVersion
  );
}

/** What to store while taking a lock. */
interface LeaseRequest {
  /** Stored by the same write that takes the lock. */
  readonly content: KubeObject;
  /** The record as it was read. Without it, the record is created. */
  readonly current: KubeObject | undefined;
  /** Adds a remedy to an error in taking the lock. */
  readonly explain?: (error: unknown) => unknown;
  /** What to store while unlocking after `work` has failed. */
  readonly onFailure?: (error: unknown) => RecordPatch | Promise<RecordPatch>;
}

/**
 * Takes the lock, gives `work` a run whose writes stop if the lock is lost, and unlocks, unless
 * `work` has ended the lease itself. The result is undefined if another run came first.
 */
export async function withLease<T>(
  run: Run,
  { content, current, explain = (error) => error, onFailure }: LeaseRequest,
  work: (run: Run, lease: Lease) => Promise<T>,
): Promise<T | undefined> {
  const lease = await Lease.take(run, content, current).catch((error: unknown) => {
    throw explain(error);
  });
  if (!lease) return undefined;
  try {
    const confirmLock = (): Promise<void> => lease.update({});
    const result = await work({ ...run, fence: lease.fence, confirmLock }, lease);
    if (!lease.isGivenUp) await lease.release();
    return result;
  } catch (error) {
    try {
      await lease.release(await onFailure?.(error), { failed: true });
    } catch {
      // The first error is the one to throw, and the lock expires by itself.
    }
    throw error;
  } finally {
    lease.abandon();
  }
}

/** The record's state once no living run holds its lock, or undefined if it has gone. */
export async function whenUnlocked(
  run: Run,
  found: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  if (!found) return undefined;
  const { cluster, signal } = run;
  const ref = refOf(found);
  const stall = new Stall(cluster, ref);
  let record: KubeObject | undefined = found;
  /** The time without a renewal, not counting outages. */
  let silentMs = 0;
  try {
    while (record && isLocked(record) && !hasExpired(record, silentMs)) {
      const lookedAt = performance.now();
      await stall.pause("another run holds the lock", signal);
      const isOutage = silentMs >= OVERDUE_MS && (await writesFail(run, ref));
      const latest: KubeObject | undefined = await cluster.get(ref, { signal });
      const gapMs = Math.min(performance.now() - lookedAt, LONGEST_COUNTED_GAP_MS);
      silentMs = isOutage || heartbeatOf(latest) !== heartbeatOf(record) ? 0 : silentMs + gapMs;
      record = latest;
    }
  } catch (error) {
    stall.end("failed");
    if (!hasCode(error, "TIMEOUT")) throw error;
    const message = `Another run held the lock on ${formatRef(ref)} until the deadline. Try again once it has ended.`;
    throw new KubewrightError("LOCKED", message, { ref, cause: error });
  }
  stall.end("done");
  return record;
}

function heartbeatOf(record: KubeObject | undefined): string {
  return `${holderOf(record)} ${record?.metadata.annotations?.[RENEWED]}`;
}

function hasExpired({ metadata: { annotations = {} } }: KubeObject, silentMs: number): boolean {
  if (Date.now() - Date.parse(annotations[RENEWED] ?? "") > CLEARLY_ABANDONED_MS) return true;
  return silentMs >= LEASE_MS;
}

/** Whether the server fails every renewal, as a dry run shows. A missing permission does not count. */
async function writesFail({ cluster, signal }: Run, ref: ObjectRef): Promise<boolean> {
  const patch = { metadata: { annotations: { [RENEWED]: new Date().toISOString() } } };
  try {
    await cluster.patch(ref, patch, { ...RECORD_WRITE, dryRun: true, signal });
    return false;
  } catch (error) {
    signal.throwIfAborted();
    return hasCode(error, "SERVER_ERROR", "UNREACHABLE", "WEBHOOK_UNAVAILABLE");
  }
}

/**
 * A lock kept in the annotations of the record that it guards, so that it needs no other rights,
 * and so that a run which has lost it can no longer change that record.
 */
export class Lease {
  readonly #run: Run;
  readonly #ref: ObjectRef;
  readonly #holder = randomUUID();
  #record: KubeObject | undefined;
  #term: Scope | undefined;
  #termBegan = now();
  #timers: NodeJS.Timeout[] = [];
  #renewal: Promise<void> | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #ended = false;
  #isGivenUp = false;
  /** Closed when the lease ends, which aborts a renewal in flight. */
  readonly #life: Scope;

  private constructor(run: Run, ref: ObjectRef, record: KubeObject | undefined) {
    this.#run = run;
    this.#ref = ref;
    this.#record = record;
    this.#life = openScope([run.signal]);
  }

  /**
   * Stores `content` and takes the lock, in one write. `current` is the record as `whenUnlocked`
   * gave it. The result is undefined if another run came first.
   */
  static async take(
    run: Run,
    content: KubeObject,
    current: KubeObject | undefined,
  ): Promise<Lease | undefined> {
    const lease = new Lease(run, refOf(content), current);
    try {
      await (current ? lease.update(content) : lease.#enqueue(() => lease.#create(content)));
      return lease;
    } catch (error) {
      lease.abandon();
      if (hasCode(error, "LOCKED")) return undefined;
      throw error;
    }
  }

  /** Renews the lock before a write if it may have expired, and aborts a write that outlasts it. */
  readonly fence: Fence = async (write) => {
    const { signal: call } = this.#run;
    while (true) {
      call.throwIfAborted();
      const term = msSince(this.#termBegan) < TERM_MS ? this.#term?.signal : undefined;
      try {
        if (term && !term.aborted) return await write(term);
      } catch (error) {
        if (!term?.aborted || call.aborted) throw error;
      }
      await this.#renew();
    }
  };

  /** Changes the record and keeps the lock. Fails with `LOCKED` if the lock was lost. */
  update(patch: RecordPatch): Promise<void> {
    return this.#patch(patch, this.#run.signal, { unlock: false });
  }

  /** Changes the record for the last time, and unlocks it. */
  async release(patch: RecordPatch = {}, { failed = false } = {}): Promise<void> {
    // A renewal that is cut short may still land, and the whole record would then be sent twice.
    if (!failed) await this.#lastWrite.catch(() => undefined);
    this.abandon();
    // After a failure, a short timeout keeps the error from being delayed.
    const { signal: call } = this.#run;
    const scope = failed || call.aborted ? openScope([], UNLOCK_TIMEOUT_MS) : openScope([call]);
    try {
      await this.#patch(patch, scope.signal, { unlock: true });
    } finally {
      scope.close();
    }
  }

  /** Deletes the record, and the lock with it. */
  async destroy(): Promise<void> {
    this.abandon();
    const { cluster, signal } = this.#run;
    const uid = this.#record?.metadata.uid;
    await this.#enqueue(() =>
      this.#writePinned(signal, {
        send: (resourceVersion) =>
          cluster.delete(this.#ref, { uid, resourceVersion, signal }).then(() => undefined),
        hasLanded: (record) => record?.metadata.uid !== uid,
      }),
    );
  }

  /** Stops renewing without a write, as when the record has gone with its namespace. */
  abandon(): void {
    this.#isGivenUp = true;
    this.#stop();
  }

  /** Whether the holder has ended the lease. One that was lost does not count. */
  get isGivenUp(): boolean {
    return this.#isGivenUp;
  }

  #stop(): void {
    this.#ended = true;
    this.#timers.forEach(clearTimeout);
    this.#term?.close();
    this.#life.close();
  }

  /** Retries after any failure, since a run that is only waiting makes no other renewal. */
  async #heartbeat(): Promise<void> {
    const attempt = openScope([this.#life.signal], RENEWAL_TIMEOUT_MS);
    try {
      await this.#patch({}, attempt.signal, { unlock: false });
    } catch {
      if (this.#life.signal.aborted) return;
      this.#timers.push(setTimeout(() => void this.#heartbeat(), RENEWAL_RETRY_MS));
    } finally {
      attempt.close();
    }
  }

  #renew(): Promise<void> {
    if (this.#ended) return Promise.reject(this.#lostError());
    this.#renewal ??= this.update({}).finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #create(content: KubeObject, attempt = 1): Promise<void> {
    const { cluster, signal } = this.#run;
    const annotations = { ...content.metadata.annotations, ...this.#lockAnnotations() };
    const object = { ...content, metadata: { ...content.metadata, annotations } };
    const sentAt = now();
    // The caller can mark a record as failed only if it hears that the record was made.
    const create = (): Promise<KubeObject> =>
      withDelayedAbort(signal, (delayed) =>
        cluster.create(object, { ...RECORD_WRITE, signal: delayed }),
      );
    try {
      this.#confirm(
        await retryWhileWebhookIsDown(cluster, { ref: this.#ref, signal }, create),
        sentAt,
      );
    } catch (error) {
      if (!hasCode(error, "ALREADY_EXISTS", "SERVER_ERROR", "UNREACHABLE")) throw error;
      // The request may have landed although its answer did not.
      const record = await cluster.get(this.#ref, { signal, urgent: true });
      if (!record && error.code !== "ALREADY_EXISTS") {
        if (attempt === MAX_ATTEMPTS_TO_CREATE) throw error;
        await pauseAfter(attempt, signal);
        return this.#create(content, attempt + 1);
      }
      if (!record || holderOf(record) !== this.#holder) throw this.#lostError();
      this.#confirm(record, sentAt);
    }
  }

  #patch(patch: RecordPatch, signal: AbortSignal, { unlock }: { unlock: boolean }): Promise<void> {
    const { cluster } = this.#run;
    return this.#enqueue(async () => {
      if (!unlock && (this.#ended || !this.#record)) throw this.#lostError();
      const stamp = unlock ? { [HOLDER]: null, [RENEWED]: null } : this.#lockAnnotations();
      const annotations = { ...patch.metadata?.annotations, ...stamp };
      const change = { ...patch, metadata: { ...patch.metadata, annotations } };
      const sentAt = now();
      const record = await this.#writePinned(signal, {
        send: (resourceVersion) => {
          const metadata = { ...change.metadata, resourceVersion };
          return cluster.patch(this.#ref, { ...change, metadata }, { ...RECORD_WRITE, signal });
        },
        hasLanded: (latest) => containsPatch(latest, foldStringData(change)),
      });
      if (!record) throw this.#lostError();
      this.#confirm(record, sentAt);
    });
  }

  /** One write at a time, since each is pinned to the version that the last one made. */
  #enqueue<T>(write: () => Promise<T>): Promise<T> {
    const turn = this.#lastWrite.then(write, write);
    this.#lastWrite = turn;
    return turn;
  }

  /** Makes a write that cannot land once another run has the lock, and gives the record after it. */
  async #writePinned(signal: AbortSignal, write: PinnedWrite): Promise<KubeObject | undefined> {
    while (true) {
      const pin = this.#record?.metadata.resourceVersion;
      try {
        return await retryWhileWebhookIsDown(this.#run.cluster, { ref: this.#ref, signal }, () =>
          write.send(pin),
        );
      } catch (error) {
        if (!hasCode(error, "CONFLICT", "NOT_FOUND")) throw error;
        // The conflict may be with our own write, repeated after its answer was lost.
        const record = await this.#run.cluster.get(this.#ref, { signal, urgent: true });
        if (write.hasLanded(record)) return record;
        if (record?.metadata.resourceVersion === pin) throw error;
        if (holderOf(record) !== this.#holder) {
          this.#stop();
          throw this.#lostError();
        }
        this.#record = record;
      }
    }
  }

  #confirm(record: KubeObject, sentAt: Moment): void {
    this.#record = record;
    if (this.#ended) return;
    this.#termBegan = sentAt;
    if (!this.#term || this.#term.signal.aborted) this.#term = openScope([this.#run.signal]);
    const after = (ms: number, act: () => void): NodeJS.Timeout =>
      setTimeout(act, Math.max(0, ms - msSince(sentAt)));
    this.#timers.forEach(clearTimeout);
    this.#timers = [
      after(RENEWAL_INTERVAL_MS, () => void this.#heartbeat()),
      after(TERM_MS, () => this.#term?.close()),
    ];
  }

  #lockAnnotations(): Record<string, string> {
    return { [HOLDER]: this.#holder, [RENEWED]: new Date().toISOString() };
  }

  #lostError(): KubewrightError {
    const message = `This run lost its lock on ${formatRef(this.#ref)} to another, and stopped. Run it again.`;
    return new KubewrightError("LOCKED", message, { ref: this.#ref });
  }
}

async function withDelayedAbort<T>(
  call: AbortSignal,
  send: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  call.throwIfAborted();
  const scope = openScope([]);
  let timer: NodeJS.Timeout | undefined;
  const stop = onAbort(call, (error) => (timer = setTimeout(() => scope.close(error), GRACE_MS)));
  try {
    return await send(scope.signal);
  } finally {
    stop();
    clearTimeout(timer);
    scope.close();
  }
}

/** Whether the patch would change nothing. */
function containsPatch(value: unknown, patch: unknown): boolean {
  if (!isRecord(patch)) return value === (patch ?? undefined);
  return Object.entries(patch).every(([key, child]) => containsPatch(fieldAt(value, [key]), child));
}
