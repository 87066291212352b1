import {
  oncePerCall,
  type Outline,
  type Run,
  type Step,
  type Unreported,
  withStep,
} from "../../apply/internal.js";
import type { CallResult } from "../../core/internal.js";
import {
  deployRelease,
  Drafter,
  outlineRelease,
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
import { workloadRef } from "../workloads/components.js";
import type { CurrentRevision, Installation } from "./current.js";
import {
  type ChartFor,
  type CiliumProposal,
  type EditOptions,
  prepareChart,
  prepareInstall,
  prepareUpgrade,
  proposeEdit,
} from "./proposal.js";
import { isOfAwsNode, prepareRollout, type Rollout } from "./rollout.js";
import { planUninstallCilium, uninstallCilium } from "./uninstall.js";

/** Cilium on one cluster. A stack gives `charts`, since it reads them before any part starts. */
export function ciliumStep(
  given: CiliumOptions & CiliumPlanOptions,
  charts: (run: Run) => Promise<ChartFor> = (run) => prepareChart(run, given),
): Step<CiliumResult, CiliumPlan, UninstallResult> {
  const isUpgrade = given.operation === "upgrade";
  // An upgrade builds on a release, so it cannot be planned without the cluster.
  const options = { ...given, ...releaseOf(given), ...(isUpgrade && { allowUnreachable: false }) };
  const rollouts = new Rollouts(options, (run) =>
    (isUpgrade ? prepareUpgrade : prepareInstall)(run, options, charts),
  );
  const subject = { type: "cilium", name: options.name, namespace: options.namespace } as const;
  return {
    ...ciliumRemoval(options),
    outline: (call) => withStep(call, { options, subject }, (run) => rollouts.outline(run)),
    plan: (call) => withRelease(call, options, (run) => rollouts.plan(run), "cilium"),
    apply: (call) => withRelease(call, options, (run) => rollouts.deploy(run), "cilium"),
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
  const rollouts = new Rollouts(options, (run) => Promise.resolve(proposeEdit(run, given, edit)));
  const task = (run: Run): Promise<Unreported<CallResult>> =>
    given.dryRun ? rollouts.plan(run) : rollouts.deploy(run);
  return withRelease(call, options, task, "cilium");
}

type Options = CiliumRevisionOptions & { readonly name: string; readonly namespace: string };

/** The operator creates Cilium's CRDs. These are the kinds that charts and manifests use. */
const POLICY_KINDS = [
  { apiVersion: "cilium.io/v2", kind: "CiliumNetworkPolicy", namespaced: true },
  { apiVersion: "cilium.io/v2", kind: "CiliumClusterwideNetworkPolicy", namespaced: false },
];

/** The attempts of one step at Cilium's next revision. */
class Rollouts {
  readonly #options: Options;
  readonly #proposals: (run: Run) => Promise<Propose<CiliumProposal>>;
  readonly #drafter = new Drafter();
  /** Each attempt has its own rollout, and the last is the one to finish. */
  #last!: Rollout;

  constructor(options: Options, prepare: (run: Run) => Promise<Propose<CiliumProposal>>) {
    this.#options = options;
    this.#proposals = oncePerCall(async (run) => oncePerHistory(await prepare(run)));
  }

  async outline(run: Run): Promise<Outline> {
    const outline = await outlineRelease(run, this.#options, this.#next(run), this.#drafter.latest);
    const by = workloadRef("operator", this.#options.namespace);
    return { ...outline, registers: { by, kinds: POLICY_KINDS } };
  }

  async plan(run: Run): Promise<Unreported<CiliumPlan>> {
    const planned = await planRelease(run, this.#options, this.#next(run), this.#drafter.latest);
    return { ...planned, ...(await this.#last.finish(planned.changes, { dryRun: true })) };
  }

  async deploy(run: Run): Promise<Unreported<CiliumResult>> {
    const recordedBefore = run.recorded.length;
    const result = await deployRelease(
      run,
      this.#options,
      this.#next(run),
      this.#drafter.latest,
    ).catch(async (error: unknown) => {
      if (run.recorded.slice(recordedBefore).some(isOfAwsNode)) await this.#last.mendAwsNode();
      throw error;
    });
    return { ...result, ...(await this.#last.finish(result.changes, { dryRun: false })) };
  }

  async #next(run: Run): Promise<Propose> {
    const [propose] = await Promise.all([this.#proposals(run), this.#drafter.refresh(run)]);
    return async (history) => {
      this.#last = await prepareRollout(run, await propose(history), this.#options, this.#drafter);
      return this.#last;
    };
  }
}

/** A proposal may download a chart or ask the cloud, so it stands while the history does. */
function oncePerHistory(propose: Propose<CiliumProposal>): Propose<CiliumProposal> {
  let last: CiliumProposal | undefined;
  return async (history) => {
    if (!last?.history.hasEntries(history.entries)) last = await propose(history);
    return last;
  };
}
