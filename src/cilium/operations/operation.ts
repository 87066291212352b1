import { ROLLOUT_OPTIONS, type RolloutOptions, type Run, withRun } from "../../apply/internal.js";
import {
  boolean,
  type CallReport,
  type Change,
  didYouMean,
  KubewrightError,
  type ObjectRef,
  type OtherKeys,
  type Table,
} from "../../core/internal.js";
import { identityOf } from "../../manifest/internal.js";
import type { Edit, EditIntent, Installation } from "../installation.js";
import { CILIUM_CALL_HINTS } from "../options.js";

/** Options of every operation that changes a running Cilium. */
export interface OperationOptions extends RolloutOptions {
  /** Waits until what the operation touches is ready. On by default. */
  readonly waitForRollout?: boolean;
  /** Says what would change, and writes nothing. */
  readonly dryRun?: boolean;
}

/** Options of every operation that changes the release's values. */
export interface ReconfigureOptions extends OperationOptions {
  /**
   * By default, the chart's fields are taken back from whoever has changed them, except for the keys
   * of `cilium-config` that the operation is not about. True takes those too, and false takes none.
   */
  readonly force?: boolean;
  /** Lets through a change that cuts pods off, such as another routing or IPAM mode. */
  readonly allowDatapathChange?: boolean;
  /** Goes on from a revision that helm or cilium-cli left pending. Be sure that it has ended. */
  readonly recoverPending?: boolean;
}

export const OPERATION_OPTIONS: Table<OperationOptions> = {
  ...ROLLOUT_OPTIONS,
  waitForRollout: boolean,
  dryRun: boolean,
};

export const RECONFIGURE_OPTIONS: Table<ReconfigureOptions> = {
  ...OPERATION_OPTIONS,
  force: boolean,
  allowDatapathChange: boolean,
  recoverPending: boolean,
};

export const BESIDE_OPERATION: OtherKeys = {
  hints: { ...CILIUM_CALL_HINTS, wait: didYouMean("waitForRollout") },
};

/** What an operation did, or with `dryRun` would do. */
export interface OperationResult extends CallReport {
  /** What became of each object. Secret values are masked. */
  readonly changes: readonly Change[];
}

const AWAITED_KINDS = new Set(["DaemonSet", "Deployment", "Service"]);

/** The steps of one operation on one cluster. */
export class Operation {
  readonly run: Run;
  readonly installation: Installation;
  readonly options: ReconfigureOptions;
  readonly dryRun: boolean;
  readonly changes: Change[] = [];

  constructor(installation: Installation, run: Run, options: ReconfigureOptions) {
    this.installation = installation.within(run);
    this.run = run;
    this.options = options;
    this.dryRun = options.dryRun ?? false;
  }

  /**
   * Changes the release's values and leaves the wait to `settle`. Helm would wait before its hooks,
   * and in older charts a hook makes the certificates without which the pods never start.
   */
  async edit(change: Edit, intent: EditIntent = {}): Promise<readonly Change[]> {
    const { force, allowDatapathChange, recoverPending } = this.options;
    const { changes } = await this.installation.edit(change, {
      signal: this.run.signal,
      force,
      allowDatapathChange,
      recoverPending,
      dryRun: this.dryRun,
      waitForRollout: false,
      ...intent,
    });
    this.changes.push(...changes);
    return changes;
  }

  /**
   * Waits for what has changed, and for those of `subjects` that exist, which an earlier call may
   * have left half rolled out. A fault elsewhere in the release is no bar.
   */
  async settle(subjects: readonly ObjectRef[] = []): Promise<void> {
    const { cluster, waiter, signal, settings } = this.run;
    if (this.dryRun || !settings.waitForRollout) return;
    const written = this.changes
      .filter((change) => isWrite(change) && AWAITED_KINDS.has(change.ref.kind))
      .map(({ ref }) => ref);
    const found = await Promise.all(subjects.map((ref) => cluster.get(ref, { signal })));
    const present = subjects.filter((_, index) => found[index]);
    const refs = new Map([...present, ...written].map((ref) => [identityOf(ref), ref]));
    await Promise.all([...refs.values()].map((ref) => waiter.rollout(ref, { signal })));
  }

  warn(message: string, ref?: ObjectRef): void {
    this.run.cluster.emit({ type: "warning", message, ...(ref && { ref }) });
  }
}

function isWrite({ action }: Change): boolean {
  return action === "create" || action === "update" || action === "replace";
}

/** Runs the steps under one deadline. An error carries the changes of the steps before it. */
export async function operate(
  installation: Installation,
  options: ReconfigureOptions,
  steps: (operation: Operation) => Promise<void>,
): Promise<OperationResult> {
  let changes: readonly Change[] = [];
  try {
    return await withRun(installation.cluster, options, async (run) => {
      const operation = new Operation(installation, run, options);
      changes = operation.changes;
      await steps(operation);
      return run.report({ changes });
    });
  } catch (error) {
    if (!(error instanceof KubewrightError) || options.dryRun) throw error;
    throw error.amend({ changes: [...new Set([...changes, ...error.changes])] });
  }
}
