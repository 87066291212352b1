// `vars`: `$(NAME)` in certain fields stands for a field of another object, read when the build ends.
import { printable } from "../../core/internal.js";
import type { MergeSchema } from "../../patch/internal.js";
import { buildError, type Resource } from "../resource.js";
import { type FieldSpec, type Gvk, gvkOf, isSameGvk, slotsAt, specsByKind } from "./field-spec.js";
import { Growth } from "./growth.js";
import { currentId, earlierIds, indexByName } from "./ids.js";
import { lookup, splitDotted } from "./lookup.js";
import { Slot } from "./slot.js";

export interface Var {
  readonly name?: string;
  readonly objref?: Gvk & {
    readonly apiVersion?: string;
    readonly name?: string;
    readonly namespace?: string;
  };
  readonly fieldref?: { readonly fieldPath?: string };
}

interface Binding {
  readonly resource: Resource | undefined;
  readonly fieldPath: string;
}

type Value = string | number | bigint | boolean;

export class Vars {
  readonly #bindings = new Map<string, Binding>();

  /** Binds each var to the object that it names now, whatever that is called later. */
  declare(vars: readonly Var[], resources: readonly Resource[], schema: MergeSchema): void {
    if (vars.length === 0) return;
    const byName = indexByName(resources);
    for (const { name = "", objref = {}, fieldref } of vars) {
      const stated = gvkOf({ apiVersion: objref.apiVersion ?? "", kind: objref.kind ?? "" });
      const gvk = { ...stated, group: stated.group || objref.group };
      if (!objref.apiVersion) gvk.version = objref.version ?? "";
      const [resource, second] = [...byName.get(objref.name ?? "")].filter((each) =>
        [...earlierIds(each, schema), currentId(each, schema)].some(
          (id) =>
            id.name === objref.name &&
            isSameGvk(id, gvk) &&
            (!objref.namespace || objref.namespace === id.namespace),
        ),
      );
      if (second) {
        throw buildError(`The var ${printable(name)} names several objects. Give it a namespace.`);
      }
      this.#bind(name, { resource, fieldPath: fieldref?.fieldPath || "metadata.name" });
    }
  }

  absorb(other: Vars): void {
    for (const [name, binding] of other.#bindings) this.#bind(name, binding);
  }

  /** Puts in the values, and gives the names of the vars that no field uses. */
  resolve(resources: readonly Resource[], specs: readonly FieldSpec[]): string[] {
    if (this.#bindings.size === 0) return [];
    const present = new Set(resources);
    const values = new Map<string, Value | undefined>();
    for (const [name, { resource, fieldPath }] of this.#bindings) {
      if (!resource || !present.has(resource)) {
        throw buildError(
          `The var ${printable(name)} names no object of the build. Check the apiVersion, kind and name of its objref.`,
        );
      }
      values.set(name, readValue(name, resource, fieldPath));
    }
    const unused = new Set(values.keys());
    const growth = new Growth();
    const valueOf = (name: string): Value | undefined => {
      const value = values.get(name);
      if (value !== undefined) unused.delete(name);
      growth.add(value);
      return value;
    };
    const specsOf = specsByKind(specs);
    for (const resource of resources) {
      for (const spec of specsOf(resource.object)) {
        for (const slot of slotsAt(Slot.of(resource), spec).flatMap(stringsIn))
          expand(slot, valueOf);
      }
    }
    return [...unused].sort();
  }

  #bind(name: string, binding: Binding): void {
    if (this.#bindings.has(name)) throw buildError(`The var ${printable(name)} is declared twice.`);
    this.#bindings.set(name, binding);
  }
}

/** A map or a list is no value, and its var is left as it is. */
function readValue(name: string, resource: Resource, fieldPath: string): Value | undefined {
  const steps = splitDotted(fieldPath).flatMap(
    (step) => /^(.*)\[(\d+)\]$/.exec(step)?.slice(1) ?? step,
  );
  const root = Slot.of(resource);
  const slot = lookup(root, steps);
  if (!slot)
    throw root.error(`has no field ${printable(fieldPath)} for the var ${printable(name)}`);
  if (slot.shape === "map" || slot.shape === "list") return undefined;
  const { tag, text, value } = slot;
  if (tag === "!!bool" || tag === "!!float")
    return tag === "!!bool" ? value === true : Number(value);
  if (tag !== "!!int") return text;
  if (!/^[+-]?\d+$/.test(text)) throw slot.error("must be written in decimal to be read by a var");
  return BigInt(text);
}

function stringsIn(slot: Slot): Slot[] {
  const isString = (each: Slot): boolean =>
    each.shape === "scalar" && (each.tag === "!!str" || each.tag === "");
  if (slot.shape !== "list")
    return (slot.shape === "map" ? slot.fields() : [slot]).filter(isString);
  const items = slot.items();
  const other = items.find((item) => !isString(item));
  if (other) throw other.error("must be a string in a build that has vars. Write it in quotes");
  return items;
}

/** `$$` is a dollar sign. A field that is one reference and no more takes the value's type. */
function expand(slot: Slot, valueOf: (name: string) => Value | undefined): void {
  const { text } = slot;
  const whole = /^\$\(([^)]*)\)$/.exec(text)?.[1];
  const value = whole === undefined ? undefined : valueOf(whole);
  if (value !== undefined && typeof value !== "string") {
    slot.reset("scalar").setText(String(value));
    return;
  }
  // No reference ends after the last bracket. Searching there would take quadratic time.
  const end = text.lastIndexOf(")") + 1;
  const head = text.slice(0, end).replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) => {
    return name === undefined ? "$" : printed(valueOf(name) ?? match);
  });
  const expanded = head + text.slice(end).replaceAll("$$", () => "$");
  if (expanded !== slot.value) slot.set(expanded);
}

/** As Go prints it. */
function printed(value: Value): string {
  const isTiny = typeof value === "number" && value !== 0 && Math.abs(value) < 1e-4;
  return isTiny ? value.toExponential().replace(/-(\d)$/, "-0$1") : String(value);
}
