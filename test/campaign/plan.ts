import { createHash } from "node:crypto";

/** The weights keep 500 seeds to a few minutes: Cilium and restarts cost the most by far. */
const SCENARIOS = {
  apply: 38,
  delete: 6,
  install: 8,
  upgrade: 24,
  rollback: 10,
  uninstall: 7,
  contest: 3,
  cilium: 4,
};
/** Every tenth seed has one of these instead. */
const STACK_SCENARIOS = { "stack install": 3, "stack change": 5, "stack destroy": 2 };
const FAULTS = {
  "429": 8,
  "5xx": 10,
  "gateway page": 8,
  "gateway 404": 10,
  "reset before": 8,
  "reset after": 14,
  silence: 8,
  "stale discovery": 7,
  "expired token": 7,
  abort: 10,
  kill: 10,
};
const RESTART_SHARE = 0.04;
/** A little under what each call sends without faults, so that nearly every fault strikes. */
const REQUESTS = {
  apply: 30,
  delete: 22,
  install: 24,
  upgrade: 42,
  rollback: 42,
  uninstall: 26,
  contest: 0,
  cilium: 70,
  "stack install": 70,
  "stack change": 130,
  "stack destroy": 120,
};

export type ScenarioName = keyof typeof SCENARIOS | keyof typeof STACK_SCENARIOS;
export type FaultKind = keyof typeof FAULTS | "restart" | "outage";

/** A part begins with the first write to its own record. */
export type Moment =
  "the first deletion" | "the CRD's write" | "the second part" | "the third part";

export interface PlannedFault {
  readonly kind: Exclude<FaultKind, "outage">;
  /** It begins after this many requests, or at that moment. */
  readonly from: number | Moment;
  /** How many requests it strikes. */
  readonly times: number;
  /** Chooses among the forms that the kind has. */
  readonly form: number;
}

export interface StackVariant {
  /** The parts that are releases and not sets. `app` always is one. */
  readonly releases: readonly string[];
  /** A change works on two of the parts. */
  readonly only: boolean;
  /** The call follows a saved plan, and so does its retry. */
  readonly saved: boolean;
  /** What follows an apply that failed: the same, a program that lacks what it added, or the end. */
  readonly sequel: "same" | "without the definitions" | "without the part" | "destroy";
}

/** All that a seed decides. The order of concurrent requests is left to the machine. */
export interface Plan {
  readonly seed: number;
  readonly scenario: ScenarioName;
  readonly http2: boolean;
  readonly faults: readonly PlannedFault[];
  readonly withWorkloads: boolean;
  /** The apply brings a CRD and an object of its kind. */
  readonly withCrd: boolean;
  /** The run after a failure drops what the failed one added, which tempts it to leave orphans. */
  readonly retreats: boolean;
  /** The calls leave the namespace to their context, and another context has a namesake. */
  readonly twoContexts: boolean;
  /** Others have set fields of the members, and an autoscaler has scaled the Deployment. */
  readonly withForeignFields: boolean;
  /** A Namespace that the chart drops or uninstalls, and whether someone has moved into it. */
  readonly annex: "none" | "vacant" | "occupied";
  readonly stack?: StackVariant;
}

export function planFor(seed: number): Plan {
  let draws = 0;
  const random = () =>
    createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(random() * limit);
  function weighted<T extends string>(weights: Record<T, number>): T {
    const lots = Object.entries<number>(weights).flatMap(([name, n]) =>
      Array<T>(n).fill(name as T),
    );
    return lots[below(lots.length)]!;
  }

  const hasStack = seed % 10 === 5;
  const scenario = hasStack ? weighted(STACK_SCENARIOS) : weighted(SCENARIOS);
  function fault(kind: PlannedFault["kind"]): PlannedFault {
    const atDeletion = !["install", "cilium", "stack install"].includes(scenario) && random() < 0.2;
    const from = atDeletion ? "the first deletion" : below(REQUESTS[scenario]);
    const isSingle = ["abort", "kill", "restart"].includes(kind);
    const times = { once: 1, burst: 2 + below(8), lasting: Infinity };
    return {
      kind,
      from: kind === "stale discovery" ? 0 : from,
      times: isSingle ? 1 : times[weighted({ once: 4, burst: 4, lasting: 2 })],
      form: below(60),
    };
  }
  const faults = Array.from({ length: 1 + below(3) }, () => fault(weighted(FAULTS)));
  const plan: Plan = {
    seed,
    scenario,
    http2: random() < 0.5,
    faults: random() < RESTART_SHARE ? [fault("restart")] : faults,
    withWorkloads: random() < 0.3,
    withCrd: random() < 0.08,
    retreats: random() < 0.4,
    twoContexts: random() < 0.2,
    withForeignFields: random() < 0.5,
    annex: weighted({ none: 15, vacant: 1, occupied: 4 }),
  };
  if (hasStack) {
    const moment = weighted({
      anywhere: 5,
      "the CRD's write": scenario === "stack destroy" ? 0 : 2,
      "the second part": 2,
      "the third part": 1,
    });
    const kill = { ...fault("kill"), ...(moment !== "anywhere" && { from: moment }) };
    const stack: StackVariant = {
      releases: ["base", "operator", "legacy"].filter(() => random() < 0.5),
      only: scenario === "stack change" && random() < 0.25,
      saved: random() < 0.4,
      sequel: weighted({
        same: 3,
        "without the definitions": 1,
        "without the part": 1,
        destroy: 1,
      }),
    };
    // A call for only some parts sends about half as many requests.
    const due = (random() < 0.7 ? [kill] : plan.faults).map((one) =>
      stack.only && typeof one.from === "number" ? { ...one, from: Math.floor(one.from / 2) } : one,
    );
    return { ...plan, faults: due, twoContexts: false, stack };
  }
  // A contest brings its own fault, and needs the hook that comes with the workloads.
  return scenario === "contest" ? { ...plan, faults: [], withWorkloads: true } : plan;
}

export function restarts({ faults }: Plan): boolean {
  return faults.some(({ kind }) => kind === "restart");
}

export function formatPlan({ scenario, http2, faults, stack }: Plan): string {
  const each = faults.map(({ kind, from, times }) => {
    const start = typeof from === "number" ? `request ${from + 1}` : from;
    return times === 1 ? `${kind} at ${start}` : `${kind} (x${times}) from ${start}`;
  });
  const call = stack ? `${scenario} ${JSON.stringify(stack)}` : scenario;
  return `${call} over ${http2 ? "HTTP/2" : "HTTP/1.1"}: ${each.join(", ") || "an outage during its hook"}`;
}
