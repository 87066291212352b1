import { setImmediate as nextTurn } from "node:timers/promises";
import type { Survivor } from "../../apply/delete/judge.js";
import { recallAll } from "../../apply/delete/recall.js";
import { isLocked } from "../../apply/lease.js";
import { ownerOf, sameOwner } from "../../apply/ownership.js";
import { previewAll, toPlan } from "../../apply/plan/preview.js";
import type { Target } from "../../apply/prepare/target.js";
import type { Run } from "../../apply/run.js";
import { awaitAll, writeAll } from "../../apply/write/write-all.js";
import type { Change } from "../../core/change.js";
import { messageOf } from "../../core/error.js";
import { clip } from "../../core/text.js";
import { maxHistoryOf, withSettings } from "./call.js";
import type { Draft } from "./draft.js";
import type { Entry, History } from "./history.js";
import { HookRunner } from "./hook-runner.js";
import { dueHooks } from "./hooks.js";
import { lockLatest, lockNext, removeUnder, unlockAfterFailure } from "./lock.js";
import type { InstallOptions, RevisionOptions } from "./options.js";
import { findDropped, findLeaving, judgeDropped } from "./prune.js";
import {
  encodeRecord,
  encodeRewrite,
  type RecordInfo,
  type ReleaseRecord,
  type Rewrite,
  withInfo,
} from "./record.js";
import type { HookRun, ReleaseResult } from "./results.js";
import { describeStandingCrds, isHome, type Survey, survey, type SurveyOptions } from "./survey.js";
import { lastGoodNumber, retireBefore, trimAfterFailure } from "./tidy.js";

/** What it takes to undo a revision that has failed. */
export interface Failure {
  readonly revision: number;
  /** Undefined if no revision has been deployed. */
  readonly wayBack: number | undefined;
  /** Whether the release had no objects before, so that an uninstall undoes this run alone. */
  readonly isFirstAttempt: boolean;
  /** Objects that were there before, which undoing must not delete. */
  readonly adopted: readonly Survivor[];
}

export interface DeployOptions
  extends RevisionOptions, SurveyOptions, Pick<InstallOptions, "beforeWrite"> {
  readonly spared?: readonly Survivor[];
  readonly onFailure?: (failure: Failure) => void;
}

const LONGEST_REASON = 500;

/** Brings the release to the draft. The result is undefined if another run came first. */
export function deploy(
  run: Run,
  history: History,
  draft: Draft,
  options: DeployOptions,
): Promise<ReleaseResult | undefined> {
  const { latest } = history;
  const needed = neededFor(history, options);
  return draft.operation === "none" && latest
    ? repair(run, history, latest, draft, needed)
    : makeRevision(run, history, draft, needed);
}

/** A namespace that holds records exists, and asking would take rights that helm does not need. */
export function neededFor<T extends SurveyOptions>({ latest }: History, options: T): T {
  return latest ? { ...options, createNamespace: false } : options;
}

async function makeRevision(
  call: Run,
  history: History,
  draft: Draft,
  options: DeployOptions,
): Promise<ReleaseResult | undefined> {
  const { owner } = history;
  const { record } = draft;
  const maxHistory = maxHistoryOf(options);
  const hooks = options.skipHooks ? [] : dueHooks(draft.hooks, draft.operation);
  const [found, secret] = await Promise.all([
    survey(call, owner, { draft, hooks }, options),
    encodeRecord(record, draft.labels),
  ]);
  const dropped = findDropped(history, draft);
  const leaving = findLeaving(history, found.objects);
  await options.beforeWrite?.(call);

  announce(call, found);
  const changes = await writeAhead(call, found.home);
  const success = { status: "deployed", description: describeSuccess(draft) } as const;
  const locking = lockNext(call, history, secret);
  const ready = packAhead(history, hooks.length === 0 ? withInfo(record, success) : undefined);
  const lease = await locking;
  if (!lease) return undefined;
  const run = { ...call, fence: lease.fence };
  const runner = new HookRunner(run, lease, owner, hooks);
  const conclude = async (info: RecordInfo, rewrite?: Rewrite): Promise<void> =>
    lease.release(rewrite ?? (await encodeRewrite(withInfo(runner.note(record), info))), {
      failed: info.status === "failed",
    });
  try {
    await recallAll(run, leaving);
    changes.push(...(await writeCrds(run, found)));
    // A hook may take minutes, and is there to change things.
    const now = (await runner.run("pre")) ? await survey(run, owner, { draft, hooks }, {}) : found;
    const objects = now.objects.filter(({ ref }) => found.home.length === 0 || !isHome(ref, owner));
    changes.push(...(await write(run, objects)));
    const removals = await judgeDropped(run, history, dropped, now, options.spared);
    changes.push(...(await removeUnder(lease, run, removals)));
    await runner.run("post");
    await conclude(success, await ready);
  } catch (error) {
    // If this fails too, the record stays pending and its lock expires, which the next run mends.
    await conclude({ status: "failed", description: describeFailure(draft, error) })
      .then(() => trimAfterFailure(call, history, dropped, maxHistory))
      .catch(() => undefined);
    options.onFailure?.(failureOf(call, history, found));
    throw error;
  } finally {
    lease.abandon();
  }
  await retireBefore(call, history, record.version, maxHistory);
  return resultOf(draft, changes, runner.ran);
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

/** A dry run comes first, so that a release which is as it should be sees no write and no lock. */
async function repair(
  call: Run,
  history: History,
  latest: Entry,
  draft: Draft,
  options: DeployOptions,
): Promise<ReleaseResult | undefined> {
  const found = await survey(call, history.owner, { draft, hooks: [] }, options);
  const { changes: planned, hasChanges } = toPlan(
    await previewAll(call, [...found.home, ...found.crds, ...found.objects]),
  );
  await options.beforeWrite?.(call);

  let changes: Change[];
  if (hasChanges || isLocked(latest.secret)) {
    const lease = await lockLatest(call, history, latest);
    if (!lease) return undefined;
    const run = { ...call, fence: lease.fence };
    try {
      announce(run, found);
      changes = [...(await writeCrds(run, found)), ...(await write(run, found.objects))];
    } catch (error) {
      await unlockAfterFailure(lease);
      throw error;
    }
    await lease.release();
  } else {
    announce(call, found);
    const unchanged = planned.map(({ ref }): Change => ({ action: "unchanged", ref }));
    changes = [...(await describeStandingCrds(call, found)), ...unchanged];
    changes.forEach(call.record);
    await awaitAll(call, found.objects);
  }
  await retireBefore(call, history, latest.number, maxHistoryOf(options));
  return resultOf(draft, changes, []);
}

function announce({ cluster }: Run, { home, crds, standingCrds, objects }: Survey): void {
  const total = home.length + crds.length + standingCrds.length + objects.length;
  cluster.emit({ type: "start", operation: "apply", total });
}

async function write(run: Run, targets: readonly Target[]): Promise<Change[]> {
  return (await writeAll(run, targets)).map(({ change }) => change);
}

/** For what the rest needs to be ready, whether or not the caller waits for a rollout. */
function writeAhead(run: Run, targets: readonly Target[]): Promise<Change[]> {
  return write(withSettings(run, { waitForRollout: true, waitFor: [] }), targets);
}

async function writeCrds(run: Run, found: Survey): Promise<Change[]> {
  const standing = await describeStandingCrds(run, found);
  standing.forEach(run.record);
  return [...standing, ...(await writeAhead(run, found.crds))];
}

function resultOf(
  { operation, record }: Draft,
  changes: readonly Change[],
  hooks: readonly HookRun[],
): ReleaseResult {
  return { operation, revision: record.version, changes, hooks, notes: record.info.notes ?? "" };
}

function failureOf({ settings }: Run, history: History, { objects }: Survey): Failure {
  const adopted = objects.filter(
    ({ live }) => live && !sameOwner(ownerOf(live, settings.fieldManager), history.owner),
  );
  return {
    revision: history.nextNumber,
    wayBack: history.isInstalled ? lastGoodNumber(history) : undefined,
    isFirstAttempt: history.standing.length === 0,
    adopted: adopted.map(({ ref }) => ({ ref })),
  };
}

function describeSuccess({ operation, record }: Draft): string | undefined {
  if (operation === "rollback") return record.info.description;
  return operation === "install" ? "Install complete" : "Upgrade complete";
}

/** On one line, for the table that `helm history` prints. */
function describeFailure({ operation }: Draft, error: unknown): string {
  return `The ${operation} failed: ${clip(messageOf(error).replace(/\s+/g, " "), LONGEST_REASON)}`;
}
