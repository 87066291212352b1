// Narrows a selector to a few resources, so that a patch for each object does not visit them all.
import { asRecord } from "../../core/internal.js";
import { spellingOf } from "../../manifest/internal.js";
import { effectiveNamespace, type MergeSchema, neededLabels } from "../../patch/internal.js";
import { idsOf, type Resource } from "../resource.js";
import { Index } from "./ids.js";

const ID_PARTS = ["kind", "name", "namespace"] as const;
const MAPS = { labelSelector: "labels", annotationSelector: "annotations" } as const;

type IdPart = (typeof ID_PARTS)[number];
type Part = IdPart | keyof typeof MAPS;

export type ExactId = Partial<Record<IdPart, string>>;

/** The parts of the id are regular expressions. */
export type Terms = Partial<Record<Part, string>>;

/** The text and dots at the start of a pattern, but for a last one that may be left out. */
const FIXED_START = /^\^?((?:[\w:.-]|\\\.){0,253})(?![*?{])/;
const LITERAL = /^[\w:-]+$/;
const LAST_CHARACTER = "\uffff";

type Found = readonly ReadonlySet<Resource>[];

/** An answer has all the resources that match, and may have others, even some that were removed. */
export class Shortlist {
  readonly #resources: Iterable<Resource>;
  readonly #schemaOf: () => MergeSchema;
  /** Each is made on demand. */
  readonly #indexes = new Map<Part, SortedIndex>();

  constructor(resources: Iterable<Resource>, schemaOf: () => MergeSchema) {
    this.#resources = resources;
    this.#schemaOf = schemaOf;
  }

  /** To be called when a resource is new, or may have a new id, label or annotation. */
  update(resource: Resource): void {
    for (const [part, index] of this.#indexes) this.#add(resource, part, index);
  }

  withParts(id: ExactId): Resource[] {
    return this.#fewest(
      ID_PARTS.flatMap((part) => (id[part] ? [[this.#indexOf(part).get(id[part])]] : [])),
    );
  }

  matching(terms: Terms): Resource[] {
    const choices: Found[] = [];
    for (const part of ID_PARTS) {
      const found = this.#fitting(part, terms[part] ?? "");
      if (found) choices.push(found);
    }
    for (const part of ["labelSelector", "annotationSelector"] as const) {
      for (const { key, values } of neededLabels(terms[part] ?? "")) {
        const texts = values?.map((value) => `${key}=${value}`) ?? [key];
        choices.push(texts.map((text) => this.#indexOf(part).get(text)));
      }
    }
    return this.#fewest(choices);
  }

  /** Undefined if the pattern may start with anything. */
  #fitting(part: IdPart, pattern: string): Found | undefined {
    // Only in a pattern with no other group, class or escape does each bar part two whole choices.
    const bare = /^\^?\(([^()]*)\)\$?$/.exec(pattern)?.[1] ?? pattern;
    if (bare.includes("|") && /[([]|\\[^.]/.test(bare)) return undefined;
    const found = bare.split("|").map((choice) => {
      if (LITERAL.test(choice)) return [this.#indexOf(part).get(choice)];
      const start = FIXED_START.exec(choice)?.[1]?.replaceAll("\\", "");
      return start ? [...this.#indexOf(part).startingWith(start.split("."))] : undefined;
    });
    return found.every((each) => each !== undefined) ? found.flat() : undefined;
  }

  #fewest(choices: readonly Found[]): Resource[] {
    const sizeOf = (found: Found): number => found.reduce((sum, { size }) => sum + size, 0);
    const [fewest] = choices.toSorted((a, b) => sizeOf(a) - sizeOf(b));
    return [...(fewest ? new Set(fewest.flatMap((set) => [...set])) : this.#resources)];
  }

  #indexOf(part: Part): SortedIndex {
    let index = this.#indexes.get(part);
    if (!index) {
      this.#indexes.set(part, (index = new SortedIndex()));
      for (const resource of this.#resources) this.#add(resource, part, index);
    }
    return index;
  }

  #add(resource: Resource, part: Part, index: SortedIndex): void {
    if (part === "labelSelector" || part === "annotationSelector") {
      const map = asRecord(resource.object.metadata[MAPS[part]]);
      for (const key of Object.keys(map)) {
        index.add(key, resource);
        if (typeof (map[key] ?? "") !== "object") {
          index.add(`${key}=${spellingOf(map, key)}`, resource);
        }
      }
      return;
    }
    for (const id of idsOf(resource)) {
      index.add(id[part] ?? "", resource);
      if (part === "namespace") index.add(effectiveNamespace(id, this.#schemaOf()), resource);
    }
  }
}

class SortedIndex extends Index<Resource> {
  #sorted: string[] | undefined;

  override add(key: string, resource: Resource): void {
    if (this.#sorted && this.get(key).size === 0) this.#sorted.splice(this.#placeOf(key), 0, key);
    super.add(key, resource);
  }

  /** The sets of the keys that start with these runs of text, with one character between each two. */
  *startingWith(
    [run = "", ...rest]: readonly string[],
    before = "",
  ): Generator<ReadonlySet<Resource>> {
    const start = before + run;
    for (let at = this.#placeOf(start); ;) {
      const key = this.#sorted?.[at];
      if (!key?.startsWith(start)) return;
      const [next] = key.slice(start.length);
      if (rest.length === 0) yield this.get(key);
      else if (next) yield* this.startingWith(rest, start + next);
      at = rest.length > 0 && next ? this.#placeOf(start + next + LAST_CHARACTER, at + 1) : at + 1;
    }
  }

  #placeOf(text: string, from = 0): number {
    const sorted = (this.#sorted ??= this.keys().sort());
    let [low, high] = [from, sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((sorted[middle] ?? "") < text) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
