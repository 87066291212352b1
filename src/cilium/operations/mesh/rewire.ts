import { KubewrightError, printable } from "../../../core/internal.js";
import type { Edit } from "../../installation.js";
import { workloadRef } from "../../workloads/components.js";
import { operate, type OperationResult, type ReconfigureOptions } from "../operation.js";
import type { Checklist } from "./checklist.js";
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
