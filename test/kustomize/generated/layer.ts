import type { Fields, Manifest } from "./objects.js";
import type { Random } from "../../support/random.js";

/** One kustomization of a tree that is being made. */
export class Layer {
  readonly kustomization: Fields = {};
  /** What it and the layers under it have gathered, each as it was first written. */
  objects: Manifest[] = [];
  /** Whether it holds a base twice, so that a first name no longer tells objects apart. */
  hasTwins = false;
  #files = 0;

  constructor(
    readonly random: Random,
    readonly name: string,
    /** The files of the whole tree, by path. */
    readonly tree: Record<string, string>,
  ) {}

  /** Adds a file to the layer's folder, and gives its name. */
  file(content: string, extension = "yaml"): string {
    const name = `file${++this.#files}.${extension}`;
    this.tree[`${this.name}/${name}`] = content;
    return name;
  }

  /** Appends to a list of the kustomization. */
  add(field: string, ...entries: unknown[]): void {
    this.kustomization[field] = [
      ...((this.kustomization[field] as unknown[] | undefined) ?? []),
      ...entries,
    ];
  }
}

/** Uses one feature in a layer, which has at least one object. */
export type Piece = readonly [chance: number, use: (layer: Layer) => void];
