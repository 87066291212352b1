import type { Cluster } from "../../cluster.js";
import { hasCode, type KubewrightError } from "../../core/internal.js";
import { fieldAt, groupOf } from "../../manifest/internal.js";
import type { ApiAddress, ClusterFacts, FactName } from "../values/facts.js";
import { findKubeProxy } from "../workloads/park.js";

/** What a cluster tells of itself. */
export interface GatheredFacts {
  readonly facts: ClusterFacts;
  /** Why a fact is missing. That matters only if the values turn out to depend on it. */
  readonly refusals: ReadonlyMap<FactName, KubewrightError>;
}

type Reader<Name extends FactName> = (
  cluster: Cluster,
  signal: AbortSignal,
) => Promise<ClusterFacts[Name]>;

const READERS: { readonly [Name in FactName]?: Reader<Name> } = {
  contextName: async (cluster, signal) => (await cluster.connection(signal)).contextName ?? "",
  clusterName: async (cluster, signal) => (await cluster.connection(signal)).clusterName ?? "",
  server: async (cluster, signal) => (await cluster.connection(signal)).server,
  nodes: readNodes,
  apiGroups: readApiGroups,
  kubeProxy: async (cluster, signal) => (await findKubeProxy(cluster, signal)) === "running",
  apiEndpoint: readApiEndpoint,
};

/** Asks at once for every fact that is not stated, which costs less than asking as needed. */
export async function gatherFacts(
  cluster: Cluster,
  stated: ClusterFacts,
  signal: AbortSignal,
): Promise<GatheredFacts> {
  const facts = { ...stated };
  const refusals = new Map<FactName, KubewrightError>();
  const read = async (name: FactName): Promise<void> => {
    try {
      Object.assign(facts, { [name]: await READERS[name]?.(cluster, signal) });
    } catch (error) {
      if (!hasCode(error, "FORBIDDEN", "SERVER_ERROR", "GROUP_UNAVAILABLE", "UNKNOWN_KIND")) {
        throw error;
      }
      refusals.set(name, error);
    }
  };
  const names = Object.keys(READERS) as FactName[];
  await Promise.all(names.filter((name) => stated[name] === undefined).map(read));
  return { facts, refusals };
}

async function readNodes(cluster: Cluster, signal: AbortSignal): Promise<ClusterFacts["nodes"]> {
  const nodes = [];
  const pages = cluster.pages({ apiVersion: "v1", kind: "Node" }, { signal, metadataOnly: true });
  for await (const page of pages) {
    nodes.push(...page.map(({ metadata }) => ({ labels: metadata.labels })));
  }
  return nodes;
}

async function readApiGroups(cluster: Cluster, signal: AbortSignal): Promise<string[]> {
  const { resources, unavailable } = await cluster.discovery.resources({ signal });
  const versions = [...resources.map(({ apiVersion }) => apiVersion), ...unavailable];
  return [...new Set(versions.map(groupOf))];
}

async function readApiEndpoint(cluster: Cluster, signal: AbortSignal): Promise<ApiAddress | null> {
  const kind = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" };
  const ref = { ...kind, name: "kubernetes", namespace: "default" };
  const slice = await cluster.get(ref, { signal });
  const host = fieldAt(slice, ["endpoints", 0, "addresses", 0]);
  const port = fieldAt(slice, ["ports", 0, "port"]);
  return typeof host === "string" && typeof port === "number" ? { host, port } : null;
}
