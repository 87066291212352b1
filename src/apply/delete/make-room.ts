import { type Block, BlockerSearch, parseQuotaRefusal } from "./blockers.js";
import {
  bulletList,
  type Change,
  hasCode,
  KubewrightError,
  type ObjectRef,
  printable,
  sleep,
} from "../../core/internal.js";
import { formatRef, identityOf, refOf } from "../../manifest/internal.js";
import { runsPods } from "../order.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { type RoomMaker, writeAll, type Written } from "../write/write-all.js";
import { willBeDeleted, type Member, memberIdentity, type Removal } from "./judge.js";

const LOOK_INTERVAL_MS = 1000;
/** A pod has 30 s to stop by default, and its quota is freed only then. */
const SETTLING_MS = 45_000;

/** An owner's way to prune, with its guards and under its lease. */
export interface Pruner {
  /** What the owner has on record. Those that are among the targets are passed over. */
  readonly members: readonly Member[];
  readonly judge: (members: readonly Member[]) => Promise<Removal[]>;
  readonly remove: (removals: Removal[]) => Promise<Change[]>;
}

/** Like `writeAll`, but prunes a dropped workload early if it holds what a new one needs. */
export async function writeMakingRoom(
  run: Run,
  targets: readonly Target[],
  pruner: Pruner,
): Promise<{ written: Written[]; pruned: Change[] }> {
  const workloads = pruner.members.filter(({ group, kind }) =>
    runsPods({ apiVersion: `${group}/`, kind }),
  );
  const staying = new Set(workloads.length > 0 ? targets.map(({ ref }) => identityOf(ref)) : []);
  const members = workloads.filter((member) => !staying.has(memberIdentity(member)));
  if (members.length === 0) return { written: await writeAll(run, targets), pruned: [] };
  const room = new EarlyPrune(run, { ...pruner, members });
  try {
    return { written: await writeAll(run, targets, room), pruned: room.pruned };
  } catch (error) {
    throw room.explain(error);
  }
}

/** A dropped workload may still be serving, so it is pruned early only if it provably blocks another. */
class EarlyPrune implements RoomMaker {
  readonly pruned: Change[] = [];
  readonly #run: Run;
  readonly #pruner: Pruner;
  /** The dropped workloads that have not been pruned early. */
  #remaining: readonly Member[];
  /** Until then, a quota may still count what was pruned to let a write pass. */
  #settledAt = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(run: Run, pruner: Pruner) {
    this.#run = run;
    this.#pruner = pruner;
    this.#remaining = pruner.members;
  }

  clearRefusal({ ref }: Target, error: unknown): Promise<boolean> {
    const refusal = hasCode(error, "FORBIDDEN") ? parseQuotaRefusal(error.message) : undefined;
    if (!refusal || !runsPods(ref)) return Promise.resolve(false);
    const clear = async (): Promise<boolean> => {
      const search = new BlockerSearch(this.#run, this.#remaining);
      const before = this.pruned.length;
      await this.#prune(await unlessUnreadable(search.quotaBlocks(ref, refusal, 1)));
      if (this.pruned.length === 0) return false;
      if (this.pruned.length > before) this.#settledAt = performance.now() + SETTLING_MS;
      await sleep(LOOK_INTERVAL_MS, this.#run.signal);
      return performance.now() < this.#settledAt;
    };
    // One at a time, since a prune for one refusal may also make room for the next.
    const cleared = this.#turn.then(clear);
    this.#turn = cleared.catch(() => undefined);
    return cleared;
  }

  async unblockRollouts(waiting: ReadonlySet<ObjectRef>, signal: AbortSignal): Promise<void> {
    let earlier = new Set<string | undefined>();
    while (this.#remaining.length > 0) {
      await sleep(LOOK_INTERVAL_MS, signal).catch(() => undefined);
      if (signal.aborted) return;
      const search = new BlockerSearch({ ...this.#run, signal }, this.#remaining);
      const blocks = await unlessUnreadable(search.blocksOf([...waiting]));
      // A block that is seen only once may be a rolling update's own turnover.
      const lasting = blocks.filter(
        ({ object, blocked }) => earlier.has(object.metadata.uid) && waiting.has(blocked),
      );
      await this.#prune(lasting);
      earlier = new Set(lasting.length > 0 ? [] : blocks.map(({ object }) => object.metadata.uid));
    }
  }

  /** A workload can also block another in ways that leave no proof, such as by filling a node. */
  explain(error: unknown): unknown {
    if (!hasCode(error, "TIMEOUT") || !error.ref || !runsPods(error.ref)) return error;
    if (this.#remaining.length === 0) return error;
    const names = this.#remaining.map(({ group, ...ref }) =>
      formatRef({ ...ref, apiVersion: `${group}/` }),
    );
    const remedy =
      "Dropped workloads are pruned after this wait. If one is in the way, delete it first:";
    return error.amend({ message: `${error.message}\n${remedy}\n${bulletList(names)}` });
  }

  async #prune(blocks: readonly Block[]): Promise<void> {
    const byIdentity = new Map(blocks.map((block) => [identityOf(refOf(block.object)), block]));
    const members = this.#remaining.filter((member) => byIdentity.has(memberIdentity(member)));
    if (members.length === 0) return;
    this.#remaining = this.#remaining.filter((member) => !members.includes(member));
    const removals = await this.#pruner.judge(members);
    // What has to stay is reported by the prune that follows the wait.
    if (!removals.some(willBeDeleted)) return;
    const changes = await this.#pruner.remove(
      removals.filter(
        (removal) => willBeDeleted(removal) || !byIdentity.has(identityOf(removal.ref)),
      ),
    );
    this.pruned.push(...changes);
    for (const { action, ref } of changes) {
      const block = byIdentity.get(identityOf(ref));
      if (!block || action !== "delete") continue;
      const message = `${formatRef(ref)} was pruned early: it held ${printable(block.holds)} that ${formatRef(block.blocked)} needs.`;
      this.#run.cluster.emit({ type: "warning", message, ref });
    }
  }
}

/** Prunes nothing if a read fails. The wait goes on, and reports its own failure. */
async function unlessUnreadable(blocks: Promise<Block[]>): Promise<Block[]> {
  try {
    return await blocks;
  } catch (error) {
    if (error instanceof KubewrightError) return [];
    throw error;
  }
}
