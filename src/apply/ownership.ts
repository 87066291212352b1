import { ignoring, type KubeObject, KubewrightError, printable } from "../core/internal.js";
import type { FieldPath } from "../manifest/internal.js";
import { entriesHolding } from "./fields/managed-fields.js";
import type { Run } from "./run.js";
import type { Settings } from "./settings.js";

/** What may later prune or delete an object. */
export interface Owner {
  readonly type: "set" | "release";
  readonly name: string;
  readonly namespace: string;
}

const SET = "kubewright.dev/set";
const BORROWED = "kubewright.dev/borrowed";
const RELEASED_BY = "kubewright.dev/released-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";

/** A field manager that holds one of these is the one that the object's owner uses. */
export const OWNER_ANNOTATIONS: readonly string[] = [SET, RELEASED_BY, RELEASE_NAME];

const MANAGED_BY = "app.kubernetes.io/managed-by";
export const SET_MARKS: readonly string[] = [SET, BORROWED, RELEASED_BY];

export function formatOwner({ type, name, namespace }: Owner): string {
  return printable(`${type === "set" ? "set" : "Helm release"} ${namespace}/${name}`);
}

export function sameOwner(a: Owner | undefined, b: Owner | undefined): boolean {
  return a?.type === b?.type && a?.name === b?.name && a?.namespace === b?.namespace;
}

export function ownerOf(live: KubeObject, fieldManager: string): Owner | undefined {
  const annotations = live.metadata.annotations ?? {};
  const release = annotations[RELEASE_NAME];
  if (release && !helmMarksCameFromManifest(live, fieldManager)) {
    return { type: "release", name: release, namespace: annotations[RELEASE_NAMESPACE] ?? "" };
  }
  const [namespace, name] = annotations[SET]?.split("/") ?? [];
  return namespace && name ? { type: "set", name, namespace } : undefined;
}

/** A manifest exported from a release still carries Helm's marks, which then mean nothing. */
function helmMarksCameFromManifest(live: KubeObject, fieldManager: string): boolean {
  if (fieldManager === "helm") return false;
  const writers = entriesHolding(live, ["metadata", "annotations", RELEASE_NAME]);
  return writers.length > 0 && writers.every((entry) => entry.manager === fieldManager);
}

export function isBorrowed(live: KubeObject): boolean {
  return live.metadata.annotations?.[BORROWED] === "true";
}

/** On what terms `owner` may write an object. */
export type OwnershipTerms =
  | { readonly refusal: string }
  | { readonly borrowed: boolean; readonly handover?: "borrowed" | "adopted" };

export function judgeOwnership(
  live: KubeObject | undefined,
  owner: Owner | undefined,
  { adopt, fieldManager, peers }: Settings,
): OwnershipTerms {
  const owned = { borrowed: false };
  const adopted = { borrowed: false, handover: "adopted" } as const;
  if (!live) return owned;
  const holder = ownerOf(live, fieldManager);
  if (sameOwner(holder, owner)) {
    if (!isBorrowed(live)) return owned;
    return adopt ? adopted : { borrowed: true };
  }
  // A hand-over that was cut short leaves a release's marks with our manager, as a manifest would.
  const giver = peers && (holder ?? ownerOf(live, "helm"));
  if (owner && !adopt && peers?.owners.some((peer) => sameOwner(peer, giver))) {
    // A part passes on no more than it has, and a release would delete what a set only borrows.
    if (!isBorrowed(live)) return adopted;
    if (owner.type === "set") return { borrowed: true };
  }
  if (holder) return adopt ? adopted : { refusal: `belongs to the ${formatOwner(holder)}` };
  if (owner?.type !== "set") {
    return adopt ? adopted : { refusal: "exists already, and is not part of this release" };
  }
  if (live.metadata.annotations?.[RELEASED_BY] === setKey(owner)) return owned;
  return adopt ? adopted : { borrowed: true, handover: "borrowed" };
}

export function isBorrowing(terms: OwnershipTerms): boolean {
  return "borrowed" in terms && terms.borrowed;
}

/** Where a set leaves its marks. An exported manifest carries them, and they then mean nothing. */
export const SET_MARK_PATHS: readonly FieldPath[] = SET_MARKS.map(annotationPath);

/** Where the owners of this object have left their marks, which no manifest of theirs states. */
export function markPathsOf(live: KubeObject): FieldPath[] {
  if (live.metadata.annotations?.[RELEASE_NAME] === undefined) return [...SET_MARK_PATHS];
  const ofRelease = [RELEASE_NAME, RELEASE_NAMESPACE].map(annotationPath);
  return [...SET_MARK_PATHS, ...ofRelease, ["metadata", "labels", MANAGED_BY]];
}

export function annotationPath(name: string): FieldPath {
  return ["metadata", "annotations", name];
}

export function withMarks(object: KubeObject, owner: Owner, borrowed: boolean): KubeObject {
  const metadata = { ...object.metadata };
  if (owner.type === "set") {
    metadata.annotations = { ...metadata.annotations, [SET]: setKey(owner) };
    if (borrowed) metadata.annotations[BORROWED] = "true";
  } else {
    metadata.labels = { ...metadata.labels, [MANAGED_BY]: "Helm" };
    metadata.annotations = {
      ...metadata.annotations,
      [RELEASE_NAME]: owner.name,
      [RELEASE_NAMESPACE]: owner.namespace,
    };
  }
  return { ...object, metadata };
}

/**
 * The annotations, as a merge patch, with which a set lets go of an object. One that the set
 * created says so, and is the set's own again if it returns to the input.
 */
export function releaseMarks(live: KubeObject, set: Owner): Record<string, string | null> {
  return { [SET]: null, [BORROWED]: null, [RELEASED_BY]: isBorrowed(live) ? null : setKey(set) };
}

function setKey({ namespace, name }: Owner): string {
  return `${namespace}/${name}`;
}

/** How to look for the record of a set or a release. */
interface RecordSearch {
  /** The option that names the record's namespace. */
  readonly option: string;
  readonly existsIn: (namespace: string) => Promise<boolean>;
  /** Whether `default` has a record that version 0.1 may have left for a call from `context`. */
  readonly isLeftInDefault: (context: string) => Promise<boolean>;
}

/**
 * The owner of a call that names no namespace. Its record lives with its objects, in the context's
 * namespace. Version 0.1 kept it in `default`, and a second record would split the objects.
 */
export async function ownerInContext(
  { cluster, signal }: Pick<Run, "cluster" | "signal">,
  { type, name }: Omit<Owner, "namespace">,
  search: RecordSearch,
): Promise<Owner> {
  const namespace = (await cluster.connection(signal)).namespace ?? "default";
  const owner = { type, name, namespace };
  if (namespace === "default" || (await search.existsIn(namespace))) return owner;
  // A user who may not read `default` cannot have made a record there.
  if (!(await search.isLeftInDefault(namespace).catch(ignoring("FORBIDDEN")))) return owner;
  const { option } = search;
  throw new KubewrightError(
    "INVALID_OPTION",
    `There is no ${formatOwner(owner)}, but there is a ${formatOwner({ ...owner, namespace: "default" })}, ` +
      `which kubewright 0.1 may have made for this call. Pass ${option}: "default" to go on with ` +
      `that one, or ${option}: ${JSON.stringify(namespace)} for a separate one.`,
  );
}
