import type { ObjectRef } from "../core/internal.js";
import { formatSource, refOf, sourceOf } from "../manifest/internal.js";
import { effectiveNamespace } from "../patch/internal.js";
import type { Build } from "./build.js";
import { buildError, idsOf, type Resource } from "./resource.js";

/** Resources in order, which can be found by any name or id that they have had. */
export class ResourceList {
  readonly #build: Build;
  readonly #resources = new Set<Resource>();
  /** By name and by id. Made on demand, and may hold resources that have been removed. */
  #index: Map<string, Set<Resource>> | undefined;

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
    this.#resources.add(resource);
    this.renamed(resource);
  }

  remove(resource: Resource): void {
    this.#resources.delete(resource);
  }

  withId(id: ObjectRef): Resource[] {
    const key = this.#keyOf(id);
    return this.#lookUp(key).filter((resource) =>
      idsOf(resource).some((each) => this.#keyOf(each) === key),
    );
  }

  /** At least those that have had the name. */
  withName(name: string): Resource[] {
    return this.#lookUp(name);
  }

  /** To be called when one resource may have a new id. */
  renamed(resource: Resource): void {
    const index = this.#index;
    if (!index) return;
    for (const key of idsOf(resource).flatMap((id) => [`${id.name}`, this.#keyOf(id)])) {
      index.set(key, (index.get(key) ?? new Set()).add(resource));
    }
  }

  /** Runs an edit that may give any resource a new id. */
  async rename(edit: (resources: readonly Resource[]) => unknown): Promise<void> {
    await edit(this.all());
    this.#index = undefined;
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

  #lookUp(key: string): Resource[] {
    if (!this.#index) {
      this.#index = new Map();
      for (const resource of this.#resources) this.renamed(resource);
    }
    return [...(this.#index.get(key) ?? [])].filter((resource) => this.#resources.has(resource));
  }

  #keyOf(id: ObjectRef): string {
    const namespace = effectiveNamespace(id, this.#build.schema);
    // The apiVersion may be absent.
    return `${id.apiVersion || ""}\n${id.kind}\n${namespace}\n${id.name}`;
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
