import { isDeepStrictEqual } from "node:util";
import type { KubeObject, ManagedFieldsEntry } from "../../core/internal.js";
import { isSecret } from "../../manifest/internal.js";
import {
  entriesOf,
  type FieldSet,
  fieldsOf,
  isApplyBy,
  isLeaf,
  withEntries,
} from "./managed-fields.js";

/** Who holds which fields of a live object. */
export interface Holdings {
  readonly ours: FieldSet;
  readonly others: FieldSet;
}

export function holdingsOf(live: KubeObject, fieldManager: string): Holdings {
  const ours = fieldsOf(entriesOf(live).filter((entry) => isApplyBy(entry, fieldManager)));
  const others = fieldsOf(otherEntries(live, fieldManager));
  return { ours: speltOut(ours, others), others: speltOut(others, ours) };
}

/** A leaf is a value that is held whole, unless another holds a part of it. Then it is a bare map. */
function speltOut(set: FieldSet, beside: FieldSet): FieldSet {
  const result: Record<string, FieldSet | undefined> = { ...set };
  for (const [key, other] of Object.entries(beside)) {
    const child = set[key];
    if (!child || !other || isLeaf(other)) continue;
    result[key] = isLeaf(child) ? { ".": {} } : speltOut(child, other);
  }
  return result;
}

export function otherEntries(live: KubeObject, fieldManager: string): ManagedFieldsEntry[] {
  return entriesOf(live).filter((entry) => !isApplyBy(entry, fieldManager));
}

/** Whether no other manager has written anything but the status, as is so for most objects. */
export function isOursAlone(live: KubeObject, fieldManager: string): boolean {
  return otherEntries(live, fieldManager).every(({ subresource }) => subresource === "status");
}

/** The object with `ours` as our entry, beside the `others`. It is `live` if that is no change. */
export function withHoldings(
  live: KubeObject,
  fieldManager: string,
  ours: FieldSet,
  others: readonly ManagedFieldsEntry[],
): KubeObject {
  const entry: ManagedFieldsEntry = {
    apiVersion: live.apiVersion,
    ...entriesOf(live).find((each) => isApplyBy(each, fieldManager)),
    manager: fieldManager,
    operation: "Apply",
    fieldsType: "FieldsV1",
    fieldsV1: ours,
  };
  const next = withEntries(live, [entry, ...others]);
  const [before, after] = [live, next].map((form) => holdingsOf(form, fieldManager));
  return isDeepStrictEqual(before, after) ? live : next;
}

export function holdsStringData(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  return isSecret(live) && entry.fieldsV1?.["f:stringData"] !== undefined;
}

/** What the entries wrote. A key applied as `stringData` is stored in `data`, unheld. */
export function writtenFields(live: KubeObject, entries: readonly ManagedFieldsEntry[]): FieldSet {
  return fieldsOf(
    entries.flatMap((entry) => {
      if (!holdsStringData(live, entry)) return [entry];
      const { "f:stringData": keys, ...rest } = entry.fieldsV1 ?? {};
      return [{ fieldsV1: rest }, { fieldsV1: { "f:data": keys } }];
    }),
  );
}
