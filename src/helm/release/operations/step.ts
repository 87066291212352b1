import { type Run, type Step, type Unreported, withStep } from "../../../apply/internal.js";
import type { CallResult } from "../../../core/internal.js";
import { readChart } from "../../chart/load.js";
import { readValues } from "../../values/supplied.js";
import {
  chooseValues,
  draftRevision,
  type Proposal,
  type Propose,
  warnOnce,
} from "../draft/draft.js";
import { History, releaseOwner } from "../history/history.js";
import type {
  GetReleaseOptions,
  InstallOptions,
  ReleasePlanOptions,
  ReleaseRef,
  UninstallOptions,
} from "../options.js";
import type {
  Release,
  ReleasePlan,
  ReleaseResult,
  UninstallPlan,
  UninstallResult,
} from "../results.js";
import { deployRelease, planRelease } from "./deploy.js";
import { planUninstall, uninstall } from "./uninstall.js";

/** A Helm release. */
export function releaseStep(
  options: ReleasePlanOptions,
): Step<ReleaseResult, ReleasePlan, UninstallResult> {
  const next = (run: Run): Promise<Propose> => readInputs(run, options);
  return {
    ...releaseRemoval(options),
    plan: (call) => withRelease(call, options, (run) => planRelease(run, options, next(run))),
    apply: (call) => withRelease(call, options, (run) => deployRelease(run, options, next(run))),
  };
}

/** The half of a step that removes a release, and so needs no chart. */
export interface RemovalStep {
  planDestroy(run: Run): Promise<UninstallPlan>;
  destroy(run: Run): Promise<UninstallResult>;
}

export function releaseRemoval(options: UninstallOptions): RemovalStep {
  return {
    planDestroy: (call) => withRelease(call, options, (run) => planUninstall(run, options)),
    destroy: (call) => withRelease(call, options, (run) => uninstall(run, options)),
  };
}

/** Runs `task` as one step of a call, whose events name the release, and reports its result. */
export function withRelease<T extends Unreported<CallResult>>(
  call: Run,
  options: ReleaseRef,
  task: (run: Run) => Promise<T>,
  type: "release" | "cilium" = "release",
): Promise<T & CallResult> {
  const subject = { type, name: options.name, namespace: options.namespace };
  return withStep(call, { options, subject }, async (run) => run.report(await task(run)));
}

/** Undefined if there is no such release or revision. */
export async function readRelease(
  run: Pick<Run, "cluster" | "signal">,
  options: GetReleaseOptions,
): Promise<Release | undefined> {
  const history = await History.read(run.cluster, await releaseOwner(run, options), run.signal);
  const { revision = history.latest?.number } = options;
  return (await history.load(revision, run.signal))?.release();
}

async function readInputs(run: Run, options: InstallOptions): Promise<Propose> {
  const { cluster, signal } = run;
  const [chart, supplied] = await Promise.all([
    readChart(options.chart, signal, warnOnce(cluster)),
    readValues(options, signal),
  ]);
  const generated = options.regenerate ? "renew" : "keep";
  return async (history, isOffline) => {
    const values = chooseValues(history.base, supplied, options);
    const proposal: Proposal = { chart, ...values, generated, isOffline };
    return { draft: await draftRevision(run, history, proposal, options) };
  };
}
