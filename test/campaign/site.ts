import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Cluster } from "../../src/index.js";
import type { LocalCluster } from "../../tools/local-cluster/cluster.js";
import { startFaultProxy, type FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import { bundle } from "./launch.js";
import { GROUP, widgetCrd } from "./scenarios/widgets.js";

/** What all seeds share. */
export interface Site {
  readonly local: LocalCluster;
  /** For set-ups. It passes no proxy. */
  readonly cluster: Cluster;
  readonly folder: string;
  /** Node's arguments for a child. */
  readonly command: readonly string[];
  readonly charts: string | undefined;
  /** In place of the deadline that the plan calls for. */
  readonly timeoutMs?: number;
  /** Lends a proxy to one run. They are reused, since their TLS handshakes are much of the cost. */
  withProxy<T>(http2: boolean, use: (proxy: FaultProxy) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/** Readies a cluster, which must have one node, and a folder for the campaign. */
export async function openSite(
  local: LocalCluster,
  folder: string,
  charts: string | undefined,
): Promise<Site> {
  const [script] = await Promise.all([bundle("main", folder), local.api.apply(widgetCrd(GROUP))]);
  while (!(await local.api.get({ apiVersion: `${GROUP}/v1`, kind: "Widget" }))) await sleep(20);
  const cluster = connect({ kubeconfig: local.kubeconfig });
  const idle = { http1: [] as FaultProxy[], http2: [] as FaultProxy[] };
  return {
    local,
    cluster,
    folder,
    charts,
    command: [script],
    async withProxy(http2, use) {
      const pool = http2 ? idle.http2 : idle.http1;
      const proxy = pool.pop() ?? (await startFaultProxy(local, { http2 }));
      proxy.requests.length = 0;
      try {
        return await use(proxy);
      } finally {
        proxy.cutConnections();
        pool.push(proxy);
      }
    },
    async close() {
      await Promise.all([cluster.close(), ...[...idle.http1, ...idle.http2].map((p) => p.stop())]);
    },
  };
}
