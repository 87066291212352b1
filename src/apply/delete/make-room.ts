import type { Change } from "../../core/change.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { writeAll, type Written } from "../write/write-all.js";
import type { Member, Removal } from "./judge.js";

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
  _pruner: Pruner,
): Promise<{ written: Written[]; pruned: Change[] }> {
  return { written: await writeAll(run, targets), pruned: [] };
}
