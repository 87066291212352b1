import { type Change, hasCode, type KubeObject } from "../../core/internal.js";
import { groupKind, identityOf, ManifestError, sourceOf } from "../../manifest/internal.js";
import {
  findMembers,
  isDoomed,
  judgeMembers,
  type Member,
  type Removal,
  type Survivor,
  toMember,
} from "../delete/judge.js";
import { writeMakingRoom } from "../delete/make-room.js";
import { recallAll } from "../delete/recall.js";
import { planRemovals, removeAll } from "../delete/remove-all.js";
import { Lease, whenUnlocked } from "../lease.js";
import { NAMESPACE } from "../order.js";
import { formatOwner, type Owner } from "../ownership.js";
import { prepare } from "../prepare/prepare.js";
import { defaultNamespace } from "../prepare/scope.js";
import { isTerminating, type Submission, type Target } from "../prepare/target.js";
import { type Preview, previewAll } from "../preview.js";
import type { Run } from "../run.js";
import { writeAll, type Written } from "../write/write-all.js";
import { encodeInventory, inventoryRef } from "./inventory.js";
import { refuseOtherContext } from "./owner.js";
import { Roll } from "./roll.js";

/** A set while one run has its lock. */
interface Hold {
  readonly lease: Lease;
  readonly roll: Roll;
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
    const roll = new Roll(this.#set, record);
    await this.#admit(roll, targets);
    if (!record && !targets.some(this.#isHome)) await this.#warnIfHomeless();
    const [previews, removals] = await Promise.all([
      previewAll(this.#run, targets),
      prune ? this.#judgeDropped(roll.members, targets) : [],
    ]);
    const pruned = await planRemovals(this.#run, removals);
    return [...previews, ...pruned.map((change) => ({ change }))];
  }

  async apply(submissions: readonly Submission[], prune: boolean): Promise<Change[]> {
    const { targets, home, ...hold } = await this.#begin(submissions);
    const { lease, roll } = hold;
    return this.#holding(hold, async (run) => {
      const due = home ? targets.filter((t) => !this.#isHome(t)) : targets;
      const { written, pruned: early } = await writeMakingRoom(run, due, {
        members: prune ? roll.dropped : [],
        judge: (members) => this.#judgeDropped(members, targets),
        remove: (removals) => this.#remove(run, hold, removals),
      });
      if (home) written.splice(targets.findIndex(this.#isHome), 0, home);
      const changes = written.map(({ change }) => change);
      const survivors = written.map(({ change, object }) => ({ ref: change.ref, live: object }));
      const members = survivors.map(({ ref, live }) => toMember(ref, live.metadata.uid));
      roll.confirm(members);
      if (!prune) {
        await lease.release(roll.toRecord());
        return changes;
      }
      const removals = await this.#judgeDropped(roll.members, survivors);
      const pruned = await this.#remove(run, hold, removals);
      await lease.release(encodeInventory(this.#set, members));
      return [...changes, ...early, ...pruned];
    });
  }

  async delete(): Promise<Change[]> {
    const record = await whenUnlocked(this.#run, await this.#read());
    if (!record) {
      const message = `There is no ${formatOwner(this.#set)}, so nothing was deleted.`;
      this.#run.cluster.emit({ type: "warning", message });
      return [];
    }
    const roll = new Roll(this.#set, record);
    const lease = await this.#lock(roll, record);
    if (!lease) return this.delete();
    return this.#holding({ lease, roll }, async (run) => {
      const removals = await judgeMembers(run, roll.members, { owner: this.#set });
      const changes = await this.#remove(run, { lease, roll }, removals);
      const wentWithHome = changes.some((c) => c.action === "delete" && this.#isHome(c));
      if (!wentWithHome) await lease.destroy();
      return changes;
    });
  }

  /** Drops the members that `findKept`, which runs under the lock, does not give back. */
  async prune(findKept: (members: Member[]) => Promise<Member[]>): Promise<Change[]> {
    const record = await whenUnlocked(this.#run, await this.#read());
    if (!record) return [];
    const roll = new Roll(this.#set, record);
    const lease = await this.#lock(roll, record);
    if (!lease) return this.prune(findKept);
    return this.#holding({ lease, roll }, async (run) => {
      const kept = await findKept(roll.members);
      const removals = await this.#judgeDropped(roll.members, await findMembers(run, kept));
      const changes = await this.#remove(run, { lease, roll }, removals);
      await lease.release(encodeInventory(this.#set, kept));
      return changes;
    });
  }

  /** Makes every check, then records old and new members and takes the lock in one write. */
  async #begin(
    submissions: readonly Submission[],
  ): Promise<Hold & { targets: Target[]; home: Written | undefined }> {
    const run = this.#run;
    let home: Written | undefined;
    // If another run comes first, all that was read may be out of date by the time that it ends.
    while (true) {
      const record = await whenUnlocked(run, await this.#read());
      const roll = new Roll(this.#set, record);
      const targets = await prepare(run, submissions);
      const returning = targets.filter(({ ref }) => roll.isLeaving(ref));
      await this.#admit(roll, targets);
      await recallAll(run, returning);
      const newHome = targets.find((t) => this.#isHome(t) && (!t.live || isTerminating(t.live)));
      if (newHome) {
        const settings = { ...run.settings, waitForRollout: false, waitFor: [] };
        [home] = await writeAll({ ...run, settings }, [newHome]);
      }
      const lease = await this.#lock(roll, newHome ? undefined : record);
      if (lease) return { lease, roll, targets, home };
    }
  }

  async #admit(roll: Roll, targets: readonly Target[]): Promise<void> {
    const inventory = identityOf(inventoryRef(this.#set));
    const clash = targets.find(({ ref }) => identityOf(ref) === inventory);
    if (clash) {
      const message = `This is the inventory of the ${formatOwner(this.#set)}. Leave it out.`;
      throw new ManifestError([{ message, ref: clash.ref, source: sourceOf(clash.manifest) }]);
    }
    const namespace = await defaultNamespace(this.#run);
    if (this.#run.settings.namespace === undefined) {
      refuseOtherContext(this.#set, roll.members, targets, namespace);
    }
    roll.expect(targets, { namespace, replace: this.#run.settings.replace });
    await this.#learnDroppedSecrets(roll);
  }

  /** Their values may show in the changes of other objects, which come before the prune. */
  async #learnDroppedSecrets(roll: Roll): Promise<void> {
    const secrets = roll.dropped.filter(({ group, kind }) => group === "" && kind === "Secret");
    try {
      await findMembers(this.#run, secrets);
    } catch (error) {
      // If the Secret is to be pruned, the prune reports this.
      if (!hasCode(error, "FORBIDDEN")) throw error;
    }
  }

  /** A plan goes on, since the namespace may come before the apply does. */
  async #warnIfHomeless(): Promise<void> {
    const { cluster, signal } = this.#run;
    const ref = { apiVersion: "v1", kind: NAMESPACE, name: this.#set.namespace };
    try {
      if (await cluster.get(ref, { signal })) return;
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) return;
      throw error;
    }
    const message = `The ${formatOwner(this.#set)} cannot be applied until its namespace exists.`;
    cluster.emit({ type: "warning", message, ref });
  }

  async #holding<T>({ lease, roll }: Hold, work: (run: Run) => Promise<T>): Promise<T> {
    try {
      return await work({ ...this.#run, fence: lease.fence });
    } catch (error) {
      // If this fails too, the wider inventory stands and the lock expires: both are safe.
      await lease.release(roll.toRecord(), { failed: true }).catch(() => undefined);
      throw error;
    } finally {
      lease.abandon();
    }
  }

  #judgeDropped(members: readonly Member[], survivors: readonly Survivor[]): Promise<Removal[]> {
    return judgeMembers(this.#run, members, {
      owner: this.#set,
      survivors: [...survivors, { ref: inventoryRef(this.#set) }],
    });
  }

  async #remove(run: Run, { lease, roll }: Hold, removals: Removal[]): Promise<Change[]> {
    const doomed = removals.filter(isDoomed);
    for (const { member } of doomed) roll.put({ ...member, leaving: true });
    if (doomed.length > 0) await lease.update(roll.toRecord());
    // What is kept stays on record if this run fails, or the next would delete its namespace.
    const onSettled = ({ member, verdict }: Removal): void => {
      if (verdict.action === "delete") roll.forget(member);
    };
    // The inventory goes with its namespace, which must therefore be the very last.
    const last = doomed.find(this.#isHome);
    return removeAll(run, removals, onSettled, { last, confirmLock: () => lease.update({}) });
  }

  #read(): Promise<KubeObject | undefined> {
    const { cluster, signal } = this.#run;
    return cluster.get(inventoryRef(this.#set), { signal }).catch(this.#explain);
  }

  #lock(roll: Roll, record: KubeObject | undefined): Promise<Lease | undefined> {
    return Lease.take(this.#run, roll.toRecord(), record).catch(this.#explain);
  }

  readonly #isHome = ({ ref }: Pick<Target, "ref">): boolean =>
    groupKind(ref) === NAMESPACE && ref.name === this.#set.namespace;

  readonly #explain = (error: unknown): never => {
    if (!hasCode(error, "NOT_FOUND", "FORBIDDEN")) throw error;
    const remedy =
      error.code === "NOT_FOUND"
        ? "Add that Namespace to the manifests"
        : "It takes get, create, patch and delete on ConfigMaps in a live namespace. Allow that";
    throw error.amend({
      message: `Could not keep the inventory of the ${formatOwner(this.#set)}: ${error.message}\n${remedy}, or choose another setNamespace.`,
    });
  };
}
