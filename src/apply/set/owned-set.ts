import type { Change } from "../../core/change.js";
import { hasCode, KubewrightError } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { groupKind, identityOf } from "../../manifest/ref.js";
import {
  judgeMembers,
  type Member,
  memberIdentity,
  type Removal,
  type Survivor,
  toMember,
} from "../delete/judge.js";
import { previewRemovals, removeAll } from "../delete/remove-all.js";
import { Lease, whenUnlocked } from "../lease.js";
import { NAMESPACE } from "../order.js";
import { formatOwner, type Owner } from "../ownership.js";
import { type Preview, previewAll } from "../plan/preview.js";
import { prepare } from "../prepare/prepare.js";
import { defaultNamespace } from "../prepare/scope.js";
import { isTerminating, type Submission, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { writeAll, type Written } from "../write/write-all.js";
import { checkFits, decodeInventory, encodeInventory, inventoryRef } from "./inventory.js";

/** Members by `memberIdentity`. */
type Roll = Map<string, Member>;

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
    const roll = await this.#widen(record, targets);
    const survivors = targets.map(({ ref, live }) => ({ ref, uid: live?.metadata.uid }));
    const [previews, removals] = await Promise.all([
      previewAll(this.#run, targets),
      prune ? this.#judgeDropped(roll, survivors) : [],
    ]);
    return [...previews, ...previewRemovals(removals).map((change) => ({ change }))];
  }

  async apply(submissions: readonly Submission[], prune: boolean): Promise<Change[]> {
    const { lease, roll, targets, home } = await this.#begin(submissions);
    const run = { ...this.#run, fence: lease.fence };
    return this.#holding(lease, roll, async () => {
      const rest = targets.filter((target) => !home || !this.#isHome(target));
      const written = await writeAll(run, rest);
      if (home) written.splice(targets.findIndex(this.#isHome), 0, home);
      const survivors = written.map(({ change, object }) => ({
        ref: change.ref,
        uid: object.metadata.uid,
      }));
      await this.#enrol(roll, targets, survivors);
      const changes = written.map(({ change }) => change);
      if (prune) {
        const removals = await this.#judgeDropped(roll, survivors);
        narrow(roll, [...survivors.map(({ ref }) => identityOf(ref)), ...identities(removals)]);
        const forget = ({ member }: Removal): unknown => roll.delete(memberIdentity(member));
        changes.push(...(await removeAll(run, removals, forget)));
      }
      await lease.release(this.#encode(roll));
      return changes;
    });
  }

  async delete(): Promise<Change[]> {
    const record = await whenUnlocked(this.#run, await this.#read());
    if (!record) {
      const message = `There is no ${formatOwner(this.#set)}, so nothing was deleted.`;
      this.#run.cluster.emit({ type: "warning", message });
      return [];
    }
    const roll = rollOf(record);
    const lease = await Lease.take(this.#run, this.#encode(roll), record);
    if (!lease) return this.delete();
    const run = { ...this.#run, fence: lease.fence };
    return this.#holding(lease, roll, async () => {
      const removals = await judgeMembers(run, [...roll.values()], { owner: this.#set });
      narrow(roll, identities(removals));
      const forget = ({ member }: Removal): unknown => roll.delete(memberIdentity(member));
      // The inventory goes with its namespace, which must therefore be the very last.
      const home = removals.filter((r) => this.#isHome(r) && r.verdict.action === "delete");
      const rest = removals.filter((removal) => !home.includes(removal));
      const changes = await removeAll(run, rest, forget);
      if (home.length === 0) await lease.destroy();
      return [...changes, ...(await removeAll(run, home, forget))];
    });
  }

  /** Makes every check, then records old and new members and takes the lock in one write. */
  async #begin(
    submissions: readonly Submission[],
    home?: Written,
  ): Promise<{ lease: Lease; roll: Roll; targets: Target[]; home: Written | undefined }> {
    let record = await whenUnlocked(this.#run, await this.#read());
    const targets = await prepare(this.#run, submissions);
    const roll = await this.#widen(record, targets);
    const newHome = targets.find((t) => this.#isHome(t) && (!t.live || isTerminating(t.live)));
    if (newHome) {
      const settings = { ...this.#run.settings, waitForRollout: false, waitFor: [] };
      [home] = await writeAll({ ...this.#run, settings }, [newHome]);
      record = undefined;
    }
    const lease = await Lease.take(this.#run, this.#encode(roll), record).catch(
      (error: unknown) => {
        throw this.#explainUnrecorded(error);
      },
    );
    // What was read may be out of date by the time that the other run has ended.
    return lease ? { lease, roll, targets, home } : this.#begin(submissions, home);
  }

  async #holding<T>(lease: Lease, roll: Roll, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      // If this fails too, the wider inventory stands and the lock expires: both are safe.
      await lease.release(this.#encode(roll)).catch(() => undefined);
      throw error;
    } finally {
      lease.abandon();
    }
  }

  async #widen(record: KubeObject | undefined, targets: readonly Target[]): Promise<Roll> {
    const roll = rollOf(record);
    const fallback = await defaultNamespace(this.#run);
    for (const target of targets) {
      // A UID on record would disown the new object of a run that was killed after making it.
      const lasts = !this.#run.settings.replace && !isTerminating(target.live);
      const member = expectedMember(
        target,
        fallback,
        lasts ? target.live?.metadata.uid : undefined,
      );
      roll.set(memberIdentity(member), member);
    }
    checkFits(this.#set, [...roll.values()]);
    return roll;
  }

  /** Replaces what was expected of each target with what it turned out to be. */
  async #enrol(roll: Roll, targets: readonly Target[], written: Survivor[]): Promise<void> {
    const fallback = await defaultNamespace(this.#run);
    for (const target of targets) roll.delete(memberIdentity(expectedMember(target, fallback)));
    for (const { ref, uid } of written) roll.set(identityOf(ref), toMember(ref, uid));
  }

  #judgeDropped(roll: Roll, survivors: readonly Survivor[]): Promise<Removal[]> {
    return judgeMembers(this.#run, [...roll.values()], {
      owner: this.#set,
      survivors: [...survivors, { ref: inventoryRef(this.#set) }],
    });
  }

  #read(): Promise<KubeObject | undefined> {
    return this.#run.cluster.get(inventoryRef(this.#set), { signal: this.#run.signal });
  }

  #encode(roll: Roll): KubeObject {
    return encodeInventory(this.#set, [...roll.values()]);
  }

  readonly #isHome = ({ ref }: Pick<Target, "ref">): boolean =>
    groupKind(ref) === NAMESPACE && ref.name === this.#set.namespace;

  #explainUnrecorded(error: unknown): unknown {
    if (!hasCode(error, "NOT_FOUND", "FORBIDDEN")) return error;
    const remedy =
      error.code === "NOT_FOUND"
        ? "Add that Namespace to the manifests, or choose another setNamespace."
        : "Allow get, create, patch and delete on ConfigMaps there, or choose another setNamespace.";
    const message = `Could not record the ${formatOwner(this.#set)}: ${error.message}\n${remedy}`;
    return new KubewrightError(error.code, message, { cause: error, ref: error.ref });
  }
}

function rollOf(record: KubeObject | undefined): Roll {
  const members = record ? decodeInventory(record).members : [];
  return new Map(members.map((member) => [memberIdentity(member), member]));
}

/** A kind of unknown scope is recorded with a namespace, which is ignored if it has none. */
function expectedMember({ ref, scopeKnown }: Target, fallback: string, uid?: string): Member {
  return toMember(scopeKnown ? ref : { ...ref, namespace: ref.namespace ?? fallback }, uid);
}

function identities(removals: readonly Removal[]): string[] {
  return removals.map(({ member }) => memberIdentity(member));
}

/** Forgets the members that were found to be gone already. */
function narrow(roll: Roll, existing: readonly string[]): void {
  const kept = new Set(existing);
  for (const identity of roll.keys()) if (!kept.has(identity)) roll.delete(identity);
}
