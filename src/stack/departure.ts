// The removal of one set or release, with regard for the parts around it.
import {
  allOrFail,
  judgeMembers,
  NAMESPACE,
  type Peers,
  type Plan,
  removeAll,
  type Run,
  setStep,
  type Step,
  toMember,
} from "../apply/internal.js";
import { ciliumRemoval } from "../cilium/internal.js";
import type { CallResult, Change, ObjectRef } from "../core/internal.js";
import { releaseRemoval } from "../helm/internal.js";
import { groupKind, groupOf, identityOf, refOf } from "../manifest/internal.js";
import { throwInPart } from "./error.js";
import { withStrays } from "./membership.js";
import type { StackDestroyOptions } from "./options.js";
import type { Arrow, Order } from "./order.js";
import { withPart } from "./part-run.js";
import {
  type Entry,
  isRecordOf,
  keyOf,
  ownerOfEntry,
  ownRecordRef,
  type StoredNeed,
} from "./record.js";
import { asEntry, Strays } from "./strays.js";

/** One set or release that is to go. */
export interface Departure {
  readonly entry: Entry;
  readonly timeoutMs: number | undefined;
  readonly peers: Peers;
  /** Takes the part's own run. */
  readonly plan: (run: Run) => Promise<Plan>;
  /**
   * Takes the call's run. `recordedFor` gives the list for an entry's changes, since some may be
   * another part's.
   */
  readonly remove: (call: Run, recordedFor: (entry: Entry) => Change[]) => Promise<CallResult>;
  /** Removes the entry's strays, if it has any. It is due once every part has gone. */
  readonly finish?: (call: Run, recorded: Change[]) => Promise<unknown>;
}

/** An entry, with what would become of its objects if it were removed alone. */
export interface Holding {
  readonly entry: Entry;
  readonly options: StackDestroyOptions;
  readonly exists: boolean;
  readonly going: readonly ObjectRef[];
  readonly staying: readonly ObjectRef[];
}

/** A need turned round: `part` is removed after `needs`. Both are given by `keyOf`. */
export type Reversed = Arrow & Omit<StoredNeed, "key">;

export async function readHolding(
  call: Run,
  entry: Entry,
  options: StackDestroyOptions,
  owners: Peers["owners"],
): Promise<Holding> {
  // The removal, or its plan, gives the warnings that still hold once the other parts are counted.
  const cluster = call.cluster.forCaller((event) => {
    if (event.type !== "warning") call.cluster.emit(event);
  });
  const { changes, hasChanges } = await withPart(
    { ...call, cluster, recorder: undefined, approval: undefined },
    { part: entry.part, timeoutMs: options.timeoutMs, peers: { owners, wanted: [] } },
    async (run) =>
      new Strays(entry, options).plan(run, await removalStep(entry, options).planDestroy(run)),
  ).catch(throwInPart(entry.part));
  const refsOf = (wanted: Change["action"]): ObjectRef[] =>
    changes.filter(({ action }) => action === wanted).map(({ ref }) => ref);
  return { entry, options, exists: hasChanges, going: refsOf("delete"), staying: refsOf("skip") };
}

function removalStep(
  { type, name, namespace, fieldManager, skipHooks }: Entry,
  { allowDelete, recoverPending }: StackDestroyOptions,
): Pick<Step, "planDestroy" | "destroy"> {
  if (type === "set") {
    return setStep([], { set: name, setNamespace: namespace, fieldManager, allowDelete });
  }
  const options = { namespace, allowDelete, recoverPending };
  return type === "cilium"
    ? ciliumRemoval({ ...options, release: name })
    : releaseRemoval({ ...options, name, skipHooks });
}

/** `all` are the call's removals, and `wanted` is what the parts that stay have or want. */
export function departureOf(
  holding: Holding,
  all: readonly Holding[],
  order: Order<Reversed>,
  { owners, wanted }: Peers,
): Departure {
  const { options, going, staying } = holding;
  const isWanted = isAmong(wanted.map(({ ref }) => ref));
  const earlier = order.earlierThan(keyOf(holding.entry));
  const others = all.filter((other) => other !== holding && other.exists);
  const later = others.filter((other) => !earlier.has(keyOf(other.entry)));
  const resources = later.map((other) => resourcesOf(other, holding.entry, order));

  // What outlasts this part keeps its Namespace and its CRD.
  const goesAhead = isAmong(resources.flatMap((other) => other.going));
  const goesAtAll = isAmong(all.flatMap((other) => other.going));
  const goingLater = [
    ...later.flatMap((other) => other.going.filter((ref) => !goesAhead(ref))),
    ...later.map((other) => ownRecordRef(ownerOfEntry(other.entry))),
  ];
  const kept = others.flatMap((other) => other.staying.filter((ref) => !goesAtAll(ref)));
  const peersWith = (refs: readonly ObjectRef[]): Peers => ({
    owners,
    wanted: [...wanted, ...refs.map((ref) => ({ ref }))],
  });
  // A Namespace that holds a later part goes at the very end.
  const inUse = new Set(goingLater.map(({ namespace }) => namespace));
  const deferred = going.filter((ref) => groupKind(ref) === NAMESPACE && inUse.has(ref.name));
  const entry = withStrays(holding.entry, deferred);
  const strays = new Strays(entry, options);
  const peers = peersWith([...goingLater, ...kept, ...deferred]);
  const lastPeers: Peers = {
    ...peersWith(kept),
    goesEarlier: (object) =>
      goesAtAll(refOf(object)) || all.some((other) => isRecordOf(other.entry, object)),
  };

  // A chart's delete hooks would clean up after objects that live on in another part.
  const isHandedOver = [...going, ...staying].some(isWanted) && going.every(isWanted);
  const step = removalStep(isHandedOver ? { ...entry, skipHooks: true } : entry, options);
  const { timeoutMs } = options;
  return {
    entry,
    timeoutMs,
    peers,
    async plan(run) {
      const last = { ...run, settings: { ...run.settings, peers: lastPeers } };
      return strays.plan(last, await step.planDestroy(run));
    },
    async remove(call, recordedFor) {
      const due = resources.filter((other) => other.going.length > 0);
      await allOrFail(
        due.map((other) =>
          removeAhead(call, other, { owners: [], wanted }, recordedFor(other.entry)),
        ),
      );
      const scope = { part: entry.part, timeoutMs, peers, recorded: recordedFor(entry) };
      return withPart(call, scope, (run) => step.destroy(run));
    },
    finish:
      entry.strays &&
      ((call, recorded) =>
        withPart(call, { part: entry.part, timeoutMs, peers: lastPeers, recorded }, (run) =>
          strays.remove(run, recorded),
        )),
  };
}

/**
 * In a cycle, a later part has resources of the kinds that `definer` brings. They go first, while
 * their operator runs.
 */
function resourcesOf(later: Holding, definer: Entry, { broken }: Order<Reversed>): Holding {
  const groups = broken
    .filter(({ part, needs }) => part === keyOf(definer) && needs === keyOf(later.entry))
    .flatMap((edge) => edge.groups ?? []);
  return { ...later, going: later.going.filter((ref) => groups.includes(groupOf(ref.apiVersion))) };
}

function removeAhead(
  call: Run,
  { entry, options, going }: Holding,
  peers: Peers,
  recorded: Change[],
): Promise<Change[]> {
  const { part } = entry;
  return withPart(call, { part, timeoutMs: options.timeoutMs, peers, recorded }, (own) =>
    asEntry(own, entry, options, async (run) => {
      const members = going.map((ref) => toMember(ref));
      return removeAll(run, await judgeMembers(run, members, { owner: ownerOfEntry(entry) }));
    }),
  );
}

export function isAmong(refs: readonly ObjectRef[]): (ref: ObjectRef) => boolean {
  const identities = new Set(refs.map(identityOf));
  return (ref) => identities.has(identityOf(ref));
}
