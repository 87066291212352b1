// Finds the source and the targets of a replacement, by any id that an object has had.
import { compileLabelSelector, compilePattern, type MergeSchema } from "../../patch/internal.js";
import type { Resource } from "../resource.js";
import { currentId, earlierIds, type Id } from "./ids.js";
import { Shortlist } from "./shortlist.js";

export type IdSelector = Partial<Id>;

/** The parts of the id are regular expressions. */
export interface Selector extends IdSelector {
  readonly labelSelector?: string;
  readonly annotationSelector?: string;
}

export const ID_PARTS = ["group", "version", "kind", "name", "namespace"] as const;

export class Selection {
  readonly #schema: MergeSchema;
  /** The current id comes first. */
  readonly #ids = new Map<Resource, readonly [Id, ...Id[]]>();
  readonly #shortlist: Shortlist;

  constructor(resources: readonly Resource[], schema: MergeSchema) {
    this.#shortlist = new Shortlist(resources, () => schema);
    this.#schema = schema;
    for (const resource of resources) this.update(resource);
  }

  /** To be called after an edit that may have changed the resource's id. */
  update(resource: Resource): void {
    const ids = [currentId(resource, this.#schema), ...earlierIds(resource, this.#schema)] as const;
    this.#ids.set(resource, ids);
    this.#shortlist.update(resource);
  }

  /** A source is named exactly. */
  sources(selector: IdSelector): Resource[] {
    const isSource = (id: Id): boolean =>
      ID_PARTS.every((part) => !selector[part] || selector[part] === id[part]);
    return this.#shortlist
      .withParts(selector)
      .filter((each) => this.#ids.get(each)?.some(isSource));
  }

  /** Either half of a rejection is enough: its id, or its labels and annotations. */
  async targets(select: Selector, reject: readonly Selector[]): Promise<Resource[]> {
    const isSelected = await this.#compileIds(select);
    const hasMetadata = compileMetadata(select);
    const rejections = reject
      .filter((each) => each.labelSelector || each.annotationSelector)
      .map(compileMetadata);
    for (const selector of reject) {
      if (ID_PARTS.some((part) => selector[part]))
        rejections.push(await this.#compileIds(selector));
    }
    return this.#shortlist
      .matching(select)
      .filter(
        (each) =>
          isSelected(each) && hasMetadata(each) && !rejections.some((rejects) => rejects(each)),
      );
  }

  async #compileIds(selector: IdSelector): Promise<(resource: Resource) => boolean> {
    const tests: ((id: Id) => boolean)[] = [];
    for (const part of ID_PARTS) {
      const matches = selector[part] && (await compilePattern(selector[part]));
      if (matches) tests.push((id) => matches(id[part]));
    }
    return (resource) => {
      // A pattern sees the current namespace as it is written, so `default` misses an absent one.
      const { namespace = "" } = resource.object.metadata;
      return (this.#ids.get(resource) ?? [])
        .map((id, index) => (index === 0 && selector.namespace ? { ...id, namespace } : id))
        .some((id) => tests.every((test) => test(id)));
    };
  }
}

function compileMetadata(selector: Selector): (resource: Resource) => boolean {
  const hasLabels = compileLabelSelector(selector.labelSelector ?? "");
  const hasAnnotations = compileLabelSelector(selector.annotationSelector ?? "");
  return ({ object: { metadata } }) =>
    hasLabels(metadata.labels) && hasAnnotations(metadata.annotations);
}
