import type { ObjectRef } from "../core/internal.js";
import { formatSource, refOf, sourceOf } from "../manifest/internal.js";
import { effectiveNamespace } from "../patch/internal.js";
import type { Build } from "./build.js";
import { Index } from "./fields/ids.js";
import { type ExactId, Shortlist, type Terms } from "./fields/shortlist.js";
import { MAX_OBJECTS, overLimit } from "./limits.js";
import { buildError, idsOf, type Resource } from "./resource.js";

/** Resources in order, which can be found by any id that they have had, or by a part of one. */
export class ResourceList {
  readonly #build: Build;
  readonly #resources = new Set<Resource>();
  /** Both are made on demand, and may hold resources that were removed or have moved on. */
  #byId: Index<Resource> | undefined;
  #shortlist: Shortlist | undefined;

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
    this.edited(resource);
  }

  remove(resource: Resource): void {
    this.#resources.delete(resource);
  }

  withId(id: ObjectRef): Resource[] {
    const key = this.#keyOf(id);
    this.#byId ??= this.#indexById();
    return [...this.#byId.get(key)].filter(
      (resource) => this.#resources.has(resource) && this.#idKeys(resource).includes(key),
    );
  }

  /** At least the resources that have had each of these parts in an id. */
  candidates(id: ExactId): Resource[] {
    return this.#among((shortlist) => shortlist.withParts(id));
  }

  /** At least the resources that a patch's target selects. */
  candidatesFor(target: Terms): Resource[] {
    return this.#among((shortlist) => shortlist.matching(target));
  }

  /** To be called when one resource may have a new id, label or annotation. */
  edited(resource: Resource): void {
    if (this.#byId) for (const key of this.#idKeys(resource)) this.#byId.add(key, resource);
    this.#shortlist?.update(resource);
  }

  /** Runs an edit that may give any resource a new id, label or annotation. */
  async edit(run: (resources: readonly Resource[]) => unknown): Promise<void> {
    await run(this.all());
    this.#byId = this.#shortlist = undefined;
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

  #among(find: (shortlist: Shortlist) => Resource[]): Resource[] {
    this.#shortlist ??= new Shortlist(this.#resources, () => this.#build.schema);
    return find(this.#shortlist).filter((resource) => this.#resources.has(resource));
  }

  #indexById(): Index<Resource> {
    const index = new Index<Resource>();
    for (const resource of this.#resources) {
      for (const key of this.#idKeys(resource)) index.add(key, resource);
    }
    return index;
  }

  /** Kustomize remembers no earlier apiVersion. */
  #idKeys(resource: Resource): string[] {
    return idsOf(resource).map((id) => this.#keyOf(id, resource.object.apiVersion));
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
