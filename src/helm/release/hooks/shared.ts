import { isDeepStrictEqual } from "node:util";
import {
  formatOwner,
  formatTarget,
  type Run,
  runsToCompletion,
  type Target,
  throwIfAny,
} from "../../../apply/internal.js";
import { hasCode, KubewrightError } from "../../../core/internal.js";
import { fieldAt, foldStringData, sourceOf } from "../../../manifest/internal.js";
import { type History, readLatestRevisions } from "../history/history.js";
import { isHookObject } from "./runner.js";
import type { Revision } from "../history/revision.js";

/**
 * Refuses to replace the hook of another release where that would lose its data or cut its work
 * short. Hooks carry no marks, so only the records in their namespace can tell whose they are.
 */
export async function refuseOthersHooks(
  run: Run,
  { owner, standing }: History,
  targets: readonly Target[],
): Promise<void> {
  if (run.settings.adopt) return;
  const doubtful = targets.filter(
    (target) => wouldLoseWork(target) && !standing.some((own) => hasHook(own, target)),
  );
  const refusals: KubewrightError[] = [];
  for (const target of doubtful) {
    const { ref, manifest } = target;
    const holder = (await releasesIn(run, ref.namespace)).find(
      (other) => other.record.info.status !== "uninstalled" && hasHook(other, target),
    )?.record;
    if (!holder || (holder.name === owner.name && holder.namespace === owner.namespace)) continue;
    const release = formatOwner({
      type: "release",
      name: holder.name,
      namespace: holder.namespace,
    });
    const message = `${formatTarget(target)} is a hook of the ${release}, and running this one would delete it. Give it another name, or pass adopt: true to replace it.`;
    refusals.push(
      new KubewrightError("OWNED_BY_OTHER", message, { ref, source: sourceOf(manifest) }),
    );
  }
  throwIfAny(refusals);
}

function wouldLoseWork({ ref, manifest, live }: Target): boolean {
  if (!live || !isHookObject(live)) return false;
  if (!runsToCompletion(ref))
    return !isDeepStrictEqual(live.data ?? {}, foldStringData(manifest).data ?? {});
  const phase = fieldAt(live, ["status", "phase"]);
  return Boolean(fieldAt(live, ["status", "active"])) || phase === "Pending" || phase === "Running";
}

function hasHook({ record }: Revision, { ref }: Target): boolean {
  return (record.hooks ?? []).some(({ kind, name }) => kind === ref.kind && name === ref.name);
}

async function releasesIn(
  { cluster, signal }: Run,
  namespace: string | undefined,
): Promise<Revision[]> {
  if (namespace === undefined) return [];
  return readLatestRevisions(cluster, namespace, signal).catch((error: unknown) => {
    // Helm needs no right to the Secrets of a hook's namespace.
    if (hasCode(error, "FORBIDDEN")) return [];
    throw error;
  });
}
