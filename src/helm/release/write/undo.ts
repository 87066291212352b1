import {
  allOrFail,
  HANDOVER_MANAGER,
  isBorrowed,
  isTerminating,
  type Member,
  type Owner,
  ownerOf,
  patchFields,
  type Removal,
  type Run,
  sameOwner,
  SET_MARKS,
  withMarks,
} from "../../../apply/internal.js";
import { clip, type KubeObject, messageOf } from "../../../core/internal.js";
import type { Draft } from "../draft/draft.js";
import { type History, ignoreGone, rollbackTargetOf } from "../history/history.js";
import { membersOf } from "../history/manifest.js";
import type { Adoption } from "../history/record.js";
import type { Survey } from "./survey.js";

/** What is needed to undo a revision that has failed. */
export interface Failure {
  readonly owner: Owner;
  readonly revision: number;
  /** Undefined if no revision has been deployed. */
  readonly rollbackTarget: number | undefined;
  /** Whether the release had no objects before, so that an uninstall undoes this run alone. */
  readonly isFirstAttempt: boolean;
  /** The objects that were not there before, which are all that undoing may delete. */
  readonly created: readonly Member[];
}

const LONGEST_REASON = 500;

export function failureOf({ history, ownNamespace, objects }: Survey): Failure {
  const { owner } = history;
  // An object that could not be read may have been there.
  const absent = [...ownNamespace, ...objects].filter(({ live, obstacle }) =>
    live ? isTerminating(live) : !obstacle || obstacle.code === "UNKNOWN_KIND",
  );
  return {
    owner,
    revision: history.nextNumber,
    rollbackTarget: rollbackTargetOf(history),
    isFirstAttempt: history.active.length === 0,
    created: membersOf(
      absent.map(({ manifest }) => manifest),
      owner.namespace,
    ),
  };
}

/** On one line, for the table that `helm history` prints. Anyone who lists releases reads it. */
export function describeFailure({ secrets }: Run, { operation }: Draft, error: unknown): string {
  const reason = secrets.mask(messageOf(error)).replace(/\s+/g, " ");
  return `The ${operation} failed: ${clip(reason, LONGEST_REASON)}`;
}

/** The adoptions of revisions that have not succeeded. These objects still count as others'. */
export function pendingAdoptions({ active }: History): Map<string | undefined, Adoption> {
  const adoptions = active.flatMap(({ record }) => record.kubewright?.adopted ?? []);
  return new Map(adoptions.map((adoption) => [adoption.uid, adoption]));
}

/** The pending adoptions, and those that writing the targets will add. */
export function adoptionsWith(run: Run, { history, objects }: Survey): Adoption[] {
  const { owner } = history;
  const adoptions = pendingAdoptions(history);
  for (const { live } of objects) {
    const uid = live?.metadata.uid;
    if (!live || !uid || isTerminating(live) || isMarked(run, live, owner)) continue;
    adoptions.set(uid, { uid, marks: marksOf(live, owner) });
  }
  return [...adoptions.values()];
}

/** Restores the marks of adopted objects that the release is letting go of. */
export async function undoAdoptions(
  run: Run,
  history: History,
  removals: readonly Removal[],
): Promise<void> {
  const adoptions = pendingAdoptions(history);
  const restore = async ({ ref, live }: Removal): Promise<void> => {
    const adoption = adoptions.get(live.metadata.uid);
    if (!adoption || !isMarked(run, live, history.owner)) return;
    const patch = { metadata: { ...adoption.marks, uid: adoption.uid } };
    await patchFields(run, ref, patch, { fieldManager: HANDOVER_MANAGER }).catch(ignoreGone);
  };
  await allOrFail(removals.map(restore));
}

/** Whether the object was the own of one of these, before it was adopted. */
export function isTakenFrom({ marks }: Adoption, owners: readonly Owner[]): boolean {
  const present = Object.entries(marks.annotations).filter(
    (entry): entry is [string, string] => entry[1] !== null,
  );
  const metadata = { name: "", annotations: Object.fromEntries(present) };
  const before = { apiVersion: "", kind: "", metadata };
  return !isBorrowed(before) && owners.some((one) => sameOwner(one, ownerOf(before, "helm")));
}

function isMarked({ settings }: Run, live: KubeObject, owner: Owner): boolean {
  return sameOwner(ownerOf(live, settings.fieldManager), owner);
}

/** What the object has in the places where the release will put its marks. */
function marksOf(live: KubeObject, owner: Owner): Adoption["marks"] {
  const { name } = live.metadata;
  const ours = withMarks({ ...live, metadata: { name } }, owner, false).metadata;
  const present = (map: "labels" | "annotations"): Record<string, string | null> =>
    Object.fromEntries(
      Object.keys(ours[map] ?? {}).map((key) => [key, live.metadata[map]?.[key] ?? null]),
    );
  // Taking an object from a set also takes that set's marks off it.
  const ofSet = Object.entries(live.metadata.annotations ?? {}).filter(([key]) =>
    SET_MARKS.includes(key),
  );
  return {
    labels: present("labels"),
    annotations: { ...Object.fromEntries(ofSet), ...present("annotations") },
  };
}
