import { describe, expect, it } from "vitest";
import { checkSafety } from "../../../src/cilium/guards/checks.js";
import { locateChart } from "../../../src/cilium/lifecycle/chart.js";
import { chooseValues, type ChoiceInput } from "../../../src/cilium/values/choose.js";
import {
  originsOf,
  labelsForEdit,
  labelsForInstall,
  type StoredValues,
} from "../../../src/cilium/values/origins.js";
import type { Values } from "../../../src/cilium/values/tree.js";
import { layerFromObject, layerToObject, overlay } from "../../../src/helm/values/layer.js";
import { withField } from "../../../src/manifest/field-path.js";
import firstFormat from "../fixtures/release-labels-v1.json" with { type: "json" };
import secondFormat from "../fixtures/release-labels-v2.json" with { type: "json" };

const HERE = {
  contextName: "",
  clusterName: "lab",
  server: "https://192.0.2.1:6443",
  nodes: [{}],
  apiGroups: [],
  kubeProxy: false,
  apiEndpoint: { host: "172.18.0.2", port: 6443 },
  gkePodCidr: "10.8.0.0/14",
};
const ELSEWHERE = {
  ...HERE,
  clusterName: "minikube",
  server: "https://127.0.0.1:1",
  gkePodCidr: "",
};

function install(
  stored: StoredValues | undefined,
  stated: Values = {},
  more: Partial<ChoiceInput> = {},
) {
  const choice = chooseValues({
    facts: HERE,
    stated,
    origins: stored && originsOf(stored),
    ...more,
  });
  const config = layerToObject(overlay(layerFromObject(choice.values), layerFromObject(stated)));
  return { config, labels: labelsForInstall(stored, config, stated, choice.flavor[0]) };
}

function edit(stored: StoredValues, path: string, value: unknown): StoredValues {
  const config = withField(stored.config, path.split("."), value);
  return { config, labels: labelsForEdit(stored, config) };
}

describe("the labels of a release", () => {
  const { hubble, clustermesh, debug } = firstFormat.config;
  const stated = { hubble: { ui: hubble.ui }, clustermesh, debug };

  it.for([firstFormat, secondFormat])("are read in format %$", (stored) => {
    const { flavor, kept, stated } = originsOf(stored);
    expect([flavor, ...[kept, stated].map((all) => all.map(({ path }) => path.join(".")))]).toEqual(
      [
        "kind",
        ["cluster.name", "ipam.mode", "hubble.relay.enabled"],
        ["hubble.ui.enabled", "clustermesh.config.clusters", "debug.enabled"],
      ],
    );
  });

  it("are written in the second", () => {
    const stored = { config: {}, labels: { team: "network" } };
    expect(labelsForInstall(stored, secondFormat.config, stated, "kind")).toEqual(
      secondFormat.labels,
    );
  });

  it("stay in the first while nothing changes", () => {
    expect(labelsForInstall(firstFormat, firstFormat.config, stated, "kind")).toEqual(
      firstFormat.labels,
    );
  });

  it("are refused in a later format", () => {
    const labels = { "cilium.kubewright.dev/format": "3" };
    expect(() => originsOf({ config: {}, labels })).toThrow("a newer kubewright");
  });
});

describe("a later install", () => {
  const names = ["kind-a", "microk8s-a", "rancher-desktop", "gke_p_z_a", "a.eksctl.io", "lab"];

  it.for(names)("of %s keeps all that was detected, through another kubeconfig", (clusterName) => {
    const first = install(undefined, {}, { facts: { ...HERE, clusterName } });
    expect(install(first, {}, { facts: ELSEWHERE })).toEqual(first);
    const byCiliumCli = { config: first.config, labels: {} };
    expect(install(byCiliumCli, {}, { facts: ELSEWHERE }).config).toEqual(first.config);
  });

  it("leaves a release of the bare chart on the chart's datapath and name", () => {
    const facts = { ...HERE, clusterName: "kind-a" };
    expect(install({ config: {}, labels: {} }, {}, { facts }).config).toEqual({});
  });

  it("keeps another tool's values, then and later", () => {
    const config = {
      ...{ encryption: { enabled: true }, ipv6: { enabled: true }, MTU: 1400, tunnel: "disabled" },
      ...{
        bgpControlPlane: { enabled: true },
        operator: { replicas: 3 },
        debug: { enabled: true },
      },
    };
    const first = install({ config, labels: {} });
    expect([first.config, install(first).config]).toEqual([config, config]);
  });

  it("goes on replacing kube-proxy with an address that only the release has", () => {
    const onEks = { flavor: "EKS", facts: { ...HERE, server: "https://eks.example" } } as const;
    const stated = { kubeProxyReplacement: true, k8sServiceHost: "lb", k8sServicePort: 443 };
    expect(install(install(undefined, stated, onEks), {}, onEks).config).toMatchObject(stated);
  });

  it("returns a value that is no longer stated to what would have been chosen", () => {
    const stated = {
      debug: { enabled: true },
      tunnelProtocol: "geneve",
      kubeProxyReplacement: false,
    };
    expect(install(install(undefined, stated))).toEqual(install(undefined));
  });

  it("keeps a name and an address that were stated once", () => {
    const stated = { cluster: { name: "east" }, k8sServiceHost: "lb", k8sServicePort: 443 };
    expect(install(install(undefined, stated)).config).toMatchObject(stated);
  });

  it("keeps a number that was stated once only while there is a mesh", () => {
    const first = install(undefined, { cluster: { id: 3 } });
    expect(install(first).config).not.toHaveProperty("cluster.id");
    expect(install(edit(first, "clustermesh.useAPIServer", true)).config).toHaveProperty(
      "cluster.id",
      3,
    );
  });

  it("tells what an operation set from what was stated beside it", () => {
    const first = install(undefined, { hubble: { ui: { enabled: false, replicas: 2 } } });
    const edited = edit(first, "hubble.ui.enabled", true);
    expect(install(edited).config.hubble).toEqual({ ui: { enabled: true } });
    expect(install(edited, { hubble: { ui: { enabled: false } } }).config.hubble).toEqual({
      ui: { enabled: false },
    });
  });

  it("keeps what another tool has changed since it was stated", () => {
    const { config, labels } = install(undefined, { hubble: { relay: { enabled: false } } });
    const changed = { labels, config: withField(config, ["hubble", "relay", "enabled"], true) };
    expect(install(changed).config).toHaveProperty("hubble.relay.enabled", true);
  });

  it("keeps the mode when its routing is spelled out, and leaves none of it for another", () => {
    const first = install(undefined, {}, { flavor: "EKS" });
    expect(install(first, { routingMode: "native" }).config).toEqual(first.config);
    const tunnel = { flavor: "EKS", datapathMode: "tunnel" } as const;
    expect(install(first, {}, tunnel).config).toEqual(install(undefined, {}, tunnel).config);
  });

  it("finds the address when kube-proxy has gone and its replacement is asked for", () => {
    const first = install(undefined, {}, { facts: { ...HERE, kubeProxy: true } });
    expect(install(first).config).not.toHaveProperty("kubeProxyReplacement");
    expect(install(first, { kubeProxyReplacement: true }).config.k8sServiceHost).toBe("192.0.2.1");
  });
});

describe("a change", () => {
  const at = (version: string, config: Values = {}) => ({ version, config });

  it.for([
    ["1.19.5", {}, "is a downgrade", { allowDowngrade: true }],
    ["1.21.0", {}, "skips a minor", { allowSkippedMinor: true }],
    [
      "1.19.6",
      { routingMode: "native" },
      "routing from tunnel to native",
      { allowDatapathChange: true },
    ],
    [
      "1.19.6",
      { ipam: { mode: "kubernetes" } },
      "from cluster-pool to kubernetes",
      { allowDatapathChange: true },
    ],
    ["1.19.6", { cni: { chainingMode: "aws-cni" } }, "chaining", { allowDatapathChange: true }],
    ["1.19.6", { cni: { chainingTarget: "x" } }, "generic-veth", { allowDatapathChange: true }],
    ["1.19.6", { tunnel: "disabled" }, "tunnel to native", { allowDatapathChange: true }],
  ] as const)("to %s with %j needs its option", ([version, config, message, option]) => {
    expect(() => checkSafety(at("1.19.6"), at(version, config), {})).toThrow(message);
    expect(() => checkSafety(at("1.19.6"), at(version, config), option)).not.toThrow();
  });

  it("is safe if it only spells out the defaults", () => {
    const config = { routingMode: "tunnel", ipam: { mode: "cluster-pool" } };
    expect(() => checkSafety(at("1.19.6"), at("1.20.0", config), {})).not.toThrow();
  });

  it("is unsafe if it withdraws native routing", () => {
    const first = install(undefined, {
      routingMode: "native",
      ipv4NativeRoutingCIDR: "10.0.0.0/8",
    });
    const [before, after] = [at("1.19.6", first.config), at("1.19.6", install(first).config)];
    expect(() => checkSafety(before, after, {})).toThrow("from native to tunnel");
  });
});

describe("the chart", () => {
  const official = { repository: "https://helm.cilium.io", name: "cilium" };
  const registry = { repository: "oci://registry.example/charts", name: "cilium" };

  it.for([
    [{}, { repository: official }],
    [{ version: "v1.18" }, { source: { ...official, version: "1.18.0" } }],
    [{ chart: "oci://registry.example/charts/cilium" }, { repository: registry }],
    [{ chart: registry, version: "1.19.6" }, { source: { ...registry, version: "1.19.6" } }],
    [
      { chart: "oci://r.example:5000/cilium:1.19.6" },
      { source: "oci://r.example:5000/cilium:1.19.6" },
    ],
  ] as const)("for %j is never simply the newest", ([options, located]) => {
    expect(locateChart(options)).toEqual(located);
  });
});
