import type { Plan } from "../../apply/internal.js";
import { type AnyTable, type ErrorCode, hasCode, type ObjectRef } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import type { ClusterOptions, ResourceOptions, ResourceTable } from "../inputs/options.js";
import type { AnyForms, Forms, Properties, Signature } from "../inputs/wire.js";
import type { Clusters } from "./session.js";
import { publicReason } from "./state.js";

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

/** One operation on one resource, on clusters that are known to be the right ones. */
export interface Job<Options, T = NamespacedName> {
  readonly clusters: Clusters;
  readonly options: Options;
  /** The set, release or connection that the resource manages. It is chosen on create. */
  readonly target: T;
  /** The outputs of the last apply, if it succeeded. */
  readonly outputs: Properties;
}

/** What tells one kind of resource from another. The lifecycle is the same for all. */
export interface Adapter<Options extends ResourceOptions, T = NamespacedName> extends Signature {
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
  locate(clusters: Clusters, options: Options, owner: string): Promise<T>;
  /** Brings the target up to date with what an update may change without a replacement. */
  retarget?(job: Job<Options, T>): Promise<T>;
  /** The options that name another target than this one. */
  movedBy(options: Partial<Options>, target: T): string[];
  /** For each cluster that holds a part of the target, the object that holds its claims. */
  claimsRefs(target: T): ObjectRef[];
  /** False only if the cluster confirms that nothing of the target is left. */
  exists(job: Job<Options, T>): Promise<boolean>;
  /** The target's name for people, if it may be another tool's. */
  nameIfForeign(job: Job<Options, T>): string | undefined;
  /** What `apply` would take away from another resource with the same target, if anything. */
  findHarm?(job: Job<Options, T>): Promise<string | undefined>;
  /** Unless the resource `isAlone`, it leaves the pruning to `shares`. */
  apply(job: Job<Options, T>, isAlone: boolean): Promise<Properties>;
  /** What `apply` would have to repair, a line for each thing. */
  drift(job: Job<Options, T>, isAlone: boolean): Promise<string[]>;
  /** Removes the part that one cluster holds, without asking the others. */
  remove(job: Job<Options, T>, clusterIndex: number): Promise<unknown>;
  readonly shares?: Shares<Options, T>;
}

/** For a target of which each resource may claim other objects. */
export interface Shares<Options, T> {
  /** The objects to claim after an apply with these results, or undefined for all. */
  objectsOf(options: Options, results: Properties): string[] | undefined;
  /** Deletes the objects that no claim lists. */
  pruneUnclaimed(job: Job<Options, T>, readClaims: () => Promise<Claim[]>): Promise<unknown>;
}

/**
 * A refresh reports these errors as drift. Inputs that once worked get them only after the cluster or
 * kubewright has changed, and a failed refresh would block the update that fixes them.
 */
const REFUSALS: readonly ErrorCode[] = [
  "INVALID_OPTION",
  "INVALID_MANIFEST",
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

/** Names objects only, since the result is not a secret. */
export async function driftIn(
  planning: Promise<Pick<Plan, "changes"> & Partial<Plan>>,
): Promise<string[]> {
  try {
    const { changes, hasChanges } = await planning;
    const lines = changes.flatMap(({ action, ref }) =>
      action === "unchanged" || action === "skip" ? [] : [`${action} ${formatRef(ref)}`],
    );
    return hasChanges && lines.length === 0 ? ["update the release's record"] : lines;
  } catch (error) {
    if (!hasCode(error, ...REFUSALS)) throw error;
    return [publicReason(error)];
  }
}
