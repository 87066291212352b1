import {
  ROLLOUT_OPTIONS,
  type RolloutOptions,
  type Run,
  withRun,
  withStep,
} from "../../apply/internal.js";
import {
  boolean,
  type CallResult,
  type Change,
  didYouMean,
  type Emit,
  type ObjectRef,
  type OtherKeys,
  type Table,
} from "../../core/internal.js";
import { identityOf } from "../../manifest/internal.js";
import { withoutOverruled } from "../guards/protections.js";
import type { EditOptions } from "../lifecycle/proposal.js";
import type { Installation, CurrentRevision } from "../lifecycle/current.js";
import { editCilium } from "../lifecycle/step.js";
import { CILIUM_CALL_HINTS } from "../options.js";
import type { Values } from "../values/tree.js";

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
export interface OperationResult extends CallResult {
  /** What became of each object. Secret values are masked. */
  readonly changes: readonly Change[];
}

/** Maps a copy of the stored values to the new ones. It runs again if another call came first. */
export type Edit = (config: Values, current: CurrentRevision) => Values | Promise<Values>;

type EditIntent = Pick<EditOptions, "stated" | "restart" | "isRestartOwed">;

const AWAITED_KINDS = new Set(["DaemonSet", "Deployment", "Service"]);

/** The part of a call that is about one cluster's Cilium. */
export class Operation {
  readonly installation: Installation;
  readonly dryRun: boolean;
  readonly changes: Change[] = [];
  readonly #options: ReconfigureOptions;
  #makesRevision = false;

  constructor(
    readonly run: Run,
    installation: Installation,
    options: ReconfigureOptions,
  ) {
    this.installation = { ...installation, cluster: run.cluster };
    this.dryRun = options.dryRun ?? false;
    this.#options = options;
  }

  /**
   * Changes the release's values, with the stored chart, and does not wait. Helm would wait before
   * its hooks, and in older charts a hook makes the certificates that the pods need to start.
   */
  async edit(edit: Edit, intent: EditIntent = {}): Promise<void> {
    const { force, allowDatapathChange, recoverPending, dryRun } = this.#options;
    const options = { force, allowDatapathChange, recoverPending, dryRun, waitForRollout: false };
    const { changes, hasChanges } = await editCilium(
      this.run,
      this.installation,
      { ...options, ...intent },
      async (current) =>
        edit(structuredClone(withoutOverruled(current.config, intent.stated ?? {})), current),
    );
    this.changes.push(...changes);
    this.#makesRevision ||= hasChanges;
  }

  /**
   * Waits for what has changed, and for those of `subjects` that exist, which an earlier call may
   * have left half rolled out. It ignores the rest of the release.
   */
  async waitForRollout(subjects: readonly ObjectRef[] = []): Promise<void> {
    const { cluster, waiter, signal, settings } = this.run;
    if (this.dryRun || !settings.waitForRollout) return;
    const written = this.changes
      .filter(({ action }) => ["create", "update", "replace"].includes(action))
      .map(({ ref }) => ref)
      .filter(({ kind }) => AWAITED_KINDS.has(kind));
    const found = await Promise.all(subjects.map((ref) => cluster.get(ref, { signal })));
    const present = subjects.filter((_, index) => found[index]);
    const refs = new Map([...present, ...written].map((ref) => [identityOf(ref), ref]));
    await Promise.all([...refs.values()].map((ref) => waiter.rollout(ref, { signal })));
  }

  warn(message: string, ref?: ObjectRef): void {
    this.run.cluster.emit({ type: "warning", message, ...(ref && { ref }) });
  }

  result(): Promise<OperationResult> {
    return this.run.report({ changes: this.changes, hasChanges: this.#makesRevision });
  }
}

/** Runs one public call that changes a single cluster. */
export function operate(
  installation: Installation,
  options: ReconfigureOptions,
  task: (operation: Operation) => Promise<void>,
): Promise<OperationResult> {
  return withCall(installation, options, async (operation) => {
    await task(operation);
    return operation.result();
  });
}

/** Runs one public call, under its deadline. */
export function withCall<T>(
  installation: Installation,
  options: ReconfigureOptions,
  task: (operation: Operation) => Promise<T>,
): Promise<T> {
  return withRun(installation.cluster, options, (run) =>
    withOperation(run, installation, options, task),
  );
}

/** Runs one step of a call. In a mesh, the installation may be on another cluster than the call. */
export function withOperation<T>(
  call: Run,
  installation: Installation,
  options: ReconfigureOptions,
  task: (operation: Operation) => Promise<T>,
): Promise<T> {
  const { cluster, release: name, namespace } = installation;
  const emit: Emit = (event) => cluster.emit(call.secrets.maskReport(event));
  return withStep(
    { ...call, cluster: cluster.forCaller(emit) },
    { options, subject: { type: "cilium", name, namespace } },
    (run) => task(new Operation(run, installation, options)),
  );
}
