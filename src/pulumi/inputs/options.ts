import type { Input } from "@pulumi/pulumi";
import { type PlainWaitCondition, WRITE_OPTIONS, type WriteOptions } from "../../apply/internal.js";
import { CONNECT_OPTIONS, type ConnectOptions, type ServerConfig } from "../../client/internal.js";
import {
  type AnyTable,
  boolean,
  didYouMean,
  duration,
  parseOptions,
  type Parser,
  type Table,
} from "../../core/internal.js";

/** A value, or a Promise or an Output of it, and the same for each of its parts. */
export type DeepInput<T> = Input<T extends object ? Inputs<T> : T>;

/** Options in which any part may be a Promise or an Output. */
export type Inputs<T> = { readonly [K in keyof T]: DeepInput<T[K]> };

/** Which cluster a resource lives on: the options of `connect` that are plain data. */
export interface ClusterOptions extends Omit<ConnectOptions, "kubeconfig"> {
  /**
   * Kubeconfig text, or a server and its credentials. If this key is present, no other cluster is
   * ever used in its place.
   */
  readonly kubeconfig?: string | ServerConfig;
}

/** A readiness rule that Pulumi can store, which one with a predicate is not. */
export interface PlainReadinessRule {
  /** Only the group counts: the rule covers every version of the kind. */
  readonly apiVersion: string;
  /** Such as `Certificate`. */
  readonly kind: string;
  /** Holds once the object is ready. */
  readonly ready: Exclude<PlainWaitCondition, { deleted: true }>;
  /** Holds when the object will never be ready. */
  readonly failed?: Exclude<PlainWaitCondition, { deleted: true }>;
}

/** What every resource takes. */
export interface ResourceOptions
  extends ClusterOptions, Pick<WriteOptions, "timeoutMs" | "waitForRollout"> {
  /**
   * Takes over the set, release or peers of another stack or tool, and takes objects as the SDK's
   * option of this name does.
   */
  readonly adopt?: boolean;
  /**
   * Takes fields from the managers that own them. By default a release does, and the others do
   * only to repair the drift that a refresh has found.
   */
  readonly force?: boolean;
  /** How long a create waits for a cluster that is still starting. The default is 60,000. */
  readonly waitForClusterMs?: number;
  /**
   * Lets a refresh or a destroy drop the resource from the state, deleting nothing, when its
   * cluster cannot be reached or another has taken its place.
   */
  readonly forgetLostCluster?: boolean;
}

/** What every resource takes that writes objects of its own. */
export interface ResourceWriteOptions
  extends ResourceOptions, Omit<WriteOptions, keyof ResourceOptions | "signal" | "readinessRules"> {
  /** Readiness of your own for some kinds. */
  readonly readinessRules?: readonly PlainReadinessRule[];
}

/** Every option of a resource, with the SDK's parser for it. */
export type ResourceTable<Options> = { readonly [K in keyof Options]-?: Parser<unknown> };

/** The options that choose a cluster. The other options of a connection only say how to talk to it. */
export const SOURCE_KEYS = ["kubeconfig", "kubeconfigPath", "context"] as const;

export const CLUSTER_OPTIONS: ResourceTable<ClusterOptions> = CONNECT_OPTIONS;

export const RESOURCE_OPTIONS: ResourceTable<ResourceOptions> = {
  ...CLUSTER_OPTIONS,
  timeoutMs: WRITE_OPTIONS.timeoutMs,
  waitForRollout: WRITE_OPTIONS.waitForRollout,
  adopt: WRITE_OPTIONS.adopt,
  force: WRITE_OPTIONS.force,
  waitForClusterMs: duration,
  forgetLostCluster: boolean,
};

/** Advice for wrong keys. It takes precedence over that of the SDK's calls. */
export const RESOURCE_HINTS: Readonly<Record<string, string>> = {
  kubeContext: didYouMean("context"),
  kubeconfigFile: didYouMean("kubeconfigPath"),
  dryRun: "Run `pulumi preview` to see what would change.",
  signal: "Pulumi cannot store a signal. Use timeoutMs.",
  decrypt: 'Pulumi cannot store a function. Pass decryptCommand: ["sops", "decrypt"].',
  postRender: "Pulumi cannot store a function. Use patches.",
  skipAwait: "Use waitForRollout: false.",
};

/** The part of a resource's options that one SDK call takes. */
export function optionsFor<Options extends object, Table extends AnyTable>(
  table: Table,
  options: Options,
): Pick<Options, keyof Options & keyof Table> {
  const entries = Object.entries(options).filter(([key]) => Object.hasOwn(table, key));
  return Object.fromEntries(entries) as Options;
}

/** The same, parsed as that call would parse it. */
export function parseFor<T>(table: Table<T> & AnyTable, options: object): T {
  return parseOptions<T>("The resource", optionsFor(table, options), table);
}
