import { effectiveNamespace, type MergeSchema } from "../../patch/internal.js";
import { clip } from "../../core/internal.js";
import { formatRef, refOf } from "../../manifest/internal.js";
import { idsOf, type Resource } from "../resource.js";
import { type Gvk, gvkOf } from "./field-spec.js";

/** An identity as kustomize compares it: no namespace is `default`. */
export interface Id extends Required<Gvk> {
  readonly name: string;
  readonly namespace: string;
}

export function currentId({ object }: Resource, schema: MergeSchema): Id {
  const ref = refOf(object);
  return { ...gvkOf(ref), name: ref.name, namespace: effectiveNamespace(ref, schema) };
}

/** Kustomize remembers no earlier group or version, so these have the current ones. */
export function earlierIds({ object, earlier }: Resource, schema: MergeSchema): Id[] {
  return earlier.map((ref) => ({
    ...gvkOf({ apiVersion: object.apiVersion, kind: ref.kind }),
    name: ref.name,
    namespace: effectiveNamespace(ref, schema),
  }));
}

const LONGEST_LIST = 500;

export function formatResources(resources: readonly Resource[]): string {
  return clip(resources.map(({ object }) => formatRef(refOf(object))).join(", "), LONGEST_LIST);
}

/** Sets of values by key, each in the order of addition. */
export class Index<T> {
  readonly #sets = new Map<string, Set<T>>();

  add(key: string, value: T): void {
    const set = this.#sets.get(key);
    if (set) set.add(value);
    else this.#sets.set(key, new Set([value]));
  }

  get(key: string): ReadonlySet<T> {
    return this.#sets.get(key) ?? new Set();
  }

  keys(): string[] {
    return [...this.#sets.keys()];
  }
}

/** The resources by every name that they have had. */
export function indexByName(resources: readonly Resource[]): Index<Resource> {
  const index = new Index<Resource>();
  for (const resource of resources) {
    for (const { name } of idsOf(resource)) index.add(name, resource);
  }
  return index;
}
