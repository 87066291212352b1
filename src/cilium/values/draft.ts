import { isRecord } from "../../core/internal.js";
import { formatFieldPath, withField } from "../../manifest/internal.js";
import type { Ask, ClusterFacts, FactName } from "./facts.js";
import type { Settings } from "./flavor.js";
import type { Memory } from "./memory.js";
import { type Leaf, leavesOf, overlaps, pathOf, type ValuePath, type Values } from "./tree.js";

type Chosen = Leaf & { readonly reason: string };

/**
 * Values that are being chosen beneath the caller's. On a new release every path is open to
 * choice. On an existing one, only those that the caller stated last time, or that are reopened.
 */
export class Draft {
  readonly warnings: string[] = [];
  readonly faults: string[] = [];
  /** The facts that were asked for and not known, in that order. */
  readonly gaps = new Set<FactName>();
  readonly #facts: ClusterFacts;
  readonly #stated: readonly Leaf[];
  /** Undefined when all are. */
  readonly #open: ValuePath[] | undefined;
  #chosen: Chosen[];

  constructor(facts: ClusterFacts, stated: Values, memory: Memory | undefined) {
    this.#facts = facts;
    // An empty map merges with what lies beneath it, and so states nothing.
    this.#stated = leavesOf(stated).filter(({ value }) => !isRecord(value));
    this.#open = memory?.stated.map(({ path }) => path);
    this.#chosen = (memory?.kept ?? []).map((leaf) => ({ ...leaf, reason: "the release has it" }));
  }

  readonly ask: Ask = (name) => {
    if (this.#facts[name] === undefined) this.gaps.add(name);
    return this.#facts[name];
  };

  readonly warn = (message: string): void => {
    this.warnings.push(message);
  };

  /** Forgets what the release has at these paths. */
  reopen(...dotted: string[]): void {
    for (const path of dotted.map(pathOf)) {
      this.#drop(path);
      this.#open?.push(path);
    }
  }

  /** Whether a value that is set at this path would count. */
  isOpen(dotted: string): boolean {
    const path = pathOf(dotted);
    return !this.#isStated(path) && (this.#open?.some((open) => overlaps(open, path)) ?? true);
  }

  /** Whether the path has a value from the caller, the release or an earlier choice. */
  has(dotted: string): boolean {
    const path = pathOf(dotted);
    return this.#isStated(path) || this.#chosen.some((leaf) => overlaps(leaf.path, path));
  }

  /** Sets those of the paths that are open. An undefined value sets nothing. */
  set(settings: Settings, reason: string): void {
    for (const [dotted, value] of Object.entries(settings)) {
      if (value === undefined || !this.isOpen(dotted)) continue;
      const path = pathOf(dotted);
      this.#drop(path);
      this.#chosen.push({ path, value, reason });
    }
  }

  /** What is to lie beneath the caller's values. */
  values(): Values {
    return this.#standing().reduce((all, { path, value }) => withField(all, path, value), {});
  }

  reasons(): Record<string, string> {
    const stated = this.#stated.map((leaf) => ({ ...leaf, reason: "you stated it" }));
    return Object.fromEntries(
      [...this.#standing(), ...stated].map(({ path, reason }) => [formatFieldPath(path), reason]),
    );
  }

  #standing(): Chosen[] {
    return this.#chosen.filter(({ path }) => !this.#isStated(path));
  }

  #isStated(path: ValuePath): boolean {
    return this.#stated.some((leaf) => overlaps(leaf.path, path));
  }

  #drop(path: ValuePath): void {
    this.#chosen = this.#chosen.filter((leaf) => !overlaps(leaf.path, path));
  }
}
