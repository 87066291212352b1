import {
  hasCode,
  ignoring,
  type KindRef,
  type KubeObject,
  type ObjectMeta,
  type ObjectRef,
} from "../core/internal.js";
import { fieldAt, formatRef, groupKind, groupOf, identityOf, refOf } from "../manifest/internal.js";
import { HANDOVER_MANAGER } from "./fields/takeover.js";
import type { ProtectedKind } from "./options.js";
import { CRD, NAMESPACE } from "./order.js";
import { formatOwner, isBorrowed, type Owner, ownerOf, sameOwner } from "./ownership.js";
import { allOrFail } from "./parallel.js";
import { patchFields } from "./patch.js";
import { isTerminating } from "./prepare/target.js";
import type { Run } from "./run.js";
import type { Settings } from "./settings.js";

/** By the spelling of `groupKind`. */
const PROTECTED_KINDS: ReadonlyMap<string, ProtectedKind> = new Map([
  [NAMESPACE, "Namespace"],
  [CRD, "CustomResourceDefinition"],
  ["PersistentVolumeClaim", "PersistentVolumeClaim"],
]);

const KEEP = "kubewright.dev/keep";
const HELM_POLICY = "helm.sh/resource-policy";

/** Why an object has to stay, whatever the call allows. */
function markToKeep({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  if ((annotations[KEEP] ?? "false") !== "false") return `it is annotated ${KEEP}`;
  if (annotations[HELM_POLICY]?.trim().toLowerCase() === "keep") {
    return `it is annotated ${HELM_POLICY}: keep`;
  }
  return undefined;
}

/** Why an object that may otherwise be deleted has to stay. */
export function reasonToKeep(
  live: KubeObject,
  { allowDelete }: Pick<Settings, "allowDelete">,
): string | undefined {
  const mark = markToKeep(live);
  if (mark) return mark;
  const kind = PROTECTED_KINDS.get(groupKind(live));
  if (kind && !allowDelete.includes(kind)) return `allowDelete does not list ${kind}`;
  return undefined;
}

/** `leave` touches nothing. `keep` also takes a set's marks off the object. */
export type Verdict =
  { readonly action: "delete" } | { readonly action: "keep" | "leave"; readonly reason: string };

/** There is no owner if the caller named the object in a manifest. */
export function judgeRemoval(
  live: KubeObject,
  expected: { readonly owner: Owner | undefined; readonly uid: string | undefined },
  settings: Settings,
): Verdict {
  const { owner, uid } = expected;
  const holder = ownerOf(live, settings.fieldManager);
  if (!sameOwner(holder, owner) && (owner || !settings.adopt)) {
    const reason = holder
      ? `it belongs to the ${formatOwner(holder)}`
      : "it does not carry its owner's marks";
    return { action: "leave", reason };
  }
  if (uid !== undefined && uid !== live.metadata.uid) {
    return { action: "keep", reason: "someone else has deleted and recreated it" };
  }
  // Charts expect Helm to delete their Namespaces. The contents are checked just before that.
  const allowDelete: readonly ProtectedKind[] =
    owner?.type === "release" ? [...settings.allowDelete, "Namespace"] : settings.allowDelete;
  const reason =
    owner && isBorrowed(live)
      ? "it existed before the set did"
      : reasonToKeep(live, { allowDelete });
  return reason === undefined ? { action: "delete" } : { action: "keep", reason };
}

/** Only these are searched for kept dependants: every kind would take some fifty requests. */
const KINDS_WITH_DATA = ["PersistentVolumeClaim", "Secret", "ConfigMap"];

/** Follows owner references, to tell what the garbage collector will take with the objects that go. */
export class Lineage {
  readonly #run: Run;
  readonly #going: ReadonlySet<string | undefined>;
  readonly #known = new Map<string, Promise<KubeObject | "absent" | "unknown">>();

  constructor(run: Run, going: readonly KubeObject[]) {
    this.#run = run;
    this.#going = new Set(going.map(({ metadata }) => metadata.uid));
    this.note(going);
  }

  /** Saves a request for each object that has been listed already. */
  note(objects: readonly KubeObject[]): void {
    for (const object of objects) {
      this.#known.set(identityOf(refOf(object)), Promise.resolve(object));
    }
  }

  /** Whether the object is gone or about to be. One that cannot be read is not. */
  async goes(ref: ObjectRef, uid?: string): Promise<boolean> {
    const object = await this.#read(ref);
    if (typeof object === "string") return object === "absent";
    if (uid !== undefined && uid !== object.metadata.uid) return true;
    return (await this.rootsOf(object)).length === 0;
  }

  /**
   * The topmost owners that keep the object alive, which is the object itself if it has none that
   * can be read. There are none if it is going.
   */
  async rootsOf(object: KubeObject, path: readonly unknown[] = []): Promise<KubeObject[]> {
    const { uid, namespace, ownerReferences = [] } = object.metadata;
    if (this.#going.has(uid) || isTerminating(object)) return [];
    if (ownerReferences.length === 0 || path.includes(uid)) return [object];
    const roots = ownerReferences.map(async ({ apiVersion, kind, name, uid: ownerUid }) => {
      if (this.#going.has(ownerUid)) return [];
      const owner = await this.#read({ apiVersion, kind, name, namespace });
      if (owner === "unknown") return [object];
      if (owner === "absent" || owner.metadata.uid !== ownerUid) return [];
      return this.rootsOf(owner, [...path, uid]);
    });
    return (await Promise.all(roots)).flat();
  }

  #read(ref: ObjectRef): Promise<KubeObject | "absent" | "unknown"> {
    const reading = this.#known.get(identityOf(ref)) ?? this.#fetch(ref);
    this.#known.set(identityOf(ref), reading);
    return reading;
  }

  async #fetch(ref: ObjectRef): Promise<KubeObject | "absent" | "unknown"> {
    const { cluster, signal } = this.#run;
    const kind = { group: groupOf(ref.apiVersion), kind: ref.kind };
    try {
      const resource = await cluster.discovery.resolveAnyVersion(kind, { signal });
      // The garbage collector leaves alone an object whose owner's kind it cannot find.
      if (!resource) return "unknown";
      const { apiVersion } = resource;
      return (await cluster.get({ ...ref, apiVersion }, { signal })) ?? "absent";
    } catch (error) {
      if (hasCode(error, "FORBIDDEN", "GROUP_UNAVAILABLE", "UNKNOWN_KIND")) return "unknown";
      throw error;
    }
  }
}

/** The metadata of all objects of one kind in a namespace. */
export async function listMetadata(
  { cluster, signal }: Run,
  { apiVersion, kind }: KindRef,
  namespace: string | undefined,
): Promise<KubeObject[]> {
  const pages = cluster.pages({ apiVersion, kind, namespace }, { metadataOnly: true, signal });
  const objects: KubeObject[] = [];
  for await (const page of pages) objects.push(...page);
  return objects;
}

/** Objects that are marked to be kept, and that the garbage collector would take with `owners`. */
export async function keptDependants(
  run: Run,
  owners: readonly KubeObject[],
): Promise<KubeObject[]> {
  const uids = new Set(owners.map(({ metadata }) => metadata.uid));
  const namespaces = new Set(owners.flatMap(({ metadata }) => metadata.namespace ?? []));
  const list = (kind: string, namespace: string): Promise<KubeObject[] | undefined> =>
    listMetadata(run, { apiVersion: "v1", kind }, namespace).catch(ignoring("FORBIDDEN"));
  const lists = [...namespaces].flatMap((place) => KINDS_WITH_DATA.map((k) => list(k, place)));
  return (await allOrFail(lists))
    .flatMap((objects) => objects ?? [])
    .filter((one) => markToKeep(one) && one.metadata.ownerReferences?.some((o) => uids.has(o.uid)));
}

export const VOLUME = "PersistentVolume";
export const CLAIM = "PersistentVolumeClaim";
export const STATEFUL_SET = "StatefulSet.apps";

const CLAIMS = { apiVersion: "v1", kind: CLAIM };

/** A volume that is deleted under its claim hangs in Terminating, and cannot be brought back. */
export async function reasonToKeepVolume(
  run: Run,
  volume: KubeObject,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { name, namespace, uid } = (fieldAt(volume, ["spec", "claimRef"]) ??
    {}) as Partial<ObjectMeta>;
  if (!name || !namespace) return undefined;
  const claim = { ...CLAIMS, name, namespace };
  if (await new Lineage(run, going).goes(claim, uid)) return undefined;
  return `it is the volume of ${formatRef(claim)}`;
}

/** A claim that is deleted under a pod hangs too. Old pods of a workload that dropped it do not count. */
export async function reasonToKeepClaim(
  run: Run,
  { metadata: { name, namespace } }: KubeObject,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const { cluster, signal } = run;
  const mounts = (podSpec: unknown): boolean =>
    ((fieldAt(podSpec, ["volumes"]) ?? []) as unknown[]).some(
      (volume) => fieldAt(volume, ["persistentVolumeClaim", "claimName"]) === name,
    );
  // Safe to go on if forbidden: allowDelete lists claims, and the server keeps one that is in use.
  const query = { apiVersion: "v1", kind: "Pod", namespace };
  const pods = (await cluster.list(query, { signal }).catch(ignoring("FORBIDDEN"))) ?? [];
  const lineage = new Lineage(run, going);
  const users = pods.filter(({ spec }) => mounts(spec)).map((pod) => lineage.rootsOf(pod));
  const holder = (await allOrFail(users)).flat().find((root) => {
    const template = fieldAt(root, ["spec", "template", "spec"]);
    return !template || mounts(template) || groupKind(root) === STATEFUL_SET;
  });
  return holder && `${formatRef(refOf(holder))} uses it`;
}

/** The claims that have to stay, and that the garbage collector would take with a StatefulSet. */
export async function claimsToRetain(run: Run, object: KubeObject): Promise<KubeObject[]> {
  if (groupKind(object) !== STATEFUL_SET) return [];
  const { settings } = run;
  const { uid, namespace } = object.metadata;
  try {
    return (await listMetadata(run, CLAIMS, namespace)).filter(
      (claim) =>
        claim.metadata.ownerReferences?.some((owner) => owner.uid === uid) &&
        (reasonToKeep(claim, settings) ?? ownerOf(claim, settings.fieldManager)),
    );
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
    if (!deletesClaims(object) || settings.allowDelete.includes(CLAIM)) return [];
    const message =
      `Deleting ${formatRef(refOf(object))} would delete its claims. To keep them, allow list and ` +
      `patch on them; to let them go, pass allowDelete: ["${CLAIM}"]. ${error.message}`;
    throw error.amend({ message });
  }
}

/** Detaches the claims that must stay from a StatefulSet that is to be deleted. Gives its new state. */
export async function retainClaims(run: Run, object: KubeObject): Promise<KubeObject> {
  const { settings } = run;
  const patch = (target: KubeObject, change: object): Promise<KubeObject> =>
    patchFields(run, refOf(target), change, { type: "strategic", fieldManager: HANDOVER_MANAGER });
  const { uid, resourceVersion } = object.metadata;
  // The policy changes first, or the controller would put the owner references back.
  const mustRetain =
    deletesClaims(object) &&
    (!settings.allowDelete.includes(CLAIM) || (await claimsToRetain(run, object)).length > 0);
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } };
  const latest = mustRetain ? await patch(object, { metadata: { resourceVersion }, spec }) : object;
  const detached = { metadata: { ownerReferences: [{ $patch: "delete", uid }] } };
  const detach = (claim: KubeObject): Promise<unknown> =>
    patch(claim, detached).catch(ignoring("NOT_FOUND"));
  await allOrFail((await claimsToRetain(run, object)).map(detach));
  return latest;
}

function deletesClaims(object: KubeObject): boolean {
  const policy = fieldAt(object, ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]);
  return groupKind(object) === STATEFUL_SET && policy === "Delete";
}
