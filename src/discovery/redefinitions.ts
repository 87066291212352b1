import type { KindRef } from "../core/internal.js";
import { groupKind } from "../manifest/internal.js";

const LONGEST_LAG_MS = 5000;

/**
 * The kinds whose CRDs an apply has updated on one `Cluster`. The server goes on validating against
 * the old schema until its cache catches up, and nothing tells when that is.
 */
export class Redefinitions {
  readonly #updatedAt = new Map<string, number>();

  /** Takes a kind in the spelling of `groupKind`. */
  note(kind: string): void {
    this.#updatedAt.set(kind, performance.now());
  }

  /** Whether a request that is sent now may meet the old schema. */
  isRecent(kind: KindRef): boolean {
    return performance.now() - (this.#updatedAt.get(groupKind(kind)) ?? -Infinity) < LONGEST_LAG_MS;
  }
}
