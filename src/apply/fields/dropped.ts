// The fields that have to go, and that an apply alone would leave behind.
import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/internal.js";
import { fieldAt, type FieldPath, groupKind, listAt, withField } from "../../manifest/internal.js";
import {
  childAt,
  entriesOf,
  type FieldSet,
  fieldsOf,
  heldPart,
  holdingsOf,
  holdOn,
  isLeaf,
  otherEntries,
  setAt,
  setOf,
  union,
  withHoldings,
  withoutHoldOn,
} from "./managed-fields.js";
import { blankFields, counterpart, isBlank, liveFields, podSpecPath } from "./shape.js";

/**
 * The object with the fields as ours alone, so that an apply which leaves them out removes them.
 * An entry loses its hold only if `givesWay` says so.
 */
export function afterClaiming(
  live: KubeObject,
  fieldManager: string,
  fields: FieldSet | undefined,
  givesWay: (entry: ManagedFieldsEntry) => boolean = () => true,
): KubeObject {
  if (!fields) return live;
  const ours = union(holdingsOf(live, fieldManager).ours, fields);
  const others = otherEntries(live, fieldManager).flatMap((entry) =>
    givesWay(entry) ? withoutHoldOn([entry], fields) : entry,
  );
  return withHoldings(live, fieldManager, ours, others);
}

/** The fields of the live object that `last` states and `next` does not. */
export function droppedFields(
  last: unknown,
  next: KubeObject,
  live: KubeObject,
): FieldSet | undefined {
  const { status, ...content } = live;
  const known = fieldsOf(entriesOf(live));
  return dropped(last, next, content, isLeaf(known) ? undefined : known, "");
}

/** `known` says how the server tells list items apart, and which values it holds only whole. */
function dropped(
  last: unknown,
  next: unknown,
  live: unknown,
  known: FieldSet | undefined,
  name: string,
): FieldSet | undefined {
  if (last === undefined || live === undefined) return undefined;
  // If we sent a blank, any value there was written by someone else.
  if (isBlank(last)) return next === undefined && isBlank(live) ? {} : undefined;
  const keys = childKeys(last, known);
  // What others added to a probe is not valid without the rest.
  const goesWhole = keys === undefined || !name.startsWith("f:") || name.endsWith("Probe");
  if (next === undefined && goesWhole) return {};
  return setOf(
    (keys ?? []).map((key) => [
      key,
      dropped(childAt(last, key), childAt(next, key), childAt(live, key), known?.[key], key),
    ]),
  );
}

function childKeys(value: unknown, known: FieldSet | undefined): string[] | undefined {
  if (known && isLeaf(known)) return undefined;
  if (isRecord(value)) return Object.keys(value).map((key) => `f:${key}`);
  return Array.isArray(value) && known ? Object.keys(known) : undefined;
}

/** What is left of our last manifest in the object, for a caller that stores none. */
export function lastSent(live: KubeObject, fieldManager: string): unknown {
  const { ours } = holdingsOf(live, fieldManager);
  return isLeaf(ours) ? undefined : heldPart(live, ours);
}

/** Defaults that the server derived from a field that now changes. No apply removes them. */
export function outdatedDefaults(
  desired: KubeObject,
  live: KubeObject,
  fieldManager: string,
): FieldSet | undefined {
  const paths = [
    ...outdatedAccount(desired, live, fieldManager),
    ...outdatedPolicyTypes(desired, live, fieldManager),
  ];
  const sets = paths.map((path) => setAt(undefined, live, path));
  sets.push(...outdatedVolumeSources(desired, live));
  return sets.length > 0 ? sets.reduce(union) : undefined;
}

/** A volume that states no source gets `emptyDir`, beside which no other source is valid. */
function outdatedVolumeSources(desired: KubeObject, live: KubeObject): FieldSet[] {
  const pod = podSpecPath(live);
  if (!pod) return [];
  return listAt(fieldAt(live, pod), "volumes").flatMap((volume, index): FieldSet[] => {
    if (!fieldAt(volume, ["emptyDir"])) return [];
    const place = [...pod, "volumes", index];
    const inDesired = counterpart(live, desired, place);
    const next = inDesired && fieldAt(desired, inDesired);
    const hasOtherSource = isRecord(next) && !next.emptyDir && Object.keys(next).length > 1;
    if (!hasOtherSource) return [];
    const [known, path] = [fieldsOf(entriesOf(live)), [...place, "emptyDir"]];
    const isDefaulted =
      holdOn(known, live, place) !== "none" && holdOn(known, live, path) === "none";
    return isDefaulted ? [setAt(known, live, path)] : [];
  });
}

/** The server fills each of `serviceAccountName` and `serviceAccount` from the other. */
function outdatedAccount(desired: KubeObject, live: KubeObject, manager: string): FieldPath[] {
  const pod = podSpecPath(live);
  // A pod's account cannot change, and admission fills it in.
  if (!pod || live.kind === "Pod") return [];
  const name = [...pod, "serviceAccountName"];
  const alias = [...pod, "serviceAccount"];
  const account = fieldAt(live, name);
  if (!account || fieldAt(desired, name)) return [];
  const { ours, others } = holdingsOf(live, manager);
  const isHeld = (by: FieldSet, path: FieldPath): boolean => holdOn(by, live, path) === "direct";
  const isDropped = [name, alias].some((path) => isHeld(ours, path) && !isHeld(others, path));
  return isDropped ? [name, alias] : [];
}

/** A NetworkPolicy that states no `policyTypes` gets them by whether it has egress rules. */
function outdatedPolicyTypes(desired: KubeObject, live: KubeObject, manager: string): FieldPath[] {
  if (groupKind(live) !== "NetworkPolicy.networking.k8s.io") return [];
  const types = ["spec", "policyTypes"];
  const egress = ["spec", "egress"];
  const { others } = holdingsOf(live, manager);
  const isTheirs = [types, egress].some((path) => holdOn(others, live, path) !== "none");
  const hasRules = (policy: KubeObject): boolean => !isBlank(fieldAt(policy, egress) ?? []);
  const isOutdated = hasRules(desired) !== hasRules(live) && fieldAt(desired, types) === undefined;
  return isOutdated && !isTheirs ? [types] : [];
}

/**
 * The maps and lists of `live` that hold only our entries, and that `desired` states as empty. An
 * apply leaves null in their place, and only the next one writes `{}` or `[]`.
 */
export function emptiedPaths(
  desired: KubeObject,
  live: KubeObject,
  fieldManager: string,
): FieldPath[] {
  return liveFields(desired, live, blankFields(desired)).flatMap(({ inManifest, inLive }) => {
    const value = fieldAt(live, inLive);
    if (!fieldAt(desired, inManifest) || isBlank(value)) return [];
    if (!isRecord(value) && !Array.isArray(value)) return [];
    const steps = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
    const { ours, others } = holdingsOf(live, fieldManager);
    const holds = (by: FieldSet): boolean =>
      steps.some((step) => holdOn(by, live, [...inLive, step]) === "direct");
    return holds(ours) && !holds(others) ? [inLive] : [];
  });
}

/** The merge patch that empties them. */
export function emptyingPatch(live: KubeObject, paths: readonly FieldPath[]): object {
  return paths.reduce((patch: object, path) => {
    const value = fieldAt(live, path);
    const listIndex = path.findIndex((step) => typeof step === "number");
    if (listIndex < 0) {
      const nulls = Object.keys(value ?? {}).map((key) => [key, null]);
      return withField(patch, path, Array.isArray(value) ? [] : Object.fromEntries(nulls));
    }
    // A merge patch replaces a list whole.
    const list = path.slice(0, listIndex);
    const items = fieldAt(patch, list) ?? fieldAt(live, list);
    const empty = Array.isArray(value) ? [] : {};
    return withField(patch, list, withField(items, path.slice(listIndex), empty));
  }, {});
}
