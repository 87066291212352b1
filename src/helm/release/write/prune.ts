import {
  awaitingHandover,
  judgeMembers,
  keepWhatIsNeeded,
  type LeftoverTest,
  type Member,
  memberIdentity,
  type Owner,
  ownerOf,
  type Pruner,
  type Removal,
  removeAll,
  type Run,
  sameOwner,
  type Survivor,
  type Target,
  willBeDeleted,
  writeMakingRoom,
} from "../../../apply/internal.js";
import type { Change, KubeObject } from "../../../core/internal.js";
import { fieldAt, groupKind } from "../../../manifest/internal.js";
import { readObjects } from "../../render/documents.js";
import type { Draft } from "../draft/draft.js";
import { History } from "../history/history.js";
import { readRevisions } from "../history/listing.js";
import { lockLatest, onceUnlocked } from "../history/lock.js";
import { membersOf } from "../history/manifest.js";
import { encodeRewrite, ledgerOf, recordRef } from "../history/record.js";
import { isHookObject } from "../hooks/runner.js";
import type { Survey } from "./survey.js";
import { type Failure, isTakenFrom, pendingAdoptions, undoAdoptions } from "./undo.js";

/** What the active revisions hold or have yet to prune, and the draft does not hold. */
export function findDropped(draft: Draft): Member[] {
  const { active, owner } = draft.history;
  const held = active.flatMap((revision) => [
    ...membersOf(revision.objects(draft.record.manifest), owner.namespace),
    ...(revision.record.kubewright?.strays ?? []),
  ]);
  return except(held, membersOf(draft.objects, owner.namespace));
}

/** The members that are not among `others`, each once. */
export function except(members: readonly Member[], others: readonly Member[]): Member[] {
  const seen = new Set(others.map(memberIdentity));
  return members.filter((member) => seen.size < seen.add(memberIdentity(member)).size);
}

/** The targets that an interrupted run may have been deleting, so that those deletions are cancelled. */
export function findBeingDeleted({ active, owner }: History, targets: readonly Target[]): Target[] {
  const identitiesOf = (objects: readonly KubeObject[]): string[] =>
    membersOf(objects, owner.namespace).map(memberIdentity);
  const keptByEach = active
    .filter(({ record }) => record.info.status !== "deployed")
    .map((revision) => (revision.record.info.status === "uninstalling" ? [] : revision.objects()))
    .map((objects) => new Set(identitiesOf(objects)));
  return targets.filter(({ manifest }) =>
    keptByEach.some((kept) => identitiesOf([manifest]).some((identity) => !kept.has(identity))),
  );
}

/** Writes the surveyed objects, and deletes the `dropped` ones that may go. */
export async function writeAndPrune(
  run: Run,
  found: Survey,
  { dropped, undoing, targets = found.objects }: Pruning & { readonly targets?: readonly Target[] },
): Promise<Change[]> {
  const pruner: Pruner = {
    members: dropped,
    judge: (members) => judgeDropped(run, found, { dropped: members, undoing }),
    async remove(removals) {
      const changes = await removeAll(run, removals);
      await undoAdoptions(run, found.history, removals);
      return changes;
    },
  };
  const { written, pruned } = await writeMakingRoom(run, targets, pruner);
  const changes = [...written.map(({ change }) => change), ...pruned];
  const postpone = undoing ? undefined : run.settings.peers?.postpone;
  if (!postpone) return [...changes, ...(await pruner.remove(await pruner.judge(dropped)))];
  if (dropped.length === 0) return changes;
  // The revision's success ends the record of what failed attempts adopted, so that goes back now.
  if (pendingAdoptions(found.history).size > 0) {
    await undoAdoptions(run, found.history, await pruner.judge(dropped));
  }
  postpone((later) => pruneStrays(later, found), run);
  return changes;
}

/** Deletes what the deployed revision has yet to prune, and strikes it from the record. */
async function pruneStrays(call: Run, found: Survey): Promise<Change[]> {
  const { owner } = found.history;
  return onceUnlocked(call, await History.read(call.cluster, owner, call.signal), (history) => {
    const record = history.deployed?.record;
    // Whoever has made another revision since has taken the strays over.
    if (!record?.kubewright?.strays || record.version !== history.latest?.number) {
      return Promise.resolve([]);
    }
    const { strays: dropped, ...notes } = record.kubewright;
    return lockLatest(call, history, async (run, lease) => {
      const removals = await judgeDropped(run, { ...found, history }, { dropped });
      const changes = await removeAll(run, removals);
      const strays = await awaitingHandover(run, owner, dropped);
      const kubewright = ledgerOf({ ...notes, strays });
      await lease.release(await encodeRewrite({ ...record, kubewright }));
      return changes;
    });
  });
}

interface Pruning {
  readonly dropped: readonly Member[];
  readonly undoing?: Failure | undefined;
}

export function judgeDropped(
  run: Run,
  found: Survey,
  { dropped, undoing }: Pruning,
): Promise<Removal[]> {
  const { history, ownNamespace, crds, existingCrds, objects } = found;
  const targets = [...ownNamespace, ...crds, ...existingCrds, ...objects];
  const record = { ref: recordRef(history.owner, history.nextNumber) };
  const survivors = [...targets.map(({ ref, live }) => ({ ref, live })), record];
  return judgeHeld(run, history, dropped, { survivors, undoing });
}

interface Holding {
  readonly survivors?: readonly Survivor[];
  readonly undoing: Failure | undefined;
  /** Owners that will have forgotten what was adopted from them, so that it cannot go back. */
  readonly givers?: readonly Owner[] | undefined;
}

/** Decides which objects to delete. Those that a failed revision did not create are kept. */
export async function judgeHeld(
  run: Run,
  history: History,
  members: readonly Member[],
  { survivors = [], undoing, givers = [] }: Holding,
): Promise<Removal[]> {
  const { owner } = history;
  const isLeftover = leftoversOf(run, owner);
  const judged = await judgeMembers(run, members, { owner, survivors, isLeftover });
  const adopted = pendingAdoptions(history);
  const created = undoing && new Set(undoing.created.map(memberIdentity));
  const reasonToSpare = ({ live, member }: Removal): string | undefined => {
    const adoption = adopted.get(live.metadata.uid);
    if (adoption && !isTakenFrom(adoption, givers)) {
      return "a revision that did not succeed adopted it";
    }
    const isOlder = created?.has(memberIdentity(member)) === false;
    return isOlder ? "it was there before the revision that is being undone" : undefined;
  };
  const spared = judged.map((removal): Removal => {
    const reason = willBeDeleted(removal) ? reasonToSpare(removal) : undefined;
    return reason ? { ...removal, verdict: { action: "keep", reason } } : removal;
  });
  return keepWhatIsNeeded(spared, survivors);
}

/** Recognises the release's records and old hooks, which are no reason to keep a namespace. */
function leftoversOf({ cluster, settings, signal }: Run, owner: Owner): LeftoverTest {
  const keyOf = (object: KubeObject): string => {
    const { name, namespace = owner.namespace } = object.metadata;
    const prefix = fieldAt(object, ["metadata", "generateName"]);
    return JSON.stringify([groupKind(object), namespace, prefix ?? name]);
  };
  const readHooks = async (): Promise<Set<string>> => {
    const keys = await readRevisions(cluster, owner, signal, ({ record }) =>
      (record.hooks ?? []).flatMap((hook) => readObjects(hook.path, hook.manifest).map(keyOf)),
    );
    return new Set(keys.flat());
  };
  let recordedHooks: Promise<Set<string>> | undefined;
  return async (object) => {
    const { name, namespace, labels = {} } = object.metadata;
    if (groupKind(object) === "Secret" && labels.owner === "helm") {
      return labels.name === owner.name && namespace === owner.namespace;
    }
    // Pulumi notes there which of its resources stand for the release.
    if (groupKind(object) === "Secret" && name === `kubewright-pulumi-${owner.name}`) {
      return namespace === owner.namespace;
    }
    if (!isHookObject(object)) return false;
    const holder = ownerOf(object, settings.fieldManager);
    if (holder) return sameOwner(holder, owner);
    // The label is all that is left of a hook whose revision has been trimmed.
    if (labels["app.kubernetes.io/instance"] === owner.name) return true;
    return (await (recordedHooks ??= readHooks())).has(keyOf(object));
  };
}
