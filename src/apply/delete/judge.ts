import type { Change } from "../../core/change.js";
import { hasCode } from "../../core/error.js";
import type { KubeObject, ObjectRef } from "../../core/object.js";
import { printable } from "../../core/text.js";
import type { ApiResource } from "../../discovery/discovery.js";
import { formatRef, groupKind, groupOf, identityOf } from "../../manifest/ref.js";
import { allOrFail } from "../failures.js";
import { CRD, NAMESPACE } from "../order.js";
import type { Owner } from "../ownership.js";
import { definedKind } from "../prepare/providers.js";
import { readLive } from "../prepare/read-live.js";
import type { Run } from "../run.js";
import { judgeRemoval, type Verdict } from "./guards.js";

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
}

/** An object that must outlive the removal, as must its namespace and its CRD. */
export interface Survivor {
  readonly ref: ObjectRef;
  readonly uid?: string;
}

export function removalChange({ ref, verdict }: Removal): Change {
  if (verdict.action === "delete") return { action: "delete", ref };
  return { action: "skip", ref, reason: verdict.reason };
}

/**
 * Reads the members and decides each one's fate. It writes nothing. Members that are confirmed gone
 * are left out, and so are survivors; one that cannot be read is an error.
 */
export async function judgeMembers(
  run: Run,
  members: readonly Member[],
  { owner, survivors = [] }: { owner: Owner | undefined; survivors?: readonly Survivor[] },
): Promise<Removal[]> {
  const surviving = new Set(survivors.flatMap(({ ref, uid }) => [identityOf(ref), uid ?? ""]));
  const candidates = members.filter((member) => !surviving.has(memberIdentity(member)));
  const removals = new Map<string, Removal>();
  for (const { member, ref, live } of await findMembers(run, candidates)) {
    // A guess at a kind's scope can record an object twice, and Events are served in two groups.
    const key = live.metadata.uid ?? identityOf(ref);
    if (surviving.has(key) || surviving.has(identityOf(ref))) continue;
    const verdict = judgeRemoval(live, { owner, uid: member.uid }, run.settings);
    removals.set(key, { member, owner, ref, live, verdict });
  }
  return spareContainers([...removals.values()], survivors);
}

type Found = Pick<Removal, "member" | "ref" | "live">;

/** Reads the members through whichever version is served, and leaves out those that are gone. */
export async function findMembers(run: Run, members: readonly Member[]): Promise<Found[]> {
  const find = async (): Promise<Found[]> => {
    const located = await locate(run, members);
    const refs = located.map(({ ref }) => ref);
    const objects = await allOrFail(refs.map(readLive(run, refs)));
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

/** Deleting a namespace or a CRD would take with it the objects that are meant to stay. */
export function spareContainers(
  removals: readonly Removal[],
  survivors: readonly Survivor[],
): Removal[] {
  const staying = [...survivors, ...removals.filter(({ verdict }) => verdict.action !== "delete")];
  return removals.map((removal) => {
    const kind = groupKind(removal.ref);
    if (removal.verdict.action !== "delete" || (kind !== NAMESPACE && kind !== CRD)) return removal;
    const content = staying.find(({ ref }) =>
      kind === CRD
        ? groupKind(ref) === definedKind(removal.live)
        : ref.namespace === removal.ref.name,
    );
    if (!content) return removal;
    const reason = `deleting it would also delete ${formatRef(content.ref)}`;
    return { ...removal, verdict: { action: "keep", reason } };
  });
}
