import type { ApiResource } from "../../client/internal.js";
import { hasCode, type KubeObject, type ObjectRef, printable } from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  groupKind,
  groupOf,
  identityOf,
  refOf,
} from "../../manifest/internal.js";
import {
  CLAIM,
  claimsToRetain,
  judgeRemoval,
  keptDependants,
  reasonToKeep,
  STATEFUL_SET,
  type Verdict,
  VOLUME,
} from "../keep.js";
import { CRD, NAMESPACE } from "../order.js";
import type { Owner } from "../ownership.js";
import { allOrFail } from "../parallel.js";
import { definedKind } from "../prepare/kinds.js";
import { readLive } from "../prepare/prepare.js";
import type { Run } from "../run.js";

/** An object on record, whichever version of its API is served by now. */
export interface Member {
  /** The empty string for the core group. */
  readonly group: string;
  /** Such as `Deployment`. */
  readonly kind: string;
  /** Absent for a cluster-scoped object. */
  readonly namespace?: string;
  /** The object's `metadata.name`. */
  readonly name: string;
  /** Absent from the moment that a run records the object until it has been written. */
  readonly uid?: string;
  /** A run has set out to delete the object, and has not seen it go. */
  readonly leaving?: true;
}

export function toMember({ apiVersion, kind, namespace, name }: ObjectRef, uid?: string): Member {
  return {
    group: groupOf(apiVersion),
    kind,
    ...(namespace && { namespace }),
    name,
    ...(uid && { uid }),
  };
}

/** Equal to `identityOf` for a reference to the same object. */
export function memberIdentity({ group, kind, namespace, name }: Member): string {
  return identityOf({ apiVersion: `${group}/`, kind, namespace, name });
}

/** A member that still exists, and what is to become of it. */
export interface Removal {
  readonly member: Member;
  readonly owner: Owner | undefined;
  readonly ref: ObjectRef;
  readonly live: KubeObject;
  readonly verdict: Verdict;
  readonly isLeftover?: LeftoverTest | undefined;
}

/** Recognises an owner's other objects, such as records and hooks, which do not keep a Namespace. */
export type LeftoverTest = (object: KubeObject) => Promise<boolean>;

/** An object that must outlive the removal, as must all that it needs. */
export interface Survivor {
  readonly ref: ObjectRef;
  readonly uid?: string;
  readonly live?: KubeObject | undefined;
}

/** Whose members are judged, and which objects must stay. */
interface JudgeOptions {
  readonly owner: Owner | undefined;
  readonly survivors?: readonly Survivor[];
  readonly isLeftover?: LeftoverTest;
}

export function willBeDeleted({ verdict }: Removal): boolean {
  return verdict.action === "delete";
}

/**
 * Reads the members and decides which of them to delete. It writes nothing. Members that are confirmed gone
 * are left out, and so are survivors; one that cannot be read is an error. The claims that outlive
 * a StatefulSet against its policy are added.
 */
export async function judgeMembers(
  run: Run,
  members: readonly Member[],
  { owner, survivors: own = [], isLeftover }: JudgeOptions,
): Promise<Removal[]> {
  if (members.length === 0) return [];
  const survivors = [...own, ...(run.settings.peers?.wanted ?? [])];
  const surviving = new Set(
    survivors.flatMap(({ ref, uid, live }) => [identityOf(ref), uid ?? live?.metadata.uid]),
  );
  const candidates = members.filter((member) => !surviving.has(memberIdentity(member)));
  const removals = new Map<string, Removal>();
  for (const { member, ref, live } of await findMembers(run, candidates)) {
    // A guess at a kind's scope can record an object twice, and Events are served in two groups.
    const key = live.metadata.uid ?? identityOf(ref);
    if (surviving.has(key) || surviving.has(identityOf(ref))) continue;
    const verdict = judgeRemoval(live, { owner, uid: member.uid }, run.settings);
    removals.set(key, { member, owner, ref, live, verdict, isLeftover });
  }
  const going = [...removals.values()].filter(willBeDeleted).map(({ live }) => live);
  const [dependants = [], ...claims] = await allOrFail([
    keptDependants(run, going),
    ...going.map((one) => claimsToRetain(run, one)),
  ]);
  for (const live of claims.flat()) {
    const ref = refOf(live);
    const key = live.metadata.uid ?? identityOf(ref);
    const reason = reasonToKeep(live, run.settings);
    if (!reason || removals.has(key) || surviving.has(identityOf(ref))) continue;
    const verdict = { action: "keep", reason } as const;
    removals.set(key, { member: toMember(ref), owner: undefined, ref, live, verdict });
  }
  const kept = dependants.map((live) => ({ ref: refOf(live), live }));
  return keepWhatIsNeeded([...removals.values()], [...survivors, ...kept]);
}

type Found = Pick<Removal, "member" | "ref" | "live">;

/**
 * Reads the members through whichever version is served, and leaves out those that are gone. From
 * then on, the values of Secrets among them are masked.
 */
export async function findMembers(run: Run, members: readonly Member[]): Promise<Found[]> {
  const find = async (): Promise<Found[]> => {
    const located = await locate(run, members);
    const refs = located.map(({ ref }) => ref);
    const objects = await allOrFail(refs.map(readLive(run, refs)));
    run.secrets.learn(objects);
    return located.flatMap((place, i) => (objects[i] ? [{ ...place, live: objects[i] }] : []));
  };
  try {
    return await find().catch((error: unknown) => {
      // The cache named a version that has gone since, and the failed read has refreshed it.
      if (hasCode(error, "UNKNOWN_KIND")) return find();
      throw error;
    });
  } catch (error) {
    if (!hasCode(error, "GROUP_UNAVAILABLE")) throw error;
    const consequence = "Objects of that API may still exist, so deleting has stopped.";
    throw error.amend({ message: `${error.message} ${consequence}` });
  }
}

async function locate(
  { cluster, signal }: Run,
  members: readonly Member[],
): Promise<Omit<Found, "live">[]> {
  const kindOf = ({ group, kind }: Member): string => groupKind({ apiVersion: `${group}/`, kind });
  const lookUp = async (member: Member): Promise<[string, ApiResource | undefined]> => {
    const resource = await cluster.discovery.resolveAnyVersion(member, { signal });
    if (!resource) {
      const message = `The cluster does not serve ${printable(kindOf(member))}, so there is nothing of that kind to delete.`;
      cluster.emit({ type: "warning", message });
    }
    return [kindOf(member), resource];
  };
  const samples = new Map(members.map((member) => [kindOf(member), member]));
  const resources = new Map(await allOrFail([...samples.values()].map(lookUp)));
  return members.flatMap((member) => {
    const { kind, namespace, name } = member;
    const resource = resources.get(kindOf(member));
    // A kind that is served nowhere has no objects, and a changed scope means a new CRD.
    if (!resource || (resource.namespaced && !namespace)) return [];
    const ref = { apiVersion: resource.apiVersion, kind, name };
    return [{ member, ref: resource.namespaced ? { ...ref, namespace } : ref }];
  });
}

/**
 * Keeps whatever an object that stays cannot do without: its Namespace, its CRD, its owners, and a
 * claim's volume.
 */
export function keepWhatIsNeeded(
  removals: readonly Removal[],
  survivors: readonly Survivor[],
): Removal[] {
  if (!removals.some(willBeDeleted)) return [...removals];
  const staying = [...survivors, ...removals.filter((removal) => !willBeDeleted(removal))];
  // Reversed, since a Map keeps the last entry and the reason should name the first.
  const needs = new Map(
    staying.toReversed().flatMap((one) => needsOf(one).map((need) => [need, one.ref])),
  );
  const spared = removals.map((removal): Removal => {
    const dependant =
      willBeDeleted(removal) &&
      providedBy(removal)
        .map((n) => needs.get(n))
        .find(Boolean);
    if (!dependant) return removal;
    const reason =
      groupKind(removal.ref) === VOLUME && groupKind(dependant) === CLAIM
        ? `it is the volume of ${formatRef(dependant)}`
        : `deleting it would also delete ${formatRef(dependant)}`;
    return { ...removal, verdict: { action: "keep", reason } };
  });
  // An object that was just kept may need further objects.
  return spared.every((one, i) => one === removals[i])
    ? spared
    : keepWhatIsNeeded(spared, survivors);
}

function needsOf({ ref, live }: Survivor): string[] {
  const isClaim = groupKind(ref) === CLAIM;
  const volume = isClaim && fieldAt(live, ["spec", "volumeName"]);
  // A claim does not keep its StatefulSet: `retainClaims` detaches it instead.
  const owners = (live?.metadata.ownerReferences ?? []).filter(
    (owner) => !isClaim || groupKind(owner) !== STATEFUL_SET,
  );
  return [
    `kind ${groupKind(ref)}`,
    ...(ref.namespace ? [`namespace ${ref.namespace}`] : []),
    ...(typeof volume === "string" ? [`volume ${volume}`] : []),
    ...owners.map(({ uid }) => `owner ${uid}`),
  ];
}

function providedBy({ ref, live }: Removal): string[] {
  const kind = groupKind(ref);
  return [
    ...(kind === CRD ? [`kind ${definedKind(live)}`] : []),
    ...(kind === NAMESPACE ? [`namespace ${ref.name}`] : []),
    ...(kind === VOLUME ? [`volume ${ref.name}`] : []),
    `owner ${live.metadata.uid}`,
  ];
}
