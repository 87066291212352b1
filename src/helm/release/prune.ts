import {
  isDoomed,
  judgeMembers,
  removeAll,
  type Member,
  memberIdentity,
  type Pruner,
  type Removal,
  type Run,
  spareContainers,
  type Survivor,
  type Target,
} from "../../apply/internal.js";
import type { KubeObject } from "../../core/internal.js";
import { giveBack, pendingAdoptions } from "./adoption.js";
import type { Draft } from "./draft.js";
import type { Failure } from "./failure.js";
import type { History } from "./history.js";
import { leftoversOf } from "./leftovers.js";
import { membersOf } from "./manifest.js";
import { recordRef } from "./record.js";
import type { Survey } from "./survey.js";

/** What the standing revisions hold or have yet to prune, and the draft does not hold. */
export function findDropped({ standing, owner }: History, draft: Draft): Member[] {
  const held = standing.flatMap((revision) => [
    ...membersOf(revision.objects(draft.record.manifest), owner.namespace),
    ...(revision.record.kubewright?.strays ?? []),
  ]);
  return except(held, membersOf(draft.objects, owner.namespace));
}

/** Each once. */
export function except(members: readonly Member[], others: readonly Member[]): Member[] {
  const seen = new Set(others.map(memberIdentity));
  return members.filter((member) => seen.size < seen.add(memberIdentity(member)).size);
}

/** The objects that a run which did not finish may have set out to delete. */
export function findLeaving({ standing, owner }: History, targets: readonly Target[]): Target[] {
  const identitiesOf = (objects: readonly KubeObject[]): string[] =>
    membersOf(objects, owner.namespace).map(memberIdentity);
  const keptByEach = standing
    .filter(({ record }) => record.info.status !== "deployed")
    .map((revision) => (revision.record.info.status === "uninstalling" ? [] : revision.objects()))
    .map((objects) => new Set(identitiesOf(objects)));
  return targets.filter(({ manifest }) =>
    keptByEach.some((kept) => identitiesOf([manifest]).some((identity) => !kept.has(identity))),
  );
}

export function prunerOf(
  run: Run,
  history: History,
  work: { dropped: readonly Member[]; found: Survey; undoing: Failure | undefined },
): Pruner {
  return {
    members: work.dropped,
    judge: (members) => judgeDropped(run, history, members, work.found, work.undoing),
    async remove(removals) {
      const changes = await removeAll(run, removals);
      await giveBack(run, history, removals);
      return changes;
    },
  };
}

export function judgeDropped(
  run: Run,
  history: History,
  dropped: readonly Member[],
  { home, crds, standingCrds, objects }: Survey,
  undoing?: Failure,
): Promise<Removal[]> {
  const survivors = [...home, ...crds, ...standingCrds, ...objects].map(({ ref, live }) => ({
    ref,
    live,
  }));
  const record = { ref: recordRef(history.owner, history.nextNumber) };
  return judgeHeld(run, history, dropped, { survivors: [...survivors, record], undoing });
}

/** Judges objects of a release, and spares those that a failed revision only found. */
export async function judgeHeld(
  run: Run,
  history: History,
  members: readonly Member[],
  { survivors = [], undoing }: { survivors?: readonly Survivor[]; undoing: Failure | undefined },
): Promise<Removal[]> {
  const { owner } = history;
  const isLeftover = leftoversOf(run, owner);
  const judged = await judgeMembers(run, members, { owner, survivors, isLeftover });
  const adopted = pendingAdoptions(history);
  const created = undoing && new Set(undoing.created.map(memberIdentity));
  const reasonToSpare = ({ live, member }: Removal): string | undefined => {
    if (adopted.has(live.metadata.uid)) return "a revision that did not succeed adopted it";
    const isOlder = created?.has(memberIdentity(member)) === false;
    return isOlder ? "it was there before the revision that is being undone" : undefined;
  };
  const spared = judged.map((removal): Removal => {
    const reason = isDoomed(removal) ? reasonToSpare(removal) : undefined;
    return reason ? { ...removal, verdict: { action: "keep", reason } } : removal;
  });
  return spareContainers(spared, survivors);
}
