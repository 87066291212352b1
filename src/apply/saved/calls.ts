// A step's four methods as public calls, whose plans are sealed and can be given back.
import type { Cluster } from "../../cluster.js";
import type { PlanOptions } from "../options.js";
import type { Plan } from "../plan.js";
import { type Run, withRun } from "../run.js";
import { followPlan } from "./approval.js";
import type { SavedPlanOption } from "./format.js";
import { sealPlan } from "./seal.js";

export function planStep<P extends Plan>(
  cluster: Cluster,
  options: PlanOptions,
  step: { plan(run: Run): Promise<P> },
): Promise<P> {
  return withRun(cluster, options, (call) => sealPlan(call, (run) => step.plan(run)));
}

/** The step checks the plan itself, on the very objects that it then writes. */
export function applyStep<T>(
  cluster: Cluster,
  options: PlanOptions & SavedPlanOption,
  step: { apply(run: Run): Promise<T> },
): Promise<T> {
  return withRun(cluster, options, (call) =>
    followPlan(call, options.plan, (run) => step.apply(run)),
  );
}

export function planDestroyStep<P extends Plan>(
  cluster: Cluster,
  options: PlanOptions,
  step: { planDestroy(run: Run): Promise<P> },
): Promise<P> {
  return withRun(cluster, options, (call) => sealPlan(call, (run) => step.planDestroy(run)));
}

export function destroyStep<T>(
  cluster: Cluster,
  options: PlanOptions & SavedPlanOption,
  step: { planDestroy(run: Run): Promise<Plan>; destroy(run: Run): Promise<T> },
): Promise<T> {
  return withRun(cluster, options, (call) =>
    followPlan(call, options.plan, async (run) => {
      await run.approval?.checkAll(run, (checking) => step.planDestroy(checking));
      return step.destroy(run);
    }),
  );
}
