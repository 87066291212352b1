import type { LocalCluster } from "../../../tools/local-cluster/cluster.js";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import type { Call } from "../child/job.js";
import type { Plan } from "../plan.js";

/** Live objects by {@link keyOf}, read with a client that shares no code with the product. */
export type World = ReadonlyMap<string, RawObject>;

/** What a world must be like once a call has converged. */
export interface Goal {
  /** Each is live, with at least these fields, and ready. */
  readonly wanted: readonly RawObject[];
  /** The keys of the call's own records. Whatever else is there, and not spared, is an orphan. */
  readonly records: readonly string[];
  /** What is wrong with those records. */
  readonly flaws: readonly string[];
}

/** The goal of a call that removes all that it owns. */
export const NOTHING: Goal = { wanted: [], records: [], flaws: [] };

export interface Step {
  readonly call: Call;
  /** The keys of objects that this call wants, and so may not delete or recreate if they exist. */
  readonly keeps?: readonly string[];
  goal(world: World): Goal;
}

export interface FirstRun {
  hasEnded(): boolean;
  /** Answers all its requests with 500 for this long. */
  cutOff(ms: number): Promise<void>;
}

/** A seed's part of the cluster, set up and ready for the run with faults. */
export interface Stage {
  readonly first: Step;
  /** Follows a failure of the first. */
  readonly again: Step;
  /** The keys of objects that no run may delete or recreate. */
  readonly spared: readonly string[];
  /** Parts of objects that others have set, and that no run may change. */
  readonly foreign?: readonly RawObject[];
  /** The keys of Secrets whose values are random, and which the same call must not make anew. */
  readonly generated?: readonly string[];
  read(): Promise<World>;
  /** Acts while the first run is at work, and gives what went wrong. */
  meddle?(run: FirstRun): Promise<string[]>;
  /** Removes what would burden or block later seeds. Deleting the namespace would cost more. */
  clear?(): Promise<void>;
}

export interface Setting {
  readonly local: LocalCluster;
  readonly plan: Plan;
  readonly namespace: string;
  /** Of the set or release. */
  readonly name: string;
  /** How the calls name their namespace, which is not at all if their context does. */
  readonly place: { readonly namespace?: string };
  /** A secret value that must never show. */
  readonly sentinel: string;
  /** The folder of the corpus's charts. */
  readonly charts: string | undefined;
  /** Makes a call without faults, from the seed's context or one with this namespace. */
  run(call: Call, context?: string): Promise<unknown>;
}

export function keyOf({ kind, metadata }: RawObject): string {
  return `${kind}/${metadata.name}`;
}

/** What the controllers put in every namespace. */
const FURNITURE = ["ConfigMap/kube-root-ca.crt", "ServiceAccount/default"];

/** Lists the collections at these paths. One that is not served is empty. */
export async function readWorld({ api }: LocalCluster, paths: readonly string[]): Promise<World> {
  const lists = await Promise.all(
    paths.map((path) => api.get<{ apiVersion: string; kind: string; items: RawObject[] }>(path)),
  );
  const objects = lists.flatMap((list) => {
    const type = { apiVersion: list?.apiVersion ?? "", kind: list?.kind.slice(0, -4) ?? "" };
    return list?.items.map((item) => ({ ...item, ...type })) ?? [];
  });
  const entries = objects.map((object) => [keyOf(object), object] as const);
  return new Map(entries.filter(([key]) => !FURNITURE.includes(key)));
}

export function configMap(name: string, data: object, metadata: object = {}): RawObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function namespaceObject(name: string): RawObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}

export function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}
