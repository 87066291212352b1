import {
  defaultNamespace,
  lacksCluster,
  type Owner,
  type PreviewOptions,
  type Run,
  type Settings,
  withStep,
  type WriteOptions,
} from "../../apply/internal.js";
import { type ErrorCode, hasCode } from "../../core/internal.js";
import type { ReleaseRef } from "./options.js";
import { releaseOwner } from "./owner.js";

/** These mean that the call was stopped or lost its lock, and not that the release failed. */
export const STOPS: readonly ErrorCode[] = ["ABORTED", "CLOSED", "LOCKED"];

/** Runs `task` with the settings that make the applier write as helm does. */
export function asHelm<T>(
  run: Run,
  { namespace }: Owner,
  given: WriteOptions & PreviewOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const options = { ...given, namespace, fieldManager: "helm", force: given.force ?? true };
  return withStep(run, { options }, task);
}

/** The release that a plan is about. With no cluster, there are no records and perhaps no context. */
export async function plannedOwner(run: Run, release: ReleaseRef): Promise<Owner> {
  if (release.namespace !== undefined || !(await lacksCluster(run))) {
    return releaseOwner(run, release);
  }
  const namespace = await defaultNamespace(run).catch((error: unknown) => {
    if (hasCode(error, "KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND")) return "default";
    throw error;
  });
  return { type: "release", name: release.name, namespace };
}

export function withSettings(run: Run, settings: Partial<Settings>): Run {
  return { ...run, settings: { ...run.settings, ...settings } };
}
