import {
  lacksCluster,
  planRemovals,
  prepareOffline,
  type Preview,
  previewAll,
  previewOffline,
  type Run,
  toPlan,
  type Unreported,
} from "../../../apply/internal.js";
import { asHelm } from "../call.js";
import {
  type DeployOptions,
  type Draft,
  draftRevision,
  type Proposal,
  type Propose,
} from "../draft/draft.js";
import { History, learnStored } from "../history/history.js";
import { refusePending } from "../history/lock.js";
import { plannedOwner } from "../history/owner.js";
import { encodeRecord } from "../history/record.js";
import { describeHooks } from "../hooks/changes.js";
import { type DueHook, dueHooks, plannedSuffix } from "../hooks/hooks.js";
import type { HookRun, ReleasePlan } from "../results.js";
import { findDropped, judgeDropped } from "../write/prune.js";
import {
  describeExistingCrds,
  submissionsOf,
  survey,
  type SurveyOptions,
} from "../write/survey.js";
import { neededFor } from "../write/write.js";

interface Work {
  readonly draft: Draft;
  readonly hooks: readonly DueHook[];
}

interface Outlook {
  readonly previews: readonly Preview[];
  readonly hooks: readonly HookRun[];
}

/** Says what `deployRelease` would do with the same arguments. */
export async function planRelease<P extends Proposal>(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose<P>>,
): Promise<{ plan: Unreported<ReleasePlan>; proposal: P }> {
  const read = async (): Promise<[History, boolean]> => {
    const owner = await plannedOwner(call, given);
    if (await lacksCluster(call)) return [History.empty(call.cluster, owner), false];
    return [await History.readLasting(call.cluster, owner, call.signal), true];
  };
  const [[history, isLive], propose] = await Promise.all([read(), next]);
  learnStored(call, history);
  const proposal = await propose(history);
  const options = { ...given, ...proposal.options };
  if (!options.recoverPending) refusePending(history);
  return asHelm(call, history.owner, options, async (run) => {
    const cluster = isLive ? run.cluster : undefined;
    const draft = await draftRevision(run, history, proposal, { ...options, cluster });
    const patches = (await proposal.review?.(run, draft.objects)) ?? [];
    const { operation, record, labels } = draft;
    const due = options.skipHooks ? [] : dueHooks(draft.hooks, operation, plannedSuffix);
    const look = isLive ? lookAtCluster : lookOffline;
    const [{ previews, hooks }] = await Promise.all([
      look(run, history, { draft, hooks: due }, neededFor(history, options)),
      // A record that is too large fails the plan, as it would the install.
      operation === "none" ? undefined : encodeRecord(record, labels),
    ]);
    const patched = patches.flatMap(({ change }) => (change ? { change } : []));
    const objects = toPlan([...patched, ...previews]);
    const hasChanges = objects.hasChanges || operation !== "none";
    const hookChanges = describeHooks(run, history, draft.hooks, due, hooks);
    const revision = record.version;
    return { plan: { ...objects, hasChanges, operation, revision, hooks, hookChanges }, proposal };
  });
}

async function lookAtCluster(
  run: Run,
  history: History,
  work: Work,
  options: SurveyOptions,
): Promise<Outlook> {
  const found = await survey(run, history, work, options);
  const [previews, existing, removals] = await Promise.all([
    previewAll(run, [...found.ownNamespace, ...found.crds, ...found.objects]),
    describeExistingCrds(run, found),
    judgeDropped(run, history, findDropped(history, work.draft), found),
  ]);
  const all = [
    ...previews.toSpliced(found.ownNamespace.length, 0, ...existing.map((change) => ({ change }))),
    ...(await planRemovals(run, removals)).map((change) => ({ change })),
  ];
  return { previews: all, hooks: found.hooks };
}

function lookOffline(
  { settings }: Run,
  history: History,
  { draft, hooks }: Work,
  options: SurveyOptions,
): Outlook {
  const runsOf = ({ event, objects }: DueHook): HookRun[] => {
    const submissions = objects.map((manifest) => ({ manifest, owner: undefined }));
    return prepareOffline(settings, submissions).map(({ ref }) => ({ event, ref }));
  };
  return {
    previews: previewOffline(settings, submissionsOf(draft, history, options)),
    hooks: hooks.flatMap(runsOf),
  };
}
