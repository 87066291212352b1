import {
  type LocalCluster,
  type LocalClusterOptions,
  startLocalCluster,
} from "../tools/local-cluster/cluster.js";

/** A control plane whose controllers run, and react to what is written as a real cluster's do. */
export function withFreshCluster<T>(use: (cluster: LocalCluster) => Promise<T>): Promise<T> {
  return withCluster({ controllers: true }, use);
}

/** For a scenario that has no peer, and measures our process alone. */
export function withApiServer<T>(use: (cluster: LocalCluster) => Promise<T>): Promise<T> {
  return withCluster({ controllers: false }, use);
}

async function withCluster<T>(
  options: LocalClusterOptions,
  use: (cluster: LocalCluster) => Promise<T>,
): Promise<T> {
  const cluster = await startLocalCluster(options);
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
