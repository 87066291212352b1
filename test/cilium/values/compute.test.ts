import { chmodSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, it, vi } from "vitest";
import { type ClusterFacts, computeValues } from "../../../src/cilium/index.js";
import { deriveName } from "../../../src/cilium/values/choose.js";
import { tempFile, tempFolder } from "../../support/temp.js";

const PLAIN: ClusterFacts = {
  clusterName: "lab",
  server: "https://192.0.2.1:6443",
  nodes: [{}],
  apiGroups: [],
  kubeProxy: true,
  apiEndpoint: null,
};

describe("the flavor", () => {
  const node = (labels: Record<string, string>) => ({ nodes: [{ labels }] });

  it.for([
    ["EKS", { server: "https://abc.gr7.us-west-2.eks.amazonaws.com:443" }],
    ["EKS", { server: "https://ABC.yl4.cn-north-1.eks.amazonaws.com.cn/" }],
    ["EKS", { server: "https://abc.gr7.eks-cluster.us-west-2.api.aws" }],
    ["EKS", node({ "eks.amazonaws.com/nodegroup": "a" })],
    ["AKS", { server: "https://a-dns-1.hcp.westeurope.azmk8s.io" }],
    ["K3s", node({ "node.kubernetes.io/instance-type": "k3s" })],
    ["unknown", { server: "https://proxy.example/eks.amazonaws.com" }],
  ] as const)("is %s for %j", async ([flavor, facts]) => {
    const values = { routingMode: "tunnel" } as const;
    expect((await computeValues({ facts: { ...PLAIN, ...facts }, values })).flavor).toBe(flavor);
  });
});

describe("with no cluster", () => {
  it("routes natively in the mode native", async () => {
    const { values } = await computeValues({ datapathMode: "native", facts: PLAIN });
    expect(values.routingMode).toBe("native");
  });

  it("adds nodesWithoutCilium to an affinity of the caller's", async () => {
    const zone = { key: "zone", operator: "In", values: ["a"] };
    const affinity = (...matchExpressions: object[]) => ({
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchExpressions }],
        },
      },
    });
    const options = {
      facts: PLAIN,
      nodesWithoutCilium: true,
      values: { affinity: affinity(zone) },
    };
    expect((await computeValues(options)).values.affinity).toEqual(
      affinity(zone, { key: "cilium.io/no-schedule", operator: "NotIn", values: ["true"] }),
    );
  });

  it("gives a reason for each value, and no value among the reasons", async () => {
    const values = { azure: { clientSecret: "hunter22" } };
    const { reasons, warnings } = await computeValues({ flavor: "kind", facts: PLAIN, values });
    expect(reasons).toEqual({
      flavor: "you stated it",
      datapathMode: "it works on any network",
      values: {
        "operator.replicas": "two replicas would need two nodes",
        "ipam.mode": "the flavor is kind",
        routingMode: "the datapath mode is tunnel",
        tunnelProtocol: "the datapath mode is tunnel",
        "cluster.name": "it follows from the kubeconfig's name for the cluster",
        "azure.clientSecret": "you stated it",
      },
    });
    expect(warnings).toEqual([]);
  });

  it("names the facts that it had to do without", async () => {
    const { warnings } = await computeValues({ flavor: "GKE" });
    expect(warnings).toEqual([expect.stringContaining("facts gkePodCidr, kubeProxy,")]);
  });

  it.for([
    [{ datapathMode: "vxlan" }, /datapathMode must be one of tunnel, .* not "vxlan"/],
    [{ flavor: "eks" }, /flavor must be one of .*EKS.* not "eks"/],
    [{ version: "latest" }, /version must be one version.* not "latest"/],
    [{ version: "1.13.9" }, /1\.14\.0 or later, not "1\.13\.9"/],
    [{ setValues: ["debug.enabled"] }, /setValues\[0\].*debug\.enabled/],
  ] as const)("refuses %j", async ([options, message]) => {
    await expect(computeValues(options as object)).rejects.toThrow(message);
  });
});

describe("the cluster's name", () => {
  it("is always one that the chart accepts", () => {
    const names = fc.string({ unit: fc.constantFrom(..."aZ9-_./:@é"), maxLength: 80, size: "max" });
    fc.assert(
      fc.property(names, (text) => {
        expect(deriveName(text, "unknown", 0) ?? "default").toMatch(
          /^(?=.{1,32}$)([a-z0-9][-a-z0-9]*)?[a-z0-9]$/,
        );
      }),
      { seed: 1 },
    );
  });

  it("tells apart long names that differ only at the end, the same way each time", () => {
    const long = "gke_acme-production_europe-west1-b_";
    expect([deriveName(`${long}one`, "GKE", 0), deriveName(`${long}two`, "GKE", 0)]).toEqual([
      "gke-acme-production-eur-d8214ad2",
      "gke-acme-production-eur-59168a38",
    ]);
  });

  it.for([
    ["Admin@Lab", undefined, "admin-lab"],
    ["123", undefined, "123"],
    ["default", 7, "cluster-7"],
  ] as const)("makes %s with the id %s into %s", async ([clusterName, id, name]) => {
    const options = { facts: { ...PLAIN, clusterName }, values: { cluster: { id } } };
    expect((await computeValues(options)).values).toMatchObject({ cluster: { name } });
  });
});

describe("without kube-proxy", () => {
  const tunnelled = {
    ...PLAIN,
    kubeProxy: false,
    server: "https://127.0.0.1:7000",
    nodes: [{}, {}],
  };

  it("gives several nodes the API server's own address in place of a loopback one", async () => {
    const facts = { ...tunnelled, apiEndpoint: { host: "10.0.0.5", port: 6443 } };
    expect(await computeValues({ facts })).toMatchObject({
      values: { kubeProxyReplacement: true, k8sServiceHost: "10.0.0.5", k8sServicePort: 6443 },
      warnings: [expect.stringContaining("loopback")],
    });
  });

  it("warns if a loopback address is all there is", async () => {
    const { warnings } = await computeValues({ facts: tunnelled });
    expect(warnings).toEqual([expect.stringContaining("agents on other nodes will not reach")]);
  });

  it("lets a stated address win, with no warning", async () => {
    const values = { k8sServiceHost: "api.internal", k8sServicePort: 443 };
    expect(await computeValues({ facts: tunnelled, values })).toMatchObject({
      values: { ...values, kubeProxyReplacement: true },
      warnings: [],
    });
  });

  it("adds no host beside k8sServiceHostRef, which the chart would refuse", async () => {
    const values = { k8sServiceHostRef: { name: "api", key: "host" } };
    const result = await computeValues({ facts: tunnelled, values });
    expect(result.values).not.toHaveProperty("k8sServiceHost");
  });

  it.for(["https://api.example", "https://gateway.example:443/k8s/clusters/c-1"])(
    "says that it cannot take an address from %s",
    async (server) => {
      const { values, warnings } = await computeValues({ facts: { ...tunnelled, server } });
      expect(values).not.toHaveProperty("kubeProxyReplacement");
      expect(warnings).toEqual([expect.stringContaining("could not be worked out")]);
    },
  );
});

describe("the clouds' programs", () => {
  const gke = { ...PLAIN, clusterName: "gke_acme_us-west2-a_web" };
  const aks = { flavor: "AKS", facts: PLAIN } as const;
  afterEach(() => vi.unstubAllEnvs());

  /** Runs as on a cluster, where the default is the program on the PATH. */
  async function askPath(path: string) {
    vi.stubEnv("PATH", path);
    const { CLOUD_READERS } = await import("../../../src/cilium/detect/cloud.js");
    const signal = new AbortController().signal;
    return CLOUD_READERS.gkePodCidr!({ facts: gke, stated: {}, run: undefined, signal });
  }

  it("runs gcloud in the cluster's project, and ignores its chatter", async () => {
    const script = `#!/bin/sh\necho "$CLOUDSDK_CORE_PROJECT $4" > "$0.log"\necho Updates >&2\necho 10.8.0.0/14\n`;
    const standIn = tempFile("gcloud", script);
    chmodSync(standIn, 0o755);
    expect(await askPath(dirname(standIn))).toEqual({ gkePodCidr: "10.8.0.0/14" });
    expect(readFileSync(`${standIn}.log`, "utf8")).toBe("acme web\n");
  });

  it("says how to do without a gcloud that is missing", async () => {
    await expect(askPath(tempFolder())).rejects.toMatchObject({
      code: "DETECTION_FAILED",
      message: expect.stringMatching(/not on the PATH.*set ipv4NativeRoutingCIDR/s),
    });
  });

  it("refuses an answer that is no range", async () => {
    const options = { facts: gke, cloudCommand: () => "Please log in" };
    await expect(computeValues(options)).rejects.toThrow("did not print the cluster's pod range");
  });

  it("needs the resource group to ask az", async () => {
    const cloudCommand = vi.fn();
    await expect(computeValues({ ...aks, cloudCommand })).rejects.toThrow(
      "azure.resourceGroup is required",
    );
    expect(cloudCommand).not.toHaveBeenCalled();
  });

  it("asks az nothing that the values answer", async () => {
    const cloudCommand = vi.fn();
    const azure = {
      enabled: true,
      subscriptionID: "s",
      resourceGroup: "g",
      userAssignedIdentityID: "u",
    };
    const { values } = await computeValues({ ...aks, cloudCommand, values: { azure } });
    expect(values).toMatchObject({ azure, ipam: { mode: "azure" } });
    expect(cloudCommand).not.toHaveBeenCalled();
  });

  it("stops waiting for a replacement that hangs", async () => {
    const options = {
      facts: gke,
      timeoutMs: 20,
      cloudCommand: () => new Promise<string>(() => {}),
    };
    await expect(computeValues(options)).rejects.toMatchObject({ code: "TIMEOUT" });
  });
});

describe("a mesh load balancer among the values", () => {
  const scheme = "service.beta.kubernetes.io/aws-load-balancer-scheme";
  const internal = "service.beta.kubernetes.io/aws-load-balancer-internal";
  const azure = "service.beta.kubernetes.io/azure-load-balancer-internal";
  const both = { [scheme]: "internal", [internal]: "true" };
  const meshWith = (annotations: unknown) => ({
    useAPIServer: true,
    apiserver: { service: { type: "LoadBalancer", annotations } },
  });

  it.for([
    [{}, both],
    [null, both],
    [{ [azure]: "true" }, { [azure]: "true", ...both }],
    [{ [scheme]: "internet-facing" }, { [scheme]: "internet-facing" }],
  ])("is internal on EKS unless a public one is asked for: %j", async ([given, expected]) => {
    const values = { clustermesh: meshWith(given) };
    const computed = await computeValues({ flavor: "EKS", facts: PLAIN, values });
    expect(computed.values.clustermesh).toEqual(meshWith(expected));
  });
});
