import type { Cluster } from "../cluster.js";
import {
  type CallOptions,
  type CallResult,
  type CallSource,
  type Change,
  changesAnything,
  type Emit,
  KubewrightError,
  type ObjectRef,
  withDeadline,
} from "../core/internal.js";
import { formatRef } from "../manifest/internal.js";
import type { Forecast } from "./forecast.js";
import type { PlanOptions } from "./options.js";
import type { Approval } from "./saved/approval.js";
import type { Recorder } from "./saved/recorder.js";
import { CallSecrets } from "./secrets.js";
import { type Settings, settingsFrom } from "./settings.js";
import { Waiter } from "./wait/waiter.js";

/** Sends one write, which must be safe to repeat, under the signal that it is given. */
export type Fence = <T>(write: (signal: AbortSignal) => Promise<T>) => Promise<T>;

/** A result before `Run.report` has completed it. */
export type Unreported<T extends CallResult> = Omit<T, "warnings" | "hasChanges"> & {
  /** Set it if something other than an object has changed, such as a release's revision. */
  readonly hasChanges?: boolean;
};

/** What the parts of one call share. */
export interface Run {
  /** Events that are emitted on it get the `source`, and its warnings reach the result. */
  readonly cluster: Cluster;
  readonly source: CallSource;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  /** The caller's own signal. Clean-up that outlasts the deadline still ends with it. */
  readonly callerSignal: AbortSignal | undefined;
  /** Set for a part of a stack. */
  readonly forecast?: Forecast;
  readonly waiter: Waiter;
  /** Every write goes through here, so that a run which has lost its lock writes no more. */
  readonly fence: Fence;
  /** Asks the server whether the run still has its lock, if it took one. Throws if it is lost. */
  readonly confirmLock: () => Promise<void>;
  /** Announces a change that was made, and keeps it for the error if the call fails later. */
  readonly record: (change: Change) => void;
  /** What all steps of the call have recorded so far. */
  readonly recorded: Change[];
  /** The values to mask in events, errors and the result. */
  readonly secrets: CallSecrets;
  /** Present while a plan is made that will be sealed, or compared with a saved one. */
  readonly recorder?: Recorder | undefined;
  /** Present if the call was given a saved plan. */
  readonly approval?: Approval | undefined;
  /** Masks a result or a plan, and adds `hasChanges` and `warnings`. */
  readonly report: <T extends Unreported<CallResult>>(result: T) => Promise<T & CallResult>;
}

type SharedByCall = Pick<
  Run,
  "signal" | "callerSignal" | "fence" | "confirmLock" | "recorded" | "secrets"
>;

/** Runs one public call, under its deadline. An error is masked, and lists the changes so far. */
export async function withRun<T>(
  cluster: Cluster,
  options: PlanOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const secrets = new CallSecrets();
  const recorded: Change[] = [];
  const emit: Emit = (event) => cluster.emit(secrets.maskReport(event));
  const parent = { cluster: cluster.forCaller(emit), source: { call: cluster.nextCallNumber() } };
  try {
    return await withDeadline(options, (signal) => {
      const fence: Fence = (write) => write(signal);
      const confirmLock = (): Promise<void> => Promise.resolve();
      const call = {
        ...parent,
        signal,
        callerSignal: options.signal,
        fence,
        confirmLock,
        recorded,
        secrets,
      };
      return withStep(call, { options }, task);
    });
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    const done = secrets.maskReport([...recorded, ...error.changes]);
    throw error.masked(secrets.mask).amend({ changes: done });
  }
}

/** Runs one step of a call, with its own settings, waiter, warnings and source of events. */
export async function withStep<T>(
  parent: SharedByCall & Pick<Run, "cluster" | "source"> & Partial<Pick<Run, "settings">>,
  { options, subject }: { options: PlanOptions; subject?: Omit<CallSource, "call"> | undefined },
  task: (run: Run) => Promise<T>,
): Promise<T> {
  const settings = { ...settingsFrom(options), peers: parent.settings?.peers };
  const { namespace, ...named } = subject ?? parent.source;
  const { call, part } = parent.source;
  const source = { call, ...(part && { part }), ...named, ...(namespace && { namespace }) };
  const warnings = new Set<string>();
  const cluster = parent.cluster.forCaller((event) => {
    if (event.type === "warning") warnings.add(formatWarning(event));
    parent.cluster.emit({ source, ...event });
  });
  const record = (change: Change): void => {
    parent.recorded.push(change);
    cluster.emit({ type: "change", change });
  };
  const report: Run["report"] = async (result) => {
    const hasChanges = result.hasChanges === true || changesAnything(result.changes);
    const whole = { ...result, hasChanges, warnings: [...warnings] };
    // A part reports only to its stack, which masks all at the end, when it knows every secret.
    return part ? whole : parent.secrets.maskResult(whole);
  };
  const waiter = new Waiter(cluster, {
    rules: settings.readinessRules,
    minReadyMs: settings.minReadyMs,
    mask: parent.secrets.mask,
    isSensitive: (ref) => settings.sensitiveFields(ref).length > 0,
  });
  try {
    return await task({ ...parent, cluster, source, settings, waiter, record, report });
  } finally {
    waiter.close();
  }
}

/** Runs clean-up that must follow a failure, even one that was the run's own deadline. */
export function withNewDeadline<T>(
  run: Run,
  options: CallOptions,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  return withDeadline(options, (signal) =>
    task({ ...run, signal, fence: (write) => write(signal) }),
  );
}

/** For namespaced objects that name no namespace. */
export async function defaultNamespace({ cluster, settings, signal }: Run): Promise<string> {
  return settings.namespace ?? (await cluster.connection(signal)).namespace ?? "default";
}

/** The server's warnings do not say which object they are about. */
function formatWarning({ message, ref }: { message: string; ref?: ObjectRef }): string {
  return ref && !message.includes(formatRef(ref)) ? `${formatRef(ref)}: ${message}` : message;
}
