import {
  oncePerCall,
  type Plan,
  type Run,
  type Step,
  type Unreported,
  withStep,
} from "../../../apply/internal.js";
import { type CallResult, printable } from "../../../core/internal.js";
import { formatRef, identityOf } from "../../../manifest/internal.js";
import type { Chart } from "../../chart/chart.js";
import { readChart } from "../../chart/load.js";
import { readValues, type SuppliedValues } from "../../values/supplied.js";
import { chooseValues, type Proposal, type Propose, warnOnce } from "../draft/draft.js";
import { Drafter } from "../draft/drafter.js";
import { inheritEdits } from "../draft/inherit.js";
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
import { outlineRelease } from "./outline.js";
import { planUninstall, uninstall } from "./uninstall.js";

/** What a release is made from. */
interface ReleaseInputs {
  readonly chart: Chart;
  readonly supplied: SuppliedValues;
}

/** A Helm release. A stack gives `inputs`, since it reads them before it knows the release's place. */
export function releaseStep(
  options: ReleasePlanOptions,
  inputs: (run: Run) => Promise<ReleaseInputs> = oncePerCall((run) => readInputs(run, options)),
): Step<ReleaseResult, ReleasePlan, UninstallResult> {
  const drafter = new Drafter();
  const next = async (run: Run): Promise<Propose> => {
    const [{ chart, supplied }] = await Promise.all([inputs(run), drafter.refresh(run)]);
    const generated = options.regenerate ? "renew" : "keep";
    return async (history, isOffline) => {
      const values = chooseValues(history.base, supplied.layer, options);
      const base = options.reuseValues ? history.base : undefined;
      const remedy = "Pass postRender again. To drop it, leave out reuseValues.";
      const edits = { ...inheritEdits(base, options, remedy), decrypted: supplied.decrypted };
      const proposal: Proposal = { chart, ...values, edits, generated, isOffline };
      return { draft: await drafter.draft(run, history, proposal, options) };
    };
  };
  const plan = async (run: Run): Promise<Unreported<ReleasePlan>> =>
    withAwaited(await planRelease(run, options, next(run), drafter.latest), drafter);
  const subject = { type: "release", name: options.name, namespace: options.namespace } as const;
  return {
    ...releaseRemoval(options),
    outline: (call) =>
      withStep(call, { options, subject }, (run) =>
        outlineRelease(run, options, next(run), drafter.latest),
      ),
    plan: (call) => withRelease(call, options, plan),
    apply: (call) =>
      withRelease(call, options, (run) => deployRelease(run, options, next(run), drafter.latest)),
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

export async function readInputs(
  { cluster, signal, secrets }: Run,
  options: Omit<InstallOptions, "name">,
): Promise<ReleaseInputs> {
  const [chart, supplied] = await Promise.all([
    readChart(options.chart, signal, warnOnce(cluster)),
    readValues(options, signal),
  ]);
  secrets.learnDecrypted(supplied.decrypted);
  return { chart, supplied };
}

/** A chart that looked up an estimate may render any of its objects otherwise when it is applied. */
function withAwaited<T extends Unreported<Plan>>(plan: T, { awaited: [first] }: Drafter): T {
  if (!first) return plan;
  const reason = `the chart looks up ${formatRef(first.ref)}, which the part ${printable(first.part)} writes first`;
  const listed = new Map(plan.unchecked.map((entry) => [identityOf(entry.ref), entry]));
  const unchecked = plan.changes.map(
    ({ ref }) => listed.get(identityOf(ref)) ?? { ref, cause: "pending-dependency", reason },
  );
  return { ...plan, unchecked };
}
