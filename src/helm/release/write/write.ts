import { setImmediate as nextTurn } from "node:timers/promises";
import {
  awaitAll,
  cancelDeletions,
  type FieldPatch,
  isLocked,
  kindKey,
  previewAll,
  repeatsListKey,
  type Run,
  sendPatch,
  type Target,
  toPlan,
  type Unreported,
  willBeDeleted,
  writeAll,
} from "../../../apply/internal.js";
import type { Change, KubeObject } from "../../../core/internal.js";
import { withSettings } from "../call.js";
import type { Draft } from "../draft/draft.js";
import { retire, trimHistory, withContextMark } from "../history/history.js";
import { lockLatest, lockNext } from "../history/lock.js";
import { hideUnserved } from "../history/manifest.js";
import {
  encodeRecord,
  encodeRewrite,
  type Ledger,
  ledgerOf,
  type ReleaseRecord,
  type Rewrite,
  withInfo,
} from "../history/record.js";
import { dueHooks } from "../hooks/hooks.js";
import { HookRunner } from "../hooks/runner.js";
import type { RevisionOptions } from "../options.js";
import type { HookRun, ReleaseResult } from "../results.js";
import { except, findBeingDeleted, findDropped, judgeDropped, writeAndPrune } from "./prune.js";
import {
  describeExistingCrds,
  isOwnNamespace,
  survey,
  type Survey,
  type SurveyOptions,
} from "./survey.js";
import { adoptionsWith, describeFailure, type Failure, failureOf } from "./undo.js";

interface DraftOptions extends RevisionOptions, SurveyOptions {
  /** The failed revision, if this one is to undo it. */
  readonly undoing?: Failure;
  /** Called with what an undo needs, if the revision is recorded and then fails. */
  readonly onFailure?: (failure: Failure) => void;
  readonly patches?: readonly FieldPatch[] | undefined;
  /** Called under the lock, and throws if a saved plan is stale. */
  readonly checkPlan?: (run: Run) => Promise<void>;
}

/** Brings the release to a checked draft. The result is undefined if another run came first. */
type Write = () => Promise<Unreported<ReleaseResult> | undefined>;

/** Makes every check that needs no write, and gives the function that writes the draft. */
export function checkDraft(run: Run, draft: Draft, options: DraftOptions): Promise<Write> {
  return (draft.operation === "none" ? checkRepair : checkRevision)(run, draft, options);
}

async function checkRevision(call: Run, draft: Draft, options: DraftOptions): Promise<Write> {
  const { history, operation } = draft;
  const { undoing } = options;
  const hooks = options.skipHooks ? [] : dueHooks(draft.hooks, operation);
  const dropped = findDropped(draft);
  // The record is packed while the cluster answers, and again only if objects are adopted.
  const [found, packed] = await Promise.all([
    survey(call, draft, hooks, options),
    packPending(draft, { strays: dropped }),
  ]);
  const adopted = adoptionsWith(call, found);
  const { record, secret } =
    adopted.length > 0 ? await packPending(draft, { strays: dropped, adopted }) : packed;
  const leaving = findBeingDeleted(history, found.objects);

  // What an undo must not delete is left for the next install to prune.
  // So is what a stack prunes later, in case the run does not get that far.
  const postponed = call.settings.peers?.postpone && dropped;
  const strays = undoing ? except(dropped, undoing.created) : postponed;
  const success = {
    ...withInfo(record, { status: "deployed", description: describeSuccess(draft) }),
    kubewright: ledgerOf({ ...draft.record.kubewright, strays }),
  };
  const runner = new HookRunner(history.owner, hooks);
  const unserved = new Set(
    found.objects.filter((t) => t.obstacle?.code === "UNKNOWN_KIND").map((t) => kindKey(t.ref)),
  );
  const noteChange = (change: Change): void => {
    unserved.delete(kindKey(change.ref));
    call.record(change);
  };
  const failedRecord = (error: unknown): ReleaseRecord => {
    options.onFailure?.(failureOf(found));
    const manifest = hideUnserved(record.manifest ?? "", unserved);
    const description = describeFailure(call, draft, error);
    return withInfo({ ...runner.note(record), manifest }, { status: "failed", description });
  };

  return async () => {
    announce(call, found);
    const changes = await writeAhead(call, found.ownNamespace);
    const ready = packAhead(draft, hooks.length === 0 ? success : undefined);
    const marked = withContextMark(secret, options);
    const next = { history, record, secret: marked, failedRecord, confirm: options.checkPlan };
    const earlier = await lockNext({ ...call, record: noteChange }, next, async (run, lease) => {
      changes.unshift(...(await sendPatches(run, options)));
      const untrimmed = await trimHistory(run, history, options);
      await cancelDeletions(run, leaving);
      changes.push(...(await writeCrds(run, found)));
      // Hooks may have changed the objects, so those are read again.
      const now = (await runner.run(run, "pre")) ? await survey(run, draft, hooks, {}) : found;
      const targets = now.objects.filter(
        ({ ref }) => found.ownNamespace.length === 0 || !isOwnNamespace(ref, history.owner),
      );
      changes.push(...(await writeAndPrune(run, now, { dropped, undoing, targets })));
      await runner.run(run, "post");
      await lease.release(
        (await ready) ?? (await encodeRewrite(runner.note(success), draft.packer)),
      );
      return untrimmed;
    });
    if (!earlier) return undefined;
    await retire(call, history, earlier, options);
    return resultOf(draft, changes, runner.ran);
  };
}

async function packPending(
  draft: Draft,
  notes: Pick<Ledger, "strays" | "adopted">,
): Promise<{ record: ReleaseRecord; secret: KubeObject }> {
  const kubewright = ledgerOf({ ...draft.record.kubewright, ...notes });
  const record = { ...draft.record, apply_method: applyMethodFor(draft), kubewright };
  return { record, secret: await encodeRecord(record, draft.labels, draft.packer) };
}

/**
 * Tells Helm 4 how to write the next revision. A release that is written client-side stays so, as
 * it does under Helm 4, since its chart may hold what a server-side apply refuses.
 */
function applyMethodFor({ history, objects }: Draft): "ssa" | "csa" {
  if (objects.some(repeatsListKey)) return "csa";
  const latest = history.active.at(-1)?.record;
  return latest && latest.apply_method !== "ssa" ? "csa" : "ssa";
}

/**
 * Packs the last writes while the run waits for the server. A record with hooks cannot be packed
 * yet, since their outcomes go into it. It never rejects, since a failed run does not wait for it.
 */
async function packAhead(
  { history: { deployed }, packer }: Draft,
  record: ReleaseRecord | undefined,
): Promise<Rewrite | undefined> {
  await nextTurn();
  const [own] = await Promise.allSettled([
    record && encodeRewrite(record, packer),
    deployed?.superseded(),
  ]);
  return own.status === "fulfilled" ? own.value : undefined;
}

/** A dry run comes first, so that a release with no drift sees no write and no lock. */
async function checkRepair(call: Run, draft: Draft, options: DraftOptions): Promise<Write> {
  const { history } = draft;
  const found = await survey(call, draft, [], options);
  const dropped = findDropped(draft);
  const [previews, removals] = await Promise.all([
    previewAll(call, [...found.ownNamespace, ...found.crds, ...found.objects]),
    judgeDropped(call, found, { dropped }),
  ]);
  const { changes: planned, hasChanges } = toPlan(previews);

  const repair = async (run: Run): Promise<Change[]> => {
    await options.checkPlan?.(run);
    announce(run, found);
    const patched = await sendPatches(run, options);
    return [
      ...patched,
      ...(await writeCrds(run, found)),
      ...(await writeAndPrune(run, found, { dropped })),
    ];
  };
  const awaitUnchanged = async (): Promise<Change[]> => {
    announce(call, found);
    const unchanged = planned.map(({ ref }): Change => ({ action: "unchanged", ref }));
    const changes = [...(await describeExistingCrds(call, found)), ...unchanged];
    for (const change of changes) call.record(change);
    await awaitAll(call, found.objects);
    return changes;
  };
  const wasLocked = history.latest && isLocked(history.latest.secret);
  const hasPatches = (options.patches ?? []).length > 0;
  const needsLock = hasChanges || hasPatches || removals.some(willBeDeleted) || wasLocked;
  return async () => {
    const changes = await (needsLock ? lockLatest(call, history, repair) : awaitUnchanged());
    if (!changes) return undefined;
    await retire(call, history, history.entries.slice(0, -1), options);
    return resultOf(draft, changes, []);
  };
}

async function sendPatches(run: Run, { patches = [] }: DraftOptions): Promise<Change[]> {
  for (const patch of patches) await sendPatch(run, patch);
  return patches.flatMap(({ change }) => change ?? []);
}

function announce({ cluster }: Run, { ownNamespace, crds, existingCrds, objects }: Survey): void {
  const total = ownNamespace.length + crds.length + existingCrds.length + objects.length;
  cluster.emit({ type: "start", operation: "apply", total });
}

/** Writes what other objects depend on, and waits for it even if `waitForRollout` is off. */
async function writeAhead(run: Run, targets: readonly Target[]): Promise<Change[]> {
  const written = await writeAll(withSettings(run, { waitForRollout: true, waitFor: [] }), targets);
  return written.map(({ change }) => change);
}

async function writeCrds(run: Run, found: Survey): Promise<Change[]> {
  const existing = await describeExistingCrds(run, found);
  for (const change of existing) run.record(change);
  return [...existing, ...(await writeAhead(run, found.crds))];
}

function resultOf(
  { operation, record }: Draft,
  changes: readonly Change[],
  hooks: readonly HookRun[],
): Unreported<ReleaseResult> {
  const { version: revision, info } = record;
  const hasChanges = operation !== "none";
  return { operation, revision, changes, hasChanges, hooks, notes: info.notes ?? "" };
}

function describeSuccess({ operation, record }: Draft): string | undefined {
  if (operation === "rollback") return record.info.description;
  return operation === "install" ? "Install complete" : "Upgrade complete";
}
