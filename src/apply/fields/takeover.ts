import type { KubeObject, ManagedFieldsEntry } from "../../core/object.js";
import { fieldAt } from "../../manifest/field-path.js";
import { LAST_APPLIED, lastAppliedOf } from "../../manifest/last-applied.js";
import { isSecret } from "../../manifest/secrets.js";
import { OWNER_ANNOTATIONS } from "../ownership.js";
import type { Settings } from "../settings.js";
import {
  entriesHolding,
  entriesOf,
  type FieldSet,
  fieldsOf,
  holdOn,
  isApplyBy,
} from "./managed-fields.js";

/** Makes the few patches that an apply cannot express. The next apply takes its fields over. */
export const HANDOVER_MANAGER = "kubewright-handover";

const CLIENT_SIDE_MANAGERS = new Set(["kubectl-client-side-apply", "helm", HANDOVER_MANAGER]);

/**
 * The managers that applied the object before us. While they hold a field, changing it is a
 * conflict and dropping it does nothing. Controllers are never among them.
 */
export function predecessorsOf(live: KubeObject, settings: Settings): ManagedFieldsEntry[] {
  const writerOf = (annotation: string): ManagedFieldsEntry[] =>
    live.metadata.annotations?.[annotation] === undefined
      ? []
      : entriesHolding(live, ["metadata", "annotations", annotation]);
  // An operator that copies annotations to its children writes these too.
  const isUsersTool = (entry: ManagedFieldsEntry): boolean => !isController(live, entry);
  const forOwner = OWNER_ANNOTATIONS.flatMap(writerOf).filter(isUsersTool);
  const clientSide = wasAppliedClientSide(live) ? writerOf(LAST_APPLIED).filter(isUsersTool) : [];
  return entriesOf(live).filter((entry) => {
    const { manager = "", operation, subresource } = entry;
    if (subresource) return false;
    if (isApplyBy(entry, settings.fieldManager)) return holdsStringData(live, entry);
    if (settings.takeOverFrom.includes(manager) || forOwner.includes(entry)) return true;
    return (
      operation === "Update" && (CLIENT_SIDE_MANAGERS.has(manager) || clientSide.includes(entry))
    );
  });
}

function isController(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  const index = live.metadata.ownerReferences?.findIndex((owner) => owner.controller) ?? -1;
  const path = ["metadata", "ownerReferences", index];
  return index >= 0 && holdOn(fieldsOf([entry]), live, path) !== "none";
}

function wasAppliedClientSide(live: KubeObject): boolean {
  const applied = lastAppliedOf(live);
  return (
    fieldAt(applied, ["kind"]) === live.kind &&
    fieldAt(applied, ["metadata", "name"]) === live.metadata.name
  );
}

function holdsStringData(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  return isSecret(live) && entry.fieldsV1?.["f:stringData"] !== undefined;
}

/** The entries' fields. A key applied as `stringData` is stored in `data`, where nobody holds it. */
export function inheritedFields(
  live: KubeObject,
  entries: readonly ManagedFieldsEntry[],
): FieldSet {
  return fieldsOf(
    entries.flatMap((entry) => {
      if (!holdsStringData(live, entry)) return [entry];
      const { "f:stringData": keys, ...rest } = entry.fieldsV1 ?? {};
      return [{ fieldsV1: rest }, { fieldsV1: { "f:data": keys } }];
    }),
  );
}

function splitEntries(
  live: KubeObject,
  settings: Settings,
): { ours: ManagedFieldsEntry[]; others: ManagedFieldsEntry[] } {
  const ours = [
    ...entriesOf(live).filter((entry) => isApplyBy(entry, settings.fieldManager)),
    ...predecessorsOf(live, settings),
  ];
  return { ours, others: entriesOf(live).filter((entry) => !ours.includes(entry)) };
}

/** Who holds which fields of a live object, with our predecessors counted as us. */
export interface Holdings {
  readonly ours: FieldSet;
  readonly others: FieldSet;
}

export function holdingsOf(live: KubeObject, settings: Settings): Holdings {
  const { ours, others } = splitEntries(live, settings);
  return { ours: inheritedFields(live, ours), others: fieldsOf(others) };
}

/** The object's `managedFields` with our predecessors folded into our own entry. */
export function afterTakeover(live: KubeObject, settings: Settings): ManagedFieldsEntry[] {
  const { ours, others } = splitEntries(live, settings);
  const manager = settings.fieldManager;
  return [
    { ...ours[0], manager, operation: "Apply", fieldsV1: inheritedFields(live, ours) },
    ...others,
  ];
}
