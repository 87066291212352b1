// The removal of whole parts, for a destroy and for the parts that a program has dropped.
import { allOrFail, formatOwner, type Peers, type Run, type Survivor } from "../apply/internal.js";
import { type Change, optionError } from "../core/internal.js";
import { formatRef, refOf } from "../manifest/internal.js";
import {
  type Departure,
  departureOf,
  type Holding,
  isAmong,
  readHolding,
  type Reversed,
} from "./departure.js";
import { byFirmness } from "./edges.js";
import type { StackDestroyOptions } from "./options.js";
import { Order } from "./order.js";
import {
  type Entry,
  formatStack,
  isRecordOf,
  keyOf,
  ownerOfEntry,
  type StackRef,
} from "./record.js";
import type { NeedCause } from "./results.js";

/** The removals of one call, and their order. */
export interface Teardown {
  /** Of all entries, by `keyOf`. It also orders the prunes of the parts that stay. */
  readonly order: Order;
  /** By `keyOf`, in that order. */
  readonly departures: ReadonlyMap<string, Departure>;
  /** The whole record, as it has to be while they are made. */
  readonly entries: readonly Entry[];
  /** The dropped entries that another stack has too, and that are only struck from the record. */
  readonly ceded: readonly Entry[];
}

interface TeardownRequest {
  /** The whole record. */
  readonly entries: readonly Entry[];
  readonly dropped: readonly Entry[];
  /** What other stacks have, by `keyOf`. */
  readonly claims: ReadonlyMap<string, StackRef>;
  /** The sets and releases that the call works on. */
  readonly owners: Peers["owners"];
  /** What the parts that stay have or want. */
  readonly wanted: readonly Survivor[];
  /** The same, for each part that `only` leaves out. */
  readonly leftOut: readonly { readonly part: string; readonly objects: readonly Survivor[] }[];
  readonly optionsOf: (entry: Entry) => StackDestroyOptions;
}

/** A webhook's configuration goes with its backend, so it matters less here than in an apply. */
const FIRMEST_FIRST: readonly NeedCause[] = [
  "needs",
  "network",
  "crd",
  "namespace",
  "capability",
  "webhook",
];

/** The reverse of the entries' needs, with the network last wherever they allow it. */
function removalOrder(entries: readonly Entry[]): Order<Reversed> {
  const reversed = entries.flatMap((entry) =>
    entry.needs.map(({ key, ...need }) => ({ ...need, part: key, needs: keyOf(entry) })),
  );
  const networkLast = entries
    .filter(({ type }) => type === "cilium")
    .flatMap((network) =>
      entries.map((entry): Reversed => ({
        part: keyOf(network),
        needs: keyOf(entry),
        cause: "network",
      })),
    );
  return new Order(entries.map(keyOf).reverse(), [
    ...byFirmness(reversed, FIRMEST_FIRST),
    ...networkLast,
  ]);
}

/** Reads what the dropped parts hold, so that a removal is refused before the first write. */
export async function prepareTeardown(run: Run, request: TeardownRequest): Promise<Teardown> {
  const { entries, dropped, claims, optionsOf } = request;
  const ceded = dropped.filter((entry) => claims.has(keyOf(entry)));
  const leaving = dropped.filter((entry) => !ceded.includes(entry));
  for (const entry of dropped) {
    const other = claims.get(keyOf(entry));
    if (!other) continue;
    const message = `The ${formatOwner(ownerOfEntry(entry))} stays, since the ${formatStack(other)} has it too.`;
    run.cluster.emit({ type: "warning", message });
  }
  const holdings = await allOrFail(
    leaving.map((entry) => readHolding(run, entry, optionsOf(entry), request.owners)),
  );
  for (const holding of holdings) refuseStranding(holding, request.leftOut);
  const order = removalOrder(entries);
  const departures = order.parts.flatMap((key) =>
    holdings
      .filter(({ entry }) => keyOf(entry) === key)
      .map((holding) => [key, departureOf(holding, holdings, order, request)] as const),
  );
  const byKey = new Map(departures);
  const noted = entries.map((entry) => byKey.get(keyOf(entry))?.entry ?? entry);
  return { order, departures: byKey, entries: noted, ceded };
}

/** Once its owner has left the record, no part could take the object over. */
function refuseStranding({ entry, going }: Holding, leftOut: TeardownRequest["leftOut"]): void {
  const isHeld = isAmong(going);
  for (const { part, objects } of leftOut) {
    const moving = objects.find(({ ref }) => isHeld(ref));
    if (!moving) continue;
    throw optionError(
      `The part ${entry.part} cannot be removed before the part ${part} has taken ${formatRef(moving.ref)} over. Add ${part} to only.`,
    );
  }
}

/**
 * Tells what a plan's `changes` delete before an entry's turn. Undefined if they delete nothing by
 * then.
 */
export function goingBefore(
  key: string,
  changes: readonly (Change & { readonly part?: string })[],
  { order, entries, departures }: Teardown,
): Peers["goesEarlier"] {
  const earlier = entries.filter((entry) => order.earlierThan(key).has(keyOf(entry)));
  const names = new Set<string | undefined>(earlier.map(({ part }) => part));
  const deleted = changes.filter(({ action, part }) => action === "delete" && names.has(part));
  const removed = earlier.filter((entry) => departures.has(keyOf(entry)));
  if (deleted.length + removed.length === 0) return undefined;
  const isDeleted = isAmong(deleted.map(({ ref }) => ref));
  return (object) => isDeleted(refOf(object)) || removed.some((entry) => isRecordOf(entry, object));
}
