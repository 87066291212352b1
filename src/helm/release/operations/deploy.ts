import {
  formatOwner,
  isLocked,
  lacksCluster,
  planRemovals,
  prepareOffline,
  type Preview,
  previewAll,
  previewOffline,
  type ReadAhead,
  type Run,
  startReading,
  toPlan,
  type Unreported,
  withNewDeadline,
} from "../../../apply/internal.js";
import { giveWay, KubewrightError } from "../../../core/internal.js";
import { asHelm, STOPS } from "../call.js";
import { type DeployOptions, type Draft, type NextRevision, type Propose } from "../draft/draft.js";
import { History, learnStored, plannedOwner, releaseOwner } from "../history/history.js";
import { onceUnlocked, refusePending } from "../history/lock.js";
import { encodeRecord } from "../history/record.js";
import { describeHooks, type DueHook, dueHooks, plannedSuffix } from "../hooks/hooks.js";
import type { HookRun, ReleasePlan, ReleaseResult } from "../results.js";
import { findDropped, judgeDropped } from "../write/prune.js";
import {
  describeExistingCrds,
  submissionsOf,
  survey,
  type SurveyOptions,
} from "../write/survey.js";
import type { Failure } from "../write/undo.js";
import { checkDraft } from "../write/write.js";
import { declareDeployment } from "./declare.js";
import { rollback } from "./rollback.js";
import { uninstall } from "./uninstall.js";

/**
 * Installs or upgrades a release, for Helm and for Cilium. An attempt proposes, renders and checks
 * with no lock, and `write` then takes it. If the history has changed by then, the attempt starts
 * again. `proposing` is a promise, so that the chart can load while the history is read.
 * `earlier` is the step's last draft, if a stack has outlined it.
 */
export async function deployRelease(
  call: Run,
  given: DeployOptions,
  proposing: Promise<Propose>,
  earlier: Draft | undefined,
): Promise<Unreported<ReleaseResult>> {
  const { cluster, signal } = call;
  const [first, propose, ahead] = await Promise.all([
    releaseOwner(call, given).then((owner) =>
      History.readLasting(cluster, owner, signal, earlier?.history),
    ),
    proposing,
    earlier && readBesideHistory(call, earlier),
  ]);
  return onceUnlocked(call, first, async (history) => {
    if (!given.recoverPending) refusePending(history);
    const next = await propose(history);
    const { draft, patches } = next;
    const options = { ...given, ...next.options };
    const checkPlan = async (run: Run): Promise<void> =>
      call.approval?.check(run, (checking) => previewRevision(checking, given, next, false));
    await checkPlan(call);
    // The drafter gives the same objects only if no record has changed, and no answer to the chart.
    const readAhead = history === first && draft.objects === earlier?.objects ? ahead : undefined;
    let failure: Failure | undefined;
    const onFailure = (found: Failure): void => void (failure = found);
    try {
      return await asHelm(call, history.owner, options, async (run) => {
        const write = await checkDraft(run, draft, {
          ...options,
          onFailure,
          patches,
          checkPlan,
          readAhead,
        });
        return write();
      });
    } catch (error) {
      const hasFailed = error instanceof KubewrightError && !STOPS.includes(error.code);
      if (!options.rollbackOnFailure || !failure || !hasFailed) throw error;
      throw error.amend({
        message: `${error.message}\n${await undo({ ...call, approval: undefined }, options, failure)}`,
      });
    }
  });
}

/**
 * Saves a round trip if the draft still stands. Behind a lock the step would wait, and the objects
 * must be read after that.
 */
async function readBesideHistory(
  run: Run,
  { history: { latest, owner }, crds, objects }: Draft,
): Promise<ReadAhead | undefined> {
  if (latest && isLocked(latest.secret)) return undefined;
  return startReading(run, [...crds, ...objects], owner.namespace);
}

/** Undoes a failed revision, and says how that went. The run's deadline may be what failed it. */
async function undo(call: Run, options: DeployOptions, failure: Failure): Promise<string> {
  const { owner, rollbackTarget: revision } = failure;
  const release = `The ${formatOwner(owner)}`;
  if (revision === undefined && !failure.isFirstAttempt) {
    return `${release} has no good revision to return to. It was not uninstalled, since an earlier attempt may be in use.`;
  }
  const outcome = revision === undefined ? "uninstalled" : `rolled back to revision ${revision}`;
  try {
    await withNewDeadline<unknown>(call, { ...options, signal: call.callerSignal }, (run) =>
      revision === undefined
        ? uninstall(run, options, failure)
        : // The caller's own waits are for the revision that failed.
          rollback(run, { ...options, revision, waitFor: [] }, failure),
    );
    return `${release} was ${outcome}.`;
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    return `${release} could not be ${outcome}: ${error.message}`;
  }
}

/** The next revision, from the history as it is now, or from none if there is no cluster. */
export async function proposeForPlan(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose>,
  earlier: Draft | undefined,
): Promise<NextRevision & { isOffline: boolean }> {
  const read = async (): Promise<[History, boolean]> => {
    const owner = await plannedOwner(call, given);
    if (await lacksCluster(call)) return [History.empty(call.cluster, owner), true];
    return [await History.readLasting(call.cluster, owner, call.signal, earlier?.history), false];
  };
  const [[history, isOffline], propose] = await Promise.all([read(), next]);
  learnStored(call, history);
  if (!given.recoverPending) refusePending(history);
  return { ...(await propose(history, isOffline)), isOffline };
}

/** Says what `deployRelease` would do with the same arguments. */
export async function planRelease(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose>,
  earlier: Draft | undefined,
): Promise<Unreported<ReleasePlan>> {
  const { isOffline, ...revision } = await proposeForPlan(call, given, next, earlier);
  return previewRevision(call, given, revision, isOffline);
}

async function previewRevision(
  call: Run,
  given: DeployOptions,
  { draft, patches = [], options: overrides }: NextRevision,
  isOffline: boolean,
): Promise<Unreported<ReleasePlan>> {
  const { history } = draft;
  await declareDeployment(call, draft, given);
  await giveWay(call.signal);
  const options = { ...given, ...overrides };
  return asHelm(call, history.owner, options, async (run) => {
    const { operation, record, labels, packer } = draft;
    const due = options.skipHooks ? [] : dueHooks(draft.hooks, operation, plannedSuffix);
    const [{ previews, hooks }] = await Promise.all([
      (isOffline ? previewWithoutCluster : previewOnCluster)(run, draft, due, options),
      // A record that is too large fails the plan, as it would the install.
      operation === "none" ? undefined : encodeRecord(record, labels, packer),
    ]);
    const patched = patches.flatMap(({ change }) => (change ? { change } : []));
    const objects = toPlan([...patched, ...previews]);
    const hasChanges = objects.hasChanges || operation !== "none";
    const hookChanges = describeHooks(run, history, draft.hooks, due, hooks);
    const revision = record.version;
    return { ...objects, hasChanges, operation, revision, hooks, hookChanges };
  });
}

interface DraftPreview {
  readonly previews: readonly Preview[];
  readonly hooks: readonly HookRun[];
}

async function previewOnCluster(
  run: Run,
  draft: Draft,
  hooks: DueHook[],
  options: SurveyOptions,
): Promise<DraftPreview> {
  const found = await survey(run, draft, hooks, options);
  const [previews, existing, removals] = await Promise.all([
    previewAll(run, [...found.ownNamespace, ...found.crds, ...found.objects]),
    describeExistingCrds(run, found),
    judgeDropped(run, found, { dropped: findDropped(draft) }),
  ]);
  const all = [
    ...previews.toSpliced(found.ownNamespace.length, 0, ...existing.map((change) => ({ change }))),
    ...(await planRemovals(run, removals)).map((change) => ({ change })),
  ];
  return { previews: all, hooks: found.hooks };
}

async function previewWithoutCluster(
  run: Run,
  draft: Draft,
  hooks: DueHook[],
  options: SurveyOptions,
): Promise<DraftPreview> {
  const runsOf = ({ event, objects }: DueHook): HookRun[] => {
    const submissions = objects.map((manifest) => ({ manifest, owner: undefined }));
    return prepareOffline(run, submissions).map(({ ref }) => ({ event, ref }));
  };
  const previews = await previewOffline(run, submissionsOf(run, draft, options));
  return { previews, hooks: hooks.flatMap(runsOf) };
}
