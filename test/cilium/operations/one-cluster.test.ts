import { describe, expect, it, vi } from "vitest";
import { sendPatch } from "../../../src/apply/patch.js";
import { withRun } from "../../../src/apply/run.js";
import { Cilium, formatStatus } from "../../../src/cilium/index.js";
import { AWS_NODE, parkingPatch } from "../../../src/cilium/workloads/park.js";
import { connect } from "../../../src/cluster.js";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { crdVersion, widgetCrd } from "../../apply/write/objects.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { AGENT, chartOf, failureOf, inSystem, namespace, useCilium, written } from "./support.js";

const site = useCilium();
const { local } = site;

const podsOf = (selector: string) =>
  site.cluster.list({ apiVersion: "v1", kind: "Pod", namespace, labelSelector: selector });

function daemonSet(name: string, nodeSelector?: object) {
  const labels = { "k8s-app": name };
  const container = { name, image: name, readinessProbe: { tcpSocket: { port: 80 } } };
  const spec = { hostNetwork: true, nodeSelector, containers: [container] };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

describe("parking", () => {
  const specOf = async (name: string) =>
    (await site.cluster.get(inSystem("apps/v1", "DaemonSet", name)))!.spec;

  it("skips a kube-proxy that does not exist", async () => {
    const { kubeProxy } = site.cilium;
    expect((await kubeProxy.park()).changes).toMatchObject([{ action: "skip" }]);
    expect((await kubeProxy.restore()).changes).toMatchObject([{ action: "skip" }]);
    expect(await kubeProxy.isParked()).toBe(false);
  });

  it("stops kube-proxy's pods and brings them back with the selector it had", async () => {
    const { kubeProxy } = site.cilium;
    await local.api.create(daemonSet("kube-proxy", { "kubernetes.io/os": "linux" }));
    await vi.waitUntil(async () => (await podsOf("k8s-app=kube-proxy")).length, 30_000);
    const original = await specOf("kube-proxy");

    const misspelt = kubeProxy.park({ dryrun: true } as object);
    await expect(misspelt).rejects.toThrow("no option dryrun. Did you mean dryRun?");
    expect((await failureOf(kubeProxy.park())).code).toBe("UNSAFE_CHANGE");
    const planned = await kubeProxy.park({ dryRun: true, allowDatapathChange: true });
    expect(await specOf("kube-proxy")).toEqual(original);
    expect(await kubeProxy.park({ allowDatapathChange: true })).toEqual(planned);
    expect(await podsOf("k8s-app=kube-proxy")).toEqual([]);
    expect(await kubeProxy.isParked()).toBe(true);
    expect(planned.hasChanges).toBe(true);
    const repeated = await kubeProxy.park();
    expect(written(repeated)).toEqual([]);
    expect(repeated.hasChanges).toBe(false);

    expect(written(await kubeProxy.restore())).toEqual(["update DaemonSet kube-proxy"]);
    expect(await specOf("kube-proxy")).toEqual(original);
    expect(await podsOf("k8s-app=kube-proxy")).toMatchObject([{ status: { phase: "Running" } }]);
    expect(written(await kubeProxy.restore())).toEqual([]);
  });

  it("parks aws-node with cilium-cli's selector, and leaves no trace in its spec", async () => {
    await local.api.create(daemonSet("aws-node"));
    const original = await specOf("aws-node");
    const setParked = async (parked: boolean) => {
      const patch = parkingPatch((await site.cluster.get(AWS_NODE.ref))!, AWS_NODE, parked);
      await withRun(site.cluster, {}, (run) => sendPatch(run, patch!));
    };
    await setParked(true);
    expect(await specOf("aws-node")).toMatchObject({
      template: { spec: { nodeSelector: { "io.cilium/aws-node-enabled": "true" } } },
    });
    await setParked(false);
    expect(await specOf("aws-node")).toEqual(original);
  });
});

describe("with no Cilium", () => {
  it("gives a status that says so", async () => {
    const status = await site.cilium.status();
    expect(status).toMatchObject({ installed: false, ready: false, errors: [] });
    expect(formatStatus(status)).toBe("Cilium is not installed.");
    expect(await site.cilium.mesh.status()).toMatchObject({ enabled: false, ready: false });
  });

  it("refuses the operations that need it", async () => {
    const { hubble, config, mesh } = site.cilium;
    expect((await failureOf(hubble.enable())).code).toBe("RELEASE_NOT_FOUND");
    expect((await failureOf(config.set("a", "b"))).code).toBe("RELEASE_NOT_FOUND");
    expect((await failureOf(config.view())).code).toBe("NOT_FOUND");
    expect((await failureOf(mesh.readCa())).code).toBe("NOT_FOUND");
  });
});

/** Cilium, as seen by credentials that may not read the given resources. */
async function forbidding(resources: RegExp) {
  const proxy = await local.proxy();
  proxy.setRule(({ path }) =>
    resources.test(path) ? statusReply(403, "Forbidden", "not for you") : undefined,
  );
  return new Cilium(connect({ kubeconfig: proxy.kubeconfig }));
}

it("does not take a release that it may not read for an absent one", async () => {
  expect((await failureOf((await forbidding(/secrets/)).status())).code).toBe("FORBIDDEN");
});

describeWithCorpus("one release, from its install on", ({ charts }) => {
  const options = {
    chart: chartOf(charts, "1.19.6"),
    values: { envoy: { enabled: false }, azure: { clientSecret: "hunter2-hunter2" } },
  };

  describe("status", () => {
    it("names what is stuck during an install, and its wait ends with the install", async () => {
      const release = local.kubelet.addRule((pod) =>
        pod.metadata.labels?.["k8s-app"] === "cilium" ? "crashLoop" : undefined,
      );
      const waiting = site.cilium.status({ wait: true });
      const installing = site.cilium.install(options);
      await vi.waitFor(
        async () => {
          const { agent } = (await site.cilium.status()).components;
          expect(agent.errors.join()).toContain("CrashLoopBackOff");
          // The controller counts its pod only after making it.
          expect(agent.pods?.desired).toBe(1);
        },
        { timeout: 40_000, interval: 300 },
      );
      // A status is several reads, so the last one may have begun before the release was stored.
      expect(await site.cilium.status()).toMatchObject({
        installed: true,
        ready: false,
        version: "1.19.6",
        errors: ["revision 1 of the release is pending-install"],
        components: { agent: { state: "error", pods: { desired: 1, ready: 0 } } },
      });
      // On a busy machine, the deadline may pass before the first answer.
      await vi.waitFor(async () => {
        const timeout = await failureOf(site.cilium.status({ wait: true, timeoutMs: 700 }));
        expect(timeout.code).toBe("TIMEOUT");
        expect(timeout.message).toMatch(/DaemonSet kube-system\/cilium: Pod .* CrashLoopBackOff/);
      }, 30_000);

      release();
      await installing;
      expect(await waiting).toMatchObject({ ready: true, release: { status: "deployed" } });
    });

    it("afterwards is plain data with the stored values, less their secrets", async () => {
      const status = await site.cilium.status();
      expect(JSON.parse(JSON.stringify(status))).toStrictEqual(status);
      expect(status.values).toEqual({ ...(await site.values()), azure: { clientSecret: "***" } });
      expect(status.components.agent.phases).toEqual({ Running: 1 });
      // Simulated pods run no commands.
      expect(status).toMatchObject({ healthy: false, unchecked: [{ cause: "unavailable" }] });
      expect(formatStatus({ ...status, unchecked: [] }).replace(/@sha256:\w+/g, ""))
        .toMatchInlineSnapshot(`
        "Cilium 1.19.6 is ready (release cilium, revision 1).

          Agent         ok        1/1 ready, 1/1 updated
          Envoy         disabled
          Operator      ok        1/1 ready, 1/1 updated
          Hubble relay  disabled
          Hubble UI     disabled
          Cluster mesh  disabled

        Pods managed by Cilium: 0 of 0

        Images
          quay.io/cilium/cilium:v1.19.6
          quay.io/cilium/operator-generic:v1.19.6"
      `);
    });

    it("counts the pods that have an endpoint", async () => {
      const crd = widgetCrd("cilium.io", { versions: [crdVersion("v2")] });
      const names = { plural: "ciliumendpoints", kind: "CiliumEndpoint" };
      const name = "ciliumendpoints.cilium.io";
      await local.api.create({ ...crd, metadata: { name }, spec: { ...crd.spec, names } });
      const spec = { containers: [{ name: "app", image: "app" }] };
      for (const name of ["managed", "unmanaged"]) {
        await local.api.create({
          apiVersion: "v1",
          kind: "Pod",
          metadata: { name, namespace },
          spec,
        });
      }
      const metadata = { name: "managed", namespace };
      await vi.waitFor(
        () => site.cluster.create({ apiVersion: "cilium.io/v2", kind: "CiliumEndpoint", metadata }),
        30_000,
      );
      expect((await site.cilium.status()).managedPods).toEqual({ managed: 1, total: 2 });
    });

    it("says what it may not read, and reports the rest", async () => {
      const status = await (await forbidding(/secrets|pods/)).status();
      expect(status).toMatchObject({ installed: true, ready: true });
      expect(status).not.toHaveProperty("version");
      expect(status.warnings).toHaveLength(3);
    });
  });

  describe("Hubble", () => {
    const withImage = (override: string) => ({ values: { relay: { image: { override } } } });

    it("does not call a broken relay ready, and mends it without waiting for it first", async () => {
      const { hubble } = site.cilium;
      local.kubelet.addRule((pod) =>
        pod.spec.containers[0]?.image === "relay:bad" ? "imagePullFailure" : undefined,
      );
      await hubble.enable({ ...withImage("relay:bad"), waitForRollout: false });
      expect((await site.cilium.status()).components.relay.state).toBe("error");

      // A repeat writes nothing, and must wait all the same.
      const stop = new AbortController();
      const off = site.cluster.on(
        "waiting",
        ({ ref }) => ref.name === "hubble-relay" && stop.abort(),
      );
      expect((await failureOf(hubble.enable({ signal: stop.signal }))).code).toBe("ABORTED");
      off();

      await hubble.enable({ ...withImage("relay:good"), ui: true, minReadyMs: 0 });
      const { relay, ui } = (await site.cilium.status()).components;
      expect(relay).toMatchObject({ state: "ok", pods: { ready: 1, updated: 1 } });
      expect(relay.images).toEqual({ "relay:good": 1 });
      expect(ui.state).toBe("ok");
    });

    it("leaves the UI on unless told otherwise", async () => {
      expect(written(await site.cilium.hubble.enable())).toEqual([]);
    });
  });

  describe("config", () => {
    const awkward = 'a "quoted" \\ line\n  and: {{ another }} é';

    it("refuses a bad key or value before any write", async () => {
      const { config } = site.cilium;
      const revisions = await site.revisions();
      for (const call of [
        config.set("a/b", "c"),
        config.set({ fine: "yes", debug: true as unknown as string }),
        config.delete(""),
        config.set("k".repeat(254), "v"),
      ].map(failureOf)) {
        expect((await call).code).toBe("INVALID_OPTION");
      }
      expect(await site.revisions()).toBe(revisions);
    });

    it("keeps keys and values as text, and rolls the agents and the operator once", async () => {
      const entries = {
        ...{ debug: "true", "x.y": awkward, octal: "0755", empty: "", "1e3": "null" },
        ["k".repeat(253)]: "the longest key",
      };
      const before = await site.generations();
      await site.cilium.config.set(entries);
      expect(await site.cilium.config.view()).toMatchObject(entries);
      expect(await site.generations()).toEqual(before.map((generation) => generation + 1));
      expect((await site.cilium.status()).components.agent.pods).toMatchObject({ updated: 1 });
      expect(written(await site.cilium.config.set("debug", "true"))).toEqual([]);
    });

    it("does not warn that an override repeats the chart's key", () => {
      expect(site.warnings().filter((message) => message.includes("repeated"))).toEqual([]);
    });

    it("survives the next install, as Hubble does, with no conflict and no restart", async () => {
      expect(written(await site.cilium.install(options))).toEqual([]);
    });

    it("is no conflict for the real helm either, which leaves a restart's mark alone", async () => {
      await site.cilium.config.restart({ waitForRollout: false });
      const flags = ["--reuse-values", "--server-side=true"];
      await site.helm("upgrade", "cilium", options.chart, ...flags);
      expect(await site.cilium.config.view()).toMatchObject({ debug: "true", "x.y": awkward });
      expect((await site.cluster.get(AGENT))!.spec).toMatchObject({
        template: {
          metadata: { annotations: { "kubewright.dev/restarted-at": expect.any(String) } },
        },
      });
    });

    it("deletes keys, the chart's too, and can leave the restart for later", async () => {
      const { config } = site.cilium;
      const before = await site.generations();
      await config.delete(["debug", "x.y", "never-set"], { restart: false });
      expect(Object.keys(await config.view())).not.toContain("debug");
      expect(Object.keys(await config.view())).not.toContain("x.y");
      expect(site.warnings().at(-1)).toContain("If the chart renders debug, its value returns");
      expect(await site.generations()).toEqual(before);
      expect(written(await config.delete("debug"))).toEqual([]);

      expect(written(await config.restart())).toEqual([
        "update Deployment cilium-operator",
        "update DaemonSet cilium",
      ]);
      expect(await site.generations()).toEqual(before.map((generation) => generation + 1));
    });

    it("restarts after a delete, which a dry run only shows", async () => {
      const { config } = site.cilium;
      const planned = await config.delete("enable-ipv6-masquerade", { dryRun: true });
      expect(await config.view()).toHaveProperty("enable-ipv6-masquerade");
      expect(written(planned)).toContain("update DaemonSet cilium");
      expect(written(await config.delete("enable-ipv6-masquerade"))).toEqual(written(planned));
    });
  });

  it("disables Hubble's relay and UI, and the chart's settings return", async () => {
    await site.cilium.hubble.disable();
    const { relay, ui } = (await site.cilium.status()).components;
    expect([relay.state, ui.state]).toEqual(["disabled", "disabled"]);
    expect(await site.cilium.config.view()).toMatchObject({ debug: "false", octal: "0755" });
  });

  it("does not park kube-proxy beside a Cilium that does not replace it", async () => {
    expect(await failureOf(site.cilium.kubeProxy.park())).toMatchObject({
      code: "UNSAFE_CHANGE",
      message: expect.stringContaining("Cilium does not replace kube-proxy"),
    });
  });

  it("reports agents that were deleted behind the release's back", async () => {
    await site.cluster.delete(AGENT);
    expect(await site.cilium.status()).toMatchObject({
      installed: true,
      ready: false,
      components: { agent: { errors: ["it does not exist"] } },
    });
  });

  it("keeps the records with keepHistory, and a later install starts afresh", async () => {
    const revisions = await site.revisions();
    await site.cilium.uninstall({ keepHistory: true });
    const history = JSON.parse((await site.helm("history", "cilium", "-o", "json")).stdout);
    expect([history.length, history.at(-1).status]).toEqual([revisions, "uninstalled"]);
    expect(await site.cluster.get(inSystem("v1", "ConfigMap", "cilium-config"))).toBeUndefined();
    expect((await site.cilium.status()).installed).toBe(false);

    const again = await site.cilium.install({ ...options, waitForRollout: false });
    expect(again.revision).toBe(history.at(-1).revision + 1);
    expect(await site.values()).not.toHaveProperty("extraConfig");
  });
});
