import { ApiError, type ApiResource } from "../../client/internal.js";
import {
  type Change,
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  openScope,
  type OwnerReference,
  printable,
  retry,
  type Scope,
} from "../../core/internal.js";
import { formatRef, groupKind, identityOf, sourceOf, textAt } from "../../manifest/internal.js";
import { Lineage } from "../keep.js";
import type { ObjectWait } from "../options.js";
import {
  accountOfToken,
  CRD,
  inWriteOrder,
  isUpToWorkloads,
  isWorkload,
  NAMESPACE,
  runsPods,
} from "../order.js";
import { isBorrowing, judgeOwnership, ownerOf, sameOwner } from "../ownership.js";
import { allOrFail, paced, throwIfAny } from "../parallel.js";
import { definedKind, kindKey, scopedRef } from "../prepare/kinds.js";
import { reread } from "../prepare/prepare.js";
import {
  explainFailure,
  formatTarget,
  isOutdatedCopy,
  isTerminating,
  type Target,
} from "../prepare/target.js";
import { defaultNamespace, type Run } from "../run.js";
import { Stall } from "../stall.js";
import { describeChange, type Outcome } from "./describe.js";
import { writeObject } from "./write-object.js";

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
    const ref: ObjectRef = { ...given, namespace: given.namespace ?? namespace };
    const applied = objects.get(identityOf(ref)) ?? objects.get(identityOf(given));
    await run.waiter.until(ref, condition, { applied, signal: run.signal });
  };
  await Promise.all(waitFor.map(wait));
}

/** A controller makes a new namespace's default account within this time. */
const ACCOUNT_LAG_MS = 5000;
const ACCOUNT_UID = "kubernetes.io/service-account.uid";

/** The server accepts a token Secret whose account does not exist, and a controller then deletes it. */
async function requireAccount(
  { cluster }: Run,
  secret: Target,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<void> {
  const stall = new Stall(cluster, secret.ref);
  const reason = `${formatRef(ref)} does not exist`;
  let account: KubeObject | undefined;
  try {
    while (!(account = await cluster.get(ref, { signal }))) {
      if (stall.elapsedMs >= ACCOUNT_LAG_MS) {
        throw new KubewrightError("NOT_FOUND", `${reason}, so Kubernetes would delete its token.`);
      }
      await stall.pause(reason, signal);
    }
  } catch (error) {
    // A user may write Secrets without the right to read accounts.
    if (!hasCode(error, "FORBIDDEN")) {
      stall.end("failed");
      throw explainFailure(error, secret, "apply");
    }
  }
  stall.end("done");
  const uid = secret.manifest.metadata.annotations?.[ACCOUNT_UID];
  if (account && uid && uid !== account.metadata.uid) {
    const cause = `it is the token of an earlier ${formatRef(ref)}`;
    throw wouldBeDeleted(secret, cause, `its data and the annotation ${ACCOUNT_UID}`);
  }
}

/** The server accepts an object whose owners are all gone, and the garbage collector then deletes it. */
async function requireOwners(run: Run, targets: readonly Target[]): Promise<void> {
  const lineage = new Lineage(run, []);
  const check = async (target: Target): Promise<void> => {
    const { namespace } = target.ref;
    const gone = await allOrFail(
      newOwnersOf(target).map(({ apiVersion, kind, name, uid }) =>
        lineage.goes({ apiVersion, kind, name, namespace }, uid),
      ),
    );
    if (gone.includes(false)) return;
    const cause = "no owner with the UID that it names exists";
    throw wouldBeDeleted(target, cause, "metadata.ownerReferences");
  };
  await allOrFail(targets.filter((target) => newOwnersOf(target).length > 0).map(check));
}

/** None if the live object has an owner, or if the server will refuse a reference anyway. */
function newOwnersOf({ manifest, live }: Target): readonly OwnerReference[] {
  const owners: unknown = manifest.metadata.ownerReferences;
  if (!Array.isArray(owners) || live?.metadata.ownerReferences?.length) return [];
  const isWhole = (owner: unknown): owner is OwnerReference =>
    ["apiVersion", "kind", "name", "uid"].every((key) => textAt(owner, key));
  return owners.every(isWhole) ? owners : [];
}

function wouldBeDeleted(target: Target, cause: string, fields: string): KubewrightError {
  const message = `Kubernetes would delete ${formatTarget(target)} at once: ${cause}. Remove ${fields} from the manifest.`;
  const source = sourceOf(target.manifest);
  return new KubewrightError("NOT_FOUND", message, { ref: target.ref, source });
}

/** What one object's write knows of the others in its call. */
interface Batch {
  readonly run: Run;
  /** Aborts when another object fails. It ends waits, but not a write under way. */
  readonly waitSignal: AbortSignal;
  readonly kinds: KindWaits;
  /** By `identityOf`. */
  readonly targets: ReadonlyMap<string, Target>;
}

/** Refusals that pass once the caches and controllers of admission have seen a new object. */
const LAGGING_ADMISSION =
  /error looking up service account|status unknown for quota|no PriorityClass with name|RuntimeClass .* not found/;
const RETRY_WINDOW_MS = 5000;

/**
 * Writes one object, and retries while the obstacle is temporary. Calls `park` if it waits for an
 * object of a later stage, so that the later stages can go ahead.
 */
async function persist(batch: Batch, initial: Target, park: () => void): Promise<Outcome> {
  const { run, waitSignal } = batch;
  const stall = new Stall(run.cluster, initial.ref);
  let target = initial;
  let refusal: KubewrightError | undefined;
  try {
    for (let stale = false; ; stale = true) {
      const isSchemaNew = run.cluster.discovery.redefinitions.isRecent(target.ref);
      let isOurCreation = false;
      try {
        if (target.obstacle) target = await awaitKind(batch, target, stall, park);
        else if (stale) {
          const current = await reread(run, target);
          isOurCreation = isOwnCreation(run, target, current);
          if (!isOurCreation) target = current;
        }
        // Fails if someone else has just created the object. A later prune would delete theirs.
        const onlyIfAbsent = !isOurCreation && !!target.owner;
        const outcome = await writeUnlessTerminating(batch, target, onlyIfAbsent);
        stall.end("done");
        return outcome;
      } catch (error) {
        if (hasCode(error, "UNKNOWN_KIND") && !target.obstacle) {
          target = { ...target, obstacle: error };
          continue;
        }
        const reason = reasonToRetry(error, target, stall, isSchemaNew);
        if (reason === undefined) throw error;
        refusal = hasCode(error, "INVALID_OBJECT") ? error : undefined;
        if (awaitsWebhookInBatch(error, target, batch)) park();
        await stall.pause(reason, waitSignal);
      }
    }
  } catch (error) {
    stall.end("failed");
    // If the wait for a new schema was cut short, reports the server's refusal instead.
    const isCutShort =
      hasCode(error, "TIMEOUT") || (hasCode(error, "ABORTED") && !run.signal.aborted);
    throw explain(isCutShort && refusal ? refusal : error, run, target, stall);
  }
}

async function awaitKind(
  { run, kinds, targets }: Batch,
  target: Target,
  stall: Stall,
  park: () => void,
): Promise<Target> {
  const { ref, manifest, provider } = target;
  // A CRD is written before its resources, but an APIService or an operator comes up after them.
  const definedByInput = provider?.ref.kind === "CustomResourceDefinition";
  if (!definedByInput && target.obstacle?.code !== "WEBHOOK_UNAVAILABLE") {
    stall.announce(`${ref.apiVersion} ${ref.kind} is not served yet`);
    park();
  }
  const { namespaced } = await kinds.served(target);
  const placed = {
    ...target,
    ref: scopedRef(manifest, namespaced, await defaultNamespace(run)),
    scopeKnown: true,
    obstacle: undefined,
  };
  const newKind = definedByInput && !targets.get(identityOf(provider.ref))?.live;
  return newKind ? placed : reread(run, placed);
}

/** Whether an earlier attempt created the object, and only its reply was lost. */
function isOwnCreation({ settings }: Run, { live, owner }: Target, current: Target): boolean {
  if (live || !owner || !current.live) return false;
  return sameOwner(ownerOf(current.live, settings.fieldManager), owner);
}

/** Waits for a terminating object to go, since the server would accept the write and lose it. */
async function writeUnlessTerminating(
  { run, waitSignal }: Batch,
  target: Target,
  onlyIfAbsent: boolean,
): Promise<Outcome> {
  const { ref } = target;
  let terminating = target.live;
  if (!isTerminating(terminating)) {
    await run.waiter.beforeWrite(ref, waitSignal);
    const outcome = await writeObject(run, target, { dryRun: false, onlyIfAbsent });
    if (!isTerminating(outcome.object)) return outcome;
    terminating = outcome.object;
  }
  await run.waiter.gone(ref, { uid: terminating?.metadata.uid, signal: waitSignal });
  await run.waiter.beforeWrite(ref, waitSignal);
  return writeObject(run, await reread(run, target), { dryRun: false, onlyIfAbsent });
}

/** What the object waits for, if trying again may succeed. */
function reasonToRetry(
  error: unknown,
  target: Target,
  stall: Stall,
  isSchemaNew: boolean,
): string | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const reason = printable(error.serverMessage);
  if (error.code === "WEBHOOK_UNAVAILABLE") return reason;
  if (error.code === "INVALID_OBJECT" && isSchemaNew) return reason;
  const lagging =
    (error.code === "CONFLICT" && !isOutdatedCopy(target)) ||
    // The object has appeared since it was read. The retry checks who owns it.
    (error.code === "FIELD_CONFLICT" && !target.live) ||
    (error.code === "FORBIDDEN" && LAGGING_ADMISSION.test(reason));
  return lagging && stall.elapsedMs < RETRY_WINDOW_MS ? reason : undefined;
}

/** Whether the webhook's Service is in this input. Only then may later stages go ahead. */
function awaitsWebhookInBatch(error: unknown, { ref, live }: Target, { targets }: Batch): boolean {
  if (!hasCode(error, "WEBHOOK_UNAVAILABLE")) return false;
  if (groupKind(ref) === NAMESPACE && !live) return false;
  const [, name, namespace] = /\/\/([-\w]+)\.([-\w]+)\.svc\b/.exec(error.message) ?? [];
  return !!name && targets.has(identityOf({ apiVersion: "v1", kind: "Service", name, namespace }));
}

function explain(error: unknown, { settings }: Run, target: Target, stall: Stall): unknown {
  if (hasCode(error, "OWNED_BY_OTHER")) return error;
  if (!hasCode(error, "TIMEOUT") || !stall.reason) {
    const failure = explainFailure(error, target, "apply");
    const isBorrowed = isBorrowing(judgeOwnership(target.live, target.owner, settings));
    if (!isBorrowed || !hasCode(failure, "FIELD_CONFLICT")) return failure;
    const advice = "The set only borrows this object. To take it over, pass adopt: true.";
    return failure.amend({ message: `${failure.message}\n${advice}` });
  }
  return error.amend({
    message: `${error.message} ${formatTarget(target)} was still waiting: ${stall.reason}`,
    ref: target.ref,
    source: sourceOf(target.manifest),
  });
}

/** A valid CRD is served by this attempt. If not, its conditions say what is wrong. */
const PROVIDER_CHECK_ATTEMPT = 7;

/** Waits for kinds to be served, once for all the objects of each. */
class KindWaits {
  readonly #waits = new Map<string, Promise<ApiResource>>();
  #graceEnds = Infinity;

  constructor(private readonly run: Run) {}

  /** Starts `kindGraceMs`. Called once the call's workloads, such as operators, are ready. */
  startGrace(): void {
    this.#graceEnds = performance.now() + this.run.settings.kindGraceMs;
  }

  served(target: Target): Promise<ApiResource> {
    const key = kindKey(target.ref);
    const wait = this.#waits.get(key) ?? this.#poll(target).finally(() => this.#waits.delete(key));
    this.#waits.set(key, wait);
    return wait;
  }

  #poll({ ref, provider }: Target): Promise<ApiResource> {
    const { cluster, signal, waiter } = this.run;
    let isLastChance = false;
    const resolve = (): Promise<ApiResource> => {
      isLastChance = !provider && performance.now() >= this.#graceEnds;
      return cluster.discovery.resolve(ref, { signal });
    };
    return retry(resolve, {
      signal,
      firstDelayMs: 18,
      async shouldRetry(error, { attempt }) {
        if (!hasCode(error, "UNKNOWN_KIND", "GROUP_UNAVAILABLE")) return false;
        const advice = "If an operator registers this kind late, raise kindGraceMs.";
        if (isLastChance) throw error.amend({ message: `${error.message} ${advice}` });
        if (provider && attempt === PROVIDER_CHECK_ATTEMPT) {
          await waiter.rollout(provider.ref, { signal });
        }
        return true;
      },
    });
  }
}
