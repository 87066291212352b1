import {
  type Change,
  hasCode,
  ignoring,
  type KubeObject,
  KubewrightError,
} from "../../core/internal.js";
import { groupKind, identityOf, ManifestError, sourceOf } from "../../manifest/internal.js";
import {
  findMembers,
  judgeMembers,
  type Member,
  memberIdentity,
  type Removal,
  type Survivor,
  toMember,
  willBeDeleted,
} from "../delete/judge.js";
import { writeMakingRoom } from "../delete/make-room.js";
import { cancelDeletions, planRemovals, removeAll } from "../delete/remove-all.js";
import { type Lease, retryWhenUnlocked, withLease } from "../lease.js";
import { NAMESPACE } from "../order.js";
import { formatOwner, type Owner } from "../ownership.js";
import { awaitingHandover } from "../peers.js";
import type { PlannedChange } from "../plan.js";
import { prepare } from "../prepare/prepare.js";
import { isTerminating, type Submission, type Target } from "../prepare/target.js";
import { type Preview, previewAll } from "../preview.js";
import { defaultNamespace, type Run } from "../run.js";
import { writeAll, type Written } from "../write/write-all.js";
import { refuseEmptyFiles } from "./empty-files.js";
import {
  decodeInventory,
  encodeInventory,
  inventoryRef,
  refuseOtherContext,
  WorkingInventory,
} from "./inventory.js";

/** A set while one run has its lock. */
interface Locked {
  readonly run: Run;
  readonly lease: Lease;
  readonly inventory: WorkingInventory;
}

/** The inventory's own deletion counts as a change, even if every member stays. */
interface Deletion<T> {
  readonly changes: T[];
  readonly hasChanges: boolean;
}

/** One call's work on one set. Whenever it may be killed, the inventory lists all that may exist. */
export class OwnedSet {
  readonly #run: Run;
  readonly #set: Owner;

  constructor(run: Run, set: Owner) {
    this.#run = run;
    this.#set = set;
  }

  async plan(submissions: readonly Submission[], prune: boolean): Promise<Preview[]> {
    const [record, targets] = await Promise.all([this.#read(), prepare(this.#run, submissions)]);
    const inventory = new WorkingInventory(this.#set, record);
    await this.#checkAndAdd(inventory, targets);
    if (prune) refuseEmptyFiles(targets, inventory.dropped);
    if (!record && !targets.some(this.#isOwnNamespace)) await this.#warnIfNamespaceMissing();
    const [previews, removals] = await Promise.all([
      previewAll(this.#run, targets),
      prune ? this.#judgeDropped(inventory.members, targets) : [],
    ]);
    const pruned = await planRemovals(this.#run, removals);
    return [...previews, ...pruned.map((change) => ({ change }))];
  }

  /** Makes every check, records old and new members while taking the lock, and then writes. */
  apply(
    submissions: readonly Submission[],
    prune: boolean,
    checkPlan: (run: Run) => Promise<void>,
  ): Promise<Change[]> {
    const run = this.#run;
    let ownNamespace: Written | undefined;
    return this.#whenUnlocked(async (record) => {
      await checkPlan(run);
      const inventory = new WorkingInventory(this.#set, record);
      const targets = await prepare(run, submissions);
      const returning = targets.filter(({ ref }) => inventory.isLeaving(ref));
      await this.#checkAndAdd(inventory, targets);
      if (prune) refuseEmptyFiles(targets, inventory.dropped);
      await cancelDeletions(run, returning);
      // The inventory cannot be stored until its namespace exists.
      const missing = targets.find(
        (target) => this.#isOwnNamespace(target) && (!target.live || isTerminating(target.live)),
      );
      if (missing) {
        const settings = { ...run.settings, waitForRollout: false, waitFor: [] };
        [ownNamespace] = await writeAll({ ...run, settings }, [missing]);
      }
      return this.#withLock(inventory, missing ? undefined : record, async (locked) => {
        await checkPlan(locked.run);
        return this.#write(locked, targets, { ownNamespace, prune });
      });
    });
  }

  async planDelete(): Promise<Deletion<PlannedChange>> {
    const record = await this.#read();
    if (!record) return this.#warnOfAbsence("would be");
    const { members } = decodeInventory(record);
    const removals = await judgeMembers(this.#run, members, { owner: this.#set });
    return { changes: await planRemovals(this.#run, removals), hasChanges: true };
  }

  delete(): Promise<Deletion<Change>> {
    return this.#whenUnlocked(async (record) => {
      if (!record) return this.#warnOfAbsence("was");
      return this.#withLock(new WorkingInventory(this.#set, record), record, async (locked) => {
        const { run, lease, inventory } = locked;
        const removals = await judgeMembers(run, inventory.members, { owner: this.#set });
        const changes = await removeMembers(locked, removals);
        const isRecordGone = changes.some((c) => c.action === "delete" && this.#isOwnNamespace(c));
        if (isRecordGone) lease.abandon();
        else await lease.destroy();
        return { changes, hasChanges: true };
      });
    });
  }

  /** Drops the members that `findKept`, which runs under the lock, does not give back. */
  prune(findKept: (members: Member[]) => Promise<Member[]>): Promise<Change[]> {
    return this.#whenUnlocked(async (record) => {
      if (!record) return [];
      return this.#withLock(new WorkingInventory(this.#set, record), record, async (locked) => {
        const kept = await findKept(locked.inventory.members);
        return this.#pruneTo(locked, kept, await findMembers(locked.run, kept));
      });
    });
  }

  async #write(
    locked: Locked,
    targets: readonly Target[],
    { ownNamespace, prune }: { ownNamespace: Written | undefined; prune: boolean },
  ): Promise<Change[]> {
    const { run, lease, inventory } = locked;
    const due = ownNamespace ? targets.filter((t) => !this.#isOwnNamespace(t)) : targets;
    const { written, pruned: early } = await writeMakingRoom(run, due, {
      members: prune ? inventory.dropped : [],
      judge: (members) => this.#judgeDropped(members, targets),
      remove: (removals) => removeMembers(locked, removals),
    });
    if (ownNamespace) written.splice(targets.findIndex(this.#isOwnNamespace), 0, ownNamespace);
    const changes = written.map(({ change }) => change);
    const survivors = written.map(({ change, object }) => ({ ref: change.ref, live: object }));
    const members = survivors.map(({ ref, live }) => toMember(ref, live.metadata.uid));
    inventory.confirm(members);
    const postpone = run.settings.peers?.postpone;
    if (prune && !postpone) {
      return [...changes, ...early, ...(await this.#pruneTo(locked, members, survivors))];
    }
    await lease.release(inventory.toRecord());
    if (prune && inventory.members.length > members.length) {
      postpone?.((later) => new OwnedSet(later, this.#set).#pruneAllBut(members), run);
    }
    return [...changes, ...early];
  }

  #pruneAllBut(members: readonly Member[]): Promise<Change[]> {
    const kept = new Set(members.map(memberIdentity));
    return this.prune(async (recorded) => {
      const dropped = recorded.filter((member) => !kept.has(memberIdentity(member)));
      return [...members, ...(await awaitingHandover(this.#run, this.#set, dropped))];
    });
  }

  async #pruneTo(
    locked: Locked,
    kept: readonly Member[],
    survivors: readonly Survivor[],
  ): Promise<Change[]> {
    const removals = await this.#judgeDropped(locked.inventory.members, survivors);
    const changes = await removeMembers(locked, removals);
    await locked.lease.release(encodeInventory(this.#set, kept));
    return changes;
  }

  async #checkAndAdd(inventory: WorkingInventory, targets: readonly Target[]): Promise<void> {
    const own = identityOf(inventoryRef(this.#set));
    const clash = targets.find(({ ref }) => identityOf(ref) === own);
    if (clash) {
      const message = `This is the inventory of the ${formatOwner(this.#set)}. Leave it out.`;
      throw new ManifestError([{ message, ref: clash.ref, source: sourceOf(clash.manifest) }]);
    }
    const namespace = await defaultNamespace(this.#run);
    if (this.#run.settings.namespace === undefined) {
      refuseOtherContext(this.#set, inventory.members, targets, namespace);
    }
    inventory.expect(targets, { namespace, replace: this.#run.settings.replace });
    // Dropped Secrets are read now, so that their values are masked in the changes before the prune.
    const secrets = inventory.dropped.filter(
      ({ group, kind }) => group === "" && kind === "Secret",
    );
    await findMembers(this.#run, secrets).catch(ignoring("FORBIDDEN"));
  }

  /** A plan goes on, since the namespace may come before the apply does. */
  async #warnIfNamespaceMissing(): Promise<void> {
    const { cluster, signal } = this.#run;
    const ref = { apiVersion: "v1", kind: NAMESPACE, name: this.#set.namespace };
    if (this.#run.forecast?.find(ref)) return;
    const isMissing = cluster.get(ref, { signal }).then((namespace) => !namespace);
    if (!(await isMissing.catch(ignoring("FORBIDDEN")))) return;
    const message = `The ${formatOwner(this.#set)} cannot be applied until its namespace exists.`;
    cluster.emit({ type: "warning", message, ref });
  }

  #warnOfAbsence(verb: "was" | "would be"): Deletion<never> {
    const message = `There is no ${formatOwner(this.#set)}, so nothing ${verb} deleted.`;
    this.#run.cluster.emit({ type: "warning", message });
    return { changes: [], hasChanges: false };
  }

  #judgeDropped(members: readonly Member[], survivors: readonly Survivor[]): Promise<Removal[]> {
    return judgeMembers(this.#run, members, {
      owner: this.#set,
      survivors: [...survivors, { ref: inventoryRef(this.#set) }],
    });
  }

  #read(): Promise<KubeObject | undefined> {
    const { cluster, signal } = this.#run;
    return cluster.get(inventoryRef(this.#set), { signal }).catch((error: unknown) => {
      throw this.#explain(error);
    });
  }

  #whenUnlocked<T>(
    attempt: (record: KubeObject | undefined) => Promise<T | undefined>,
  ): Promise<T> {
    const stuck = (): KubewrightError => {
      const message = `The lock of the ${formatOwner(this.#set)} could not be taken. Try again.`;
      return new KubewrightError("LOCKED", message, { ref: inventoryRef(this.#set) });
    };
    const guarded = { read: () => this.#read(), recordOf: (record?: KubeObject) => record, stuck };
    return retryWhenUnlocked(this.#run, guarded, attempt);
  }

  #withLock<T>(
    inventory: WorkingInventory,
    current: KubeObject | undefined,
    work: (locked: Locked) => Promise<T>,
  ): Promise<T | undefined> {
    const onFailure = (): KubeObject => inventory.toRecord();
    const request = { content: inventory.toRecord(), current, explain: this.#explain, onFailure };
    return withLease(this.#run, request, (run, lease) => work({ run, lease, inventory }));
  }

  /** Whether this is the Namespace that holds the inventory. */
  readonly #isOwnNamespace = ({ ref }: Pick<Target, "ref">): boolean =>
    groupKind(ref) === NAMESPACE && ref.name === this.#set.namespace;

  readonly #explain = (error: unknown): unknown => {
    if (!hasCode(error, "NOT_FOUND", "FORBIDDEN")) return error;
    const remedy =
      error.code === "NOT_FOUND"
        ? "Add that Namespace to the manifests"
        : "It takes get, create, patch and delete on ConfigMaps in a live namespace. Allow that";
    return error.amend({
      message: `Could not keep the inventory of the ${formatOwner(this.#set)}: ${error.message}\n${remedy}, or choose another setNamespace.`,
    });
  };
}

async function removeMembers(
  { run, lease, inventory }: Locked,
  removals: readonly Removal[],
): Promise<Change[]> {
  const going = removals.filter(willBeDeleted);
  for (const { member } of going) inventory.put({ ...member, leaving: true });
  if (going.length > 0) await lease.update(inventory.toRecord());
  // What is kept stays on record if this run fails, or the next would delete its namespace.
  return removeAll(run, removals, ({ member, verdict }) => {
    if (verdict.action === "delete") inventory.forget(member);
  });
}
