import {
  lacksCluster,
  planRemovals,
  prepareOffline,
  type Preview,
  previewAll,
  previewOffline,
  type Run,
  toPlan,
} from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { maxHistoryOf, withRelease } from "./call.js";
import { neededFor } from "./deploy.js";
import { type Draft, draftInstall, readInputs } from "./draft.js";
import { History } from "./history.js";
import { describeHooks } from "./hook-changes.js";
import { type DueHook, dueHooks, plannedSuffix } from "./hooks.js";
import { refusePending } from "./lock.js";
import type { ReleasePlanOptions } from "./options.js";
import { findDropped, judgeDropped } from "./prune.js";
import { encodeRecord } from "./record.js";
import type { HookRun, ReleasePlan } from "./results.js";
import { learnStored } from "./secrets.js";
import { describeStandingCrds, submissionsOf, survey, type SurveyOptions } from "./survey.js";

interface Work {
  readonly draft: Draft;
  readonly hooks: readonly DueHook[];
}

interface Outlook {
  readonly previews: readonly Preview[];
  readonly hooks: readonly HookRun[];
}

export function plan(cluster: Cluster, options: ReleasePlanOptions): Promise<ReleasePlan> {
  return withRelease(cluster, options, async (run, owner) => {
    maxHistoryOf(options);
    const read = async (): Promise<History | undefined> => {
      if (await lacksCluster(run)) return undefined;
      return options.basis ?? History.readLasting(cluster, owner, run.signal);
    };
    const [found, inputs] = await Promise.all([read(), readInputs(run, options)]);
    const history = found ?? History.empty(cluster, owner);
    learnStored(run, history);
    if (!options.recoverPending) refusePending(history);
    const live = found && cluster;
    const draft = await draftInstall(run, history, inputs, { ...options, cluster: live });
    const { operation, record, labels } = draft;
    const due = options.skipHooks ? [] : dueHooks(draft.hooks, operation, plannedSuffix);
    const look = live ? lookAtCluster : lookOffline;
    const [{ previews, hooks }] = await Promise.all([
      look(run, history, { draft, hooks: due }, neededFor(history, options)),
      // A record that is too large fails the plan, as it would the install.
      operation === "none" ? undefined : encodeRecord(record, labels),
    ]);
    const objects = toPlan(previews);
    const hasChanges = objects.hasChanges || operation !== "none";
    const hookChanges = describeHooks(run, history, draft.hooks, due, hooks);
    const revision = record.version;
    return run.report({ ...objects, hasChanges, operation, revision, hooks, hookChanges });
  });
}

async function lookAtCluster(
  run: Run,
  history: History,
  work: Work,
  options: SurveyOptions,
): Promise<Outlook> {
  const found = await survey(run, history, work, options);
  const [previews, standing, removals] = await Promise.all([
    previewAll(run, [...found.home, ...found.crds, ...found.objects]),
    describeStandingCrds(run, found),
    judgeDropped(run, history, findDropped(history, work.draft), found),
  ]);
  const all = [
    ...previews.toSpliced(found.home.length, 0, ...standing.map((change) => ({ change }))),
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
