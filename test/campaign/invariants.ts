import { isDeepStrictEqual } from "node:util";
import type { RawObject } from "../../tools/local-cluster/raw-client.js";
import type { Transcript } from "./launch.js";
import type { FaultKind } from "./plan.js";
import { keyOf, type Goal, type Stage, type World } from "./scenarios/stage.js";

export type Invariant =
  | "converges"
  | "typed error"
  | "deletes nothing else"
  | "keeps others' fields"
  | "repeats"
  | "takes turns"
  | "no orphan"
  | "ends in time"
  | "no secret"
  | "no leftover"
  | "quiet";

export interface Violation {
  readonly invariant: Invariant;
  readonly detail: string;
}

export function violations(invariant: Invariant, details: readonly string[]): Violation[] {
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

/** What a run wants and finds in place, it leaves there. */
export function checkKept(keys: readonly string[], before: World, now: World): Violation[] {
  const found = keys.filter(
    (key) => before.has(key) && !before.get(key)?.metadata.deletionTimestamp,
  );
  return checkSurvivors(found, before, now);
}

export function checkForeign(foreign: readonly RawObject[], now: World): Violation[] {
  const lost = foreign.filter((part) => !contains(now.get(keyOf(part)), part));
  return violations(
    "keeps others' fields",
    lost.map((part) => `lost ${JSON.stringify(part)}`),
  );
}

/** What the first run generated must outlast the same call's second run. */
export function checkGenerated(
  keys: readonly string[],
  [before, first, second]: World[],
): Violation[] {
  const isSame = (key: string, a?: World, b?: World) =>
    isDeepStrictEqual(a?.get(key)?.data, b?.get(key)?.data);
  const remade = keys.filter(
    (key) => first?.has(key) && !isSame(key, before, first) && !isSame(key, first, second),
  );
  return violations(
    "repeats",
    remade.map((key) => `${key} was generated anew`),
  );
}

/** After a success, the same call changes nothing. It may take the lock on its records. */
export function checkUnchanged({ records }: Goal, before: World, now: World): Violation[] {
  const versionIn = (world: World, key: string) => {
    const { uid, generation, resourceVersion } = world.get(key)?.metadata ?? {};
    return records.includes(key) ? uid : `${uid} ${generation ?? resourceVersion}`;
  };
  const keys = [...new Set([...before.keys(), ...now.keys()])];
  const changed = keys.filter((key) => versionIn(before, key) !== versionIn(now, key));
  return violations(
    "repeats",
    changed.map((key) => `the call, made once more, changed ${key}`),
  );
}

export function checkGoal(goal: Goal, { spared, foreign = [] }: Stage, world: World): Violation[] {
  const known = new Set([...goal.wanted.map(keyOf), ...goal.records, ...spared]);
  const unmet = goal.wanted.flatMap((wanted) => {
    const theirs = foreign.find((part) => keyOf(part) === keyOf(wanted));
    const gap = gapTo(apartFrom(theirs, wanted), world.get(keyOf(wanted)));
    return gap ? [`${keyOf(wanted)} ${gap}`] : [];
  });
  const orphans = [...world.keys()].filter((key) => !known.has(key));
  return [
    ...violations("converges", [...unmet, ...goal.flaws]),
    ...violations("no orphan", orphans),
  ];
}

/** The manifest without the fields of its spec that others have set since. */
function apartFrom(theirs: RawObject | undefined, wanted: RawObject): RawObject {
  if (!theirs?.spec) return wanted;
  const own = Object.entries(wanted.spec as object).filter(
    ([key]) => !(key in (theirs.spec as object)),
  );
  return { ...wanted, spec: Object.fromEntries(own) };
}

function gapTo(wanted: RawObject, live: RawObject | undefined): string | undefined {
  if (!live || live.metadata.deletionTimestamp) return "is missing";
  // A key that an earlier edition set must have gone, but the chart's own config has many more.
  const isExact = wanted.data !== undefined && wanted.metadata.name !== "cilium-config";
  const hasData = !isExact || isDeepStrictEqual(live.data ?? {}, wanted.data);
  if (!hasData || !contains(live, wanted)) return "differs from its manifest";
  return isRolledOut(live) ? undefined : "is not ready";
}

/** The server adds defaults. */
function contains(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return live === wanted;
  const fields = (live ?? {}) as Record<string, unknown>;
  return Object.entries(wanted).every(([key, value]) => contains(fields[key], value));
}

/** The cluster has one node. */
function isRolledOut({ kind, metadata, spec, status }: RawObject): boolean {
  const replicas = (spec as { replicas?: number } | undefined)?.replicas;
  const counts = {
    Deployment: { replicas, updatedReplicas: replicas, availableReplicas: replicas },
    DaemonSet: { updatedNumberScheduled: 1, numberAvailable: 1 },
  }[kind];
  return !counts || contains(status, { ...counts, observedGeneration: metadata.generation });
}
