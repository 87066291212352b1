import type { Cluster } from "../cluster.js";
import type { Change } from "../core/change.js";
import { withDeadline } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";
import type { PlanOptions } from "./options.js";
import { type Settings, settingsFrom } from "./settings.js";
import { Waiter } from "./wait/waiter.js";

/** Sends one write, which must be safe to repeat, under the signal that it is given. */
export type Fence = <T>(write: (signal: AbortSignal) => Promise<T>) => Promise<T>;

/** What the steps of one call share. Spread it to give a step other settings or a lease's fence. */
export interface Run {
  readonly cluster: Cluster;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly waiter: Waiter;
  /** Every write goes through here, so that a run which has lost its lock writes no more. */
  readonly fence: Fence;
  /** Announces a change that was made, and keeps it for the error if the call fails later. */
  readonly record: (change: Change) => void;
}

export async function withRun<T>(
  cluster: Cluster,
  options: PlanOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const settings = settingsFrom(options);
  const waiter = new Waiter(cluster, {
    rules: settings.readinessRules,
    isSensitive: (ref) => settings.sensitiveFields(ref).length > 0,
  });
  const changes: Change[] = [];
  const record = (change: Change): void => {
    changes.push(change);
    cluster.emit({ type: "change", change });
  };
  try {
    return await withDeadline(options, (signal) =>
      task({ cluster, settings, signal, waiter, record, fence: (write) => write(signal) }),
    );
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ changes: [...changes, ...error.changes] });
  } finally {
    waiter.close();
  }
}
