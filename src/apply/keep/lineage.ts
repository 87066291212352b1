import { hasCode, type KindRef, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { groupOf, identityOf, refOf } from "../../manifest/internal.js";
import { allOrFail } from "../parallel.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { markToKeep } from "./guards.js";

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
  const list = (kind: string, namespace: string): Promise<KubeObject[]> =>
    listMetadata(run, { apiVersion: "v1", kind }, namespace).catch((error: unknown) => {
      if (hasCode(error, "FORBIDDEN")) return [];
      throw error;
    });
  const lists = [...namespaces].flatMap((place) => KINDS_WITH_DATA.map((k) => list(k, place)));
  return (await allOrFail(lists))
    .flat()
    .filter((one) => markToKeep(one) && one.metadata.ownerReferences?.some((o) => uids.has(o.uid)));
}
