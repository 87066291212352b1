import { join } from "node:path";
import type { TestCluster } from "../../support/cluster.js";

/** A Cilium that is ready for a mesh, and that needs no pod to run. */
export function ciliumArgs(
  local: TestCluster,
  charts: string,
  name: string,
  id: number,
  more = {},
) {
  const apiserver = { service: { type: "NodePort" }, tls: { auto: { method: "helm" } } };
  return {
    kubeconfig: local.kubeconfig,
    chart: join(charts, "cilium-1.19.6.tgz"),
    waitForRollout: false,
    values: {
      cluster: { name, id },
      clustermesh: { useAPIServer: true, config: { enabled: true }, apiserver },
      envoy: { enabled: false },
      hubble: { enabled: false },
      // With no controllers, a namespace that helm deletes would be terminating for good.
      tls: {
        readSecretsOnlyFromSecretsNamespace: false,
        secretSync: { enabled: false },
        secretsNamespace: { create: false },
      },
      ...more,
    },
  };
}

/** As the real helm reads them. */
export async function peersOf(local: TestCluster): Promise<{ name: string; port: number }[]> {
  const { stdout } = await local.helm(["get", "values", "cilium", "-n", "kube-system", "-o=json"]);
  return JSON.parse(stdout).clustermesh.config.clusters ?? [];
}
