// A field spec says where a transformer acts: in which kinds, and at which path.
import { type KindRef, printable } from "../../core/internal.js";
import { buildError } from "../resource.js";
import { isListStep, splitPath } from "./lookup.js";
import type { Slot } from "./slot.js";

/** Selects kinds. A part that is absent or empty matches anything. */
export interface Gvk {
  readonly group?: string;
  readonly version?: string;
  readonly kind?: string;
}

export interface FieldSpec extends Gvk {
  /** Keys between slashes. Lists on the way are entered, and `key[]` is never created. */
  readonly path?: string;
  readonly create?: boolean;
}

/** The fields that may hold the name of an object of one kind. */
export interface NameReference extends Gvk {
  readonly fieldSpecs?: readonly FieldSpec[];
}

export function gvkOf({ apiVersion, kind }: KindRef): Required<Gvk> {
  const slash = apiVersion.indexOf("/");
  return {
    group: apiVersion.slice(0, Math.max(slash, 0)),
    version: apiVersion.slice(slash + 1),
    kind,
  };
}

export function selects({ group, version, kind }: Gvk, gvk: Gvk): boolean {
  return (
    (!kind || kind === gvk.kind) &&
    (!group || group === gvk.group) &&
    (!version || version === gvk.version)
  );
}

export function isSameGvk(a: Gvk, b: Gvk): boolean {
  return selects(a, b) && selects(b, a);
}

/** A spec is left out if one for the same path, and for some of its kinds, is there already. */
export function mergeFieldSpecs(
  specs: readonly FieldSpec[],
  added: readonly FieldSpec[],
): FieldSpec[] {
  const merged = [...specs];
  for (const spec of added) {
    const known = merged.find((each) => each.path === spec.path && selects(spec, each));
    if (!known) merged.push(spec);
    else if (!known.create !== !spec.create) {
      const subject = `${spec.path ?? ""} of ${known.kind || "any kind"}`;
      throw buildError(`Two field specs for ${printable(subject)} disagree about create.`);
    }
  }
  return merged;
}

interface Step {
  readonly key: string;
  readonly isList: boolean;
  readonly isValid: boolean;
}

export type CompiledSpec<T extends FieldSpec = FieldSpec> = T & { readonly steps: readonly Step[] };

/** Gives the specs that apply to a kind, working them out once for each. */
export function specsByKind<T extends FieldSpec>(
  specs: readonly T[],
): (kind: KindRef) => readonly CompiledSpec<T>[] {
  const known = new Map<string, CompiledSpec<T>[]>();
  return (kind) => {
    const key = `${kind.apiVersion} ${kind.kind}`;
    let found = known.get(key);
    if (!found) {
      const gvk = gvkOf(kind);
      found = specs
        .filter((spec) => selects(spec, gvk))
        .map((spec) => ({ ...spec, steps: splitPath(spec.path ?? "", "/").map(stepOf) }));
      known.set(key, found);
    }
    return found;
  };
}

function stepOf(part: string): Step {
  const isList = part.endsWith("[]");
  const key = (isList ? part.slice(0, -2) : part).trim();
  return { key, isList, isValid: key !== "" && !isListStep(key) };
}

/** The fields at a spec's path. If the spec says so, a missing one is created with `shape`. */
export function slotsAt(root: Slot, spec: CompiledSpec, shape?: "map" | "scalar"): Slot[] {
  const found: Slot[] = [];
  const visit = (slot: Slot, depth: number): void => {
    const step = spec.steps[depth];
    if (!step) found.push(slot);
    if (!step || slot.shape === "null") return;
    if (slot.shape === "list") {
      for (const item of slot.items()) visit(item, depth);
      return;
    }
    if (!step.isValid) {
      throw slot.error(`cannot be entered by the field spec ${printable(spec.path ?? "")}`);
    }
    const isLast = depth === spec.steps.length - 1;
    const created = spec.create && shape && !step.isList ? (isLast ? shape : "map") : undefined;
    const next = slot.field(step.key) ?? (created && slot.add(step.key, created));
    if (!next) return;
    if (next.shape === "null" && step.isList) next.reset("list");
    else if (next.shape === "null" && created === "map") next.reset("map");
    visit(next, depth + 1);
  };
  visit(root, 0);
  return found;
}
