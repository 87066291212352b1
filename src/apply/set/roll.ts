import type { KubeObject, ObjectRef } from "../../core/internal.js";
import { identityOf } from "../../manifest/internal.js";
import { type Member, memberIdentity, toMember } from "../delete/judge.js";
import type { Owner } from "../ownership.js";
import { isTerminating, type Target } from "../prepare/target.js";
import { checkFits, decodeInventory, encodeInventory } from "./inventory.js";

/** A run's working copy of a set's inventory. */
export class Roll {
  readonly #set: Owner;
  readonly #members = new Map<string, Member>();
  /** The entries that stand for the input until it has been written. */
  #expected: readonly Member[] = [];

  constructor(set: Owner, record: KubeObject | undefined) {
    this.#set = set;
    if (record) for (const member of decodeInventory(record).members) this.put(member);
  }

  get members(): Member[] {
    return [...this.#members.values()];
  }

  /** The members that the input does not hold. */
  get dropped(): Member[] {
    const expected = new Set(this.#expected);
    return this.members.filter((member) => !expected.has(member));
  }

  put(member: Member): void {
    this.#members.set(memberIdentity(member), member);
  }

  forget(member: Member): void {
    this.#members.delete(memberIdentity(member));
  }

  isLeaving(ref: ObjectRef): boolean {
    return this.#members.get(identityOf(ref))?.leaving === true;
  }

  /** Adds the input to the old members, unless that is more than an inventory holds. */
  expect(targets: readonly Target[], options: { namespace: string; replace: boolean }): void {
    this.#expected = targets.map(({ ref, scopeKnown, live }) => {
      // A kind of unknown scope is recorded with a namespace, which is ignored if it has none.
      const namespace = scopeKnown ? ref.namespace : (ref.namespace ?? options.namespace);
      // A UID on record would disown the new object of a run that was killed after making it.
      const mayBeRemade = options.replace || isTerminating(live) || this.isLeaving(ref);
      return toMember({ ...ref, namespace }, mayBeRemade ? undefined : live?.metadata.uid);
    });
    for (const member of this.#expected) this.put(member);
    checkFits(this.#set, this.members);
  }

  /** Replaces what was expected of the input with what it turned out to be. */
  confirm(written: readonly Member[]): void {
    for (const member of this.#expected) this.forget(member);
    for (const member of written) this.put(member);
  }

  toRecord(): KubeObject {
    return encodeInventory(this.#set, this.members);
  }
}
