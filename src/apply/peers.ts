import type { Change, KubeObject } from "../core/internal.js";
import { identityOf } from "../manifest/internal.js";
import { findMembers, type Member, memberIdentity, type Survivor } from "./delete/judge.js";
import { type Owner, ownerOf, sameOwner } from "./ownership.js";
import type { Run } from "./run.js";

/** Deletes what an owner has dropped, under a lock of its own. */
export type Prune = (run: Run) => Promise<Change[]>;

/** What a set or a release knows of the other parts of its stack. */
export interface Peers {
  /** The owners whose objects it may take over. */
  readonly owners: readonly Owner[];
  /** Objects that other parts have or want. They are never deleted, nor is what they need. */
  readonly wanted: readonly Survivor[];
  /**
   * Takes a prune that has to wait until every part has applied, with the run that it came from.
   */
  readonly postpone?: (prune: Prune, from: Run) => void;
  /** For a plan: whether a part that is removed earlier will have taken the object with it. */
  readonly goesEarlier?: ((object: KubeObject) => boolean) | undefined;
}

/**
 * The dropped members that another part wants and has yet to take. They stay on record until then.
 */
export async function awaitingHandover(
  run: Run,
  owner: Owner,
  dropped: readonly Member[],
): Promise<Member[]> {
  const { peers, fieldManager } = run.settings;
  const wanted = new Set(peers?.wanted.map(({ ref }) => identityOf(ref)));
  const moving = dropped.filter((member) => wanted.has(memberIdentity(member)));
  return (await findMembers(run, moving))
    .filter(({ live }) => sameOwner(ownerOf(live, fieldManager), owner))
    .map(({ member }) => member);
}
