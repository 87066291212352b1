import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Cilium, computeValues } from "../../src/cilium/index.js";
import { checkSpelling } from "../../src/cilium/guards/spelling.js";
import { type Chart, loadChart } from "../../src/helm/index.js";
import { connect } from "../../src/index.js";
import { describeWithCorpus } from "../support/corpus.js";
import { tempFolder } from "../support/temp.js";
import { chartOf } from "./operations/support.js";

describe("an option", () => {
  // A call that got as far as its first request would fail for want of this file.
  const cluster = connect({ kubeconfigPath: `${tempFolder()}/absent` });
  afterAll(() => cluster.close());
  const cilium = new Cilium(cluster);
  const { hubble, config, mesh, kubeProxy } = cilium;
  const calls: Record<string, (options: object) => Promise<unknown>> = {
    computeValues,
    values: (options) => cilium.values(options),
    explain: (options) => cilium.explain(options),
    install: (options) => cilium.install(options),
    upgrade: (options) => cilium.upgrade(options),
    plan: (options) => cilium.plan(options),
    uninstall: (options) => cilium.uninstall(options),
    status: (options) => cilium.status(options),
    encryptionStatus: (options) => cilium.encryptionStatus(options),
    preflight: (options) => cilium.preflight(options),
    "hubble.portForward": (options) => hubble.portForward(options),
    "hubble.enable": (options) => hubble.enable(options),
    "hubble.disable": (options) => hubble.disable(options),
    "config.view": (options) => config.view(options),
    "config.set": (options) => config.set("a", "b", options),
    "config.set of several": (options) => config.set({ a: "b" }, options),
    "config.delete": (options) => config.delete("a", options),
    "config.restart": (options) => config.restart(options),
    "mesh.enable": (options) => mesh.enable(options),
    "mesh.disable": (options) => mesh.disable(options),
    "mesh.connect": (options) => mesh.connect(cilium, options),
    "mesh.disconnect": (options) => mesh.disconnect("west", options),
    "mesh.isConnected": (options) => mesh.isConnected(cilium, options),
    "mesh.status": (options) => mesh.status(options),
    "mesh.readCa": (options) => mesh.readCa(options),
    "kubeProxy.park": (options) => kubeProxy.park(options),
    "kubeProxy.restore": (options) => kubeProxy.restore(options),
    "kubeProxy.isParked": (options) => kubeProxy.isParked(options),
  };
  const refusal = (text: string) => ({
    code: "INVALID_OPTION",
    message: expect.stringContaining(text),
  });

  it.for(Object.entries(calls))("that names another target is refused by %s", async ([, call]) => {
    await expect(call({ context: "staging" })).rejects.toMatchObject(refusal("context"));
    await expect(call({ release: "trial" })).rejects.toMatchObject(refusal("release"));
  });

  it.for([
    ["uninstall", { namespace: "cilium-trial" }, "new Cilium(cluster, { namespace })"],
    ["uninstall", { dryRun: true }, "no option dryRun"],
    ["install", { dryRun: true }, "plan"],
    ["install", { valueFiles: [] }, "Did you mean valuesFiles?"],
    ["install", { set: [] }, "setValues"],
    ["install", { allowDatapathChange: "false" }, "must be true or false"],
    ["install", { operation: "upgrade" }, "operation"],
    ["install", { facts: { kubeproxy: true } }, "Did you mean kubeProxy?"],
    ["plan", { operation: "upgrade", datapathMode: "native" }, "Use install"],
    ["hubble.enable", { UI: true }, "Did you mean ui?"],
    ["hubble.enable", { ui: true, values: { ui: { enabled: false } } }, "Leave one out"],
    ["mesh.enable", { serviceType: "ClusterIP" }, "serviceType"],
  ] as [string, object, string][])("of %s is refused in %j", async ([name, options, text]) => {
    await expect(calls[name]!(options)).rejects.toMatchObject(refusal(text));
  });

  it("of the constructor is refused, as is anything but a cluster", () => {
    expect(() => new Cilium(cluster, { name: "a" } as object)).toThrow("Did you mean release?");
    expect(() => new Cilium({ context: "a" } as never)).toThrow("connect()");
  });
});

describeWithCorpus("a key among the values", ({ charts }) => {
  let chart: Chart;
  beforeAll(async () => {
    chart = await loadChart(chartOf(charts, "1.19.6"));
  });

  it.for([
    [{ encryption: { enabeld: true } }, "encryption.enabeld. Did you mean enabled?"],
    [{ "encryption.enabled": true }, "as nested maps"],
    [{ policyEnforcement: "always" }, "Did you mean policyEnforcementMode?"],
    [{ cilium: { encryption: { enabled: true } } }, "one level up"],
    [{ encryption: { wireguard: { enabled: true } } }, "state encryption.enabled"],
    [{ encryption: { mode: "wireguard" } }, "encryption.mode. It would protect nothing"],
    [{ wireguard: { enabled: true } }, "state encryption.enabled"],
    [{ hubble: { relay: { tls: { enabled: true } } } }, "the chart has client, server"],
    [{ global: { hostFirewall: { enabled: true } } }, "hostFirewall, outside global"],
    [{ extraConfig: { "enable-wiregaurd": "true" } }, "Did you mean enable-wireguard?"],
    [{ extraConfig: { enable_ipsec: "true" } }, "Did you mean enable-ipsec?"],
  ] as const)("is refused in %j", ([values, text]) => {
    expect(() => checkSpelling(values, chart)).toThrow(text);
  });

  it("is taken if only the templates read it, or its map is the user's own", () => {
    const values = {
      ...{ devices: "eth0", loadBalancer: { mode: "dsr" }, encrypton: null },
      ...{ nodeSelector: { "kubernetes.io/oss": "a" }, extraConfig: { debugg: "true" } },
    };
    expect(checkSpelling(values, chart)).toEqual([]);
  });

  it("is taken if it is any setting that the chart renders", () => {
    const template = chart.templates.find(({ name }) => name.endsWith("cilium-configmap.yaml"))!;
    const keys = template.data.toString().match(/(?<=^ {2})[\w-]+(?=:)/gm)!;
    const extraConfig = Object.fromEntries([...keys, "tunnel"].map((key) => [key, "true"]));
    expect(checkSpelling({ extraConfig }, chart)).toEqual([]);
  });

  it("is named if it is a switch that its map lacks", () => {
    expect(checkSpelling({ ipam: { enabled: true } }, chart)).toEqual([
      expect.stringContaining("ipam.enabled"),
    ]);
  });

  it("is not refused for being one of the previous version's", async () => {
    const { values } = await loadChart(chartOf(charts, "1.18.12"));
    expect(checkSpelling(values, chart)).toContainEqual(expect.stringContaining("customCalls"));
  });
});
