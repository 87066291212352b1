import { isRecord } from "../core/internal.js";
import { fieldAt } from "./field-path.js";
import { type Origin, originOf, setOrigin } from "./source.js";

/** A custom kind may be called AllowList, and even have `items`, but a real list has no name. */
export function isList(value: Record<string, unknown>): boolean {
  const { kind } = value;
  if (typeof kind !== "string" || !kind.endsWith("List") || !("items" in value)) return false;
  return kind === "List" || !fieldAt(value, ["metadata", "name"]) || holdsObjects(value.items);
}

/**
 * The items of a list, unchecked, or undefined if `value` is no list or its items are malformed.
 * Each item is given its type and its origin, in place.
 */
export function itemsOfList(value: Record<string, unknown>): unknown[] | undefined {
  const items: unknown = isList(value) ? (value.items ?? []) : undefined;
  if (!Array.isArray(items)) return undefined;
  const kind = String(value.kind).slice(0, -"List".length);
  return items.map((item: unknown, index) => {
    if (!isRecord(item)) return item;
    setOrigin(item, originOfItem(originOf(value), index));
    // The server leaves the type out of the items of a typed list.
    const isUntyped = kind !== "" && !item.kind && !item.apiVersion;
    return isUntyped ? Object.assign(item, { apiVersion: value.apiVersion, kind }) : item;
  });
}

export function originOfItem(list: Origin | undefined, index: number): Origin | undefined {
  return (
    list && {
      locate: (path) => list.locate(["items", index, ...path]),
      warnings: index === 0 ? list.warnings : [],
    }
  );
}

function holdsObjects(items: unknown): boolean {
  return Array.isArray(items) && items.some((item) => fieldAt(item, ["metadata"]) !== undefined);
}
