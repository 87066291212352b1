import type { Change } from "../../core/change.js";
import { KubewrightError } from "../../core/error.js";
import type { KubeObject, ObjectRef } from "../../core/object.js";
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
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  /** Absent from the moment that a run records the object until it has been written. */
  readonly uid?: string;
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
  const surviving = new Set(survivors.flatMap(({ ref, uid }) => [identityOf(ref), uid]));
  const candidates = await locate(
    run,
    members.filter((member) => !surviving.has(memberIdentity(member))),
  );
  const read = readLive(
    run,
    candidates.map(({ ref }) => ref),
  );
  const judged = await allOrFail(
    candidates.map(async ({ member, ref }): Promise<Removal[]> => {
      if (surviving.has(identityOf(ref))) return [];
      const live = await read(ref);
      // One object can be served under two groups, as Events are.
      if (!live || surviving.has(live.metadata.uid)) return [];
      const verdict = judgeRemoval(live, { owner, uid: member.uid }, run.settings);
      return [{ member, owner, ref, live, verdict }];
    }),
  );
  return spareContainers(judged.flat(), survivors);
}

async function locate(
  { cluster, signal }: Run,
  members: readonly Member[],
): Promise<{ member: Member; ref: ObjectRef }[]> {
  const kinds = new Map<string, Promise<ApiResource | undefined>>();
  const located = await allOrFail(
    members.map(async (member) => {
      const { group, kind, namespace, name } = member;
      const key = `${kind}.${group}`;
      const lookup = kinds.get(key) ?? cluster.discovery.resolveAnyVersion(member, { signal });
      kinds.set(key, lookup);
      const resource = await lookup.catch((error: unknown) => {
        if (!(error instanceof KubewrightError) || error.code !== "GROUP_UNAVAILABLE") throw error;
        const consequence = `Nothing was deleted, since objects of kind ${key} may still exist.`;
        throw error.amend({ message: `${error.message} ${consequence}` });
      });
      // A kind that is served nowhere has no objects, and a changed scope means a new CRD.
      if (!resource || (resource.namespaced && !namespace)) return [];
      const ref = { apiVersion: resource.apiVersion, kind, name };
      return [{ member, ref: resource.namespaced ? { ...ref, namespace } : ref }];
    }),
  );
  return located.flat();
}

/** Deleting a namespace or a CRD would take with it the objects that are meant to stay. */
function spareContainers(removals: Removal[], survivors: readonly Survivor[]): Removal[] {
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
