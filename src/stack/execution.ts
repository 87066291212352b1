import { type Plan, type Prune, type Run, withStep } from "../apply/internal.js";
import { type CallResult, type Change, changesAnything, type ObjectRef } from "../core/internal.js";
import type { ReleaseResult } from "../helm/internal.js";
import { StackError } from "./error.js";
import { type Ending, Order, runInOrder } from "./order.js";
import { ofPart, withPart } from "./part-run.js";
import { type Entry, formatStack, keyOf, type StackRef } from "./record.js";
import type { PartOutcome, StackResult } from "./results.js";
import type { ChosenPart, Survey } from "./survey.js";
import { goingBefore, type Teardown } from "./teardown.js";

/** What has become of one set or release in this call. */
interface Progress {
  readonly name: string;
  readonly goal: "applied" | "removed";
  /** As the changes were made. A part that has applied has them in its input's order instead. */
  changes: Change[];
  ending?: Ending<CallResult & Partial<ReleaseResult>>;
  prune?: { readonly prune: Prune; readonly from: Run };
}

/** The writes of one call: every part applies, and only then is anything pruned or removed. */
export class Execution {
  readonly #stack: StackRef;
  readonly #teardown: Teardown;
  readonly #parts: ReadonlyMap<string, ChosenPart>;
  readonly #order: Order;
  /** By `keyOf`. */
  readonly #progress = new Map<string, Progress>();

  constructor(stack: StackRef, teardown: Teardown, applying?: Pick<Survey, "parts" | "order">) {
    this.#stack = stack;
    this.#teardown = teardown;
    this.#parts = applying?.parts ?? new Map();
    this.#order = applying?.order ?? new Order([], []);
    const chosen = this.#order.parts.flatMap((part) => this.#parts.get(part) ?? []);
    for (const { name, owner } of chosen) {
      this.#progress.set(keyOf(owner), { name, goal: "applied", changes: [] });
    }
    for (const [key, { entry }] of teardown.departures) {
      this.#progress.set(key, { name: entry.part, goal: "removed", changes: [] });
    }
  }

  /** The entries that have no more place in the record. */
  get gone(): Entry[] {
    const { departures, ceded } = this.#teardown;
    const removed = [...departures].filter(([key]) => "result" in (this.#of(key).ending ?? {}));
    return [...ceded, ...removed.map(([, { entry }]) => entry)];
  }

  /** Whether this call has left the entry's set or release alone. */
  hasSkipped(entry: Entry): boolean {
    const { ending, changes } = this.#of(keyOf(entry));
    return (!ending || "blockedBy" in ending) && changes.length === 0;
  }

  /**
   * Writes the CRDs and Namespaces of some parts, or `only` one of them. After a failure no part
   * starts.
   */
  async writeAhead(run: Run, names: Iterable<string>, only?: ObjectRef): Promise<void> {
    const write = async (name: string): Promise<void> => {
      const [part, progress] = this.#named(name);
      const scope = {
        part: name,
        timeoutMs: part.timeoutMs,
        peers: part.peers,
        recorded: progress.changes,
      };
      await withPart(run, scope, (own) => part.writeDefinitions(own, only)).catch(
        (error: unknown) => (progress.ending = { error }),
      );
    };
    await Promise.all([...names].map(write));
    this.#throwIfFailed("No part was started.");
  }

  /**
   * Each part checks a `saved` plan once more, and must then count on the same deletions as it did.
   */
  async apply(run: Run, saved: Plan | undefined): Promise<void> {
    const endings = await runInOrder(this.#order, async (name) => {
      const [part, progress] = this.#named(name);
      const goesEarlier = saved && goingBefore(keyOf(part.owner), saved.changes, this.#teardown);
      const postpone = (prune: Prune, from: Run): void => void (progress.prune = { prune, from });
      const scope = {
        part: name,
        timeoutMs: part.timeoutMs,
        peers: { ...part.peers, postpone, goesEarlier },
        recorded: progress.changes,
      };
      const result = await withPart(run, scope, part.apply);
      progress.changes = [...result.changes];
      return result;
    });
    for (const [name, ending] of endings) this.#named(name)[1].ending = ending;
    this.#throwIfFailed("Pruning waits until every part has applied.");
  }

  /** Prunes the parts that stay and removes the others, each before the parts that it needs. */
  async remove(run: Run): Promise<void> {
    const { order, departures } = this.#teardown;
    const finishes: (() => Promise<void>)[] = [];
    const endings = await runInOrder(order, async (key) => {
      const progress = this.#of(key);
      const departure = departures.get(key);
      if (!departure) return this.#prune(run, progress);
      const result = await departure.remove(run, (entry) => this.#of(keyOf(entry)).changes);
      const { finish } = departure;
      if (!finish) {
        progress.ending = { result };
        return;
      }
      finishes.push(async () => {
        progress.ending = await finish(run, progress.changes).then(
          () => ({ result }),
          (error: unknown) => ({ error }),
        );
      });
    });
    for (const [key, ending] of endings) {
      if ("error" in ending) this.#of(key).ending = ending;
      if ("blockedBy" in ending && departures.has(key)) {
        this.#of(key).ending = { blockedBy: ending.blockedBy.map((other) => this.#of(other).name) };
      }
    }
    this.#throwIfFailed("What a failed part needs was neither pruned nor removed.");
    await Promise.all(finishes.map((finish) => finish()));
    this.#throwIfFailed("Only CRDs and Namespaces are left to remove.");
  }

  report(run: Run): Promise<StackResult> {
    const parts = this.#outcomes();
    const hasChanges = parts.some((part) => part.hasChanges || part.status === "removed");
    return run.report({ parts, changes: this.#changes(), hasChanges });
  }

  async #prune(call: Run, { name, prune: postponed, changes }: Progress): Promise<void> {
    const { timeoutMs, peers, strays } = this.#parts.get(name) ?? {};
    if (!postponed && !strays) return;
    await withPart(call, { part: name, timeoutMs, peers, recorded: changes }, async (own) => {
      if (postponed) {
        const { prune, from } = postponed;
        await withStep(own, { options: {}, subject: from.source }, (run) =>
          prune({ ...run, settings: from.settings }),
        );
      }
      await strays?.remove(own, changes);
    });
  }

  /** A part that `only` leaves out has a place in the order of removal, but nothing to do. */
  #of(key: string): Progress {
    return this.#progress.get(key) ?? { name: key, goal: "applied", changes: [] };
  }

  #named(name: string): [ChosenPart, Progress] {
    const part = this.#parts.get(name) as ChosenPart;
    return [part, this.#of(keyOf(part.owner))];
  }

  #changes(): StackResult["changes"] {
    return [...this.#progress.values()].flatMap(({ name, changes }) => ofPart(name, changes));
  }

  #outcomes(): PartOutcome[] {
    const all = [...this.#progress.values()];
    const failed = all.filter(({ ending }) => ending && "error" in ending).map(({ name }) => name);
    return all.map(({ name, goal, changes, ending = { blockedBy: failed } }): PartOutcome => {
      const hasChanges = changesAnything(changes);
      if ("blockedBy" in ending) return { name, status: "skipped", hasChanges, ...ending };
      if ("error" in ending) {
        const error =
          ending.error instanceof Error ? ending.error : new Error(String(ending.error));
        return { name, status: "failed", hasChanges, error };
      }
      const { operation, revision, notes } = ending.result;
      const release = operation && { operation, revision, notes };
      return { name, status: goal, hasChanges: hasChanges || ending.result.hasChanges, ...release };
    });
  }

  #throwIfFailed(consequence: string): void {
    const parts = this.#outcomes();
    if (!parts.some(({ status }) => status === "failed")) return;
    const heading = `The ${formatStack(this.#stack)} failed. ${consequence} Remove the cause, and make the same call again.`;
    throw new StackError(heading, parts, this.#changes());
  }
}
