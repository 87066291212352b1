import type { Cluster } from "../cluster.js";
import {
  type CallReport,
  type Change,
  KubewrightError,
  type ObjectRef,
  withDeadline,
} from "../core/internal.js";
import { formatRef } from "../manifest/internal.js";
import type { PlanOptions } from "./options.js";
import { CallSecrets } from "./secrets.js";
import { type Settings, settingsFrom } from "./settings.js";
import { Waiter } from "./wait/waiter.js";

/** Sends one write, which must be safe to repeat, under the signal that it is given. */
export type Fence = <T>(write: (signal: AbortSignal) => Promise<T>) => Promise<T>;

/** What the steps of one call share. Spread it to give a step other settings or a lease's fence. */
export interface Run {
  /** The call's own view of the cluster. Warnings that are emitted on it reach the result. */
  readonly cluster: Cluster;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly waiter: Waiter;
  /** Every write goes through here, so that a run which has lost its lock writes no more. */
  readonly fence: Fence;
  /** Announces a change that was made, and keeps it for the error if the call fails later. */
  readonly record: (change: Change) => void;
  /** What events, errors and the result are masked by. */
  readonly secrets: CallSecrets;
  /** The last step of a call: masks its result or plan, and adds its warnings. */
  readonly report: <T extends object>(result: T) => T & CallReport;
}

export async function withRun<T>(
  parent: Cluster,
  options: PlanOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const settings = settingsFrom(options);
  const secrets = new CallSecrets();
  const warnings = new Set<string>();
  const cluster = parent.forCaller({
    emit(event) {
      if (event.type === "warning") warnings.add(formatWarning(event));
      parent.emit(secrets.maskReport(event));
    },
  });
  const report = <R extends object>(result: R): R & CallReport =>
    secrets.maskReport({ ...result, warnings: [...warnings] });
  const waiter = new Waiter(cluster, {
    rules: settings.readinessRules,
    minReadyMs: settings.minReadyMs,
    isSensitive: (ref) => settings.sensitiveFields(ref).length > 0,
  });
  const changes: Change[] = [];
  const record = (change: Change): void => {
    changes.push(change);
    cluster.emit({ type: "change", change });
  };
  try {
    return await withDeadline(options, (signal) => {
      const fence: Fence = (write) => write(signal);
      return task({ cluster, settings, signal, waiter, record, fence, secrets, report });
    });
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    const done = secrets.maskReport([...changes, ...error.changes]);
    throw error.masked(secrets.mask).amend({ changes: done });
  } finally {
    waiter.close();
  }
}

/** The server's warnings do not say which object they are about. */
function formatWarning({ message, ref }: { message: string; ref?: ObjectRef }): string {
  return ref && !message.includes(formatRef(ref)) ? `${formatRef(ref)}: ${message}` : message;
}
