import type { Cluster } from "../../cluster.js";
import type { ObjectRef } from "../../core/object.js";
import type { ClusterOptions, ResourceOptions } from "../options.js";
import type { Forms, Properties } from "../wire.js";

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

/** What tells one kind of resource from another. The lifecycle is the same for all. */
export interface Adapter<Options extends ResourceOptions, T = Target> {
  /** Part of the resource's type, and of the stub in every state. */
  readonly kind: string;
  readonly forms: Forms<Options>;
  readonly required?: readonly string[];
  /** The keys of what `apply` returns. */
  readonly outputs: readonly string[];
  readonly secretOutputs?: readonly string[];
  /** A second cluster, from the option named `remote`. */
  remote?(options: Options): ClusterOptions;
  /**
   * Checks that need no cluster, by the option to blame when one throws. Options that are
   * `unknown` are missing, or hold only their known items.
   */
  checks(options: Partial<Options>, unknown: ReadonlySet<string>): Record<string, () => unknown>;
  /** What the files named by the options hold, as JSON data. Undefined if there are none. */
  readFiles?(options: Options): Promise<unknown>;
  locate(clusters: Clusters, options: Options, owner: string): Promise<T>;
  /** The options that name another target than this one. */
  movedBy(options: Partial<Options>, target: T): string[];
  /** For each cluster that holds a part of the target, the object that lists who stands for it. */
  claimsRefs(target: T): ObjectRef[];
  /** False only if the cluster confirms that nothing of the target is left. */
  exists(job: Job<Options, T>): Promise<boolean>;
  apply(job: Job<Options, T>): Promise<Properties>;
  /** What `apply` would have to repair, a line for each thing. */
  drift(job: Job<Options, T>): Promise<string[]>;
  /** Removes the part that one cluster holds, without asking the others. */
  remove(job: Job<Options, T>, clusterIndex: number): Promise<unknown>;
}
