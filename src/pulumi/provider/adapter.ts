import { type Run, withRun, type WriteOptions } from "../../apply/internal.js";
import {
  type AnyTable,
  type CallResult,
  type ErrorCode,
  hasCode,
  KubewrightError,
  type ObjectRef,
} from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import type { ClusterOptions, ResourceOptions, ResourceTable } from "../inputs/options.js";
import type { OutputsOption } from "../inputs/outputs.js";
import type { AnyForms, Forms, Properties, Signature } from "../inputs/wire.js";
import { LiveFields } from "./live-fields.js";
import { type Clusters, warn } from "./session.js";

/** Names a set or a release. */
export interface NamespacedName {
  readonly name: string;
  readonly namespace: string;
}

/** Records that a Pulumi resource uses a target. `owner` is the organization and the URN. */
export interface Claim {
  readonly id: string;
  readonly owner: string;
  /** Names the objects that it needs. Without the list, it needs them all. */
  readonly objects?: readonly string[] | undefined;
}

type Awaitable<T> = T | Promise<T>;
type ClaimSource = { read(): Promise<Claim[]> };

/** The options that the lifecycle reads itself. */
export type CommonOptions = ResourceOptions & OutputsOption & Pick<WriteOptions, "sensitiveFields">;

/** One operation on one resource, on clusters that are known to be the right ones. */
export interface Job<Options = CommonOptions, T = unknown> {
  readonly clusters: Clusters;
  readonly options: Options;
  /** The set, release or connection that the resource manages. It is chosen on create. */
  readonly target: T;
  /** The outputs of the last apply, if it succeeded. */
  readonly outputs: Properties;
}

/** What tells one kind of resource from another. The lifecycle is the same for all. */
export interface Adapter<
  Options = ResourceOptions,
  T = unknown,
  Applied = unknown,
> extends Signature {
  readonly table: ResourceTable<Options> & AnyTable;
  readonly forms: Forms<Options> & AnyForms;
  /** A second cluster, from the option named `remote`. */
  remote?(options: Options): ClusterOptions;
  /**
   * Checks of what the options name or hold, by the option to blame when one throws. They ask no
   * cluster. Options that are `unknown` or invalid are missing, or hold only their known items.
   */
  checks?(options: Partial<Options>, unknown: ReadonlySet<string>): Record<string, () => unknown>;
  /** What the files named by the options hold, as JSON data. Undefined if there are none. */
  readFiles?(options: Options): Promise<unknown>;
  /** The objects that are known without a cluster, for a preview that has no plan. */
  knownObjects?(options: Options, unknown: readonly string[]): Promise<ObjectRef[]>;
  /** Where the objects go that name no namespace. */
  objectNamespace?(job: Job<Options, T>): string | undefined;
  locate(run: Run, job: Job<Options, undefined>, owner: string): Awaitable<T>;
  /** Brings the target up to date with what an update may change without a replacement. */
  retarget?(run: Run, job: Job<Options, T>): Promise<T>;
  /** The options that name another target than this one. */
  movedBy(options: Partial<Options>, target: T): string[];
  /** For each cluster that holds a part of the target, the object that holds its claims. */
  claimsRefs(target: T): ObjectRef[];
  /** False only if the cluster confirms that nothing of the target is left. */
  exists(run: Run, job: Job<Options, T>): Promise<boolean>;
  /** The target's name for people, if it may be another tool's. */
  nameIfForeign(job: Job<Options, T>): string | undefined;
  /** What an apply would take away from another resource with the same target, if anything. */
  findHarm?(run: Run, job: Job<Options, T>): Promise<string | undefined>;
  /** The namespace that the target keeps when the options name none, and its name for people. */
  keptNamespace?(target: T): { subject: string; namespace: string | undefined };
  /** Unless the resource `isAlone`, its step leaves the pruning to `shares`. */
  step(run: Run, job: Job<Options, T>, isAlone: boolean): Awaitable<ResourceStep<Applied>>;
  outputsOf(applied: Applied, target: T): Properties;
  /** Drift that the step's plan does not show. */
  otherDrift?(run: Run, job: Job<Options, T>): Promise<string[]>;
  /** Removes one cluster's part. It needs no content, which the state of a failed apply lacks. */
  destroy(run: Run, job: Job<Options, T>, clusterIndex: number): Promise<unknown>;
  /** For a target of which each resource may claim other objects. */
  readonly shares?: {
    /** The objects to claim after an apply with these outputs, or undefined for all. */
    objectsOf(options: Options, outputs: Properties): string[] | undefined;
    /** Deletes the objects that no claim lists. */
    pruneUnclaimed(run: Run, job: Job<Options, T>, claims: ClaimSource): Promise<void>;
  };
}

/** The half of a `Step` that needs the resource's content. */
interface ResourceStep<Applied> {
  plan(run: Run): Promise<CallResult>;
  apply(run: Run): Promise<Applied>;
}

/**
 * A refresh reports these errors as drift. Inputs that once worked get them only after the cluster or
 * kubewright has changed, and a failed refresh would block the update that fixes them.
 */
const REFUSALS: readonly ErrorCode[] = [
  "INVALID_OPTION",
  "INVALID_MANIFEST",
  "INVALID_KUSTOMIZATION",
  "INVALID_PATCH",
  "INVALID_VALUES",
  "IMMUTABLE_FIELD",
  "OWNED_BY_OTHER",
  "INVALID_OBJECT",
  "ADMISSION_DENIED",
  "UNKNOWN_KIND",
  "RELEASE_PENDING",
  "UNSAFE_CHANGE",
  "MESH_CHECK_FAILED",
];

/** Runs a task on the resource's own cluster, with the whole of `timeoutMs`. */
export function inRun<R>({ clusters, options }: Job, task: (run: Run) => Awaitable<R>): Promise<R> {
  return withRun(clusters[0], { timeoutMs: options.timeoutMs }, (run) =>
    Promise.resolve(task(run)),
  );
}

export function applyStep(adapter: Adapter, job: Job, isAlone: boolean): Promise<Properties> {
  return inRun(job, async (run) => {
    const kept = "namespace" in job.options ? undefined : adapter.keptNamespace?.(job.target);
    const current = await contextNamespace(run);
    // The resource does not follow a changed context, because a move would delete its objects.
    if (kept?.namespace && kept.namespace !== current) {
      warn(
        `${kept.subject} stays in the namespace ${kept.namespace}, although the context's is ${current}. ` +
          `Pass namespace: "${kept.namespace}" to confirm that, or another to move it.`,
      );
    }
    const step = await adapter.step(run, job, isAlone);
    const results = adapter.outputsOf(await step.apply(run), job.target);
    return { ...results, ...(await liveFields(adapter, job).wait(run)) };
  });
}

/** Reads `outputs` without an apply. The plan tells the run which values are secret. */
export function readOutputs(adapter: Adapter, job: Job): Promise<Properties> {
  return inRun(job, async (run) => {
    if (job.options.outputs) await planRepair(run, adapter, job, false);
    return liveFields(adapter, job).wait(run);
  });
}

/**
 * What an apply would repair, and the values of `outputs`. The drift names objects only, since it is
 * not a secret.
 */
export function inspect(
  adapter: Adapter,
  job: Job,
  isAlone: boolean,
): Promise<{ drift: string[]; values?: Properties }> {
  return inRun(job, async (run) => {
    const other = (await adapter.otherDrift?.(run, job)) ?? [];
    try {
      const { changes, hasChanges } = await planRepair(run, adapter, job, isAlone);
      const lines = changes.flatMap(({ action, ref }) =>
        action === "unchanged" || action === "skip" ? [] : [`${action} ${formatRef(ref)}`],
      );
      if (hasChanges && lines.length === 0) lines.push("update the release's record");
      const { values, drift } = await liveFields(adapter, job).refresh(run);
      return { values, drift: [...other, ...lines, ...drift] };
    } catch (error) {
      if (!hasCode(error, ...REFUSALS)) throw error;
      return { drift: [...other, publicReason(error)] };
    }
  });
}

async function planRepair(
  run: Run,
  adapter: Adapter,
  job: Job,
  isAlone: boolean,
): Promise<CallResult> {
  // Fields that others have taken are drift. Values that a chart would generate anew are not.
  const options = { ...job.options, force: true, regenerate: false };
  return (await adapter.step(run, { ...job, options }, isAlone)).plan(run);
}

function liveFields(adapter: Adapter, job: Job): LiveFields {
  return new LiveFields(job, adapter.objectNamespace?.(job));
}

export async function contextNamespace({ cluster, signal }: Run): Promise<string> {
  return (await cluster.connection(signal)).namespace ?? "default";
}

/** For what Pulumi stores unencrypted. A message from a server or a chart may quote a secret. */
export function publicReason(error: Error): string {
  if (!(error instanceof KubewrightError)) return error.name;
  return error.ref ? `${error.code} ${formatRef(error.ref)}` : error.code;
}
