import type { Cluster } from "../../cluster.js";
import type { AnyTable, ObjectRef } from "../../core/internal.js";
import type { ClusterOptions, ResourceOptions, ResourceTable } from "../options.js";
import type { AnyForms, Forms, Properties } from "../wire.js";
import type { Claim } from "./claims.js";

/** Names a set or a release. */
export interface Target {
  readonly name: string;
  readonly namespace: string;
}

/** The resource's own cluster, then any other that it touches. */
export type Clusters = readonly [Cluster, ...Cluster[]];

/** One operation on one resource, on clusters that are known to be the right ones. */
export interface Job<Options, T = Target> {
  readonly clusters: Clusters;
  readonly options: Options;
  /** What the resource stands for. It is chosen once, on create. */
  readonly target: T;
  /** The outputs of the last apply, if it succeeded. */
  readonly outputs: Properties;
}

/** What one kind of resource takes and gives. */
export interface Signature {
  /** Part of the resource's type, and of the stub in every state. */
  readonly kind: string;
  readonly table: AnyTable;
  /** The advice of the SDK's call for keys that it does not take. */
  readonly hints: Readonly<Record<string, string>>;
  readonly forms: AnyForms;
  /** The keys of what `apply` returns. */
  readonly outputs: readonly string[];
  readonly secretOutputs?: readonly string[];
}

/** What tells one kind of resource from another. The lifecycle is the same for all. */
export interface Adapter<Options extends ResourceOptions, T = Target> extends Signature {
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
  /** For each cluster that holds a part of the target, the object that lists who stands for it. */
  claimsRefs(target: T): ObjectRef[];
  /** False only if the cluster confirms that nothing of the target is left. */
  exists(job: Job<Options, T>): Promise<boolean>;
  /** The target's name for people, if it may be another tool's. */
  nameIfForeign(job: Job<Options, T>): string | undefined;
  /** What `apply` would take away from another resource that stands for the target, if anything. */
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
