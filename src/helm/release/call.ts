import {
  type Owner,
  type PreviewOptions,
  type Run,
  type Settings,
  withStep,
  type WriteOptions,
} from "../../apply/internal.js";
import type { ErrorCode } from "../../core/internal.js";

/** These mean that the call was stopped, or lost its lock or its plan, and not that the release failed. */
export const STOPS: readonly ErrorCode[] = ["ABORTED", "CLOSED", "LOCKED", "PLAN_STALE"];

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

export function withSettings(run: Run, settings: Partial<Settings>): Run {
  return { ...run, settings: { ...run.settings, ...settings } };
}
