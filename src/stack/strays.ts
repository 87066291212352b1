// CRDs and Namespaces that a part has while its set or release does not list them: those that are
// written before it starts, and those that must outlast it. The stack's record lists them, or a run
// that stops in between would leave them for ever.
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
import { type Change, changesAnything, type ObjectRef } from "../core/internal.js";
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

/** Those of an entry's strays that are not `wanted`. */
export class Strays {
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
    const more = await this.#settle(run, own.changes, planRemovals);
    const hasChanges = own.hasChanges || changesAnything(more);
    return { ...own, hasChanges, changes: [...own.changes, ...more] };
  }

  /** Removes them, once the part has made its `own` changes. */
  remove(run: Run, own: readonly Change[]): Promise<Change[]> {
    return this.#settle(run, own, removeAll);
  }

  async #settle(
    parent: Run,
    own: readonly Change[],
    act: (run: Run, removals: readonly Removal[]) => Promise<Change[]>,
  ): Promise<Change[]> {
    const settled = new Set(own.map(({ ref }) => identityOf(ref)));
    const refs = this.#entry.strays?.filter((ref) => !settled.has(identityOf(ref))) ?? [];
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
