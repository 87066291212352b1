import { allOrFail, type Peers, type Run, type Step, type Survivor } from "../apply/internal.js";
import { giveWay, type ObjectRef, optionError } from "../core/internal.js";
import { isAmong } from "./departure.js";
import {
  applyOrder,
  type Edge,
  findEdges,
  indexBringers,
  namespaceRef,
  type PartFacts,
  writtenAhead,
} from "./edges.js";
import { throwInPart } from "./error.js";
import { type ForeseenPart, foreseeParts } from "./foresee.js";
import {
  entriesOf,
  refuseOtherStacks,
  refuseRenamedReleases,
  refuseSharedObjects,
  refuseSharedOwners,
  withStrays,
  withEntries,
  withPendingEntries,
} from "./membership.js";
import { refuseUnknownParts, type StackPlanOptions } from "./options.js";
import type { Order } from "./order.js";
import { withPart } from "./part-run.js";
import {
  loadChartPart,
  loadSetPart,
  type Place,
  placeParts,
  type Program,
  statedOptions,
  type StepMaker,
} from "./program.js";
import {
  claimsOf,
  decodeStack,
  type Entry,
  keyOf,
  ownerOfEntry,
  ownersOf,
  ownRecordRef,
  type Records,
  stackRecordRef,
} from "./record.js";
import { ownDefinitions, Strays } from "./strays.js";
import { prepareTeardown, type Teardown } from "./teardown.js";

/** A part that the call works on. */
export interface ChosenPart extends PartFacts, ForeseenPart {
  readonly timeoutMs: number | undefined;
  readonly peers: Peers;
  /** Set if an earlier run wrote ahead for the part, and did not finish. */
  readonly strays: Strays | undefined;
}

/** All that a plan or an apply knows before its first write. */
export interface Survey {
  readonly parts: ReadonlyMap<string, ChosenPart>;
  readonly order: Order<Edge>;
  /** The parts whose CRDs and Namespaces are written before any part starts. */
  readonly ahead: ReadonlySet<string>;
  /** The part that brings the namespace of the stack's record. */
  readonly host: ChosenPart | undefined;
  /**
   * The record's entries as they were read, while the call runs, and once all parts have pruned.
   */
  readonly entries: Readonly<Record<"before" | "during" | "after", readonly Entry[]>>;
  readonly teardown: Teardown;
  /**
   * A part that `only` leaves out and that cannot be rendered yet, so that it may want any object.
   */
  readonly unknown: string | undefined;
}

/** Reads every part's files and starts on its chart, once for a call. */
export async function loadParts(
  run: Run,
  program: Program,
  options: StackPlanOptions,
): Promise<Map<string, StepMaker>> {
  if (program.parts.size === 0) {
    throw optionError(
      "The stack has no parts, so an apply would remove them all. If that is meant, call destroy, or planDestroy to see what would go.",
    );
  }
  const loading = [...program.parts].map(async ([name, part]) => {
    if ("helm" in part || "cilium" in part)
      return [name, loadChartPart(run, part, options)] as const;
    const scope = { part: name, timeoutMs: statedOptions(part).timeoutMs ?? options.timeoutMs };
    const maker = await withPart(run, scope, (own) => loadSetPart(own, part, options)).catch(
      throwInPart(name),
    );
    return [name, maker] as const;
  });
  return new Map(await allOrFail(loading));
}

/** Renders every part and makes the checks of the whole. With no cluster there are no `records`. */
export async function survey(
  run: Run,
  program: Program,
  options: StackPlanOptions,
  { makers, records }: { makers: ReadonlyMap<string, StepMaker>; records: Records | undefined },
): Promise<Survey> {
  const before = decodeStack(records?.own);
  const { only } = options;
  refuseUnknownParts("only", only ?? [], [
    ...program.parts.keys(),
    ...before.map(({ part }) => part),
  ]);
  const isChosen = ({ part }: Place): boolean => only?.includes(part) ?? true;
  const places = placeParts(program, before, await contextOf(run, records));
  const stated = new Set(places.map(keyOf));
  const dropped = before.filter((entry) => !stated.has(keyOf(entry)));
  const claims = claimsOf(records?.others ?? [], { isRemoving: dropped.some(isChosen) });
  refuseSharedOwners(places);
  refuseOtherStacks(program, places.filter(isChosen), claims, options.adopt ?? false);

  // A part that is left out still has its say in what may be deleted, but brings nothing.
  const steps = new Map(places.map((place) => [place.part, makers.get(place.part)?.(place)]));
  const all = await foresee(run, program, places, steps);
  const chosen = places.every(isChosen)
    ? all
    : await foresee(run, program, places.filter(isChosen), steps);
  await giveWay(run.signal);
  refuseSharedObjects(all);
  const edges = findEdges(all);
  const next = entriesOf(places, all, edges).filter(isChosen);
  const recorded = new Map(before.map((entry) => [keyOf(entry), entry]));
  const leaving = dropped.filter((entry) => !claims.has(keyOf(entry)));
  refuseRenamedReleases(
    program,
    next.filter((entry) => !recorded.has(keyOf(entry))),
    leaving,
  );

  await giveWay(run.signal);
  const order = applyOrder(chosen, chosen === all ? edges : findEdges(chosen));
  const ahead = writtenAhead(order);
  const aheadOf = ({ part }: Entry): ObjectRef[] =>
    chosen.flatMap(({ name, outline }) =>
      name === part && ahead.has(name) ? ownDefinitions(outline) : [],
    );
  const during = withPendingEntries(
    before,
    next.map((entry) => withStrays(entry, aheadOf(entry))),
  );
  const owners = ownersOf(during, claims);
  const wanted = all.map((part) => ({ part: part.name, objects: wantedBy(part) }));
  const wantedBeside = (name?: string): Survivor[] => [
    ...wanted.flatMap(({ part, objects }) => (part === name ? [] : objects)),
    { ref: stackRecordRef(program) },
  ];
  const parts = new Map(
    chosen.map((part): [string, ChosenPart] => {
      const timeoutMs = part.timeoutMs ?? options.timeoutMs;
      const peers = { owners, wanted: wantedBeside(part.name) };
      const { allowDelete } = part.outline.settings;
      const entry = recorded.get(keyOf(part.owner));
      const strays = entry?.strays && new Strays(entry, { allowDelete }, wantedBy(part));
      return [part.name, { ...part, timeoutMs, peers, strays }];
    }),
  );
  const [host] = indexBringers(chosen)(namespaceRef(program.namespace)).map((name) =>
    parts.get(name),
  );
  const leftOut = wanted.filter(({ part }) => !parts.has(part));
  const teardown = await prepareTeardown(run, {
    entries: during,
    dropped: dropped.filter(isChosen),
    claims,
    owners: ownersOf(during.filter(isChosen), claims),
    wanted: wantedBeside(),
    leftOut,
    optionsOf: () => options,
  });
  // What a part that is left out has yet to take over stays on record.
  const isAwaited = isAmong(leftOut.flatMap(({ objects }) => objects.map(({ ref }) => ref)));
  const settled = next.map((entry) =>
    withStrays(entry, recorded.get(keyOf(entry))?.strays?.filter(isAwaited) ?? []),
  );
  const entries = { before, during: teardown.entries, after: withEntries(before, settled) };
  const unknown = all.find(({ name, missing }) => missing?.failure && !parts.has(name))?.name;
  return { parts, order, ahead, host, entries, teardown, unknown };
}

async function contextOf({ cluster, signal }: Run, records: Records | undefined): Promise<string> {
  return (records && (await cluster.connection(signal)).namespace) ?? "default";
}

async function foresee(
  run: Run,
  program: Program,
  places: readonly Place[],
  steps: ReadonlyMap<string, Step | undefined>,
): Promise<Omit<ChosenPart, "peers" | "strays">[]> {
  const names = new Set(places.map(({ part }) => part));
  const given = places.flatMap((place) => {
    const [part, step] = [program.parts.get(place.part), steps.get(place.part)];
    if (!part || !step) return [];
    const { timeoutMs } = statedOptions(part);
    const needs = part.needs ?? [];
    const facts = { name: place.part, owner: ownerOfEntry(place), isNetwork: "cilium" in part };
    return {
      facts: { ...facts, needs, timeoutMs },
      step,
      timeoutMs,
      needs: needs.filter((name) => names.has(name)),
    };
  });
  const foreseen = await foreseeParts(run, new Map(given.map((one) => [one.facts.name, one])));
  return given.flatMap(({ facts }) => {
    const part = foreseen.get(facts.name);
    return part ? { ...facts, ...part } : [];
  });
}

function wantedBy({ owner, outline }: PartFacts): Survivor[] {
  const objects = [...outline.objects, ...outline.hooks].map(({ ref }) => ({ ref }));
  return [...objects, { ref: ownRecordRef(owner) }];
}
