// CRDs and Namespaces that are written before their part starts. No set or release lists them until
// it does, so the stack's record must, or a run that stops in between would leave them for ever.
import {
  CRD,
  judgeMembers,
  NAMESPACE,
  type Outline,
  type Plan,
  planRemovals,
  type Removal,
  removeAll,
  type Run,
  type Survivor,
  toMember,
  withStep,
} from "../apply/internal.js";
import { type CallResult, type Change, changesAnything, type ObjectRef } from "../core/internal.js";
import { groupKind, identityOf } from "../manifest/internal.js";
import type { StackDestroyOptions } from "./options.js";
import { type Entry, ownerOfEntry } from "./record.js";

/** Those of a part's CRDs and Namespaces that it may later delete. */
export function ownDefinitions({ objects }: Outline): ObjectRef[] {
  return objects
    .filter(({ ref, owner }) => owner && [NAMESPACE, CRD].includes(groupKind(ref)))
    .map(({ ref: { apiVersion, kind, name } }) => ({ apiVersion, kind, name }));
}

/** Runs `task` with the settings under which the entry's own step would delete. */
export function asEntry<T>(
  parent: Run,
  { type, name, namespace, fieldManager = type === "set" ? undefined : "helm" }: Entry,
  { allowDelete }: StackDestroyOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const subject = { type, name, namespace };
  return withStep(parent, { options: { allowDelete, fieldManager }, subject }, task);
}

/** What an earlier run wrote ahead for a part, and the part neither has on record nor wants. */
export class Leftovers {
  readonly #entry: Entry;
  readonly #options: StackDestroyOptions;
  readonly #wanted: readonly Survivor[];

  constructor(entry: Entry, options: StackDestroyOptions, wanted: readonly Survivor[] = []) {
    this.#entry = entry;
    this.#options = options;
    this.#wanted = wanted;
  }

  /** Adds their removal to the part's own plan. */
  async plan(run: Run, own: Plan): Promise<Plan> {
    return withChanges(own, await this.#settle(run, own.changes, planRemovals));
  }

  /** Removes them, once the part has made its `own` changes. */
  async remove<T extends Pick<CallResult, "changes" | "hasChanges">>(run: Run, own: T): Promise<T> {
    return withChanges(own, await this.#settle(run, own.changes, removeAll));
  }

  async #settle(
    parent: Run,
    own: readonly Change[],
    act: (run: Run, removals: readonly Removal[]) => Promise<Change[]>,
  ): Promise<Change[]> {
    const settled = new Set(own.map(({ ref }) => identityOf(ref)));
    const refs = this.#entry.ahead?.filter((ref) => !settled.has(identityOf(ref))) ?? [];
    if (refs.length === 0) return [];
    const survivors = [...this.#wanted, ...own.filter(({ action }) => action === "skip")];
    return asEntry(parent, this.#entry, this.#options, async (run) => {
      const members = refs.map((ref) => toMember(ref));
      const owner = ownerOfEntry(this.#entry);
      const removals = await judgeMembers(run, members, { owner, survivors });
      // One without the part's marks was never written, or has been let go.
      return act(
        run,
        removals.filter(({ verdict }) => verdict.action !== "leave"),
      );
    });
  }
}

function withChanges<T extends Pick<CallResult, "changes" | "hasChanges">>(
  own: T,
  more: readonly Change[],
): T {
  const hasChanges = own.hasChanges || changesAnything(more);
  return { ...own, hasChanges, changes: [...own.changes, ...more] };
}
