import type { ObjectRef } from "../core/internal.js";
import { formatSource, refOf, sourceOf } from "../manifest/internal.js";
import { effectiveNamespace } from "../patch/internal.js";
import type { Build } from "./build.js";
import { Index } from "./fields/ids.js";
import { MAX_OBJECTS, overLimit } from "./limits.js";
import { buildError, idsOf, type Resource } from "./resource.js";

const PARTS = ["kind", "name", "namespace"] as const;

/** Resources in order, which can be found by any id that they have had, or by a part of one. */
export class ResourceList {
  readonly #build: Build;
  readonly #resources = new Set<Resource>();
  /** Both are made on demand, and may hold resources that were removed or have moved on. */
  #byId: Index<Resource> | undefined;
  #byPart: Index<Resource> | undefined;

  constructor(build: Build) {
    this.#build = build;
  }

  all(): Resource[] {
    return [...this.#resources];
  }

  add(resource: Resource): void {
    const id = refOf(resource.object);
    const key = this.#keyOf(id);
    const twin = this.withId(id).find(({ object }) => this.#keyOf(refOf(object)) === key);
    if (twin) throw duplicate(resource, twin);
    if (this.#resources.size >= MAX_OBJECTS) {
      throw overLimit(`The build has more than ${MAX_OBJECTS} objects`);
    }
    this.#resources.add(resource);
    this.renamed(resource);
  }

  remove(resource: Resource): void {
    this.#resources.delete(resource);
  }

  withId(id: ObjectRef): Resource[] {
    const key = this.#keyOf(id);
    this.#byId ??= this.#indexBy((resource) => this.#idKeys(resource));
    return [...this.#byId.get(key)].filter(
      (resource) => this.#resources.has(resource) && this.#idKeys(resource).includes(key),
    );
  }

  /** At least the resources that have had each of these parts in an id. */
  candidates(parts: Partial<Record<(typeof PARTS)[number], string>>): Resource[] {
    let fewest: ReadonlySet<Resource> = this.#resources;
    for (const part of PARTS.filter((each) => parts[each] !== undefined)) {
      this.#byPart ??= this.#indexBy((resource) => this.#partKeys(resource));
      const found = this.#byPart.get(`${part} ${parts[part]}`);
      if (found.size < fewest.size) fewest = found;
    }
    return [...fewest].filter((resource) => this.#resources.has(resource));
  }

  /** To be called when one resource may have a new id. */
  renamed(resource: Resource): void {
    if (this.#byId) for (const key of this.#idKeys(resource)) this.#byId.add(key, resource);
    if (this.#byPart) for (const key of this.#partKeys(resource)) this.#byPart.add(key, resource);
  }

  /** Runs an edit that may give any resource a new id. */
  async rename(edit: (resources: readonly Resource[]) => unknown): Promise<void> {
    await edit(this.all());
    this.#byId = this.#byPart = undefined;
  }

  checkDistinct(): void {
    const seen = new Map<string, Resource>();
    for (const resource of this.#resources) {
      const key = this.#keyOf(refOf(resource.object));
      const twin = seen.get(key);
      if (twin) throw duplicate(resource, twin);
      seen.set(key, resource);
    }
  }

  #indexBy(keysOf: (resource: Resource) => string[]): Index<Resource> {
    const index = new Index<Resource>();
    for (const resource of this.#resources) {
      for (const key of keysOf(resource)) index.add(key, resource);
    }
    return index;
  }

  /** Kustomize remembers no earlier apiVersion. */
  #idKeys(resource: Resource): string[] {
    return idsOf(resource).map((id) => this.#keyOf(id, resource.object.apiVersion));
  }

  #partKeys(resource: Resource): string[] {
    return idsOf(resource).flatMap((id) => [
      `kind ${id.kind}`,
      `name ${id.name}`,
      `namespace ${effectiveNamespace(id, this.#build.schema)}`,
    ]);
  }

  /** A patch may have no apiVersion. */
  #keyOf(id: ObjectRef, apiVersion = id.apiVersion || ""): string {
    return `${apiVersion}\n${id.kind}\n${effectiveNamespace(id, this.#build.schema)}\n${id.name}`;
  }
}

function duplicate({ object }: Resource, twin: Resource): Error {
  const source = sourceOf(twin.object);
  const from = source ? `, from ${formatSource(source)}` : "";
  return buildError(
    `The build has this object already${from}. Include it once, or rename one. ` +
      "To change an object of a base, use a patch.",
    object,
  );
}
