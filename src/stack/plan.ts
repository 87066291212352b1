import { allOrFail, type Plan, type Run } from "../apply/internal.js";
import type { ReleasePlan } from "../helm/internal.js";
import type { Edge } from "./edges.js";
import { throwInPart } from "./error.js";
import type { StackApplyOptions } from "./options.js";
import type { StackRef } from "./record.js";
import { ofPart, withPart } from "./part-run.js";
import type { Need, PlannedPart, StackPlan } from "./results.js";
import type { Survey } from "./survey.js";
import type { Teardown } from "./teardown.js";
import { type Planned, uncheckedOf } from "./unknowns.js";

interface PartPlan {
  readonly part: Omit<PlannedPart, "hasChanges">;
  readonly plan: Plan & Partial<ReleasePlan>;
}

/** Plans need no order, since each part is told what the others bring. */
export async function planApply(
  run: Run,
  stack: StackRef,
  { only }: StackApplyOptions,
  { parts, order, teardown }: Survey,
): Promise<StackPlan> {
  const input = [...parts.values()]
    .flatMap(({ name, needs }) => needs.map((other) => `${name} ${other}`))
    .sort();
  run.recorder?.declare(run, {
    verb: "apply",
    owner: ownerOfStack(stack),
    options: { only },
    input,
  });
  const needsOf = (name: string, edges: readonly Edge[]): Need[] =>
    edges
      .filter(({ part }) => part === name)
      .map(({ needs, cause, reason }) => ({ part: needs, cause, reason }));
  const staying = order.parts
    .flatMap((name) => parts.get(name) ?? [])
    .map(async ({ name, timeoutMs, peers, plan, outline, missing }): Promise<Planned> => {
      const planning = withPart(run, { part: name, timeoutMs, peers }, plan);
      return { name, outline, missing, plan: await planning.catch(throwInPart(name)) };
    });
  const joined = allOrFail(staying).then((all) =>
    all.map(({ name, ...planned }): PartPlan => ({
      part: { name, needs: needsOf(name, order.kept), brokenNeeds: needsOf(name, order.broken) },
      plan: { ...planned.plan, unchecked: uncheckedOf({ name, ...planned }, all) },
    })),
  );
  const plans = await allOrFail([joined, allOrFail(planDepartures(run, teardown))]);
  return joinPlans(run, plans.flat());
}

export async function planTeardown(
  run: Run,
  stack: StackRef,
  teardown: Teardown,
): Promise<StackPlan> {
  run.recorder?.declare(run, { verb: "delete", owner: ownerOfStack(stack), options: {} });
  return joinPlans(run, await allOrFail(planDepartures(run, teardown)));
}

function ownerOfStack({ name, namespace }: StackRef): StackRef & { type: "stack" } {
  return { type: "stack", name, namespace };
}

function planDepartures(run: Run, { departures }: Teardown): Promise<PartPlan>[] {
  return [...departures.values()].map(
    async ({ entry: { part: name }, plan }): Promise<PartPlan> => ({
      part: { name, needs: [], brokenNeeds: [], removed: true },
      plan: await plan(run).catch(throwInPart(name)),
    }),
  );
}

function joinPlans(run: Run, plans: readonly PartPlan[]): StackPlan {
  const parts = plans.map(({ part, plan: { hasChanges, operation, revision } }) => ({
    ...part,
    hasChanges,
    ...(operation && { operation, revision }),
  }));
  return run.report({
    parts,
    hasChanges: parts.some(({ hasChanges, removed }) => hasChanges || removed),
    changes: plans.flatMap(({ part, plan }) => ofPart(part.name, plan.changes)),
    unchecked: plans.flatMap(({ plan }) => plan.unchecked),
    hooks: plans.flatMap(({ part, plan }) => ofPart(part.name, plan.hooks ?? [])),
    hookChanges: plans.flatMap(({ part, plan }) => ofPart(part.name, plan.hookChanges ?? [])),
  });
}
