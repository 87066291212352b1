import { bulletList, KubewrightError, printable } from "../../../core/internal.js";
import type { Edit, Installation } from "../../installation.js";
import { workloadRef } from "../../workloads/components.js";
import { operate, type OperationResult, type ReconfigureOptions } from "../operation.js";
import type { Member } from "./member.js";
import type { MeshResult } from "./options.js";

/** The change to one cluster's values. */
export interface Rewiring {
  readonly label: string;
  readonly member: Member;
  readonly edit: Edit;
}

/**
 * Rehearses the change on every cluster, writes one after the other, and only then waits: a
 * cluster's pods may need its peers to know of it.
 */
export async function rewire(
  rewirings: readonly Rewiring[],
  checklist: Checklist,
  options: ReconfigureOptions,
  signal: AbortSignal,
): Promise<MeshResult> {
  const own = { ...options, signal, timeoutMs: undefined };
  const write = ({ member, edit }: Rewiring, dryRun: boolean): Promise<OperationResult> =>
    operate(member.installation, { ...own, dryRun }, async (operation) => {
      await operation.edit(edit);
    });

  const rehearsed = await checklist.each(rewirings, (rewiring) => write(rewiring, true));
  checklist.throwIfFailed();
  if (options.dryRun) return resultOf(rehearsed);

  const written = new Map<Rewiring, OperationResult>();
  const failure = (error: unknown, { label }: Rewiring): never => {
    if (!(error instanceof KubewrightError)) throw error;
    const done = [...written.keys()].map(({ member }) => member.name).join(", ") || "none";
    throw error.amend({
      message: `On ${printable(label)}: ${error.message}\nClusters that have their new peers: ${printable(done)}. Make the same call again to finish.`,
      changes: [...new Set([...resultOf(written).changes, ...error.changes])],
    });
  };
  for (const rewiring of rewirings) {
    const result = await write(rewiring, false).catch((error: unknown) => failure(error, rewiring));
    written.set(rewiring, result);
  }
  await Promise.all(
    [...written].map(([rewiring, { changes }]) =>
      operate(rewiring.member.installation, own, (operation) => {
        operation.changes.push(...changes);
        return operation.settle([workloadRef("mesh", rewiring.member.installation.namespace)]);
      }).catch((error: unknown) => failure(error, rewiring)),
    ),
  );
  return resultOf(written);
}

function resultOf(results: ReadonlyMap<Rewiring, OperationResult>): MeshResult {
  const clusters = [...results].map(([{ member }, { changes }]) => ({
    name: member.name,
    changes,
  }));
  const warnings = [...results].flatMap(([{ member }, result]) =>
    result.warnings.map((message) => `On ${printable(member.name)}: ${message}`),
  );
  return { changes: clusters.flatMap(({ changes }) => changes), clusters, warnings };
}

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
