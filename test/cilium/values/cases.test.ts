import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { type CiliumValuesOptions, computeValues } from "../../../src/cilium/index.js";
import { awsNodeAction } from "../../../src/cilium/lifecycle/aws-node.js";
import { chooseValues } from "../../../src/cilium/values/choose.js";
import { originsOf } from "../../../src/cilium/values/origins.js";
import { renderChart } from "../../../src/helm/index.js";
import { describeWithCorpus } from "../../support/corpus.js";

type Case = ReturnType<typeof JSON.parse>;

/** The case as options. Its URLs are only data: nothing here can connect. */
function optionsFor({ cluster, options }: Case, commands: string[][] = []): CiliumValuesOptions {
  const slice = cluster.kubernetesEndpointSlice;
  const { set, setString, ...others } = options;
  return {
    ...others,
    setValues: set,
    setStringValues: setString,
    facts: {
      contextName: cluster.contextName,
      clusterName: cluster.clusterName,
      nodes: cluster.nodes,
      apiGroups: cluster.apiGroups,
      server: cluster.serverUrl,
      kubeProxy: cluster.kubeSystemDaemonSets.includes("kube-proxy"),
      apiEndpoint: slice
        ? { host: slice.endpoints[0].addresses[0], port: slice.ports[0].port }
        : null,
    },
    cloudCommand(program, args) {
      commands.push([program, ...args]);
      if (program === "gcloud") return `${cluster.gcloud.clusterIpv4Cidr}\n`;
      return JSON.stringify(cluster.az[args[0]!]);
    },
  };
}

describeWithCorpus("the values that cilium-cli would choose", ({ cases: folder, charts }) => {
  const cases: Case[] = JSON.parse(readFileSync(join(folder, "cilium-values-cases.json"), "utf8"));
  const differing: string[] = [];
  const differ = (name: string, behaviour: string, test: (one: Case) => unknown) => {
    differing.push(name);
    it(`differs on purpose for ${name}: ${behaviour}`, () =>
      test(cases.find((c) => c.name === name)));
  };

  differ("gke-name-too-long", "the name is cut to one that the chart accepts", async (one) => {
    const { values } = await computeValues(optionsFor(one));
    const name = expect.stringMatching(/^gke-acme-production-eur-[0-9a-f]{8}$/);
    expect(values).toEqual({ ...one.values, cluster: { name } });
    const chart = join(charts, "cilium-1.19.6.tgz");
    const render = (given: object) => renderChart({ name: "cilium", chart, values: given });
    await expect(render(one.values)).rejects.toThrow("32 characters");
    await expect(render(values)).resolves.toBeDefined();
  });

  differ("aks-azure-ipam", "no service principal is made", async (one) => {
    const commands: string[][] = [];
    await expect(computeValues(optionsFor(one, commands))).rejects.toMatchObject({
      code: "INVALID_VALUES",
      message: expect.stringContaining(
        "az ad sp create-for-rbac --role Contributor --scopes /subscriptions/sub-1/resourceGroups/MC_rg1_aks1_westeurope",
      ),
    });
    expect(commands).toEqual(one.expect.externalCommands.slice(0, 2));

    const { tenantID, clientID, clientSecret } = one.values.azure;
    const values = { azure: { tenantID, clientID, clientSecret } };
    const result = await computeValues({ ...optionsFor(one), values });
    expect(result.values).toEqual(one.values);
    expect(result.warnings).toEqual([
      expect.stringContaining("they are in MC_rg1_aks1_westeurope"),
    ]);
  });

  differ("error-aks-without-resource-group", "aksbyocni.enabled needs no az", async (one) => {
    const commands: string[][] = [];
    expect(await computeValues(optionsFor(one, commands))).toMatchObject({
      datapathMode: "aks-byocni",
      values: {
        cluster: { name: "aks1" },
        operator: { replicas: 1 },
        aksbyocni: { enabled: true },
      },
    });
    expect(commands).toEqual([]);
  });

  differ("error-version-too-old", "charts back to 1.14 are accepted", async (one) => {
    const { values } = await computeValues(optionsFor(one));
    expect(values).toEqual(cases.find(({ name }) => name === "minikube").values);
  });

  differ("k3s-without-master-label", "the instance type is enough", async (one) => {
    const { flavor, values } = await computeValues(optionsFor(one));
    expect(flavor).toBe("K3s");
    expect(values).not.toHaveProperty("kubeProxyReplacement");
  });

  // The tests of the lifecycle show the same of upgrade, on a cluster.
  differ("upgrade-overwrites-stored-api-host", "the stored address is kept", (one) => {
    const origins = originsOf({ config: one.cluster.storedValues, labels: {} });
    const { values } = chooseValues({ facts: optionsFor(one).facts!, stated: {}, origins });
    expect(values).toMatchObject({
      cluster: { name: "east" },
      k8sServiceHost: "lb.example.com",
      k8sServicePort: 443,
    });
  });

  it.for(cases.filter(({ name }) => !differing.includes(name)))("agrees for $name", async (one) => {
    const commands: string[][] = [];
    const { values, flavor, datapathMode } = await computeValues(optionsFor(one, commands));
    expect(values).toEqual(one.values);
    const patchesAwsNode = awsNodeAction(flavor, undefined, values) === "park";
    expect({ flavor, datapathMode, externalCommands: commands, patchesAwsNode }).toEqual(
      one.expect,
    );
  });
});
