import { setImmediate as nextTurn } from "node:timers/promises";
import {
  awaitAll,
  cancelDeletions,
  isLocked,
  kindKey,
  type Member,
  previewAll,
  type Pruner,
  repeatsListKey,
  type Run,
  type Target,
  toPlan,
  type Unreported,
  willBeDeleted,
  writeAll,
  writeMakingRoom,
} from "../../../apply/internal.js";
import type { Change, KubeObject } from "../../../core/internal.js";
import { withSettings } from "../call.js";
import type { Draft } from "../draft/draft.js";
import type { Entry, History } from "../history/history.js";
import { lockLatest, lockNext } from "../history/lock.js";
import { hideUnserved } from "../history/manifest.js";
import { withContextMark } from "../history/owner.js";
import {
  type Adoption,
  encodeRecord,
  encodeRewrite,
  ledgerOf,
  type ReleaseRecord,
  type Rewrite,
  withInfo,
} from "../history/record.js";
import { DEFAULT_MAX_HISTORY, retire, trimHistory } from "../history/trim.js";
import { type DueHook, dueHooks } from "../hooks/hooks.js";
import { HookRunner } from "../hooks/runner.js";
import type { RevisionOptions } from "../options.js";
import type { HookRun, ReleaseResult } from "../results.js";
import { except, findDropped, findLeaving, judgeDropped, prunerOf } from "./prune.js";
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
  /** Hears how to undo the revision, if it is recorded and then fails. */
  readonly onFailure?: (failure: Failure) => void;
}

type Outcome = Unreported<ReleaseResult>;

/** Brings the release to a checked draft. The result is undefined if another run came first. */
type Write = () => Promise<Outcome | undefined>;

/** Makes every check that needs no write, and gives the function that writes the draft. */
export function checkDraft(
  run: Run,
  history: History,
  draft: Draft,
  options: DraftOptions,
): Promise<Write> {
  const { latest } = history;
  const needed = neededFor(history, options);
  return draft.operation === "none" && latest
    ? checkRepair(run, history, latest, draft, needed)
    : checkRevision(run, history, draft, needed);
}

/** A namespace that holds records exists, and reading it needs rights that helm does not. */
export function neededFor<T extends SurveyOptions>({ latest }: History, options: T): T {
  return latest ? { ...options, createNamespace: false } : options;
}

/** A new revision that has passed its checks. */
interface CheckedRevision {
  readonly draft: Draft;
  readonly hooks: readonly DueHook[];
  readonly dropped: readonly Member[];
  readonly leaving: readonly Target[];
  readonly found: Survey;
  readonly record: ReleaseRecord;
  readonly secret: KubeObject;
}

async function checkRevision(
  run: Run,
  history: History,
  draft: Draft,
  options: DraftOptions,
): Promise<Write> {
  const hooks = options.skipHooks ? [] : dueHooks(draft.hooks, draft.operation);
  const work = { draft, hooks, dropped: findDropped(history, draft) };
  const surveyed = await surveyAndPack(run, history, work, options);
  const leaving = findLeaving(history, surveyed.found.objects);
  return () => writeRevision(run, history, { ...work, ...surveyed, leaving }, options);
}

async function writeRevision(
  call: Run,
  history: History,
  { draft, hooks, dropped, leaving, found, record, secret }: CheckedRevision,
  options: DraftOptions,
): Promise<Outcome | undefined> {
  const { owner } = history;
  const { undoing } = options;
  const maxHistory = maxHistoryOf(options);
  announce(call, found);
  const changes = await writeAhead(call, found.ownNamespace);
  // What an undo must not delete is left for the next install to prune.
  const strays = undoing && except(dropped, undoing.created);
  const success = {
    ...withInfo(record, { status: "deployed", description: describeSuccess(draft) }),
    kubewright: ledgerOf({ ...draft.record.kubewright, strays }),
  };
  const ready = packAhead(history, hooks.length === 0 ? success : undefined);
  const unserved = new Set(
    found.objects.filter((t) => t.obstacle?.code === "UNKNOWN_KIND").map((t) => kindKey(t.ref)),
  );
  const noteChange: Run["record"] = (change) => {
    unserved.delete(kindKey(change.ref));
    call.record(change);
  };
  const runner = new HookRunner(owner, hooks);
  const failedRecord = (error: unknown): ReleaseRecord => {
    options.onFailure?.(failureOf(history, found));
    const manifest = hideUnserved(record.manifest ?? "", unserved);
    const description = describeFailure(call, draft, error);
    return withInfo({ ...runner.note(record), manifest }, { status: "failed", description });
  };
  const next = { record, secret: withContextMark(secret, options), failedRecord };
  const earlier = await lockNext(
    { ...call, record: noteChange },
    history,
    next,
    async (run, lease) => {
      const untrimmed = await trimHistory(run, history, maxHistory);
      await cancelDeletions(run, leaving);
      changes.push(...(await writeCrds(run, found)));
      // Hooks may have changed the objects, so those are read again.
      const hasRun = await runner.run(run, "pre");
      const now = hasRun ? await survey(run, history, { draft, hooks }, {}) : found;
      const objects = now.objects.filter(
        ({ ref }) => found.ownNamespace.length === 0 || !isOwnNamespace(ref, owner),
      );
      const pruner = prunerOf(run, history, { dropped, found: now, undoing });
      changes.push(...(await writeAndPrune(run, objects, pruner)));
      await runner.run(run, "post");
      await lease.release((await ready) ?? (await encodeRewrite(runner.note(success))));
      return untrimmed;
    },
  );
  if (!earlier) return undefined;
  await retire(call, history, earlier, maxHistory);
  return resultOf(draft, changes, runner.ran);
}

function maxHistoryOf({ maxHistory = DEFAULT_MAX_HISTORY }: RevisionOptions): number {
  return maxHistory || Infinity;
}

/** Packs the pending record while the cluster answers, and again only if objects are adopted. */
async function surveyAndPack(
  run: Run,
  history: History,
  work: { draft: Draft; hooks: readonly DueHook[]; dropped: readonly Member[] },
  options: SurveyOptions,
): Promise<{ found: Survey; record: ReleaseRecord; secret: KubeObject }> {
  const { draft, dropped: strays } = work;
  const pack = async (
    adopted: readonly Adoption[],
  ): Promise<{ record: ReleaseRecord; secret: KubeObject }> => {
    const record = {
      ...draft.record,
      apply_method: applyMethodFor(history, draft),
      kubewright: ledgerOf({ ...draft.record.kubewright, strays, adopted }),
    };
    return { record, secret: await encodeRecord(record, draft.labels) };
  };
  const [found, packed] = await Promise.all([survey(run, history, work, options), pack([])]);
  const adopted = adoptionsWith(run, history, found.objects);
  return { found, ...(adopted.length > 0 ? await pack(adopted) : packed) };
}

/**
 * Tells Helm 4 how to write the next revision. A release that is written client-side stays so, as
 * it does under Helm 4, since its chart may hold what a server-side apply refuses.
 */
function applyMethodFor({ active }: History, { objects }: Draft): "ssa" | "csa" {
  if (objects.some(repeatsListKey)) return "csa";
  const latest = active.at(-1)?.record;
  return latest && latest.apply_method !== "ssa" ? "csa" : "ssa";
}

/**
 * Packs the last writes while the run waits for the server. Hooks add to a record, so one that has
 * them cannot be given. It never rejects, since a run that fails does not wait for it.
 */
async function packAhead(
  { deployed }: History,
  record: ReleaseRecord | undefined,
): Promise<Rewrite | undefined> {
  await nextTurn();
  const [own] = await Promise.allSettled([record && encodeRewrite(record), deployed?.superseded()]);
  return own.status === "fulfilled" ? own.value : undefined;
}

/** A dry run comes first, so that a release with no drift sees no write and no lock. */
async function checkRepair(
  call: Run,
  history: History,
  latest: Entry,
  draft: Draft,
  options: DraftOptions,
): Promise<Write> {
  const found = await survey(call, history, { draft, hooks: [] }, options);
  const dropped = findDropped(history, draft);
  const [previews, removals] = await Promise.all([
    previewAll(call, [...found.ownNamespace, ...found.crds, ...found.objects]),
    judgeDropped(call, history, dropped, found),
  ]);
  const { changes: planned, hasChanges } = toPlan(previews);

  const repair = async (run: Run): Promise<Change[]> => {
    announce(run, found);
    const crds = await writeCrds(run, found);
    const pruner = prunerOf(run, history, { dropped, found, undoing: undefined });
    return [...crds, ...(await writeAndPrune(run, found.objects, pruner))];
  };
  const awaitUnchanged = async (): Promise<Change[]> => {
    announce(call, found);
    const unchanged = planned.map(({ ref }): Change => ({ action: "unchanged", ref }));
    const changes = [...(await describeExistingCrds(call, found)), ...unchanged];
    for (const change of changes) call.record(change);
    await awaitAll(call, found.objects);
    return changes;
  };
  const needsLock = hasChanges || removals.some(willBeDeleted) || isLocked(latest.secret);
  return async () => {
    const changes = await (needsLock
      ? lockLatest(call, history, latest, repair)
      : awaitUnchanged());
    if (!changes) return undefined;
    await retire(call, history, history.entries.slice(0, -1), maxHistoryOf(options));
    return resultOf(draft, changes, []);
  };
}

function announce({ cluster }: Run, { ownNamespace, crds, existingCrds, objects }: Survey): void {
  const total = ownNamespace.length + crds.length + existingCrds.length + objects.length;
  cluster.emit({ type: "start", operation: "apply", total });
}

async function writeAndPrune(
  run: Run,
  targets: readonly Target[],
  pruner: Pruner,
): Promise<Change[]> {
  const { written, pruned } = await writeMakingRoom(run, targets, pruner);
  const rest = await pruner.remove(await pruner.judge(pruner.members));
  return [...written.map(({ change }) => change), ...pruned, ...rest];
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
): Outcome {
  const { version: revision, info } = record;
  const hasChanges = operation !== "none";
  return { operation, revision, changes, hasChanges, hooks, notes: info.notes ?? "" };
}

function describeSuccess({ operation, record }: Draft): string | undefined {
  if (operation === "rollback") return record.info.description;
  return operation === "install" ? "Install complete" : "Upgrade complete";
}
