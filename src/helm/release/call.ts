import {
  defaultNamespace,
  lacksCluster,
  type Owner,
  type PreviewOptions,
  type Run,
  type Settings,
  withRun,
  type WriteOptions,
} from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { type ErrorCode, hasCode } from "../../core/internal.js";
import type { ReleaseRef, RevisionOptions } from "./options.js";
import { releaseOwner } from "./owner.js";

const DEFAULT_MAX_HISTORY = 10;

/** These say that the call was told to stop, or is no longer in charge, and not that it failed. */
export const STOPS: readonly ErrorCode[] = ["ABORTED", "CLOSED", "LOCKED"];

/** Runs one call on a release, with the applier set up to write as helm does. */
export async function withRelease<T>(
  cluster: Cluster,
  options: ReleaseRef & WriteOptions & PreviewOptions,
  task: (run: Run, owner: Owner) => Promise<T>,
): Promise<T> {
  const { name, force = true } = options;
  return withRun(cluster, { ...options, fieldManager: "helm", force }, async (run) => {
    const namespace = options.namespace ?? (await namespaceIfOffline(run));
    const owner = await releaseOwner(run, { name, namespace });
    return task(withSettings(run, { namespace: owner.namespace }), owner);
  });
}

/** A plan with no cluster cannot look for records, and may lack a context too. */
async function namespaceIfOffline(run: Run): Promise<string | undefined> {
  if (!(await lacksCluster(run))) return undefined;
  return defaultNamespace(run).catch((error: unknown) => {
    if (hasCode(error, "KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND")) return "default";
    throw error;
  });
}

export function maxHistoryOf({ maxHistory = DEFAULT_MAX_HISTORY }: RevisionOptions): number {
  return maxHistory || Infinity;
}

export function withSettings(run: Run, settings: Partial<Settings>): Run {
  return { ...run, settings: { ...run.settings, ...settings } };
}
