import type { Run, Step, Unreported } from "../../apply/internal.js";
import type { CallResult } from "../../core/internal.js";
import {
  deployRelease,
  planRelease,
  type Propose,
  type RemovalStep,
  type UninstallResult,
  withRelease,
} from "../../helm/internal.js";
import {
  type CiliumOptions,
  type CiliumPlanOptions,
  type CiliumRevisionOptions,
  type CiliumUninstallOptions,
  releaseOf,
} from "../options.js";
import type { CiliumPlan, CiliumResult } from "../results.js";
import type { Values } from "../values/tree.js";
import type { CurrentRevision, Installation } from "./current.js";
import {
  type CiliumProposal,
  type EditOptions,
  prepareInstall,
  prepareUpgrade,
  proposeEdit,
} from "./proposal.js";
import { isOfAwsNode, prepareRollout, type Rollout } from "./rollout.js";
import { planUninstallCilium, uninstallCilium } from "./uninstall.js";

/** Cilium on one cluster. */
export function ciliumStep(
  given: CiliumOptions & CiliumPlanOptions,
): Step<CiliumResult, CiliumPlan, UninstallResult> {
  const isUpgrade = given.operation === "upgrade";
  // An upgrade builds on a release, so it cannot be planned without the cluster.
  const options = { ...given, ...releaseOf(given), ...(isUpgrade && { allowUnreachable: false }) };
  const next = (run: Run): Next => (isUpgrade ? prepareUpgrade : prepareInstall)(run, options);
  return {
    ...ciliumRemoval(options),
    plan: (call) => withRelease(call, options, (run) => plan(run, options, next(run)), "cilium"),
    apply: (call) => withRelease(call, options, (run) => deploy(run, options, next(run)), "cilium"),
  };
}

export function ciliumRemoval(given: CiliumOptions & CiliumUninstallOptions): RemovalStep {
  const options = { ...given, ...releaseOf(given) };
  return {
    planDestroy: (call) =>
      withRelease(call, options, (run) => planUninstallCilium(run, options), "cilium"),
    destroy: (call) => withRelease(call, options, (run) => uninstallCilium(run, options), "cilium"),
  };
}

/**
 * Changes the stored values, for `hubble`, `config` and `mesh`. It makes no revision if nothing
 * changes, and calls `edit` again if another run came first.
 */
export function editCilium(
  call: Run,
  { namespace, release }: Installation,
  given: EditOptions,
  edit: (current: CurrentRevision) => Promise<Values>,
): Promise<CallResult> {
  const options = { ...given, namespace, name: release };
  const task = (run: Run): Promise<Unreported<CallResult>> =>
    (given.dryRun ? plan : deploy)(run, options, Promise.resolve(proposeEdit(run, given, edit)));
  return withRelease(call, options, task, "cilium");
}

type Options = CiliumRevisionOptions & { readonly name: string; readonly namespace: string };
type Next = Promise<Propose<CiliumProposal>>;

async function deploy(run: Run, options: Options, next: Next): Promise<Unreported<CiliumResult>> {
  const recordedBefore = run.recorded.length;
  // Each attempt has its own rollout, and the last is the one to finish.
  let last!: Rollout;
  const rollouts = next.then((propose): Propose => {
    return async (history) => (last = await prepareRollout(run, await propose(history), options));
  });
  const result = await deployRelease(run, options, rollouts).catch(async (error: unknown) => {
    if (run.recorded.slice(recordedBefore).some(isOfAwsNode)) await last.mendAwsNode();
    throw error;
  });
  return { ...result, ...(await last.finish(result.changes, { dryRun: false })) };
}

async function plan(run: Run, options: Options, next: Next): Promise<Unreported<CiliumPlan>> {
  let last!: Rollout;
  const rollouts = next.then((propose): Propose => {
    return async (history) => (last = await prepareRollout(run, await propose(history), options));
  });
  const planned = await planRelease(run, options, rollouts);
  return { ...planned, ...(await last.finish(planned.changes, { dryRun: true })) };
}
