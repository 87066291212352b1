// Writes many objects, stage by stage.
import {
  type Change,
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  openScope,
  type Scope,
} from "../../core/internal.js";
import { groupKind, identityOf, sourceOf } from "../../manifest/internal.js";
import type { ObjectWait } from "../options.js";
import { isSelection } from "../wait/selection.js";
import {
  accountOfToken,
  CRD,
  inWriteOrder,
  isUpToWorkloads,
  isWorkload,
  NAMESPACE,
  runsPods,
} from "../order.js";
import { paced, throwIfAny } from "../parallel.js";
import { definedKind } from "../prepare/kinds.js";
import { isTerminating, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { describeChange, type Outcome } from "./describe.js";
import { KindWaits } from "./kind-waits.js";
import { requireAccount, requireOwners } from "./orphans.js";
import { type Batch, persist } from "./persist.js";

/** One object after its write. */
export interface Written {
  readonly change: Change;
  readonly object: KubeObject;
}

/** Prunes a dropped workload early if it holds what a new one needs, such as quota. */
export interface RoomMaker {
  /** Says whether it has removed the cause of a write's refusal. */
  clearRefusal(target: Target, error: unknown): Promise<boolean>;
  /** Keeps freeing what the workloads in `waiting` need, until the signal aborts. */
  unblockRollouts(waiting: ReadonlySet<ObjectRef>, signal: AbortSignal): Promise<void>;
}

/** Writes the targets stage by stage, and waits as the settings ask. Results are in input order. */
export async function writeAll(
  run: Run,
  targets: readonly Target[],
  room?: RoomMaker,
): Promise<Written[]> {
  await requireOwners(run, targets);
  return new StagedWrite(run, targets, room).write();
}

/** Waits as `writeAll` does, for targets that a dry run has shown to need no write. */
export async function awaitAll(run: Run, targets: readonly Target[]): Promise<void> {
  await new StagedWrite(run, targets).awaitUnchanged();
}

class StagedWrite {
  readonly #batch: Batch;
  readonly #waits: Scope;
  readonly #failures: unknown[] = [];
  /** A write that fails resolves to undefined, and leaves its error in `#failures`. */
  readonly #writes = new Map<Target, Promise<Written | undefined>>();
  /** The objects that later stages do not wait for. */
  readonly #parked = new Set<Target>();

  constructor(
    private readonly run: Run,
    private readonly targets: readonly Target[],
    private readonly room?: RoomMaker,
  ) {
    this.#waits = openScope([run.signal]);
    this.#batch = {
      run,
      waitSignal: this.#waits.signal,
      kinds: new KindWaits({ ...run, signal: this.#waits.signal }),
      targets: new Map(targets.map((target) => [identityOf(target.ref), target])),
    };
  }

  async write(): Promise<Written[]> {
    await this.#writeStages(aheadOfTerminatingNamespaces(this.targets));
    await this.#writeStages(this.targets.filter((target) => !this.#writes.has(target)));
    return this.#settle();
  }

  awaitUnchanged(): Promise<Written[]> {
    for (const target of this.targets) {
      const change = { action: "unchanged", ref: target.ref } as const;
      this.#writes.set(target, Promise.resolve(target.live && { change, object: target.live }));
    }
    return this.#settle();
  }

  async #writeStages(targets: readonly Target[]): Promise<void> {
    for (const stage of inWriteOrder(targets)) {
      if (this.#failures.length > 0) break;
      await Promise.all(paced(this.run, stage, (target) => this.#start(target)));
    }
  }

  async #settle(): Promise<Written[]> {
    const rollouts = this.#followRollouts();
    const written = await Promise.all(this.targets.map(async (t) => this.#writes.get(t)));
    if (!this.run.settings.waitForRollout) this.#waits.close();
    await rollouts;
    this.#waits.close();
    throwIfAny(this.#failures);
    const results = written.filter((result) => result !== undefined);
    await awaitConditions(this.run, results);
    return results;
  }

  /** Resolves when later stages may go ahead. */
  #start(target: Target): Promise<unknown> {
    return new Promise((resolve) => {
      const park = (): void => {
        this.#parked.add(target);
        resolve(undefined);
      };
      const write = this.#write(target, park).catch((error: unknown) => {
        this.#fail(error);
        return undefined;
      });
      this.#writes.set(target, write);
      void write.then(resolve);
    });
  }

  async #write(target: Target, park: () => void): Promise<Written> {
    const account = accountOfToken(target);
    if (account) await this.#awaitAccount(target, account, park);
    const outcome = await this.#persist(target, park);
    const change = describeChange(outcome, this.run.settings);
    if (change.action === "update" && groupKind(change.ref) === CRD) {
      this.run.cluster.discovery.redefinitions.note(definedKind(outcome.object));
    }
    this.run.record(change);
    return { change, object: outcome.object };
  }

  async #persist(target: Target, park: () => void): Promise<Outcome> {
    for (;;) {
      try {
        return await persist(this.#batch, target, park);
      } catch (error) {
        if (this.#failures.length > 0 || !(await this.room?.clearRefusal(target, error)))
          throw error;
      }
    }
  }

  async #awaitAccount(secret: Target, ref: ObjectRef, park: () => void): Promise<void> {
    const { targets, waitSignal } = this.#batch;
    const account = targets.get(identityOf(ref));
    if (account && this.#parked.has(account)) {
      park();
      await this.#writes.get(account);
      waitSignal.throwIfAborted();
    }
    if (!secret.live) await requireAccount(this.run, secret, ref, waitSignal);
  }

  /**
   * Waits begin only after the last stage, since a claim may need the pod that binds it. Even with
   * `waitForRollout` off, workloads are followed while a parked object may need one of them.
   */
  async #followRollouts(): Promise<void> {
    const { waitForRollout } = this.run.settings;
    const waiting = new Set<ObjectRef>();
    const follow = async (target: Target): Promise<void> => {
      const written = await this.#writes.get(target);
      if (!written || this.#waits.signal.aborted) return;
      const options = { applied: written.object, signal: this.#waits.signal };
      const { ref } = written.change;
      if (runsPods(ref)) waiting.add(ref);
      await this.run.waiter.rollout(ref, options).catch((error: unknown) => {
        if (waitForRollout) this.#fail(withSource(error, target));
      });
      waiting.delete(ref);
    };
    if (!waitForRollout && this.#parked.size === 0) return;
    const workloads = this.targets.filter((target) => isWorkload(target.ref));
    const others = waitForRollout ? this.targets.filter((target) => !isWorkload(target.ref)) : [];
    const rolling = openScope([this.#waits.signal]);
    await Promise.all([
      Promise.all([
        Promise.all(workloads.map(follow)).then(() => this.#batch.kinds.startGrace()),
        ...others.map(follow),
      ]).finally(() => rolling.close()),
      this.room
        ?.unblockRollouts(waiting, rolling.signal)
        .catch((error: unknown) => this.#fail(error)),
    ]);
  }

  #fail(error: unknown): void {
    const causedByEarlierFailure = this.#failures.length > 0 && hasCode(error, "ABORTED");
    if (!causedByEarlierFailure) this.#failures.push(error);
    this.#waits.close();
  }
}

/**
 * What is written before the wait for a Namespace that is being deleted. That deletion may need one
 * of the other workloads: without a network plugin, an APIService stays down and holds it up.
 */
function aheadOfTerminatingNamespaces(targets: readonly Target[]): Target[] {
  const terminating = targets.filter(
    ({ ref, live }) => isTerminating(live) && groupKind(ref) === NAMESPACE,
  );
  if (terminating.length === 0) return [];
  const outside = targets.filter(
    (target) =>
      isUpToWorkloads(target.ref) &&
      !terminating.some((held) => held === target || held.ref.name === target.ref.namespace),
  );
  return outside.some(({ ref }) => isWorkload(ref)) ? outside : [];
}

function withSource(error: unknown, { manifest }: Target): unknown {
  if (!(error instanceof KubewrightError) || !error.ref) return error;
  return error.amend({ source: sourceOf(manifest) });
}

async function awaitConditions(run: Run, written: readonly Written[]): Promise<void> {
  const { waitFor, namespace } = run.settings;
  if (waitFor.length === 0) return;
  const objects = new Map(written.map(({ change, object }) => [identityOf(change.ref), object]));
  const wait = async ({ ref: given, ...condition }: ObjectWait): Promise<void> => {
    if (isSelection(given)) {
      const selection = { ...given, namespace: given.namespace ?? namespace };
      await run.waiter.selection(selection, condition, run.signal);
      return;
    }
    const ref: ObjectRef = { ...given, namespace: given.namespace ?? namespace };
    const applied = objects.get(identityOf(ref)) ?? objects.get(identityOf(given));
    await run.waiter.until(ref, condition, { applied, signal: run.signal });
  };
  await Promise.all(waitFor.map(wait));
}
