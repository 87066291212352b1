import type { PreviewOptions, WriteOptions } from "../../apply/options.js";
import type { Owner } from "../../apply/ownership.js";
import { type Run, withRun } from "../../apply/run.js";
import type { Settings } from "../../apply/settings.js";
import type { Cluster } from "../../cluster.js";
import type { ErrorCode } from "../../core/error.js";
import type { ReleaseRef, RevisionOptions } from "./options.js";

const DEFAULT_MAX_HISTORY = 10;

/** These say that the call was told to stop, or is no longer in charge, and not that it failed. */
export const STOPS: readonly ErrorCode[] = ["ABORTED", "CLOSED", "LOCKED"];

/** Never the context's namespace, which would make one name mean a different release for each user. */
export function ownerFor({ name, namespace = "default" }: ReleaseRef): Owner {
  return { type: "release", name, namespace };
}

/** Runs one call on a release, with the applier set up to write as helm does. */
export async function withRelease<T>(
  cluster: Cluster,
  options: ReleaseRef & WriteOptions & PreviewOptions,
  task: (run: Run, owner: Owner) => Promise<T>,
): Promise<T> {
  const owner = ownerFor(options);
  const { force = true } = options;
  const asHelm = { ...options, namespace: owner.namespace, fieldManager: "helm", force };
  return withRun(cluster, asHelm, (run) => task(run, owner));
}

export function maxHistoryOf({ maxHistory = DEFAULT_MAX_HISTORY }: RevisionOptions): number {
  return maxHistory || Infinity;
}

export function withSettings(run: Run, settings: Partial<Settings>): Run {
  return { ...run, settings: { ...run.settings, ...settings } };
}
