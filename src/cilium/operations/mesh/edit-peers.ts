import type { Run } from "../../../apply/internal.js";
import { bulletList, KubewrightError, printable } from "../../../core/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { workloadRef } from "../../workloads/components.js";
import {
  type Edit,
  type OperationResult,
  type ReconfigureOptions,
  withOperation,
} from "../operation.js";
import type { Problem } from "./endpoint.js";
import type { MeshResult } from "./options.js";

/** The change to one cluster's values. */
export interface PeerEdit {
  readonly name: string;
  readonly label: string;
  readonly installation: Installation;
  readonly edit: Edit;
}

/**
 * Plans the change on every cluster, writes one after the other, and only then waits: a cluster's
 * pods may need its peers to know of it.
 */
export async function editPeers(
  run: Run,
  edits: readonly PeerEdit[],
  checklist: Checklist,
  options: ReconfigureOptions,
): Promise<MeshResult> {
  const write = ({ installation, edit }: PeerEdit, dryRun: boolean): Promise<OperationResult> =>
    withOperation(run, installation, { ...options, dryRun }, async (operation) => {
      await operation.edit(edit);
      return operation.result();
    });

  const planned = await checklist.each(edits, (edit) => write(edit, true));
  checklist.throwIfFailed();
  if (options.dryRun) return resultOf(planned);

  const written = new Map<PeerEdit, OperationResult>();
  const fail = (error: unknown, { label }: PeerEdit): never => {
    if (!(error instanceof KubewrightError)) throw error;
    const done = [...written.keys()].map(({ name }) => name).join(", ") || "none";
    throw error.amend({
      message: `On ${printable(label)}: ${error.message}\nClusters that have their new peers: ${printable(done)}. Make the same call again to finish.`,
    });
  };
  for (const edit of edits) {
    written.set(edit, await write(edit, false).catch((error: unknown) => fail(error, edit)));
  }
  await Promise.all(
    [...written].map(([edit, { changes }]) =>
      withOperation(run, edit.installation, options, (operation) => {
        operation.changes.push(...changes);
        return operation.waitForRollout([workloadRef("mesh", edit.installation.namespace)]);
      }).catch((error: unknown) => fail(error, edit)),
    ),
  );
  return resultOf(written);
}

function resultOf(results: ReadonlyMap<PeerEdit, OperationResult>): MeshResult {
  const clusters = [...results].map(([{ name }, { changes }]) => ({ name, changes }));
  const warnings = [...results].flatMap(([{ name }, result]) =>
    result.warnings.map((message) => `On ${printable(name)}: ${message}`),
  );
  const hasChanges = [...results.values()].some((result) => result.hasChanges);
  return { changes: clusters.flatMap(({ changes }) => changes), hasChanges, clusters, warnings };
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

  /** Runs a check side by side on each item. Its problems are listed in the items' order. */
  async each<T extends { readonly label: string }, R extends object>(
    items: readonly T[],
    check: (item: T) => Promise<R | Problem>,
  ): Promise<Map<T, R>> {
    const checks = items.map((item) => [item, check(item)] as const);
    await Promise.allSettled(checks.map(([, outcome]) => outcome));
    this.#signal.throwIfAborted();
    const results = new Map<T, R>();
    for (const [item, outcome] of checks) {
      const result = await outcome.catch((error: unknown) => {
        if (!(error instanceof KubewrightError)) throw error;
        this.#cause ??= error;
        return { problem: error.message };
      });
      if ("problem" in result) this.add(`${item.label}: ${result.problem}`);
      else results.set(item, result);
    }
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
