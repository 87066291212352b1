import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { findProgram } from "../../../tools/local-cluster/programs.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFolder } from "../../support/temp.js";
import { AGENT, chartOf, failureOf, inSystem, useCilium, written } from "../operations/support.js";

const CONFIG = inSystem("v1", "ConfigMap", "cilium-config");
const SECRETS_NAMESPACE = "/api/v1/namespaces/cilium-secrets";
const MESH_SERVICE = inSystem("v1", "Service", "clustermesh-apiserver");

// Each call renders a large chart.
vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });

// With no controllers, nothing becomes ready and no namespace finishes deleting.
describeWithCorpus("what a running Cilium must not lose", ({ charts }) => {
  const site = useCilium({ controllers: false });
  const { local } = site;
  const chart = chartOf(charts, "1.19.6");
  const quick = { waitForRollout: false };
  const settings = async () => (await local.api.get(CONFIG))!.data as Record<string, string>;
  const expectRefusal = async (call: Promise<unknown>, text: RegExp) =>
    expect(await failureOf(call)).toMatchObject({
      code: "UNSAFE_CHANGE",
      message: expect.stringMatching(text),
    });

  describe("after cilium-cli", () => {
    const theirs = {
      image: { repository: "mirror.example/cilium" },
      prometheus: { enabled: true },
      envoy: { enabled: false },
      // Making keys is the slowest part of a rendering.
      hubble: { tls: { enabled: false } },
    };

    const added = { "enable-wireguard": "true", mtu: "1400" };
    const edited = { debug: "true", "enable-policy": "always" };

    beforeAll(async () => {
      // cilium-cli embeds Helm 3, which writes under the name of its program.
      const home = tempFolder();
      const program = join(home, "cilium");
      symlinkSync(await findProgram("helm3"), program);
      const values = `--set-json=${Object.entries(theirs)
        .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
        .join()}`;
      await promisify(execFile)(program, ["install", "cilium", chart, "-nkube-system", values], {
        env: { HOME: home, KUBECONFIG: local.kubeconfigPath },
      });
      const patch = JSON.stringify({ data: { ...added, ...edited } });
      const flags = ["-nkube-system", "--field-manager=cilium", "-p", patch];
      await local.kubectl(["patch", "configmap", "cilium-config", ...flags]);
    });

    it("hubble.enable keeps the keys of cilium config set", async () => {
      await site.cilium.hubble.enable(quick);
      expect(await settings()).toMatchObject({ ...added, ...edited });
      expect(written(await site.cilium.hubble.enable(quick))).toEqual([]);
    });

    it("config.set changes the one that it names", async () => {
      await site.cilium.config.set("debug", "false", quick);
      expect(await settings()).toMatchObject({ ...added, ...edited, debug: "false" });
    });

    it("an install does not take back a key that is a protection", async () => {
      await expectRefusal(site.cilium.install(quick), /config.set\("enable-policy", "always"/);
      await local.api.patch(CONFIG, { data: { "enable-policy": "default" } });
    });

    it("every install keeps its values, and drops only the caller's own", async () => {
      const mine = { debug: { enabled: false }, priorityClassName: "high" };
      await site.cilium.install({ chart, values: mine, maxHistory: 1, ...quick });
      await site.cilium.install(quick);
      const hubble = { ...theirs.hubble, relay: { enabled: true } };
      expect(await site.values()).toEqual({ ...theirs, hubble, extraConfig: { debug: "false" } });
      expect(await settings()).toMatchObject(added);
    });

    it("such a key goes when the call switches its protection off", async () => {
      await site.cilium.upgrade({ values: { encryption: { enabled: false } }, ...quick });
      expect(await settings()).not.toHaveProperty("enable-wireguard");
    });
  });

  describe("a protection", () => {
    const encryption = { enabled: true, type: "wireguard" } as const;
    const values = { encryption, policyEnforcementMode: "always", hostFirewall: { enabled: true } };

    it("does not go by being left out, whatever else is allowed", async () => {
      await site.cilium.install({ values, ...quick });
      const before = await settings();
      await expectRefusal(site.cilium.install(quick), /WireGuard[^]*every pod[^]*host firewall/);
      await expectRefusal(
        site.cilium.plan({ values: { encryption }, allowDatapathChange: true }),
        /state policyEnforcementMode: default/,
      );
      expect(await settings()).toEqual(before);
    });

    it("is refused if the values ask for it and leave it off", async () => {
      const half = {
        ...values,
        hubble: { tls: { enabled: false }, redact: { http: { urlQuery: true } } },
      };
      expect(await failureOf(site.cilium.plan({ values: half }))).toMatchObject({
        code: "INVALID_VALUES",
        message: expect.stringContaining("needs hubble.redact.enabled: true"),
      });
    });

    it("goes when it is stated off", async () => {
      const off = { encryption: { enabled: false }, hostFirewall: { enabled: false } };
      await site.cilium.install({ values: { ...off, policyEnforcementMode: "default" }, ...quick });
      expect(await settings()).not.toHaveProperty("enable-wireguard");
      expect(await settings()).toHaveProperty("enable-policy", "default");
    });

    it("is not asked for by a type of encryption alone", async () => {
      const call = site.cilium.install({ values: { encryption: { type: "wireguard" } }, ...quick });
      expect((await failureOf(call)).message).toContain("needs encryption.enabled: true");
    });
  });

  describe("the datapath", () => {
    it("is guarded from config.set, config.delete and the agents' flags", async () => {
      const { config } = site.cilium;
      await expectRefusal(config.set("routing-mode", "native", quick), /from tunnel to native/);
      await expectRefusal(config.delete("cluster-pool-ipv4-cidr", quick), /10.0.0.0\/8 to none/);
      const values = { extraArgs: ["--ipam=kubernetes"] };
      await expectRefusal(site.cilium.upgrade({ values, ...quick }), /cluster-pool to kubernetes/);
    });

    it("goes on replacing a kube-proxy that is parked", async () => {
      const labels = { "k8s-app": "kube-proxy" };
      const spec = { containers: [{ name: "proxy", image: "proxy" }] };
      await local.api.create({
        ...{ apiVersion: "apps/v1", kind: "DaemonSet" },
        metadata: { name: "kube-proxy", namespace: "kube-system" },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      });
      const { kubeProxy, config } = site.cilium;
      await expectRefusal(kubeProxy.park(quick), /does not replace kube-proxy/);
      const values = { kubeProxyReplacement: true, k8sServiceHost: "lb", k8sServicePort: 443 };
      await site.cilium.upgrade({ values, ...quick });
      expect(written(await kubeProxy.park(quick))).toEqual(["update DaemonSet kube-proxy"]);
      await expectRefusal(config.set("kube-proxy-replacement", "false", quick), /is parked/);
    });
  });

  it("the mesh's load balancer is internal until a public one is asked for", async () => {
    const internal = "service.beta.kubernetes.io/aws-load-balancer-internal";
    const annotations = async () => (await local.api.get(MESH_SERVICE))!.metadata.annotations;
    // A hook of the method cronJob would never end here.
    const clustermesh = { apiserver: { tls: { auto: { enabled: false }, enableSecrets: false } } };
    await site.cilium.upgrade({ values: { clustermesh }, ...quick });
    await site.cilium.mesh.enable({ serviceType: "LoadBalancer", ...quick });
    expect(await annotations()).toMatchObject({ [internal]: "true" });
    await site.cilium.mesh.enable({ publicAddress: true, ...quick });
    expect(Object.keys((await annotations())!)).not.toContain(internal);
  });

  it("so is one that an upgrade's own values bring", async () => {
    const scheme = "service.beta.kubernetes.io/aws-load-balancer-scheme";
    const annotations = async () => (await local.api.get(MESH_SERVICE))!.metadata.annotations;
    const upgrade = (service: object) =>
      site.cilium.upgrade({ values: { clustermesh: { apiserver: { service } } }, ...quick });
    // The public one that exists keeps its address.
    await upgrade({ type: "LoadBalancer" });
    expect(await annotations()).not.toHaveProperty([scheme]);
    await upgrade({ type: "NodePort" });
    await upgrade({ type: "LoadBalancer" });
    expect(await annotations()).toHaveProperty([scheme], "internal");
    await upgrade({ annotations: { [scheme]: "internet-facing" } });
    expect(JSON.stringify(await annotations())).not.toContain("aws-load-balancer-internal");
  });

  describe("the namespace cilium-secrets", () => {
    const values = { hubble: { enabled: false }, envoy: { enabled: false } };

    it("outlives an uninstall while it holds a user's Secret", async () => {
      const metadata = { name: "shop-tls", namespace: "cilium-secrets" };
      await local.api.create({ apiVersion: "v1", kind: "Secret", metadata });
      const result = await site.cilium.uninstall({ timeoutMs: 60_000 });
      expect((await local.api.get(SECRETS_NAMESPACE))!.status).toEqual({ phase: "Active" });
      expect(JSON.stringify(result)).toContain("shop-tls");
      expect(await local.api.get(AGENT)).toBeUndefined();
    });

    it("does not hold the agents back while it hangs in deletion", async () => {
      await local.api.request("DELETE", SECRETS_NAMESPACE);
      const installing = site.cilium.install({ chart, values, ...quick });
      await Promise.race([
        installing,
        vi.waitUntil(() => local.api.get(AGENT), { timeout: 60_000 }),
      ]);
      // This is the namespace controller's work.
      const metadata = { name: "cilium-secrets" };
      const body = { apiVersion: "v1", kind: "Namespace", metadata, spec: {} };
      await local.api.request("PUT", `${SECRETS_NAMESPACE}/finalize`, { body });
      expect(written(await installing)).toContain("create Namespace cilium-secrets");
    });
  });
});
