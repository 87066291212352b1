import {
  type PreviewOptions,
  type Run,
  type Step,
  type Unreported,
  withStep,
} from "../../apply/internal.js";
import type { CallResult } from "../../core/internal.js";
import {
  deployRelease,
  planRelease,
  type Propose,
  type RemovalStep,
  type UninstallResult,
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
import {
  type CiliumProposal,
  type EditOptions,
  proposeEdit,
  proposeInstall,
  proposeUpgrade,
} from "./proposal.js";
import { isOfAwsNode, Rollout } from "./rollout.js";
import type { Installation, CurrentRevision } from "./current.js";
import { planUninstallCilium, uninstallCilium } from "./uninstall.js";

type Next = Promise<Propose<CiliumProposal>>;

/** Cilium on one cluster. */
export function ciliumStep(
  given: CiliumOptions & CiliumPlanOptions,
): Step<CiliumResult, CiliumPlan, UninstallResult> {
  const isUpgrade = given.operation === "upgrade";
  // An upgrade builds on a release, so it cannot be planned without the cluster.
  const options = isUpgrade ? { ...given, allowUnreachable: false } : given;
  const propose = isUpgrade ? proposeUpgrade : proposeInstall;
  return {
    ...ciliumRemoval(options),
    plan: (call) =>
      withCilium(call, options, (run, installation) =>
        plan(run, installation, options, propose(run, installation, options)),
      ),
    apply: (call) =>
      withCilium(call, options, (run, installation) =>
        deploy(run, installation, options, propose(run, installation, options)),
      ),
  };
}

export function ciliumRemoval(options: CiliumOptions & CiliumUninstallOptions): RemovalStep {
  const release = { ...options, ...releaseOf(options) };
  return {
    planDestroy: (call) => withCilium(call, options, (run) => planUninstallCilium(run, release)),
    destroy: (call) => withCilium(call, options, (run) => uninstallCilium(run, release)),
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
  return withCilium<Unreported<CallResult>>(
    call,
    { ...options, namespace, release },
    (run, installation) => {
      const next = Promise.resolve(proposeEdit(run, installation, options, edit));
      return (options.dryRun ? plan : deploy)(run, installation, options, next);
    },
  );
}

/** Runs `task` as one step of a call, whose events name Cilium's release, and reports its result. */
function withCilium<T extends Unreported<CallResult>>(
  call: Run,
  options: CiliumOptions,
  task: (run: Run, installation: Installation) => Promise<T>,
): Promise<T & CallResult> {
  const { name, namespace } = releaseOf(options);
  return withStep(call, { options, subject: { type: "cilium", name, namespace } }, async (run) =>
    run.report(await task(run, { cluster: run.cluster, namespace, release: name })),
  );
}

async function deploy(
  run: Run,
  installation: Installation,
  options: CiliumRevisionOptions,
  next: Next,
): Promise<Unreported<CiliumResult>> {
  let attempt: Rollout | undefined;
  let toMend: Rollout | undefined;
  const record: Run["record"] = (change) => {
    if (isOfAwsNode(change)) toMend = attempt;
    run.record(change);
  };
  const { result, proposal: rollout } = await deployRelease(
    { ...run, record },
    { ...options, name: installation.release, namespace: installation.namespace },
    next.then((propose) => async (history) => {
      attempt = new Rollout(run, installation, await propose(history), options);
      return attempt;
    }),
  ).catch(async (error: unknown) => {
    await toMend?.mendAwsNode();
    throw error;
  });
  await rollout.awaitAfterHooks(result.changes);
  const restarted = await rollout.restartPods(result.changes, { dryRun: false });
  return { ...result, ...restarted, version: rollout.chart.metadata.version };
}

async function plan(
  run: Run,
  installation: Installation,
  options: CiliumRevisionOptions & PreviewOptions,
  next: Next,
): Promise<Unreported<CiliumPlan>> {
  const { plan: planned, proposal: rollout } = await planRelease(
    run,
    { ...options, name: installation.release, namespace: installation.namespace },
    next.then(
      (propose) => async (history) =>
        new Rollout(run, installation, await propose(history), options),
    ),
  );
  const restarted = await rollout.restartPods(planned.changes, { dryRun: true });
  return { ...planned, ...restarted, version: rollout.chart.metadata.version };
}
