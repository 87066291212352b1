import { isDeepStrictEqual } from "node:util";
import type { RawObject } from "../../tools/local-cluster/raw-client.js";
import type { Transcript } from "./launch.js";
import type { FaultKind } from "./plan.js";
import { keyOf, type Goal, type World } from "./scenarios/stage.js";

export type Invariant =
  | "converges"
  | "typed error"
  | "deletes nothing else"
  | "no orphan"
  | "ends in time"
  | "no secret"
  | "no leftover"
  | "quiet";

export interface Violation {
  readonly invariant: Invariant;
  readonly detail: string;
}

function violations(invariant: Invariant, details: readonly string[]): Violation[] {
  return details.map((detail) => ({ invariant, detail }));
}

/** Any other code blames the user's input, or the cluster's content, for a fault on the way. */
const CODES_OF_ANY_FAULT = ["TIMEOUT", "UNREACHABLE", "SERVER_ERROR", "GROUP_UNAVAILABLE"];
const CODES_OF: Partial<Record<FaultKind, string>> = {
  abort: "ABORTED",
  "expired token": "UNAUTHORIZED",
  restart: "FORBIDDEN",
};

/** `converged`, `killed`, an error's code, or `no answer`. */
export function outcomeOf({ notes, wasKilled }: Transcript): string {
  const end = notes.find(({ type }) => type === "result" || type === "error");
  if (!end) return wasKilled ? "killed" : "no answer";
  return end.type === "error" ? (end.code ?? "untyped error") : "converged";
}

export function checkConduct(run: Transcript, struck: ReadonlySet<FaultKind>): Violation[] {
  const fitting = [...CODES_OF_ANY_FAULT, ...[...struck].flatMap((kind) => CODES_OF[kind] ?? [])];
  const texts = (type: string) => run.notes.filter((n) => n.type === type).map((n) => n.text);
  const overdue = texts("overdue").map((limit) => `it ran on long past ${limit}`);
  const isLost = outcomeOf(run) === "no answer" && overdue.length === 0;
  return [
    ...violations("typed error", fitting.includes(outcomeOf(run)) ? [] : texts("error")),
    ...violations("ends in time", isLost ? ["the call never ended"] : overdue),
    ...violations("no leftover", texts("leftover")),
    ...violations("quiet", run.printed ? [run.printed] : []),
  ];
}

export function checkSecrecy(run: Transcript, secrets: readonly string[]): Violation[] {
  const forms = secrets.flatMap((secret) => [secret, ...base64Forms(secret)]);
  const shown = [...run.notes, { type: "output", text: run.printed }];
  const leaks = shown.filter(({ text }) => forms.some((form) => text.includes(form)));
  return violations(
    "no secret",
    leaks.map(({ type, text }) => `in the ${type} ${text}`),
  );
}

/** What a text becomes inside a longer one that is encoded, at each of the three offsets. */
function base64Forms(text: string): string[] {
  return [0, 1, 2].map((skipped) => {
    const encoded = Buffer.from(text.slice(skipped)).toString("base64");
    return encoded.slice(0, -4);
  });
}

export function checkSurvivors(spared: readonly string[], before: World, now: World): Violation[] {
  const lost = spared.filter((key) => {
    const live = now.get(key)?.metadata;
    return !live || live.deletionTimestamp || live.uid !== before.get(key)?.metadata.uid;
  });
  return violations(
    "deletes nothing else",
    lost.map((key) => `${key} was deleted`),
  );
}

export function checkGoal(goal: Goal, spared: readonly string[], world: World): Violation[] {
  const known = new Set([...goal.wanted.map(keyOf), ...goal.records, ...spared]);
  const unmet = goal.wanted.flatMap((wanted) => {
    const gap = gapTo(wanted, world.get(keyOf(wanted)));
    return gap ? [`${keyOf(wanted)} ${gap}`] : [];
  });
  const orphans = [...world.keys()].filter((key) => !known.has(key));
  return [
    ...violations("converges", [...unmet, ...goal.flaws]),
    ...violations("no orphan", orphans),
  ];
}

function gapTo(wanted: RawObject, live: RawObject | undefined): string | undefined {
  if (!live || live.metadata.deletionTimestamp) return "is missing";
  // A key that an earlier edition set must have gone, but the chart's own config has many more.
  const isExact = wanted.data !== undefined && wanted.metadata.name !== "cilium-config";
  const hasData = !isExact || isDeepStrictEqual(live.data, wanted.data);
  if (!hasData || !contains(live, wanted)) return "differs from its manifest";
  return isRolledOut(live) ? undefined : "is not ready";
}

/** The server adds defaults. */
function contains(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return live === wanted;
  const fields = (live ?? {}) as Record<string, unknown>;
  return Object.entries(wanted).every(([key, value]) => contains(fields[key], value));
}

/** Every workload in the campaign has one pod. */
function isRolledOut({ kind, metadata, status }: RawObject): boolean {
  const counts = {
    Deployment: { replicas: 1, updatedReplicas: 1, availableReplicas: 1 },
    DaemonSet: { updatedNumberScheduled: 1, numberAvailable: 1 },
  }[kind];
  return !counts || contains(status, { ...counts, observedGeneration: metadata.generation });
}
