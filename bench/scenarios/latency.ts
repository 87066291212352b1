import { setTimeout } from "node:timers/promises";
import { Applier, connect, type KubeObject } from "kubewright";
import { startFaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import { type Bench, median } from "../bench.js";
import { freshNamespace, withApiServer } from "../clusters.js";
import { atMost, speedup, type Verdict } from "../report.js";

export async function importTime(bench: Bench): Promise<Verdict[]> {
  const timeOf = async (name: string): Promise<number> => {
    const times: number[] = [];
    while (times.length < 3 * bench.runs) {
      times.push(Number((await bench.run(bench.subject("import", name))).stdout));
    }
    return median(times);
  };
  const [ours, peer] = [await timeOf("kubewright"), await timeOf("@kubernetes/client-node")];
  console.log(`\nImport: kubewright ${ours.toFixed(0)} ms, client-node ${peer.toFixed(0)} ms`);
  return [speedup("Import, against @kubernetes/client-node", ours, peer, 3)];
}

function deployment(name: string, namespace: string): KubeObject {
  const labels = { app: name };
  const app = { name: "app", image: "app", readinessProbe: { tcpSocket: { port: 80 } } };
  const template = { metadata: { labels }, spec: { containers: [app] } };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace }, spec };
}

const ROLLED_OUT = {
  observedGeneration: 1,
  replicas: 1,
  updatedReplicas: 1,
  readyReplicas: 1,
  availableReplicas: 1,
  conditions: [
    { type: "Available", status: "True" },
    { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
  ],
};

/** No controller runs, so the benchmark decides the moment at which a Deployment turns ready. */
export function waits(): Promise<Verdict[]> {
  return withApiServer(async (local) => {
    const namespace = await freshNamespace(local);
    const proxy = await startFaultProxy(local, { http2: true });
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    const applier = new Applier(cluster);
    const rollOut = async (objects: KubeObject[]): Promise<number> => {
      const waiting = new Set<string>();
      const stop = cluster.on("waiting", ({ ref }) => waiting.add(ref.name));
      const applied = applier.apply(objects);
      while (waiting.size < objects.length) await Promise.race([setTimeout(100), applied]);
      stop();
      await setTimeout(100);
      const start = performance.now();
      await Promise.all([applied, ...objects.map((o) => local.api.setStatus(o, ROLLED_OUT))]);
      return performance.now() - start;
    };
    try {
      const delays: number[] = [];
      while (delays.length < 20)
        delays.push(await rollOut([deployment(`one-${delays.length}`, namespace)]));
      proxy.requests.length = 0;
      await rollOut(Array.from({ length: 500 }, (_, i) => deployment(`many-${i}`, namespace)));
      const watches = proxy.requests.filter(({ isWatch }) => isWatch).length;
      return [
        atMost("From ready until the wait returns, worst of 20", Math.max(...delays), 100, "ms"),
        atMost("Waiting on 500 Deployments", watches, 5, "watches"),
      ];
    } finally {
      await cluster.close();
      await proxy.stop();
    }
  });
}
