import { bulletList, KubewrightError, printable } from "../../../core/internal.js";
import type { Installation } from "../../installation.js";

/** Gathers what is wrong with several clusters, so that one error can list it all. */
export class Checklist {
  readonly #signal: AbortSignal;
  readonly #problems: string[] = [];
  #cause: KubewrightError | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  add(...problems: readonly string[]): void {
    this.#problems.push(...problems);
  }

  addNotInstalled(label: string, { release, namespace }: Installation): void {
    this.add(`${label}: it has no release ${release} in ${namespace}. Install Cilium there`);
  }

  /** Runs a check side by side on each item. Its problems are listed in the items' order. */
  async each<T extends { readonly label: string }, R>(
    items: readonly T[],
    check: (item: T) => Promise<R>,
  ): Promise<Map<T, R>> {
    const outcomes = await Promise.allSettled(items.map(check));
    this.#signal.throwIfAborted();
    const results = new Map<T, R>();
    items.forEach((item, index) => {
      const outcome = outcomes[index];
      if (outcome?.status === "fulfilled") return void results.set(item, outcome.value);
      const error: unknown = outcome?.reason;
      if (!(error instanceof KubewrightError)) throw error;
      this.#cause ??= error;
      this.add(`${item.label}: ${error.message}`);
    });
    return results;
  }

  throwIfFailed(): void {
    if (this.#problems.length === 0) return;
    const lines = this.#problems.map((problem) =>
      `${problem.replace(/\.$/, "")}.`.split("\n").map(printable).join("\n"),
    );
    throw new KubewrightError(
      "MESH_CHECK_FAILED",
      `No cluster was changed, because the mesh's checks failed:\n${bulletList(lines)}`,
      { cause: this.#cause },
    );
  }
}

/** "this cluster", "remote 1", and so on, by the place in the call. */
export function placeOf(index: number): string {
  return index === 0 ? "this cluster" : `remote ${index}`;
}
