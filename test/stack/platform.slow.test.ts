import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { connect, formatPlan, type Plan } from "kubewright";
import { Stack } from "kubewright/stack";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { tempFolder } from "../support/temp.js";
import { changed, type Parts } from "./support.js";

describeWithCorpus("a platform of real charts", ({ charts, manifests }) => {
  const local = useCluster();
  const release = (file: string, namespace: string, values = {}) => ({
    helm: { chart: join(charts, `${file}.tgz`), namespace, createNamespace: true, values },
  });
  const cilium = join(charts, "cilium-1.20.0.tgz");
  const serviceMonitor = { enabled: true };
  // No order is stated. Cilium needs a CRD of a part whose pods need Cilium.
  const parts: Parts = {
    edge: release("traefik-41.3.0", "traefik", { metrics: { prometheus: { serviceMonitor } } }),
    ingress: release("ingress-nginx-4.15.1", "ingress"),
    database: release("postgresql-17.1.0", "data"),
    certs: release("cert-manager-v0.0.0", "certs", { crds: { enabled: true } }),
    monitoring: { files: join(manifests, "kube-prometheus") },
    network: {
      cilium: {
        chart: cilium,
        values: { prometheus: { enabled: true, serviceMonitor } },
      },
    },
  };

  it("is planned with no cluster and on an empty one, and applied in one call", async (context) => {
    // cert-manager's CRDs have selectableFields.
    await local.skipBefore(31, context);
    const stackOn = (options: object, given = parts) => {
      const cluster = connect(options);
      onTestFinished(() => cluster.close());
      return new Stack(cluster, { name: "platform", parts: given });
    };
    const nowhere = stackOn({ kubeconfigPath: join(tempFolder(), "config") });
    const offline = await nowhere.plan({ allowUnreachable: true });
    const stack = stackOn({ kubeconfig: local.kubeconfig });
    const plan = await stack.plan();

    expect(changed(plan)).toContain("edge: create ServiceMonitor edge-traefik");
    expect(changed(offline)).toEqual(changed(plan));
    expect(formatPlan(plan)).not.toContain("typo");
    expect(plan.warnings).toEqual([]);
    expect(offline.warnings).toEqual([expect.stringContaining("may differ on the real cluster")]);

    const metadata = { name: "deny" };
    const policy = { apiVersion: "cilium.io/v2", kind: "CiliumClusterwideNetworkPolicy", metadata };
    const guarded = { network: { cilium: { chart: cilium } }, policies: { manifests: policy } };
    const early = await stackOn({ kubeconfig: local.kubeconfig }, guarded).plan();
    expect(early.parts.at(-1)).toMatchObject({ name: "policies", needs: [{ part: "network" }] });
    expect(early.unchecked.at(-1)).toMatchObject({ cause: "pending-kind" });
    expect(early.unchecked.at(-1)?.ref.namespace).toBeUndefined();

    // Nothing here gives a load balancer an address, or runs an operator.
    const result = await stack.apply({
      plan: JSON.parse(JSON.stringify(offline)) as Plan,
      waitForRollout: false,
    });
    expect(changed(result).sort()).toEqual(changed(plan).sort());
    const again = await stack.plan();
    expect(changed(again)).toEqual([]);
    expect(again).toMatchObject({ hasChanges: false, unchecked: [] });
  }, 180_000);
});
