import { allOrFail, CRD, NAMESPACE, type Peers, type Plan, type Run } from "../apply/internal.js";
import type { ReleasePlan } from "../helm/internal.js";
import { optionError } from "../core/internal.js";
import { formatRef, groupKind } from "../manifest/internal.js";
import type { Edge } from "./edges.js";
import { throwInPart } from "./error.js";
import type { StackApplyOptions } from "./options.js";
import { ofPart, withPart } from "./part-run.js";
import { keyOf, type StackRef } from "./record.js";
import type { Need, PlannedPart, StackPlan } from "./results.js";
import type { Survey } from "./survey.js";
import { goingBefore, type Teardown } from "./teardown.js";
import { uncheckedOf } from "./unknowns.js";

/** A part that is to be applied or removed. */
interface Planner {
  readonly key: string;
  readonly part: Omit<PlannedPart, "hasChanges">;
  readonly timeoutMs: number | undefined;
  readonly peers: Peers;
  readonly plan: (run: Run) => Promise<Plan>;
}

interface Planned extends Planner {
  readonly result: Plan & Partial<ReleasePlan>;
}

export async function planApply(
  run: Run,
  { name, namespace }: StackRef,
  { only }: StackApplyOptions,
  { parts, order, teardown, unknown }: Survey,
): Promise<StackPlan> {
  const chosen = order.parts.flatMap((part) => parts.get(part) ?? []);
  const input = chosen.flatMap((part) => part.needs.map((other) => `${part.name} ${other}`)).sort();
  const owner = { type: "stack", name, namespace } as const;
  run.recorder?.declare(run, { verb: "apply", owner, options: { only }, input });
  const staying = chosen.map((part): Planner => {
    const [needs, brokenNeeds] = [needsOf(part.name, order.kept), needsOf(part.name, order.broken)];
    const plan = async (own: Run): Promise<Plan> => {
      const planned = await part.plan(own);
      return part.strays?.plan(own, planned) ?? planned;
    };
    return { ...part, plan, key: keyOf(part.owner), part: { name: part.name, needs, brokenNeeds } };
  });
  const plans = await planAll(run, staying, teardown);
  const deletion = changesOf(plans).find(({ action }) => action === "delete");
  if (unknown && deletion) {
    throw optionError(
      `The part ${deletion.part} would delete ${formatRef(deletion.ref)}, which may be moving to the part ${unknown}. ` +
        `That one cannot be rendered until its turn, so add it to only.`,
    );
  }
  const results = new Map(plans.map(({ key, result }) => [key, result]));
  const applied = chosen.flatMap((part) => {
    const plan = results.get(keyOf(part.owner));
    return plan ? { ...part, plan } : [];
  });
  return joinPlans(
    run,
    plans,
    applied.flatMap((part) => uncheckedOf(part, applied)),
  );
}

export async function planTeardown(
  run: Run,
  { name, namespace }: StackRef,
  teardown: Teardown,
): Promise<StackPlan> {
  const owner = { type: "stack", name, namespace } as const;
  run.recorder?.declare(run, { verb: "delete", owner, options: {} });
  return joinPlans(run, await planAll(run, [], teardown), []);
}

function needsOf(name: string, edges: readonly Edge[]): Need[] {
  return edges
    .filter(({ part }) => part === name)
    .map(({ needs, cause, reason }) => ({ part: needs, cause, reason }));
}

/** Plans need no order, since each part is told what the others bring. */
async function planAll(
  run: Run,
  staying: readonly Planner[],
  teardown: Teardown,
): Promise<Planned[]> {
  const leaving = Array.from(teardown.departures, ([key, departure]): Planner => {
    const { part: name } = departure.entry;
    return { ...departure, key, part: { name, needs: [], brokenNeeds: [], removed: true } };
  });
  const first = await allOrFail([...staying, ...leaving].map((one) => planPart(run, one)));
  const changes = changesOf(first);
  // What becomes of a dropped Namespace or CRD depends on what other parts delete before it.
  const reconsider = async (one: Planned): Promise<Planned> => {
    const goesEarlier = dropsDefinition(one.result) && goingBefore(one.key, changes, teardown);
    return goesEarlier ? planPart(run, { ...one, peers: { ...one.peers, goesEarlier } }) : one;
  };
  return allOrFail(first.map(reconsider));
}

async function planPart(run: Run, planner: Planner): Promise<Planned> {
  const { part, timeoutMs, peers, plan } = planner;
  const planning = withPart(run, { part: part.name, timeoutMs, peers }, plan);
  return { ...planner, result: await planning.catch(throwInPart(part.name)) };
}

function dropsDefinition({ changes }: Plan): boolean {
  const dropped = changes.filter(({ action }) => action === "delete" || action === "skip");
  return dropped.some(({ ref }) => [NAMESPACE, CRD].includes(groupKind(ref)));
}

function changesOf(plans: readonly Planned[]): StackPlan["changes"] {
  return plans.flatMap(({ part, result }) => ofPart(part.name, result.changes));
}

function joinPlans(
  run: Run,
  plans: readonly Planned[],
  unchecked: Plan["unchecked"],
): Promise<StackPlan> {
  const parts = plans.map(({ part, result: { hasChanges, operation, revision } }) => ({
    ...part,
    hasChanges: hasChanges || part.removed === true,
    ...(operation && { operation, revision }),
  }));
  return run.report({
    parts,
    hasChanges: parts.some(({ hasChanges }) => hasChanges),
    changes: changesOf(plans),
    unchecked,
    hooks: plans.flatMap(({ part, result }) => ofPart(part.name, result.hooks ?? [])),
    hookChanges: plans.flatMap(({ part, result }) => ofPart(part.name, result.hookChanges ?? [])),
  });
}
