// ValueAddTransformer: puts one value in a field, or into the file path that the field holds.
import { posix } from "node:path";
import { compileTarget, type MergeSchema, type PatchTarget } from "../../patch/internal.js";
import { buildError, originalId, type Resource } from "../resource.js";
import { lookup, splitPath } from "./lookup.js";
import { namespaceSetter } from "./names.js";
import { Slot } from "./slot.js";

export interface ValueTarget {
  readonly selector?: PatchTarget;
  readonly fieldPath?: string;
  /** Counted from 1. Without it, the value replaces the field's. */
  readonly filePathPosition?: number;
}

export async function addValue(
  resources: readonly Resource[],
  value: string,
  targets: readonly ValueTarget[],
  schema: MergeSchema,
): Promise<void> {
  if (targets.length === 0) throw buildError("A ValueAddTransformer needs targets.");
  for (const { selector = {}, fieldPath, filePathPosition = 0 } of targets) {
    if (!fieldPath || filePathPosition < 0) {
      throw buildError("A target needs a fieldPath, and its filePathPosition cannot be negative.");
    }
    const isSelected = await compileTarget(selector, schema);
    const selected = resources.filter((each) => isSelected(each.object, originalId(each)));
    if (fieldPath === "metadata/namespace") {
      selected.forEach(namespaceSetter({ namespace: value }, schema));
      continue;
    }
    for (const resource of selected) {
      const slot = lookup(Slot.of(resource), splitPath(fieldPath, "/"), "scalar");
      slot?.setText(
        filePathPosition > 0 ? inserted(slot.text, filePathPosition - 1, value) : value,
      );
    }
  }
}

function inserted(path: string, index: number, part: string): string {
  const parts = path.split("/").filter(Boolean).toSpliced(index, 0, part);
  return posix.join(path.startsWith("/") ? "/" : "", ...parts).replace(/(?<=.)\/$/, "");
}
