// Takes an empty cluster to Cilium and a network policy: `tsx examples/cilium.ts [CHART]`.
// The cluster is the one that kubectl would use. Without a chart, Cilium's is downloaded.
import { Applier, connect, reportProgress } from "kubewright";
import { Cilium, formatStatus } from "kubewright/cilium";

const POLICY = `
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  name: only-from-storefront
  namespace: shop
spec:
  endpointSelector:
    matchLabels: { app: checkout }
  ingress:
    - fromEndpoints:
        - matchLabels: { app: storefront }
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
`;

const cluster = connect();
const stopReporting = reportProgress(cluster, { stream: process.stdout });
try {
  const cilium = new Cilium(cluster);
  await cilium.install({
    chart: process.argv[2],
    values: { hubble: { relay: { enabled: true } } },
  });
  // The policy's kind is not in the chart. The operator registers it, and the apply waits for that.
  await new Applier(cluster).apply(POLICY, { kindGraceMs: 120_000 });
  console.log(formatStatus(await cilium.status()));
} finally {
  stopReporting();
  await cluster.close();
}
