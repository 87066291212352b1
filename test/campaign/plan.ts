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
};

export type ScenarioName = keyof typeof SCENARIOS;
export type FaultKind = keyof typeof FAULTS | "restart" | "outage";

export interface PlannedFault {
  readonly kind: Exclude<FaultKind, "outage">;
  /** It begins after this many requests, or with the first deletion. */
  readonly from: number | "deletion";
  /** How many requests it strikes. */
  readonly times: number;
  /** Chooses among the forms that the kind has. */
  readonly form: number;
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

  const scenario = weighted(SCENARIOS);
  function fault(kind: PlannedFault["kind"]): PlannedFault {
    const atDeletion = !["install", "cilium"].includes(scenario) && random() < 0.2;
    const from = atDeletion ? "deletion" : below(REQUESTS[scenario]);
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
  // A contest brings its own fault, and needs the hook that comes with the workloads.
  return scenario === "contest" ? { ...plan, faults: [], withWorkloads: true } : plan;
}

export function restarts({ faults }: Plan): boolean {
  return faults.some(({ kind }) => kind === "restart");
}

export function formatPlan({ scenario, http2, faults }: Plan): string {
  const each = faults.map(({ kind, from, times }) => {
    const start = from === "deletion" ? "the first deletion" : `request ${from + 1}`;
    return times === 1 ? `${kind} at ${start}` : `${kind} (x${times}) from ${start}`;
  });
  return `${scenario} over ${http2 ? "HTTP/2" : "HTTP/1.1"}: ${each.join(", ") || "an outage during its hook"}`;
}
