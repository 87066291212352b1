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

export interface Step {
  readonly call: Call;
  goal(world: World): Goal;
}

/** A seed's part of the cluster, set up and ready for the run with faults. */
export interface Stage {
  readonly first: Step;
  /** Follows a failure of the first. */
  readonly again: Step;
  /** The keys of objects that no run may delete or recreate. */
  readonly spared: readonly string[];
  read(): Promise<World>;
  /** Removes what would burden or block later seeds. Deleting the namespace would cost more. */
  clear?(): Promise<void>;
}

export interface Setting {
  readonly local: LocalCluster;
  readonly plan: Plan;
  readonly namespace: string;
  /** A secret value that must never show. */
  readonly sentinel: string;
  /** The folder of the corpus's charts. */
  readonly charts: string | undefined;
  /** Makes a call without faults. */
  run(call: Call): Promise<unknown>;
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

export function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}
