// What a merge patch does to the scalars that transformers wrote before it.
import { isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, spellingOf } from "../../manifest/internal.js";
import { isQuoted } from "../../patch/internal.js";
import type { Resource } from "../resource.js";
import { looksTyped } from "./scalar-types.js";
import { Slot, WITH_UNTYPED } from "./slot.js";

/** To be called when `resource` holds the object that `patch` made of `before`. */
export function followMergePatch(resource: Resource, before: KubeObject, patch: unknown): void {
  for (const paths of Slot.tiesOf(before)) {
    const slots = paths
      .filter((path) => !replacesHolder(patch, path))
      .flatMap((path) => Slot.at(resource, path) ?? []);
    Slot.tie(slots);
    // A patch is applied in the order of its keys, and the last write stands.
    const last = slots
      .filter(({ path }) => fieldAt(patch, path) !== undefined)
      .sort((a, b) => (a.path.join("/") < b.path.join("/") ? -1 : 1))
      .at(-1);
    last?.set(last.value, last.style);
  }
  if (WITH_UNTYPED.has(resource)) quoteUntyped(Slot.of(resource), listsIn(before, new Set()));
  // The name is put back after the merge with no type, so one such as `2` becomes a number.
  const name = spellingOf(before.metadata, "name");
  const isKept = spellingOf(resource.object.metadata, "name") === name;
  if (isKept && looksTyped(name) && !isQuoted(before.metadata, "name")) {
    Slot.at(resource, ["metadata", "name"])?.reset("scalar").setText(name);
  }
}

/** Whether the patch puts a new list or map on the way to a field. */
function replacesHolder(patch: unknown, path: FieldPath): boolean {
  return path.some((_, length) => {
    const part = fieldAt(patch, path.slice(0, length));
    return Array.isArray(part) || fieldAt(part, ["$patch"]) === "replace";
  });
}

/** A merge takes each untyped scalar that it passes for a string. It enters only lists with keys. */
function quoteUntyped(slot: Slot, untouched: ReadonlySet<unknown>): void {
  if (slot.shape === "scalar") {
    if (slot.tag === "" && looksTyped(slot.text)) slot.set(slot.text, "quoted");
  } else if (!untouched.has(slot.value)) {
    const parts =
      slot.shape === "list" ? slot.items().filter(({ shape }) => shape === "map") : slot.fields();
    for (const part of parts) quoteUntyped(part, untouched);
  }
}

function listsIn(value: unknown, lists: Set<unknown>): Set<unknown> {
  if (Array.isArray(value)) lists.add(value);
  else if (!isRecord(value)) return lists;
  for (const part of Object.values(value)) listsIn(part, lists);
  return lists;
}
