import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { Cilium } from "../../../src/cilium/index.js";
import { connect, type Cluster } from "../../../src/cluster.js";
import type { Change } from "../../../src/core/change.js";
import type { KubewrightError } from "../../../src/core/error.js";
import type { ClusterEvent } from "../../../src/core/events.js";
import type { LocalClusterOptions } from "../../../tools/local-cluster/cluster.js";
import { useCluster } from "../../support/cluster.js";

export const namespace = "kube-system";

export const inSystem = (apiVersion: string, kind: string, name: string) => ({
  apiVersion,
  kind,
  name,
  namespace,
});
export const AGENT = inSystem("apps/v1", "DaemonSet", "cilium");
export const OPERATOR = inSystem("apps/v1", "Deployment", "cilium-operator");

export const chartOf = (charts: string, version: string) => join(charts, `cilium-${version}.tgz`);

/** A local cluster with a `Cilium` on it. Like `useCluster`, it is filled in before the first test. */
export function useCilium(options?: LocalClusterOptions) {
  const local = useCluster(options);
  const helm = (...args: string[]) => local.helm([...args, "--namespace", namespace]);
  const site = {
    local,
    helm,
    cluster: undefined as unknown as Cluster,
    cilium: undefined as unknown as Cilium,
    events: [] as ClusterEvent[],
    warnings: () => site.events.flatMap((event) => (event.type === "warning" ? event.message : [])),
    /** The stored values, as the real helm reads them. */
    values: async () => JSON.parse((await helm("get", "values", "cilium", "-o", "json")).stdout),
    revisions: async () => (await local.api.list(`${SECRETS}?labelSelector=owner%3Dhelm`)).length,
    generations: () =>
      Promise.all(
        [AGENT, OPERATOR].map(async (ref) => (await site.cluster.get(ref))!.metadata.generation!),
      ),
  };
  beforeAll(() => {
    site.cluster = connect({ kubeconfig: local.kubeconfig });
    site.cluster.on((event) => site.events.push(event));
    site.cilium = new Cilium(site.cluster);
  });
  afterAll(() => site.cluster.close());
  return site;
}

const SECRETS = `/api/v1/namespaces/${namespace}/secrets`;

export function written({ changes }: { changes: readonly Change[] }) {
  return changes
    .filter(({ action }) => action !== "unchanged" && action !== "skip")
    .map(({ action, ref }) => `${action} ${ref.kind} ${ref.name}`);
}

export function failureOf(call: Promise<unknown>) {
  return call.then(
    () => Promise.reject(new Error("The call succeeded.")),
    (error: KubewrightError) => error,
  );
}
