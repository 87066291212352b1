// Decides whether what a call would do now is what its plan says. Work that has been done already
// is no difference, so the same plan serves a retry.
import { isDeepStrictEqual } from "node:util";
import { type KubeObject, type ObjectRef, printable } from "../../core/internal.js";
import {
  foldStringData,
  formatRef,
  groupKind,
  identityOf,
  isSecret,
  refOf,
} from "../../manifest/internal.js";
import { NAMESPACE } from "../order.js";
import type { PlannedChange } from "../plan.js";
import { type Edit, editsOf, holdsMask, mayBeEqual, valueAt, visibleDifferences } from "./edits.js";
import type { PlannedWork } from "./format.js";
import type { ReleaseDeclaration } from "./recorder.js";

/** What a plan permits for one object. */
export interface Permit {
  /** Cilium may patch an object that its chart also writes. */
  readonly changes: readonly PlannedChange[];
  /** The changes are estimates. */
  readonly isUnchecked: boolean;
  /** Of the object that may be deleted. */
  readonly uid: string | undefined;
}

/** What is known as the call runs. */
export interface Present {
  /** By `identityOf`. */
  readonly lives: ReadonlyMap<string, KubeObject>;
  readonly releases: readonly ReleaseState[];
}

export interface ReleaseState extends Pick<ReleaseDeclaration, "rendering" | "objects" | "stored"> {
  /** What earlier calls with the same plan set out to write. */
  readonly attempted: readonly KubeObject[];
}

const MAX_PATHS = 5;

/** How the change goes beyond the permit, if it does. */
export function excessOf(
  change: PlannedChange,
  permit: Permit | undefined,
  present: Present,
): string | undefined {
  const { action, ref } = change;
  const planned = (...actions: PlannedChange["action"][]): boolean =>
    permit?.changes.some((one) => actions.includes(one.action)) ?? false;
  const unplanned = (verb: string): string =>
    `${formatRef(ref)} would be ${verb}, but the plan ${describePermit(permit)}`;
  const uid = present.lives.get(identityOf(ref))?.metadata.uid;
  if ((action === "delete" || action === "replace") && planned(action) && permit?.uid !== uid) {
    return `${formatRef(ref)} has been created anew since the plan to ${action} it`;
  }
  switch (action) {
    case "unchanged":
      return planned("delete") ? unplanned("kept") : undefined;
    case "skip":
      return planned("delete") ? `${unplanned("kept")}: ${change.reason}` : undefined;
    case "create":
      return planned("create", "replace") || permit?.isUnchecked ? undefined : unplanned("created");
    case "delete":
      if (planned("delete")) return newContents(change, permit, present);
      // The name of an attempt's object may hold its revision.
      return !permit && present.releases.some(({ attempted }) => formsOf(ref, attempted).length > 0)
        ? undefined
        : unplanned("deleted");
    case "replace":
    case "update": {
      if (action === "replace" && !planned("replace")) return unplanned("replaced");
      if (planned("create") && isBuiltIn(ref) && editsOf(change).every(isAddition))
        return undefined;
      const handovers = permit?.changes.map((one) => "ownership" in one && one.ownership);
      if (change.ownership && !handovers?.includes(change.ownership)) {
        return unplanned(change.ownership);
      }
      const paths = unlistedEdits(change, permit)
        .filter((edit) => !isOwnWrite(ref, edit, present))
        .map(({ path }) => path);
      if (paths.length === 0) return newConflicts(change, permit);
      return planned("update", "replace")
        ? `${formatRef(ref)} would not change as planned in ${nameSome(paths)}`
        : unplanned(`updated in ${nameSome(paths)}`);
    }
  }
}

function describePermit(permit: Permit | undefined): string {
  const action = permit?.changes[0]?.action;
  if (!action) return "does not list it";
  return action === "unchanged" || action === "skip" ? "leaves it as it is" : `${action}s it`;
}

/** The new value is not compared: it follows from the input, which is bound, or is generated. */
function unlistedEdits(change: PlannedChange, permit: Permit | undefined): Edit[] {
  const { changes = [], isUnchecked = false } = permit ?? {};
  const listed = new Map<string, unknown[]>();
  for (const { path, before } of changes.flatMap(editsOf)) {
    listed.set(path, [...(listed.get(path) ?? []), before]);
  }
  // An estimate may miss a field, but its reviewer saw the object, or that there was none.
  const estimates = changes.filter(({ action }) => isUnchecked && action !== "create");
  return editsOf(change).filter((edit) => {
    const seen = listed.get(edit.path);
    if (seen) return !seen.some((before) => mayBeEqual(before, edit.before));
    // A mask would hide that someone has changed the value since.
    const wasSeen = ({ before }: PlannedChange): boolean =>
      !holdsMask(edit.before) && isDeepStrictEqual(valueAt(before, edit.path), edit.before);
    return !estimates.some((estimate) => isAddition(edit) || wasSeen(estimate));
  });
}

/** The apply would fail on them, halfway through. */
function newConflicts(
  { ref, conflicts = [] }: PlannedChange,
  permit: Permit | undefined,
): string | undefined {
  if (conflicts.length === 0 || permit?.changes.some((change) => change.conflicts))
    return undefined;
  return `others hold ${nameSome(conflicts.map(({ path }) => path))} of ${formatRef(ref)}`;
}

function isAddition({ before }: Edit): boolean {
  return before === undefined;
}

/** Every cluster, or every namespace, comes with some of these. */
function isBuiltIn(ref: ObjectRef): boolean {
  const kind = groupKind(ref);
  return kind === NAMESPACE || (kind === "ServiceAccount" && ref.name === "default");
}

/**
 * A release may overwrite a value of its own that a plan could not foresee: one that the chart
 * generates, as today's date, or one that an earlier attempt has left, as its revision.
 */
export function isOwnWrite(ref: ObjectRef, { path }: Edit, { lives, releases }: Present): boolean {
  const live = valueAt(lives.get(identityOf(ref)), path);
  return releases.some((release) => {
    const written = generates(release, ref, path) ? release.stored?.() : release.attempted;
    return valuesIn(written, ref, path).some((own) => isDeepStrictEqual(own, live));
  });
}

function generates({ rendering, objects }: ReleaseState, ref: ObjectRef, path: string): boolean {
  const standIns = valuesIn(rendering, ref, path);
  return standIns.length > 0 && !isDeepStrictEqual(standIns, valuesIn(objects, ref, path));
}

function valuesIn(
  objects: readonly KubeObject[] | undefined,
  ref: ObjectRef,
  path: string,
): unknown[] {
  return formsOf(ref, objects ?? []).map((object) => valueAt(object, path));
}

/** The manifests of one object, with their fields where the server stores them. */
function formsOf(ref: ObjectRef, objects: readonly KubeObject[]): KubeObject[] {
  return objects
    .filter((object) => isAlike(refOf(object), ref))
    .map((object) => (isSecret(object) ? foldStringData(object) : object));
}

/** The same object, if one of the two may not have been given its namespace yet. */
export function isAlike(one: ObjectRef, other: ObjectRef): boolean {
  return (
    one.name === other.name &&
    groupKind(one) === groupKind(other) &&
    (!one.namespace || !other.namespace || one.namespace === other.namespace)
  );
}

function newContents(
  { ref, contents }: PlannedChange,
  permit: Permit | undefined,
  { lives }: Present,
): string | undefined {
  const planned = permit?.changes.flatMap((change) => change.contents ?? []) ?? [];
  const listed = new Set(planned.flatMap(({ objects }) => objects.map(identityOf)));
  const added = [
    ...(contents?.objects ?? [])
      .filter((one) => !listed.has(identityOf(one)) && !comesAndGoes(lives.get(identityOf(one))))
      .map(formatRef),
    ...(contents?.unlisted ?? [])
      .filter((kind) => !planned.some(({ unlisted }) => unlisted.includes(kind)))
      .map((kind) => `any ${printable(kind)}`),
  ];
  if (added.length === 0) return undefined;
  return `deleting ${formatRef(ref)} would also delete ${nameSome(added)}, which the plan does not list`;
}

const TRANSIENT_KINDS = ["Endpoints", "Lease.coordination.k8s.io", "PodMetrics.metrics.k8s.io"];

/** What controllers make for other objects, and what Helm makes on its way. */
function comesAndGoes(object: KubeObject | undefined): boolean {
  if (!object) return false;
  const { name, ownerReferences = [], annotations = {}, labels = {} } = object.metadata;
  const kind = groupKind(object);
  if (kind === "PersistentVolumeClaim") return false;
  return (
    ownerReferences.length > 0 ||
    TRANSIENT_KINDS.includes(kind) ||
    isBuiltIn(refOf(object)) ||
    (kind === "ConfigMap" && name === "kube-root-ca.crt") ||
    (isSecret(object) && labels.owner === "helm") ||
    "helm.sh/hook" in annotations
  );
}

/** Points to where another input shows. What a chart generates differs every time, so is no sign. */
export function signsOfOtherInput(
  saved: PlannedWork,
  now: PlannedWork,
  { releases }: Present,
): string[] {
  const isSign = (ref: ObjectRef, path: string): boolean =>
    !releases.some((release) => generates(release, ref, path));
  return [
    ...differingObjects(saved.changes, now.changes, "", isSign),
    ...differingObjects(saved.hookChanges ?? [], now.hookChanges ?? [], "the hook ", () => true),
  ];
}

function differingObjects(
  saved: readonly PlannedChange[],
  now: readonly PlannedChange[],
  prefix: string,
  isSign: (ref: ObjectRef, path: string) => boolean,
): string[] {
  const byIdentity = (changes: readonly PlannedChange[]): Map<string, PlannedChange> =>
    new Map(changes.toReversed().map((change) => [identityOf(change.ref), change]));
  const [before, after] = [byIdentity(saved), byIdentity(now)];
  return [...new Map([...before, ...after])].flatMap(([identity, { ref, action }]) => {
    const [one, other] = [before.get(identity), after.get(identity)];
    const name = prefix + formatRef(ref);
    if (action === "delete" || action === "skip") return [];
    if (!one || !other) return `${name} is ${one ? "no longer there" : "new"}`;
    if (other.action === "unchanged" && one.action !== "unchanged") {
      return `${name} would be left as it is, but the plan ${one.action}s it`;
    }
    if (one.action !== other.action) return [];
    const paths = visibleDifferences(one.after, other.after).filter((path) => isSign(ref, path));
    return paths.length > 0 ? `${name} differs in ${nameSome(paths)}` : [];
  });
}

export function nameSome(names: readonly string[]): string {
  const more = names.length > MAX_PATHS ? ` and ${names.length - MAX_PATHS} more` : "";
  return printable([...new Set(names.slice(0, MAX_PATHS))].join(", ") + more);
}
