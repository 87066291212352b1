import type { KubeObject } from "kubewright";
import type { LocalCluster } from "../tools/local-cluster/cluster.js";
import { type Bench, type Command, type Door } from "./bench.js";

export interface FloorRequest {
  readonly path: string;
  readonly body: string;
}

export interface FloorJob {
  readonly server: string;
  readonly ca: string;
  readonly token: string;
  readonly stages: readonly (readonly FloorRequest[])[];
}

const isDefinition = ({ kind }: KubeObject): boolean =>
  kind === "CustomResourceDefinition" || kind === "Namespace";

/** Works out every request beforehand, so that the floor's process has only to send them. */
export async function floorCommand(
  bench: Bench,
  { cluster, door }: { cluster: LocalCluster; door: Door },
  objects: readonly KubeObject[],
  { dryRun = false } = {},
): Promise<Command> {
  const query = `?fieldManager=floor&fieldValidation=Strict&force=true${dryRun ? "&dryRun=All" : ""}`;
  const plurals = new Map(
    objects
      .filter(({ kind }) => kind === "CustomResourceDefinition")
      .map(({ spec }) => (spec as { names: { kind: string; plural: string } }).names)
      .map(({ kind, plural }) => [kind, plural]),
  );
  const collections = new Map<string, Promise<string>>();
  const request = async (object: KubeObject): Promise<FloorRequest> => {
    const { apiVersion, kind } = object;
    const { name, namespace = "" } = object.metadata;
    const plural = plurals.get(kind);
    const key = `${kind}/${namespace}`;
    const collection = plural
      ? Promise.resolve(`/apis/${apiVersion}/namespaces/${namespace}/${plural}`)
      : (collections.get(key) ?? cluster.api.pathOf({ apiVersion, kind, namespace }));
    collections.set(key, collection);
    return { path: `${await collection}/${name}${query}`, body: JSON.stringify(object) };
  };
  const groups = dryRun
    ? [objects]
    : [objects.filter(isDefinition), objects.filter((object) => !isDefinition(object))];
  const stages = await Promise.all(groups.map((group) => Promise.all(group.map(request))));
  const job: FloorJob = { server: door.server, ca: cluster.ca.cert, token: cluster.token, stages };
  return bench.subject("floor", bench.file("floor.json", JSON.stringify(job)));
}
