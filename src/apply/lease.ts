import { randomUUID } from "node:crypto";
import { openScope, type Scope, sleep } from "../core/deadline.js";
import { hasCode, KubewrightError } from "../core/error.js";
import { isRecord, type KubeObject, type ObjectRef } from "../core/object.js";
import { fieldAt } from "../manifest/field-path.js";
import { formatRef, refOf } from "../manifest/ref.js";
import type { Fence, Run } from "./run.js";
import { Stall } from "./write/stall.js";

const HOLDER = "kubewright.dev/lock-holder";
const RENEWED = "kubewright.dev/lock-renewed";

/** A lock that is seen unchanged for this long is free. Each side measures on its own clock. */
const LEASE_MS = 10_000;
/** The holder stops writing earlier, which leaves time for a request that is on its way. */
const TERM_MS = 8000;
const RENEWAL_INTERVAL_MS = 2000;
/** A lock this old is free at once: no two working clocks differ by so much. */
const CLEARLY_ABANDONED_MS = 10 * 60_000;
/** For the last write, which is made even after the call has been aborted. */
const PARTING_TIMEOUT_MS = 5000;

/** A JSON merge patch of the object that carries the lock. */
export interface RecordPatch {
  readonly metadata?: { readonly labels?: object; readonly annotations?: object };
  readonly [field: string]: unknown;
}

/** Whether a run of ours has locked the record. That run may have died since. */
export function isLocked(record: KubeObject): boolean {
  return holderOf(record) !== undefined;
}

function holderOf(record: KubeObject | undefined): string | undefined {
  return record?.metadata.annotations?.[HOLDER];
}

/** The record's state once no living run holds its lock, or undefined if it has gone. */
export async function whenUnlocked(
  { cluster, signal }: Run,
  found: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  if (!found) return undefined;
  const ref = refOf(found);
  const stall = new Stall((event) => cluster.emit(event), ref);
  let record: KubeObject | undefined = found;
  let seenAt = performance.now();
  try {
    while (record && isLocked(record) && performance.now() - seenAt < LEASE_MS) {
      const renewed = Date.parse(record.metadata.annotations?.[RENEWED] ?? "");
      if (Date.now() - renewed > CLEARLY_ABANDONED_MS) break;
      await stall.pause("another run holds the lock", signal);
      const latest: KubeObject | undefined = await cluster.get(ref, { signal });
      if (latest?.metadata.resourceVersion !== record.metadata.resourceVersion) {
        seenAt = performance.now();
      }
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
  #termEnds = 0;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #ended = false;

  private constructor(run: Run, ref: ObjectRef, record: KubeObject | undefined) {
    this.#run = run;
    this.#ref = ref;
    this.#record = record;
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
      await (current ? lease.update(content) : lease.#create(content));
      return lease;
    } catch (error) {
      if (hasCode(error, "LOCKED")) return undefined;
      throw error;
    }
  }

  /** Holds a write back while the lock is in doubt, and withdraws it if doubt arises. */
  readonly fence: Fence = async (write) => {
    const { signal: call } = this.#run;
    while (true) {
      call.throwIfAborted();
      const term = performance.now() < this.#termEnds ? this.#term?.signal : undefined;
      try {
        if (term && !term.aborted) return await write(term);
      } catch (error) {
        if (!term?.aborted) throw error;
      }
      await this.#renew();
    }
  };

  /** Changes the record and keeps the lock. Fails with `LOCKED` if the lock was lost. */
  update(patch: RecordPatch): Promise<void> {
    return this.#write(patch, this.#run.signal, { unlock: false });
  }

  /** Changes the record for the last time, and unlocks it. */
  async release(patch: RecordPatch = {}): Promise<void> {
    this.abandon();
    // A failed call must not hang on its way out, but a sound one may take its time.
    const { signal: call } = this.#run;
    const parting = call.aborted ? openScope([], PARTING_TIMEOUT_MS) : openScope([call]);
    try {
      await this.#write(patch, parting.signal, { unlock: true });
    } finally {
      parting.close();
    }
  }

  /** Deletes the record, and the lock with it. */
  async destroy(): Promise<void> {
    const { cluster } = this.#run;
    const uid = this.#record?.metadata.uid;
    try {
      await this.fence((signal) => cluster.delete(this.#ref, { uid, signal }));
    } finally {
      this.abandon();
    }
  }

  /** Stops renewing, and leaves the lock to expire. */
  abandon(): void {
    this.#ended = true;
    clearTimeout(this.#timer);
    this.#term?.close();
  }

  #renew(): Promise<void> {
    if (this.#ended) return Promise.reject(this.#lost());
    this.#renewal ??= this.update({}).finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #create(content: KubeObject): Promise<void> {
    const { cluster, signal } = this.#run;
    const annotations = { ...content.metadata.annotations, ...this.#stamp() };
    const object = { ...content, metadata: { ...content.metadata, annotations } };
    const sentAt = performance.now();
    try {
      this.#confirm(await cluster.create(object, { signal, urgent: true }), sentAt);
    } catch (error) {
      if (!hasCode(error, "ALREADY_EXISTS", "SERVER_ERROR", "UNREACHABLE")) throw error;
      // The request may have landed although its answer did not.
      const record = await cluster.get(this.#ref, { signal, urgent: true });
      if (record && holderOf(record) === this.#holder) return this.#confirm(record, sentAt);
      if (!record) await sleep(250, signal);
      throw this.#lost();
    }
  }

  /** One write at a time, since each is pinned to the version that the last one made. */
  #write(patch: RecordPatch, signal: AbortSignal, { unlock }: { unlock: boolean }): Promise<void> {
    const { cluster } = this.#run;
    const attempt = async (): Promise<void> => {
      if (this.#ended && !unlock) throw this.#lost();
      const stamp = unlock ? { [HOLDER]: null, [RENEWED]: null } : this.#stamp();
      const annotations = { ...patch.metadata?.annotations, ...stamp };
      const change = { ...patch, metadata: { ...patch.metadata, annotations } };
      const resourceVersion = this.#record?.metadata.resourceVersion;
      const pinned = { ...change, metadata: { ...change.metadata, resourceVersion } };
      const sentAt = performance.now();
      try {
        this.#confirm(await cluster.patch(this.#ref, pinned, { signal, urgent: true }), sentAt);
      } catch (error) {
        if (!hasCode(error, "CONFLICT", "NOT_FOUND")) throw error;
        // The conflict may be with our own write, repeated after its answer was lost.
        const record = await cluster.get(this.#ref, { signal, urgent: true });
        if (record && reflects(record, change)) return this.#confirm(record, sentAt);
        if (holderOf(record) !== this.#holder) throw this.#lost();
        this.#record = record;
        await attempt();
      }
    };
    const write = this.#lastWrite.then(attempt, attempt);
    this.#lastWrite = write;
    return write;
  }

  #confirm(record: KubeObject, sentAt: number): void {
    this.#record = record;
    if (this.#ended) return;
    this.#termEnds = sentAt + TERM_MS;
    if (!this.#term || this.#term.signal.aborted) this.#term = openScope([this.#run.signal]);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#timer = setTimeout(() => this.#term?.close(), this.#termEnds - performance.now());
      // A failed renewal matters only if there is more to write, and then the fence tries again.
      this.#renew().catch(() => undefined);
    }, RENEWAL_INTERVAL_MS);
  }

  #stamp(): Record<string, string> {
    return { [HOLDER]: this.#holder, [RENEWED]: new Date().toISOString() };
  }

  #lost(): KubewrightError {
    const message = `This run lost its lock on ${formatRef(this.#ref)} to another, and stopped. Run it again.`;
    return new KubewrightError("LOCKED", message, { ref: this.#ref });
  }
}

/** Whether the merge patch would change nothing. */
function reflects(value: unknown, patch: unknown): boolean {
  if (!isRecord(patch)) return value === (patch ?? undefined);
  return Object.entries(patch).every(([key, child]) => reflects(fieldAt(value, [key]), child));
}
