// The removal of whole parts, for a destroy and for the parts that a program has dropped.
import {
  allOrFail,
  formatOwner,
  judgeMembers,
  type Peers,
  type Plan,
  removeAll,
  type Run,
  setStep,
  type Step,
  type Survivor,
  toMember,
  withStep,
} from "../apply/internal.js";
import { ciliumRemoval } from "../cilium/internal.js";
import {
  type CallResult,
  type Change,
  type KubeObject,
  type ObjectRef,
  optionError,
} from "../core/internal.js";
import { releaseRemoval } from "../helm/internal.js";
import { formatRef, groupKind, groupOf, identityOf, refOf } from "../manifest/internal.js";
import { byFirmness } from "./edges.js";
import { throwInPart } from "./error.js";
import type { StackDestroyOptions } from "./options.js";
import { type Arrow, Order } from "./order.js";
import { withPart } from "./part-run.js";
import {
  type Entry,
  formatStack,
  keyOf,
  ownerOfEntry,
  ownRecordRef,
  type StackRef,
  type StoredNeed,
} from "./record.js";
import type { NeedCause } from "./results.js";

/** The removals of one call, and their order. */
export interface Teardown {
  /** Of all entries, by `keyOf`. It also orders the prunes of the parts that stay. */
  readonly order: Order;
  /** By `keyOf`, in that order. */
  readonly departures: ReadonlyMap<string, Departure>;
  /** The dropped entries that another stack has too, and that are only struck from the record. */
  readonly ceded: readonly Entry[];
}

/** One set or release that is to go. */
export interface Departure {
  readonly entry: Entry;
  readonly plan: (run: Run) => Promise<Plan>;
  /** `recordedFor` gives the list for an entry's changes. In a cycle, some are another part's. */
  readonly remove: (run: Run, recordedFor: (entry: Entry) => Change[]) => Promise<CallResult>;
}

interface TeardownRequest {
  /** The whole record. */
  readonly entries: readonly Entry[];
  readonly dropped: readonly Entry[];
  /** What other stacks have, by `keyOf`. */
  readonly claims: ReadonlyMap<string, StackRef>;
  /** What the parts that stay have or want. */
  readonly wanted: readonly Survivor[];
  /** The same, for each part that `only` leaves out. */
  readonly leftOut: readonly { readonly part: string; readonly objects: readonly Survivor[] }[];
  readonly optionsOf: (entry: Entry) => StackDestroyOptions;
}

/** An entry, with what would become of its objects if it were removed alone. */
interface Holding {
  readonly entry: Entry;
  readonly options: StackDestroyOptions;
  readonly exists: boolean;
  readonly going: readonly ObjectRef[];
  readonly staying: readonly ObjectRef[];
}

type Reversed = Arrow & Omit<StoredNeed, "key">;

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

/** Reads what the dropped parts hold, so that whatever would refuse a removal does so before the first write. */
export async function prepareTeardown(run: Run, request: TeardownRequest): Promise<Teardown> {
  const { entries, dropped, claims, optionsOf } = request;
  const ceded = dropped.filter((entry) => {
    const other = claims.get(keyOf(entry));
    const message =
      other &&
      `The ${formatOwner(ownerOfEntry(entry))} stays, since the ${formatStack(other)} has it too.`;
    if (message) run.cluster.emit({ type: "warning", message });
    return other;
  });
  const leaving = dropped.filter((entry) => !ceded.includes(entry));
  const holdings = await allOrFail(
    leaving.map((entry) => readHolding(run, entry, optionsOf(entry))),
  );
  for (const holding of holdings) refuseStranding(holding, request.leftOut);
  const order = removalOrder(entries);
  const departures = order.parts.flatMap((key) =>
    holdings
      .filter(({ entry }) => keyOf(entry) === key)
      .map((holding) => [key, departureOf(holding, holdings, order, request.wanted)] as const),
  );
  return { order, departures: new Map(departures), ceded };
}

async function readHolding(
  call: Run,
  entry: Entry,
  options: StackDestroyOptions,
): Promise<Holding> {
  // The removal, or its plan, gives the warnings that still hold once the other parts are counted.
  const cluster = call.cluster.forCaller((event) => {
    if (event.type !== "warning") call.cluster.emit(event);
  });
  const { changes, hasChanges } = await withPart(
    { ...call, cluster, recorder: undefined, approval: undefined },
    { part: entry.part, timeoutMs: options.timeoutMs },
    (run) => removalStep(entry, options).planDestroy(run),
  ).catch(throwInPart(entry.part));
  const refsOf = (wanted: Change["action"]): ObjectRef[] =>
    changes.filter(({ action }) => action === wanted).map(({ ref }) => ref);
  return { entry, options, exists: hasChanges, going: refsOf("delete"), staying: refsOf("skip") };
}

/** Once its owner has left the record, no part could take the object over. */
function refuseStranding({ entry, going }: Holding, leftOut: TeardownRequest["leftOut"]): void {
  const held = new Set(going.map(identityOf));
  for (const { part, objects } of leftOut) {
    const moving = objects.find(({ ref }) => held.has(identityOf(ref)));
    if (!moving) continue;
    throw optionError(
      `The part ${entry.part} cannot be removed before the part ${part} has taken ${formatRef(moving.ref)} over. Add ${part} to only.`,
    );
  }
}

function removalStep(
  { type, name, namespace, fieldManager, skipHooks }: Entry,
  { allowDelete, recoverPending }: StackDestroyOptions,
): Pick<Step, "planDestroy" | "destroy"> {
  if (type === "set")
    return setStep([], { set: name, setNamespace: namespace, fieldManager, allowDelete });
  const options = { namespace, allowDelete, recoverPending };
  return type === "cilium"
    ? ciliumRemoval({ ...options, release: name })
    : releaseRemoval({ ...options, name, skipHooks });
}

function departureOf(
  holding: Holding,
  all: readonly Holding[],
  order: Order<Reversed>,
  wanted: readonly Survivor[],
): Departure {
  const { entry, options } = holding;
  const taken = new Set(wanted.map(({ ref }) => identityOf(ref)));
  const isTaken = (ref: ObjectRef): boolean => taken.has(identityOf(ref));
  const others = all.filter((other) => other !== holding);
  const earlier = others.filter((other) => order.earlierThan(keyOf(entry)).has(keyOf(other.entry)));
  const later = others.filter((other) => other.exists && !earlier.includes(other));

  // In a cycle a later part has resources of this one's kinds. They go first, while their operator runs.
  const resources = later.map((other) => {
    const groups = order.broken.flatMap(({ part, needs, groups = [] }) =>
      part === keyOf(entry) && needs === keyOf(other.entry) ? groups : [],
    );
    return {
      ...other,
      going: other.going.filter((ref) => groups.includes(groupOf(ref.apiVersion)) && !isTaken(ref)),
    };
  });
  const gone = new Set(
    [...earlier, ...resources].flatMap(({ going }) =>
      going.filter((ref) => !isTaken(ref)).map(identityOf),
    ),
  );
  const doomed = new Set(all.flatMap(({ going }) => going.map(identityOf)));
  const outlasting = [
    ...later.flatMap((other) => [...other.going, ownRecordRef(ownerOfEntry(other.entry))]),
    ...others.flatMap(({ staying }) => staying.filter((ref) => !doomed.has(identityOf(ref)))),
  ].filter((ref) => !gone.has(identityOf(ref)));
  const peers: Peers = { owners: [], wanted: [...wanted, ...outlasting.map((ref) => ({ ref }))] };
  const goesEarlier = (object: KubeObject): boolean =>
    gone.has(identityOf(refOf(object))) || earlier.some((other) => isRecordOf(other.entry, object));

  // A chart's delete hooks would clean up after objects that live on in another part.
  const isHandedOver =
    [...holding.going, ...holding.staying].some(isTaken) && holding.going.every(isTaken);
  const step = removalStep(isHandedOver ? { ...entry, skipHooks: true } : entry, options);
  const scope = { part: entry.part, timeoutMs: options.timeoutMs };
  return {
    entry,
    plan: (call) =>
      withPart(call, { ...scope, peers: { ...peers, goesEarlier } }, (run) =>
        step.planDestroy(run),
      ),
    async remove(call, recordedFor) {
      const due = resources.filter(({ going }) => going.length > 0);
      await allOrFail(due.map((other) => removeAhead(call, other, recordedFor(other.entry))));
      return withPart(call, { ...scope, peers, recorded: recordedFor(entry) }, (run) =>
        step.destroy(run),
      );
    },
  };
}

function removeAhead(
  call: Run,
  { entry, options, going }: Holding,
  recorded: Change[],
): Promise<Change[]> {
  const { part, type, name, namespace, fieldManager = type === "set" ? undefined : "helm" } = entry;
  const step = {
    options: { allowDelete: options.allowDelete, fieldManager },
    subject: { type, name, namespace },
  };
  return withPart(call, { part, timeoutMs: options.timeoutMs, recorded }, (own) =>
    withStep(own, step, async (run) => {
      const members = going.map((ref) => toMember(ref));
      return removeAll(run, await judgeMembers(run, members, { owner: ownerOfEntry(entry) }));
    }),
  );
}

function isRecordOf(entry: Entry, object: KubeObject): boolean {
  const { namespace, labels = {} } = object.metadata;
  if (entry.type === "set")
    return identityOf(refOf(object)) === identityOf(ownRecordRef(ownerOfEntry(entry)));
  return (
    groupKind(object) === "Secret" &&
    namespace === entry.namespace &&
    labels.owner === "helm" &&
    labels.name === entry.name
  );
}
