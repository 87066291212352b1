import { type LocalCluster, startLocalCluster } from "../tools/local-cluster/cluster.js";

/** An API server with no controllers, whose work would be counted against whoever is running. */
export async function withFreshCluster<T>(use: (cluster: LocalCluster) => Promise<T>): Promise<T> {
  const cluster = await startLocalCluster({ controllers: false });
  try {
    return await use(cluster);
  } finally {
    await cluster.stop();
  }
}

export async function freshNamespace(cluster: LocalCluster): Promise<string> {
  const name = `bench-${Math.random().toString(36).slice(2)}`;
  await cluster.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  return name;
}
