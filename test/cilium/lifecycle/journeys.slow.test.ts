import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it, vi } from "vitest";
import { loadChart } from "../../../src/helm/index.js";
import { parseManifests } from "../../../src/index.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFolder } from "../../support/temp.js";
import { AGENT, chartOf, inSystem, useCilium, written } from "../operations/support.js";
import { ciliumOn, serialsIn } from "./support.js";

const POLICY_CRD = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "ciliumnetworkpolicies.cilium.io" },
  spec: {
    group: "cilium.io",
    scope: "Namespaced",
    names: { kind: "CiliumNetworkPolicy", plural: "ciliumnetworkpolicies" },
    versions: [
      {
        ...{ name: "v2", served: true, storage: true },
        schema: {
          openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
        },
      },
    ],
  },
};

// A step renders a large chart, with its keys, and rolls every pod.
vi.setConfig({ testTimeout: 180_000 });

describeWithCorpus("Cilium on simulated nodes", ({ charts }) => {
  // The mesh's API server of 1.15 shares no node with its successor.
  const site = useCilium({ nodes: 2 });
  const { local } = site;

  it("is installed for an AKS user whose kubeconfig comes late", async () => {
    const kubeconfigPath = join(tempFolder(), "kubeconfig");
    const { cilium } = ciliumOn({ kubeconfigPath });
    writeFileSync(kubeconfigPath, local.kubeconfigWith({ clusterName: "aks1" }));
    const cloudCommand = vi.fn();
    const options = {
      chart: chartOf(charts, "1.15.1"),
      flavor: "AKS",
      cloudCommand,
      setValues: [
        "aksbyocni.enabled=true",
        "nodeinit.enabled=true",
        "azure.resourceGroup=rg",
        "hubble.relay.enabled=true",
        "hubble.ui.enabled=true",
        String.raw`hubble.relay.nodeSelector.kubernetes\.io/os=linux`,
        String.raw`hubble.ui.nodeSelector.kubernetes\.io/os=linux`,
        "hubble.ui.service.type=LoadBalancer",
        String.raw`hubble.ui.service.annotations.service\.beta\.kubernetes\.io/azure-load-balancer-ipv4=10\.0\.0\.9`,
      ],
    } as const;
    expect(await cilium.status()).toMatchObject({ installed: false, ready: false });

    const startPods = local.kubelet.addRule(() => "pending");
    const installing = cilium.install(options);
    const service = inSystem("v1", "Service", "hubble-ui");
    await Promise.race([
      installing,
      vi.waitUntil(() => local.api.get(AGENT), { timeout: 150_000 }),
    ]);
    expect(await cilium.status()).toMatchObject({ installed: true, ready: false });
    startPods();
    await local.api.setStatus(service, { loadBalancer: { ingress: [{ ip: "10.0.0.9" }] } });
    await installing;

    expect(await cilium.status()).toMatchObject({
      ready: true,
      version: "1.15.1",
      components: { agent: { state: "ok" }, relay: { state: "ok" }, ui: { state: "ok" } },
    });
    expect((await local.api.get(service))!.metadata.annotations).toMatchObject({
      "service.beta.kubernetes.io/azure-load-balancer-ipv4": "10.0.0.9",
    });
    const again = await cilium.install(options);
    expect([again.operation, written(again), await site.revisions()]).toEqual(["none", [], 1]);
    expect(cloudCommand).not.toHaveBeenCalled();
  });

  describe("is upgraded", () => {
    const mesh = { useAPIServer: true, apiserver: { tls: { auto: { method: "helm" } } } };

    it("to a mesh whose certificates the chart issues", async () => {
      const values = { cluster: { id: 1 }, clustermesh: mesh, hubble: { ui: { enabled: false } } };
      expect((await site.cilium.upgrade({ values })).version).toBe("1.15.1");
      expect((await site.cilium.plan({ operation: "upgrade" })).hasChanges).toBe(false);
    });

    it.for(["1.16.19", "1.17.18", "1.18.12", "1.19.6", "1.20.0"])("to %s", async (version) => {
      const chart = await loadChart(chartOf(charts, version));
      const [values, serials] = await Promise.all([site.values(), serialsIn(local)]);
      const { revision } = await site.cilium.upgrade({ chart });

      const read = await site.helm("status", "cilium", "-o", "json");
      const release = JSON.parse(read.stdout);
      expect([release.version, release.info.status, release.config]).toEqual([
        revision,
        "deployed",
        values,
      ]);
      const agent = parseManifests(release.manifest).find(
        ({ kind, metadata }) => kind === "DaemonSet" && metadata.name === "cilium",
      );
      // The image is a default of the new chart.
      expect(JSON.stringify(agent)).toContain(`cilium:v${version}`);
      expect((await local.api.get(AGENT))!.status).toMatchObject({
        updatedNumberScheduled: 2,
        numberReady: 2,
      });
      // The names in the mesh's certificates change with some versions.
      const lasting = ["cilium-ca", "hubble-server-certs"];
      if (version !== "1.20.0") lasting.push("clustermesh-apiserver-server-cert");
      const now = await serialsIn(local);
      expect(lasting.map((name) => now[name] ?? "absent")).toEqual(
        lasting.map((name) => serials[name]),
      );
    });

    it("no further by an upgrade with nothing new", async () => {
      expect((await site.cilium.upgrade()).operation).toBe("none");
    });
  });

  it("is removed, and put back at once by the example, with a policy", async () => {
    await site.cilium.uninstall();
    const args = ["--import", "tsx", "examples/cilium.ts", chartOf(charts, "1.19.6")];
    const env = { PATH: process.env.PATH, KUBECONFIG: local.kubeconfigPath };
    expect(await local.api.get("/api/v1/namespaces/cilium-secrets")).toBeUndefined();
    const example = promisify(execFile)(process.execPath, args, { env });
    // The test is the operator, and a slow one: the policy is already waiting for its kind.
    const isApplying = () => local.api.get("/api/v1/namespaces/shop");
    await Promise.race([example, vi.waitUntil(isApplying, { timeout: 150_000 })]);
    await local.api.create(POLICY_CRD);
    await example;
    const policies = await local.api.list("/apis/cilium.io/v2/ciliumnetworkpolicies");
    expect(policies.map(({ metadata }) => metadata.name)).toEqual(["only-from-storefront"]);
  });
});
