import { connect } from "kubewright";
import { Cilium } from "kubewright/cilium";
import { beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { describeWithCorpus } from "../support/corpus.js";
import { chartOf, failureOf, inSystem, useCilium } from "./operations/support.js";

describeWithCorpus("the pre-flight check of Cilium's own chart", ({ charts }) => {
  const site = useCilium({ nodes: 2 });
  const { local } = site;
  const chart = chartOf(charts, "1.20.0");
  const CHECK = inSystem("apps/v1", "DaemonSet", "cilium-pre-flight-check");
  const VALIDATOR = { ...CHECK, kind: "Deployment" };

  /** Everything that the check or the release could have, with its identity and generation. */
  async function objects() {
    const kinds = "ds,deploy,sa,cm,secret,svc,clusterrole,clusterrolebinding";
    const columns = "custom-columns=:kind,:metadata.name,:metadata.uid,:metadata.generation";
    const { stdout } = await local.kubectl(["get", "-n", "kube-system", kinds, "-o", columns]);
    return stdout
      .split("\n")
      .filter((line) => /cilium|hubble/.test(line))
      .map((line) => line.replace(/ +/g, " "));
  }
  let before: string[];

  beforeAll(async () => {
    const values = {
      image: { repository: "mirror.test/cilium", useDigest: false },
      nodeSelector: { "kubernetes.io/hostname": "node-1" },
      envoy: { enabled: false },
      operator: { replicas: 1 },
      hubble: { relay: { enabled: true }, tls: { enabled: false } },
    };
    await site.cilium.install({ chart: chartOf(charts, "1.19.6"), values });
    before = await objects();
  });

  it("pulls the agents' image on the agents' nodes, and leaves all as it was", async () => {
    const from = site.events.length;
    expect(await site.cilium.preflight({ chart, restart: false } as object)).toEqual({
      version: "1.20.0",
      nodes: 1,
      images: ["mirror.test/cilium:v1.20.0"],
      policiesValidated: true,
      warnings: [],
    });
    const written = site.events
      .slice(from)
      .flatMap((e) => (e.type === "change" ? e.change.ref.name : []));
    expect(new Set(written)).toEqual(new Set(["cilium-pre-flight", "cilium-pre-flight-check"]));
    expect(await objects()).toEqual(before);
  });

  it("says so if it left out a node, or the policies", async () => {
    const values = { preflight: { nodeSelector: { pool: "none" }, validateCNPs: false } };
    expect(await site.cilium.preflight({ chart, values })).toMatchObject({
      nodes: 0,
      policiesValidated: false,
      warnings: [expect.stringContaining("Only 0 of the agents' 1")],
    });
  });

  it("refuses what the upgrade would, and an object that it did not make", async () => {
    const older = site.cilium.preflight({ chart: chartOf(charts, "1.18.12") });
    expect((await failureOf(older)).code).toBe("UNSAFE_CHANGE");
    const values = { serviceAccounts: { preflight: { name: "default" } } };
    const taken = await failureOf(site.cilium.preflight({ chart, values }));
    expect(taken).toMatchObject({ code: "OWNED_BY_OTHER", changes: [] });
  });

  it("cleans up after an abort", async () => {
    onTestFinished(
      local.kubelet.addRule((pod) =>
        pod.metadata.name!.includes("flight") ? "pending" : undefined,
      ),
    );
    const stop = new AbortController();
    const failure = failureOf(site.cilium.preflight({ chart, signal: stop.signal }));
    await vi.waitUntil(() => local.api.get(CHECK), 60_000);
    stop.abort();
    expect((await failure).code).toBe("ABORTED");
    expect(await objects()).toEqual(before);
  });

  it("does not trust the validator that an earlier run left, and removes it", async () => {
    const proxy = await local.proxy();
    proxy.setRule(({ method }) =>
      method === "DELETE" ? statusReply(403, "Forbidden", "no") : undefined,
    );
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    onTestFinished(() => cluster.close());
    const unfinished = await failureOf(new Cilium(cluster).preflight({ chart }));
    expect(unfinished.message).toContain("passed. The check's objects may be left");
    expect(await local.api.get(VALIDATOR)).toBeDefined();

    const isValidator = (pod) => pod.spec.containers[0].name === "cnp-validator";
    onTestFinished(local.kubelet.addRule((pod) => (isValidator(pod) ? "crashLoop" : undefined)));
    expect((await failureOf(site.cilium.preflight({ chart }))).code).toBe("WAIT_FAILED");
    expect(await objects()).toEqual(before);
  });

  it("follows the release's patches to the agents' image and nodes, or those that it is given", async () => {
    const spec = {
      nodeSelector: { "kubernetes.io/hostname": null },
      containers: [{ name: "cilium-agent", image: "patched.test/cilium:1" }],
    };
    const patch = { spec: { template: { spec } } };
    await site.cilium.upgrade({ patches: [{ target: { kind: "DaemonSet" }, patch }] });
    expect(await site.cilium.preflight({ chart })).toMatchObject({
      nodes: 2,
      images: ["patched.test/cilium:1"],
      warnings: [],
    });
    const patches = [{ target: { name: "gone" }, patch }];
    expect((await failureOf(site.cilium.preflight({ chart, patches }))).code).toBe("INVALID_PATCH");
  });

  const ofAgents = (spec: object) => [
    { target: { kind: "DaemonSet", name: "cilium" }, patch: { spec: { template: { spec } } } },
  ];

  it("does not miss a node that the upgrade takes the agents from", async () => {
    const patches = ofAgents({ nodeSelector: { "kubernetes.io/hostname": "node-2" } });
    expect(await site.cilium.preflight({ chart, patches })).toMatchObject({
      nodes: 1,
      warnings: [],
    });
  });

  it("refuses a stored pin to the old version, and does not vouch for a stated one", async () => {
    const patches = ofAgents({
      containers: [{ name: "cilium-agent", image: "m.test/cilium:v1.19.6" }],
    });
    await site.cilium.upgrade({ patches, waitForRollout: false });
    const revisions = await site.revisions();
    for (const call of ["preflight", "upgrade"] as const) {
      expect(await failureOf(site.cilium[call]({ chart }))).toMatchObject({
        code: "UNSAFE_CHANGE",
        message: expect.stringContaining("A stored patch pins the agents' image to v1.19.6"),
      });
    }
    expect(await site.revisions()).toBe(revisions);
    expect(await site.cilium.preflight({ chart, patches })).toMatchObject({
      policiesValidated: false,
      warnings: [expect.stringContaining("says nothing of Cilium 1.20.0")],
    });
    const plan = await site.cilium.plan({ operation: "upgrade", chart, patches });
    expect(plan.version).toBe("1.20.0");
  });

  it("has a status under a misspelt release, which says so", async () => {
    expect(await new Cilium(site.cluster, { release: "cilum" }).status()).toMatchObject({
      installed: true,
      warnings: expect.arrayContaining([expect.stringContaining("no release cilum was found")]),
    });
    const { warnings } = await new Cilium(site.cluster, { release: "cilium" }).status();
    expect(warnings.join()).not.toContain("no release");
  });
});
