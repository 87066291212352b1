import { getHeapStatistics } from "node:v8";
import { KubewrightError, MemoryShortage } from "../core/internal.js";
import { MAX_ALIAS_MIB, MIB } from "./limits.js";

/** Ordinary use of aliases adds less, and so never depends on the state of the heap. */
const BYTES_BETWEEN_CHECKS = MIB / 4;
/** What is read gets copied several times on its way to the server. */
const FULLEST_HEAP = 1 / 4;

/**
 * Counts what YAML aliases add. Texts whose values are held together must share one, or many small
 * documents could each expand to the limit.
 */
export class AliasBudget {
  /** In bytes, as `docs/manifests.md` counts them. */
  spent = 0;

  #nextCheck = BYTES_BETWEEN_CHECKS;

  /** The parts of a stack each have a budget, as calls do, so the heap is watched as well. */
  spend(bytes: number): void {
    this.spent += bytes;
    if (this.spent < this.#nextCheck) return;
    this.#nextCheck = this.spent + BYTES_BETWEEN_CHECKS;
    const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
    if (used <= limit * FULLEST_HEAP) return;
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      "The YAML aliases expand to more than the heap has room for, beside what it already holds. " +
        "Use fewer aliases, or raise Node's --max-old-space-size.",
      { cause: new MemoryShortage() },
    );
  }

  get isOverdrawn(): boolean {
    return this.spent > MAX_ALIAS_MIB * MIB;
  }
}

export function tooManyAliases(): KubewrightError {
  return new KubewrightError(
    "LIMIT_EXCEEDED",
    `The YAML aliases of all the documents together expand to more than ${MAX_ALIAS_MIB} MiB, ` +
      "which is the limit. Use fewer aliases, or split the input over several calls.",
  );
}
