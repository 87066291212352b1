// Outlines every part before the first write, so that each is planned with what the others bring.
import { isDeepStrictEqual } from "node:util";
import {
  allOrFail,
  checkOutline,
  type Forecast,
  indexProviders,
  isFoundBy,
  lacksCluster,
  type Outline,
  type Plan,
  type Question,
  type Run,
  type Step,
  throwIfAny,
  writeDefinitions,
} from "../apply/internal.js";
import {
  type CallResult,
  type Change,
  giveWay,
  hasCode,
  KubewrightError,
  type ObjectRef,
  openScope,
  printable,
  untilAborted,
} from "../core/internal.js";
import { formatRef, identityOf } from "../manifest/internal.js";
import { inPart } from "./error.js";
import { Prospect, registrarOf } from "./forecast.js";
import { findMissing, type Missing } from "./unknowns.js";

/** A part that is to run. */
export interface PartStep {
  readonly step: Step;
  readonly needs: readonly string[];
  /** If the part states one. */
  readonly timeoutMs: number | undefined;
}

/** Why a part had better follow another. The order may be dropped to break a cycle. */
export interface Consultation {
  readonly part: string;
  readonly reason: string;
}

/** A part that knows what the others bring. */
export interface ForeseenPart {
  readonly outline: Outline;
  readonly consults: readonly Consultation[];
  readonly missing: Missing | undefined;
  readonly plan: (run: Run) => Promise<Plan>;
  /** Writes its Namespaces and CRDs ahead of the rest, or `only` one of them. */
  readonly writeDefinitions: (run: Run, only?: ObjectRef) => Promise<Change[]>;
  /** Its changes include those of `writeDefinitions`. */
  readonly apply: (run: Run) => Promise<CallResult>;
}

/** One try at a part's outline. */
interface Attempt {
  readonly forecast: Forecast;
  readonly questions: readonly Question[];
  readonly outline?: Outline;
  readonly error?: unknown;
}

/** Outlines the parts, and makes every check that needs no write. An error names its part. */
export async function foreseeParts(
  run: Run,
  parts: ReadonlyMap<string, PartStep>,
): Promise<Map<string, ForeseenPart>> {
  const { attempts, prospect } = await outlineAll(run, parts);
  const missing = new Map(
    Array.from(attempts, ([name, attempt]) => [name, missingOf(name, attempt, parts)]),
  );
  throwIfAny(
    [...attempts].flatMap(([name, { outline, error }]) =>
      outline || missing.get(name)?.failure ? [] : [inPart(name, error)],
    ),
  );
  await allOrFail(
    Array.from(prospect.outlines, ([name, outline]) =>
      checkOutline(quietRun(run, name, prospect.forPlan(name)), outline).catch((error: unknown) => {
        throw inPart(name, error);
      }),
    ),
  );
  await giveWay(run.signal);
  const { settings, source } = run;
  const unknown: Outline = {
    owner: undefined,
    objects: [],
    hooks: [],
    waitsForPods: true,
    settings,
    source,
  };
  return new Map(
    Array.from(parts, ([name, { step }]): [string, ForeseenPart] => {
      const outline = prospect.outlines.get(name) ?? unknown;
      const consults = consultationsOf(
        name,
        outline,
        attempts.get(name)?.questions ?? [],
        prospect,
      );
      const part = { outline, consults, missing: missing.get(name) };
      const actions = actionsOf(name, step, outline, prospect);
      return [name, { ...part, ...actions, ...(outline === unknown && { plan: unknownPlan }) }];
    }),
  );
}

/** For a chart that cannot be rendered before an earlier part has run. */
function unknownPlan(): Promise<Plan> {
  return Promise.resolve({ changes: [], hasChanges: true, unchecked: [], warnings: [] });
}

function missingOf(
  name: string,
  { forecast, questions, error }: Attempt,
  parts: ReadonlyMap<string, PartStep>,
): Missing | undefined {
  // A lookup is first guessed to find nothing, so its last answer counts.
  const lookups = questions.filter((question) => "lookup" in question);
  const answers = new Map(lookups.map((question) => [identityOf(question.lookup), question]));
  const absent = [...answers.values()].flatMap(({ lookup, isFound }) => (isFound ? [] : lookup));
  const needs = parts.get(name)?.needs ?? [];
  const missing = findMissing({ name, needs }, absent, forecast.pending);
  return missing && hasCode(error, "RENDER_FAILED") ? { ...missing, failure: error } : missing;
}

/**
 * What a chart renders may depend on what the others do. So all are outlined at once, and then one
 * at a time while any would get another answer. The last part goes first: if two charts each bring
 * a CRD unless they see it, the earlier one keeps it.
 */
async function outlineAll(
  run: Run,
  parts: ReadonlyMap<string, PartStep>,
): Promise<{ attempts: ReadonlyMap<string, Attempt>; prospect: Prospect }> {
  const hasCluster = !(await lacksCluster(run));
  let prospect = new Prospect(new Map(), hasCluster);
  const outline = async ([name, part]: [string, PartStep]): Promise<[string, Attempt]> => {
    const questions: Question[] = [];
    const forecast = prospect.forPlan(name, (question) => questions.push(question));
    try {
      return [
        name,
        { forecast, questions, outline: await outlineInTime(part, quietRun(run, name, forecast)) },
      ];
    } catch (error) {
      return [name, { forecast, questions, error }];
    }
  };
  const attempts = new Map(await Promise.all([...parts].map(outline)));
  const tries = new Map<string, number>();
  for (;;) {
    await giveWay(run.signal);
    const outlines = [...attempts].flatMap(([name, attempt]) =>
      attempt.outline ? [[name, attempt.outline] as const] : [],
    );
    prospect = new Prospect(new Map(outlines), hasCluster);
    const due = [...parts].findLast(([name]) =>
      isOutdated(attempts.get(name), prospect.forPlan(name)),
    );
    if (!due) return { attempts, prospect };
    const [name] = due;
    tries.set(name, (tries.get(name) ?? 0) + 1);
    if ((tries.get(name) ?? 0) > parts.size + SPARE_TRIES) throw neverSettles(name);
    attempts.set(...(await outline(due)));
  }
}

/** What a step prepares here may serve it later, so its signal lasts unless the time runs out. */
async function outlineInTime({ step, timeoutMs }: PartStep, run: Run): Promise<Outline> {
  const deadline = openScope([], timeoutMs);
  const { signal } = openScope([run.signal, deadline.signal]);
  try {
    return await untilAborted(step.outline({ ...run, signal }), signal);
  } finally {
    deadline.detach();
  }
}

/** A part is outlined again at most once for each other part, unless they undo each other. */
const SPARE_TRIES = 2;

function isOutdated(attempt: Attempt | undefined, now: Forecast): boolean {
  return !!attempt?.questions.some(
    (question) => !isDeepStrictEqual(answerOf(attempt.forecast, question), answerOf(now, question)),
  );
}

/** What the other parts add to the cluster's own answer. */
function answerOf({ apiVersions, pending }: Forecast, question: Question): unknown {
  if ("api" in question) return question.isServed || apiVersions.includes(question.api);
  if ("allApis" in question) return apiVersions;
  return pending.filter(({ ref }) => isFoundBy(question.lookup, ref)).map((one) => one.manifest);
}

function consultationsOf(
  name: string,
  { objects, hooks }: Outline,
  questions: readonly Question[],
  prospect: Prospect,
): Consultation[] {
  const { pending } = prospect.forPlan(name);
  const apis = new Set(questions.flatMap((question) => ("api" in question ? question.api : [])));
  const all = [
    ...[...prospect.outlines].flatMap(([part, other]) => {
      const hookOf = indexProviders(other.hooks.map(({ manifest }) => manifest));
      const user = [...objects, ...hooks].find(
        ({ ref }) => registrarOf(other.registers, ref) ?? hookOf(ref),
      );
      return user ? { part, reason: `it registers the kind of ${formatRef(user.ref)}` } : [];
    }),
    ...questions.flatMap((question) =>
      pending
        .filter(({ ref }) => "lookup" in question && isFoundBy(question.lookup, ref))
        .map(({ part, ref }) => ({ part, reason: `the chart looks up ${formatRef(ref)}` })),
    ),
    ...[...apis].flatMap((api) =>
      prospect
        .bringersOf(api)
        .map((part) => ({ part, reason: `the chart asks for ${printable(api)}` })),
    ),
  ];
  return all.filter(
    ({ part }, index) => part !== name && all.findIndex((other) => other.part === part) === index,
  );
}

function actionsOf(
  name: string,
  step: Step,
  outline: Outline,
  prospect: Prospect,
): Pick<ForeseenPart, "plan" | "writeDefinitions" | "apply"> {
  let ahead: Change[] = [];
  return {
    plan: (run) => step.plan({ ...run, forecast: prospect.forPlan(name) }),
    async writeDefinitions(run, only) {
      const objects = outline.objects.filter(
        ({ ref }) => !only || identityOf(ref) === identityOf(only),
      );
      const changes = await writeDefinitions(run, { ...outline, objects });
      ahead = [...ahead, ...changes];
      return changes;
    },
    async apply(run) {
      const result = await step.apply({ ...run, forecast: prospect.forApply(name) });
      if (ahead.length === 0) return result;
      return { ...result, hasChanges: true, changes: withAhead(result.changes, ahead) };
    },
  };
}

/** The step found in place what was written ahead, and may not have mentioned all of it. */
function withAhead(changes: readonly Change[], ahead: readonly Change[]): Change[] {
  const written = new Map(ahead.map((change) => [identityOf(change.ref), change]));
  const mentioned = new Set(changes.map(({ ref }) => identityOf(ref)));
  return [
    ...ahead.filter(({ ref }) => !mentioned.has(identityOf(ref))),
    ...changes.map((change) => written.get(identityOf(change.ref)) ?? change),
  ];
}

/** An early outline may warn of what a later one mends. The plan or the apply gives the warnings. */
function quietRun(run: Run, part: string, forecast: Forecast): Run {
  const cluster = run.cluster.forCaller((event) => {
    if (event.type !== "warning") run.cluster.emit(event);
  });
  return { ...run, cluster, forecast, source: { ...run.source, part } };
}

function neverSettles(name: string): KubewrightError {
  return new KubewrightError(
    "RENDER_FAILED",
    `The chart of the part ${printable(name)} and another keep changing what each other renders, ` +
      "through .Capabilities or lookup. Settle the matter in the values of one of them.",
  );
}
