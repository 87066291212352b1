import {
  judgeMembers,
  type Member,
  memberIdentity,
  type Removal,
  type Survivor,
} from "../../apply/delete/judge.js";
import type { Target } from "../../apply/prepare/target.js";
import type { Run } from "../../apply/run.js";
import type { KubeObject } from "../../core/object.js";
import type { Draft } from "./draft.js";
import type { History } from "./history.js";
import { leftoversOf } from "./leftovers.js";
import { membersOf } from "./manifest.js";
import { recordRef } from "./record.js";
import type { Survey } from "./survey.js";

/** What each standing revision holds and the draft does not, by revision number. */
export type Dropped = ReadonlyMap<number, readonly Member[]>;

export function findDropped({ standing, owner }: History, draft: Draft): Dropped {
  const kept = new Set(membersOf(draft.objects, owner.namespace).map(memberIdentity));
  return new Map(
    standing.map((revision) => {
      const members = membersOf(revision.objects(draft.record.manifest), owner.namespace);
      return [revision.record.version, members.filter((one) => !kept.has(memberIdentity(one)))];
    }),
  );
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

export function judgeDropped(
  run: Run,
  { owner, nextNumber }: History,
  dropped: Dropped,
  { home, crds, standingCrds, objects }: Survey,
  spared: readonly Survivor[] = [],
): Promise<Removal[]> {
  const survivors = [...home, ...crds, ...standingCrds, ...objects].map(({ ref, live }) => ({
    ref,
    live,
  }));
  return judgeMembers(run, [...dropped.values()].flat(), {
    owner,
    survivors: [...survivors, ...spared, { ref: recordRef(owner, nextNumber) }],
    isLeftover: leftoversOf(run, owner),
  });
}
