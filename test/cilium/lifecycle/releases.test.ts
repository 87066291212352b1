import { createServer } from "node:http";
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { Cilium } from "../../../src/cilium/index.js";
import { formatPlan } from "../../../src/index.js";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFolder } from "../../support/temp.js";
import { AGENT, chartOf, failureOf, inSystem, useCilium, written } from "../operations/support.js";
import { certificatesIn, ciliumOn, serialsIn } from "./support.js";

const ARN = "arn:aws:eks:us-west-2:111122223333:cluster/Shop_Production";
const AWS_NODE = inSystem("apps/v1", "DaemonSet", "aws-node");
const CONFIG = inSystem("v1", "ConfigMap", "cilium-config");
const DAY_MS = 24 * 3600 * 1000;

// Some tests render a large chart, with its keys, several times.
vi.setConfig({ testTimeout: 180_000 });

// With no controllers, nothing becomes ready and no namespace finishes deleting.
describeWithCorpus("a Cilium release", ({ charts }) => {
  const site = useCilium({ controllers: false, nodes: 2, contextName: "kind-east" });
  const { local } = site;
  const chart = chartOf(charts, "1.19.6");
  const quick = { waitForRollout: false };
  const base = { tls: { secretsNamespace: { create: false } }, envoy: { enabled: false } };
  const fresh = () => ciliumOn({ kubeconfig: local.kubeconfig });

  beforeAll(async () => {
    await local.api.create({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "cilium-secrets" },
    });
  });

  describe("that cannot be installed", () => {
    it.for([
      [{ setValues: ["operator.replicas=many"] }, "INVALID_VALUES", "operator.replicas"],
      [{ setValues: ["hubble.ui.enabled=true"] }, "RENDER_FAILED", "Hubble UI requires"],
      [{ setValue: ["a=b"], restart: true }, "INVALID_OPTION", "Did you mean setValues?"],
      [{ values: { encrypton: { enabled: true } } }, "INVALID_OPTION", "mean encryption?"],
      [{ version: "1.18.0" }, "INVALID_OPTION", "cilium 1.19.6, but the option version is 1.18.0"],
      [{ chart: `${charts}/raw-v0.3.2.tgz` }, "INVALID_CHART", "The chart is raw"],
    ] as const)("with %j writes nothing", async ([options, code, text]) => {
      const proxy = await local.proxy();
      const { cilium } = ciliumOn({ kubeconfig: proxy.kubeconfig });
      const error = await failureOf(cilium.install({ chart, flavor: "EKS", ...options }));
      expect([error.code, error.message]).toEqual([code, expect.stringContaining(text)]);
      expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
    });

    it("names a version that the mirror lacks", async () => {
      const index = {
        entries: { cilium: [{ name: "cilium", version: "1.19.6", urls: ["c.tgz"] }] },
      };
      const server = createServer((_, response) =>
        response.end(JSON.stringify({ apiVersion: "v1", ...index })),
      );
      await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
      onTestFinished(() => void server.close());
      const repository = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
      const mirror = { repository, name: "cilium", cacheDir: tempFolder() };
      const error = await failureOf(site.cilium.install({ chart: mirror, version: "1.19.99" }));
      expect([error.code, error.message]).toEqual([
        "CHART_NOT_FOUND",
        expect.stringContaining("1.19.99"),
      ]);
    });

    it("keeps a secret that the schema refuses out of the error", async () => {
      const setValues = ["tls.ca.key=8675309123"];
      const error = await failureOf(site.cilium.plan({ chart, setValues }));
      expect(error.message).toContain("tls.ca.key");
      expect(`${error.stack} ${String(error.cause)}`).not.toContain("8675309123");
    });

    it("is not guessed at when a fact may not be read, unless the fact is stated", async () => {
      const proxy = await local.proxy();
      proxy.setRule(({ path }) =>
        path.endsWith("/daemonsets") ? statusReply(403, "Forbidden", "forbidden") : undefined,
      );
      const { cilium } = ciliumOn({ kubeconfig: proxy.kubeconfig });
      const error = await failureOf(cilium.values());
      expect([error.code, error.message]).toEqual([
        "DETECTION_FAILED",
        expect.stringContaining("facts.kubeProxy"),
      ]);
      expect(await cilium.values({ facts: { kubeProxy: true } })).toHaveProperty("operator");
    });

    it("cannot be upgraded, and is removed without complaint", async () => {
      expect((await failureOf(site.cilium.upgrade())).code).toBe("RELEASE_NOT_FOUND");
      expect((await site.cilium.uninstall()).changes).toEqual([]);
      const calls = [
        site.cilium.uninstall({ dryRun: true } as object),
        site.cilium.plan({ operation: "uninstall" } as object),
      ];
      for (const error of await Promise.all(calls.map(failureOf))) {
        expect(error.message).toContain("planUninstall");
      }
    });

    it("can be planned before there is a cluster, with no cloud secret on show", async () => {
      const { cilium } = ciliumOn({ kubeconfigPath: `${tempFolder()}/absent` });
      const azure = { enabled: true, tenantID: "t", clientID: "c", clientSecret: "hunter22" };
      const plan = await cilium.plan({ chart, values: { azure }, allowUnreachable: true });
      expect(written(plan)).toContain("create Secret cilium-azure");
      expect(JSON.stringify(plan)).not.toMatch(/hunter22|aHVudGVyMjI/);
    });
  });

  describe("on EKS", () => {
    const onEks = () =>
      ciliumOn({ kubeconfig: local.kubeconfigWith({ clusterName: ARN, contextName: ARN }) });
    const facts = { server: "https://abc.gr7.us-west-2.eks.amazonaws.com" };
    const selectorOf = async () => (await local.api.get(AWS_NODE))!.spec.template.spec.nodeSelector;

    it("shows aws-node in a plan, without touching it or showing a key", async () => {
      const labels = { "k8s-app": "aws-node" };
      const spec = { containers: [{ name: "cni", image: "cni" }] };
      await local.api.create({
        ...{
          apiVersion: "apps/v1",
          kind: "DaemonSet",
          metadata: { name: "aws-node", namespace: "kube-system" },
        },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      });
      const plan = await onEks().cilium.plan({ chart, facts, values: base });
      expect(written(plan)[0]).toBe("update DaemonSet aws-node");
      expect(JSON.stringify(plan) + formatPlan(plan)).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTi/);
      await failureOf(onEks().cilium.install({ chart, facts, setValues: ["cluster.name=_"] }));
      expect(await selectorOf()).toBeUndefined();
    });

    it("leaves aws-node alone if it cannot take the release's lock", async () => {
      const proxy = await local.proxy();
      proxy.setRule(({ isWrite }) => (isWrite ? statusReply(403, "Forbidden", "no") : undefined));
      const { cilium } = ciliumOn({ kubeconfig: proxy.kubeconfig });
      await failureOf(cilium.install({ chart, flavor: "EKS", values: base }));
      const writes = proxy.requests.filter(({ isWrite }) => isWrite);
      expect(writes.map(({ path }) => path)).toEqual([expect.stringContaining("/secrets")]);
    });

    it("brings aws-node back if not one of its own objects can be written", async () => {
      const proxy = await local.proxy();
      proxy.setRule(({ isWrite, path, body }) => {
        const isAllowed =
          !isWrite || /aws-node$|sh\.helm\.release/.test(path) || body.includes("sh.helm.release");
        return isAllowed ? undefined : statusReply(403, "Forbidden", "no");
      });
      const { cilium } = ciliumOn({ kubeconfig: proxy.kubeconfig });
      const error = await failureOf(cilium.install({ chart, flavor: "EKS", values: base }));
      expect(written(error)).toEqual(["update DaemonSet aws-node"]);
      expect(await selectorOf()).toBeUndefined();
      await site.cilium.uninstall();
    });

    it("parks aws-node, and keeps the flavor and name through another kubeconfig", async () => {
      const options = { chart, facts, values: base, ...quick };
      await onEks().cilium.install({ ...options, plan: await onEks().cilium.plan(options) });
      expect(await selectorOf()).toEqual({ "io.cilium/aws-node-enabled": "true" });
      const values = await site.values();
      expect(values).toMatchObject({
        cluster: { name: "shop-production" },
        eni: { enabled: true },
      });

      expect(await site.cilium.explain({ values: base })).toMatchObject({ flavor: "EKS", values });
      const again = await site.cilium.install({ values: base, ...quick });
      expect([again.operation, written(again), await site.revisions()]).toEqual(["none", [], 1]);
    });

    it("leaves aws-node parked when another release is named", async () => {
      await new Cilium(site.cluster, { release: "other" }).uninstall();
      expect(await selectorOf()).toBeDefined();
    });

    it("restores aws-node while an uninstall is stuck", async () => {
      const held = inSystem("v1", "ServiceAccount", "cilium");
      await local.api.patch(held, { metadata: { finalizers: ["example.com/hold"] } });
      const stop = new AbortController();
      const failure = failureOf(site.cilium.uninstall({ signal: stop.signal }));
      await vi.waitUntil(async () => !(await selectorOf()), { timeout: 60_000 });
      stop.abort();
      expect(written(await failure)).toContain("update DaemonSet aws-node");
      await local.api.patch(held, { metadata: { finalizers: null } });
      const nodeSelector = { "io.cilium/aws-node-enabled": "true" };
      await local.api.patch(AWS_NODE, { spec: { template: { spec: { nodeSelector } } } });
    });

    it("restores aws-node and cleans the nodes on uninstall", async () => {
      const [node] = await local.api.list("/api/v1/nodes");
      const path = `/api/v1/nodes/${node!.metadata.name}`;
      const mine = { mine: "c", "cilium.io/bgp-virtual-router.64512": "router-id=192.0.2.1" };
      const annotations = { "io.cilium.network.ipv4-pod-cidr": "a", "cilium.io/b": "", ...mine };
      await local.api.patch(path, { metadata: { annotations } });
      const proxy = await local.proxy();
      const plan = await ciliumOn({ kubeconfig: proxy.kubeconfig }).cilium.planUninstall();
      expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
      const result = await site.cilium.uninstall();
      expect(written(result)).toContain("update DaemonSet aws-node");
      expect(written(plan)).toEqual(written(result));
      expect(await selectorOf()).toBeUndefined();
      expect((await local.api.get(path))!.metadata.annotations).toEqual(mine);
      expect(await site.revisions()).toBe(0);
    });
  });

  describe("that three runs change at once", () => {
    /** No write is let through until each run has made one, and so has read the same history. */
    async function race<T>(call: (cilium: Cilium, index: number) => Promise<T>) {
      const proxies = await Promise.all([local.proxy(), local.proxy(), local.proxy()]);
      const haveWritten = () => proxies.every(({ requests }) => requests.some((r) => r.isWrite));
      return Promise.all(
        proxies.map((proxy, index) => {
          proxy.setRule(async ({ isWrite }) => {
            if (isWrite) await vi.waitUntil(haveWritten, { timeout: 120_000 });
            return undefined;
          });
          return call(ciliumOn({ kubeconfig: proxy.kubeconfig }).cilium, index);
        }),
      );
    }

    it.for([
      ["install", 1, base],
      ["upgrade", 2, { ...base, debug: { enabled: true } }],
    ] as const)("gets one revision from an equal %s", async ([operation, revision, values]) => {
      const results = await race((cilium) => cilium.install({ chart, values, ...quick }));
      expect(results.map((r) => `${r.operation} ${r.revision} ${r.hasChanges}`).sort()).toEqual(
        [
          `${operation} ${revision} true`,
          `none ${revision} false`,
          `none ${revision} false`,
        ].sort(),
      );
      expect(await site.revisions()).toBe(revision);
    });

    it("keeps the edit of each", async () => {
      await race((cilium, index) => cilium.config.set(`key-${index}`, "on", quick));
      expect((await site.values()).extraConfig).toEqual({
        "key-0": "on",
        "key-1": "on",
        "key-2": "on",
      });
      await site.cilium.uninstall();
    });
  });

  describe("that helm made", () => {
    const stored = {
      ...base,
      cluster: { name: "east" },
      k8sServiceHost: "lb.example",
      k8sServicePort: 443,
    };

    it("is upgraded with its values, version and certificates", async () => {
      const values = JSON.stringify({ ...stored, debug: { verbose: "flow" } });
      await local.helm(["install", "cilium", chart, "-n", "kube-system", "-f", "-"], {
        input: values,
      });
      const serials = await serialsIn(local);
      const result = await site.cilium.upgrade({ setValues: ["operator.replicas=1"], ...quick });
      expect([result.version, written(result)]).toEqual([
        "1.19.6",
        ["update Deployment cilium-operator"],
      ]);
      expect(await site.values()).toEqual({ ...JSON.parse(values), operator: { replicas: 1 } });
      expect(await serialsIn(local)).toEqual(serials);
    });

    it("is taken over with its datapath, name and address", async () => {
      const { cilium } = fresh();
      const { warnings } = await cilium.install({ values: { team: "net" }, ...quick });
      const kept = { ...stored, debug: { verbose: "flow" }, operator: { replicas: 1 } };
      expect(await site.values()).toEqual({ ...kept, team: "net" });
      expect(warnings).toEqual([expect.stringContaining('no value "team", so it has no effect')]);
    });
  });

  describe("that is running", () => {
    const install = (values: object, options = {}) =>
      site.cilium.install({ values: { ...base, ...values }, ...quick, ...options });
    const debug = { debug: { enabled: true } };
    const rolled = [
      "update ConfigMap cilium-config",
      "update DaemonSet cilium",
      "update Deployment cilium-operator",
    ];

    it("refuses another datapath or version, in a plan too", async () => {
      const revisions = await site.revisions();
      const calls = [
        install({ ipam: { mode: "kubernetes" } }),
        install({ tunnelProtocol: "geneve" }),
        site.cilium.plan({ datapathMode: "aks-byocni" }),
        site.cilium.upgrade({ chart: chartOf(charts, "1.18.12") }),
      ];
      for (const error of await Promise.all(calls.map(failureOf)))
        expect(error.code).toBe("UNSAFE_CHANGE");
      expect(await site.revisions()).toBe(revisions);
    });

    it("rolls the agents and the operator once for a change of configuration", async () => {
      const before = await site.generations();
      const plan = await site.cilium.plan({ values: { ...base, ...debug } });
      expect(written(plan)).toEqual(rolled);
      expect((await failureOf(install({}, { plan }))).code).toBe("PLAN_STALE");
      const result = await install(debug, { plan });
      expect([written(result), result.restartNeeded]).toEqual([rolled, false]);
      expect((await install(debug, { plan })).operation).toBe("none");
      expect(await site.generations()).toEqual(before.map((generation) => generation + 1));
    });

    it("restarts them when it mends an edited configuration", async () => {
      await local.api.patch(CONFIG, { data: { debug: "false" } });
      expect(written(await install(debug)).sort()).toEqual(rolled);
    });

    it("drops a value that is removed, and says so if it may not restart", async () => {
      const { template } = (await local.api.get(AGENT))!.spec;
      const result = await install({}, { restart: false });
      expect([written(result), result.restartNeeded]).toEqual([rolled, true]);
      expect((await local.api.get(CONFIG))!.data.debug).toBe("false");
      expect((await local.api.get(AGENT))!.spec.template).toEqual(template);
    });

    it("makes up for that restart with the next install, once", async () => {
      const { template } = (await local.api.get(AGENT))!.spec;
      expect(written(await install({}))).toEqual(rolled.slice(1));
      expect((await local.api.get(AGENT))!.spec.template).not.toEqual(template);
      expect((await install({})).operation).toBe("none");
    });

    it("does not finish unasked a change of datapath that failed", async () => {
      const proxy = await local.proxy();
      proxy.setRule(({ isWrite, path }) =>
        isWrite && path.endsWith("/cilium-config")
          ? statusReply(403, "Forbidden", "no")
          : undefined,
      );
      const { cilium } = ciliumOn({ kubeconfig: proxy.kubeconfig });
      const allowed = { allowDatapathChange: true, ...quick };
      const values = { ...base, ipam: { mode: "kubernetes" } };
      expect((await failureOf(cilium.install({ values, ...allowed }))).code).toBe("FORBIDDEN");
      expect((await failureOf(site.cilium.upgrade(quick))).code).toBe("UNSAFE_CHANGE");
      await install({}, allowed);
    });

    it("says so if the agents do not replace themselves", async () => {
      const manual = { updateStrategy: { type: "OnDelete", rollingUpdate: null } };
      expect((await install({ ...manual, ...debug })).restartNeeded).toBe(true);
      expect((await local.api.get(AGENT))!.spec.updateStrategy.type).toBe("OnDelete");
    });

    it("renews the certificate that carries a changed name, and no other", async () => {
      await install({ hubble: { relay: { enabled: true } } });
      const { "hubble-server-certs": _, ...others } = await serialsIn(local);
      await site.cilium.upgrade({ setValues: ["cluster.name=west"], ...quick });
      expect((await certificatesIn(local))["hubble-server-certs"]!.subject).toContain("*.west.");
      expect(await serialsIn(local)).toMatchObject(others);
    });

    it.for([
      ["the certificates", 300, ["hubble-relay-client-certs", "hubble-server-certs"]],
      [
        "the authority too",
        1000,
        ["cilium-ca", "hubble-relay-client-certs", "hubble-server-certs"],
      ],
    ] as const)("renews %s after %d days", async ([, days, names]) => {
      const before = await serialsIn(local);
      const now = Date.now.bind(Date);
      const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + days * DAY_MS);
      onTestFinished(() => clock.mockRestore());
      const { cilium, events } = fresh();
      await cilium.upgrade(quick);
      const after = await certificatesIn(local);
      expect(
        Object.keys(after).filter((name) => after[name]!.serialNumber !== before[name]),
      ).toEqual(names);
      for (const each of Object.values(after)) {
        expect(each.verify(after["cilium-ca"]!.publicKey)).toBe(true);
        expect(each.publicKey.asymmetricKeyType).toBe("rsa");
      }
      expect(JSON.stringify(events)).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTi/);
    });

    it("is still a release that helm can upgrade", async () => {
      const serials = await serialsIn(local);
      await site.helm("upgrade", "cilium", chart, "--reuse-values");
      expect(await serialsIn(local)).toEqual(serials);
      expect((await site.cilium.explain()).reasons.flavor).toBe("the release has it");
    });

    it("drops a value that helm has copied into the stored chart", async () => {
      const result = await install({ debug: { enabled: false } }, { maxHistory: 1 });
      expect(written(result)).toContain("delete Deployment hubble-relay");
    });

    it("refuses if too little history is left to tell such a copy from a default", async () => {
      const dropping = { operation: "upgrade", values: { debug: { enabled: null } } } as const;
      expect(await failureOf(site.cilium.plan(dropping))).toMatchObject({
        code: "UNSAFE_CHANGE",
        message: expect.stringMatching(/version or chart.*\n {2}- debug.enabled$/),
      });
    });

    it("is still a release that helm can remove", async () => {
      await site.helm("uninstall", "cilium");
      expect(await local.api.get(AGENT)).toBeUndefined();
    });
  });

  describe("in a namespace that is being deleted", () => {
    it("is not taken for installed, and is made anew on request", async () => {
      const { cluster } = site;
      const cilium = new Cilium(cluster, { namespace: "dying" });
      const values = { ...base, hubble: { enabled: false } };
      const options = { chart, values, ...quick };
      const path = "/api/v1/namespaces/dying";
      await cilium.install({ ...options, createNamespace: true });
      await local.api.request("DELETE", path);
      expect((await failureOf(cilium.install(options))).message).toContain("createNamespace: true");
      expect((await failureOf(cilium.upgrade(quick))).code).toBe("RELEASE_NOT_FOUND");
      expect((await cilium.status()).release).toMatchObject({ status: "deployed" });

      const isWaiting = new Promise((resolve) => cluster.on("waiting", resolve));
      const again = cilium.install({ ...options, createNamespace: true });
      await Promise.race([again, isWaiting]);
      // This is the namespace controller's work.
      await local.api.request("DELETE", `${path}/secrets`);
      const body = { apiVersion: "v1", kind: "Namespace", metadata: { name: "dying" }, spec: {} };
      await local.api.request("PUT", `${path}/finalize`, { body });
      expect(await again).toMatchObject({ operation: "install", revision: 1 });
    });
  });
});
