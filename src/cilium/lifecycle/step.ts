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
  proposeEdit,
  proposeInstall,
  proposeUpgrade,
} from "./proposal.js";
import { isOfAwsNode, type Rollout, rolloutOf } from "./rollout.js";
import { planUninstallCilium, uninstallCilium } from "./uninstall.js";

/** Cilium on one cluster. */
export function ciliumStep(
  given: CiliumOptions & CiliumPlanOptions,
): Step<CiliumResult, CiliumPlan, UninstallResult> {
  const isUpgrade = given.operation === "upgrade";
  // An upgrade builds on a release, so it cannot be planned without the cluster.
  const options = isUpgrade ? { ...given, allowUnreachable: false } : given;
  const propose = (run: Run): Next => (isUpgrade ? proposeUpgrade : proposeInstall)(run, options);
  return {
    ...ciliumRemoval(options),
    plan: (call) => plan(call, options, propose),
    apply: (call) => deploy(call, options, propose),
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
  options: EditOptions,
  edit: (current: CurrentRevision) => Promise<Values>,
): Promise<CallResult> {
  const propose = (run: Run): Next => Promise.resolve(proposeEdit(run, options, edit));
  return (options.dryRun ? plan : deploy)(call, { ...options, namespace, release }, propose);
}

type Options = CiliumOptions & CiliumRevisionOptions;
type Next = Promise<Propose<CiliumProposal>>;

function deploy(call: Run, given: Options, prepare: (run: Run) => Next): Promise<CiliumResult> {
  const options = { ...given, ...releaseOf(given) };
  const task = async (run: Run): Promise<Unreported<CiliumResult>> => {
    const recordedBefore = run.recorded.length;
    let last!: Rollout;
    const next = prepare(run).then((propose): Propose => {
      return async (history) => (last = rolloutOf(run, await propose(history), options));
    });
    const result = await deployRelease(run, options, next).catch(async (error: unknown) => {
      if (run.recorded.slice(recordedBefore).some(isOfAwsNode)) await last.mend();
      throw error;
    });
    return { ...result, ...(await last.finish(result.changes, { dryRun: false })) };
  };
  return withRelease(call, options, task, "cilium");
}

function plan(call: Run, given: Options, prepare: (run: Run) => Next): Promise<CiliumPlan> {
  const options = { ...given, ...releaseOf(given) };
  const task = async (run: Run): Promise<Unreported<CiliumPlan>> => {
    let rollout!: Rollout;
    const next = prepare(run).then((propose): Propose => {
      return async (history) => (rollout = rolloutOf(run, await propose(history), options));
    });
    const planned = await planRelease(run, options, next);
    return { ...planned, ...(await rollout.finish(planned.changes, { dryRun: true })) };
  };
  return withRelease(call, options, task, "cilium");
}
