import {
  allOrFail,
  HANDOVER_MANAGER,
  isTerminating,
  type Owner,
  ownerOf,
  patchFields,
  type Removal,
  type Run,
  sameOwner,
  type Target,
  withMarks,
} from "../../../apply/internal.js";
import type { KubeObject } from "../../../core/internal.js";
import type { History } from "../history/history.js";
import type { Adoption } from "../history/ledger.js";
import { unlessOvertaken } from "../history/trim.js";

/** The adoptions of revisions that have not succeeded. These objects still count as others'. */
export function pendingAdoptions({ standing }: History): Map<string | undefined, Adoption> {
  const adoptions = standing.flatMap(({ record }) => record.kubewright?.adopted ?? []);
  return new Map(adoptions.map((adoption) => [adoption.uid, adoption]));
}

/** The pending adoptions, and those that writing the targets will add. */
export function adoptionsWith(run: Run, history: History, targets: readonly Target[]): Adoption[] {
  const { owner } = history;
  const adoptions = pendingAdoptions(history);
  for (const { live } of targets) {
    const uid = live?.metadata.uid;
    if (!live || !uid || isTerminating(live) || isMarked(run, live, owner)) continue;
    adoptions.set(uid, { uid, marks: marksOf(live, owner) });
  }
  return [...adoptions.values()];
}

/** Restores the marks of adopted objects that the release is letting go of. */
export async function giveBack(
  run: Run,
  history: History,
  removals: readonly Removal[],
): Promise<void> {
  const adoptions = pendingAdoptions(history);
  const restore = async ({ ref, live }: Removal): Promise<void> => {
    const adoption = adoptions.get(live.metadata.uid);
    if (!adoption || !isMarked(run, live, history.owner)) return;
    const patch = { metadata: { ...adoption.marks, uid: adoption.uid } };
    await patchFields(run, ref, patch, { fieldManager: HANDOVER_MANAGER }).catch(unlessOvertaken);
  };
  await allOrFail(removals.map(restore));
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
  return { labels: present("labels"), annotations: present("annotations") };
}
