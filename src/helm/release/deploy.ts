import { setImmediate as nextTurn } from "node:timers/promises";
import {
  awaitAll,
  isDoomed,
  isLocked,
  kindKey,
  type Member,
  previewAll,
  type Pruner,
  recallAll,
  repeatsListKey,
  type Run,
  type Target,
  toPlan,
  writeAll,
  writeMakingRoom,
} from "../../apply/internal.js";
import type { Change, KubeObject } from "../../core/internal.js";
import { adoptionsWith } from "./adoption.js";
import { maxHistoryOf, withSettings } from "./call.js";
import type { Draft } from "./draft.js";
import { describeFailure, type Failure, failureOf } from "./failure.js";
import type { Entry, History } from "./history.js";
import { HookRunner } from "./hook-runner.js";
import { type DueHook, dueHooks } from "./hooks.js";
import { type Adoption, ledgerOf } from "./ledger.js";
import { lockLatest, lockNext, unlockAfterFailure } from "./lock.js";
import type { InstallOptions, RevisionOptions } from "./options.js";
import { withContextMark } from "./owner.js";
import { except, findDropped, findLeaving, judgeDropped, prunerOf } from "./prune.js";
import {
  encodeRecord,
  encodeRewrite,
  type ReleaseRecord,
  type Rewrite,
  withInfo,
} from "./record.js";
import type { HookRun, ReleaseResult } from "./results.js";
import { describeStandingCrds, isHome, survey, type Survey, type SurveyOptions } from "./survey.js";
import { retire, trimHistory } from "./tidy.js";
import { hideUnserved } from "./unserved.js";

export interface DeployOptions
  extends RevisionOptions, SurveyOptions, Pick<InstallOptions, "beforeWrite"> {
  readonly undoing?: Failure;
  readonly onFailure?: (failure: Failure) => void;
}

type Outcome = Omit<ReleaseResult, "warnings">;

/** Brings the release to the draft. The result is undefined if another run came first. */
export function deploy(
  run: Run,
  history: History,
  draft: Draft,
  options: DeployOptions,
): Promise<Outcome | undefined> {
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
): Promise<Outcome | undefined> {
  const { owner } = history;
  const { undoing } = options;
  const maxHistory = maxHistoryOf(options);
  const hooks = options.skipHooks ? [] : dueHooks(draft.hooks, draft.operation);
  const dropped = findDropped(history, draft);
  const { found, record, secret } = await surveyAndPack(
    call,
    history,
    { draft, hooks, dropped },
    options,
  );
  const leaving = findLeaving(history, found.objects);
  await options.beforeWrite?.(call);

  announce(call, found);
  const changes = await writeAhead(call, found.home);
  // What undoing has to spare is left for the next install to prune.
  const strays = undoing && except(dropped, undoing.created);
  const success = {
    ...withInfo(record, { status: "deployed", description: describeSuccess(draft) }),
    kubewright: ledgerOf({ ...draft.record.kubewright, strays }),
  };
  const locking = lockNext(call, history, { record, secret: withContextMark(secret, options) });
  const ready = packAhead(history, hooks.length === 0 ? success : undefined);
  const lease = await locking;
  if (!lease) return undefined;
  const unserved = new Set(
    found.objects.filter((t) => t.obstacle?.code === "UNKNOWN_KIND").map((t) => kindKey(t.ref)),
  );
  const noteChange = (change: Change): void => {
    unserved.delete(kindKey(change.ref));
    call.record(change);
  };
  const run = { ...call, fence: lease.fence, record: noteChange };
  const runner = new HookRunner(run, lease, owner, hooks);
  let earlier: readonly Entry[];
  try {
    earlier = await trimHistory(run, history, maxHistory);
    await recallAll(run, leaving);
    changes.push(...(await writeCrds(run, found)));
    // A hook may take minutes, and is there to change things.
    const hasRun = await runner.run("pre");
    const now = hasRun ? await survey(run, history, { draft, hooks }, {}) : found;
    const objects = now.objects.filter(({ ref }) => found.home.length === 0 || !isHome(ref, owner));
    const pruner = prunerOf(run, lease, history, { dropped, found: now, undoing });
    changes.push(...(await writeAndPrune(run, objects, pruner)));
    await runner.run("post");
    await lease.release((await ready) ?? (await encodeRewrite(runner.note(success))));
  } catch (error) {
    const info = { status: "failed", description: describeFailure(call, draft, error) } as const;
    const manifest = hideUnserved(record.manifest ?? "", unserved);
    // If this fails too, the record stays pending and its lock expires, which the next run mends.
    await encodeRewrite(withInfo({ ...runner.note(record), manifest }, info))
      .then((rewrite) => lease.release(rewrite, { failed: true }))
      .catch(() => undefined);
    options.onFailure?.(failureOf(history, found));
    throw error;
  } finally {
    lease.abandon();
  }
  await retire(call, history, earlier, maxHistory);
  return resultOf(draft, changes, runner.ran);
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
function applyMethodFor({ standing }: History, { objects }: Draft): "ssa" | "csa" {
  if (objects.some(repeatsListKey)) return "csa";
  const latest = standing.at(-1)?.record;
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

/** A dry run comes first, so that a release which is as it should be sees no write and no lock. */
async function repair(
  call: Run,
  history: History,
  latest: Entry,
  draft: Draft,
  options: DeployOptions,
): Promise<Outcome | undefined> {
  const found = await survey(call, history, { draft, hooks: [] }, options);
  const dropped = findDropped(history, draft);
  const [previews, removals] = await Promise.all([
    previewAll(call, [...found.home, ...found.crds, ...found.objects]),
    judgeDropped(call, history, dropped, found),
  ]);
  const { changes: planned, hasChanges } = toPlan(previews);
  await options.beforeWrite?.(call);

  let changes: Change[];
  if (hasChanges || removals.some(isDoomed) || isLocked(latest.secret)) {
    const lease = await lockLatest(call, history, latest);
    if (!lease) return undefined;
    const run = { ...call, fence: lease.fence };
    try {
      announce(run, found);
      changes = await writeCrds(run, found);
      const pruner = prunerOf(run, lease, history, { dropped, found, undoing: undefined });
      changes.push(...(await writeAndPrune(run, found.objects, pruner)));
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
  await retire(call, history, history.entries.slice(0, -1), maxHistoryOf(options));
  return resultOf(draft, changes, []);
}

function announce({ cluster }: Run, { home, crds, standingCrds, objects }: Survey): void {
  const total = home.length + crds.length + standingCrds.length + objects.length;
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

/** For what the rest needs to be ready, whether or not the caller waits for a rollout. */
async function writeAhead(run: Run, targets: readonly Target[]): Promise<Change[]> {
  const written = await writeAll(withSettings(run, { waitForRollout: true, waitFor: [] }), targets);
  return written.map(({ change }) => change);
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
): Outcome {
  return { operation, revision: record.version, changes, hooks, notes: record.info.notes ?? "" };
}

function describeSuccess({ operation, record }: Draft): string | undefined {
  if (operation === "rollback") return record.info.description;
  return operation === "install" ? "Install complete" : "Upgrade complete";
}
