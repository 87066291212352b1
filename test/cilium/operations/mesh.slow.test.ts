import { beforeAll, expect, it, vi } from "vitest";
import { Cilium } from "../../../src/cilium/index.js";
import { connect } from "../../../src/cluster.js";
import { type ProxiedRequest, statusReply } from "../../../tools/local-cluster/faults.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { chartOf, failureOf, inSystem, useCilium, written } from "./support.js";

// One call renders the chart twice for each of up to three clusters.
vi.setConfig({ testTimeout: 240_000 });

const SERVICE = inSystem("v1", "Service", "clustermesh-apiserver");

describeWithCorpus("a mesh of local clusters", ({ charts }) => {
  const east = useCilium();
  const west = useCilium();
  // Made by the real helm, with a CA of its own and a chart that takes its peers as a map.
  const north = useCilium({ controllers: false });
  type Site = typeof east;

  const chart = chartOf(charts, "1.19.6");
  const valuesOf = (name: string, id: number) => ({
    cluster: { name, id },
    envoy: { enabled: false },
  });
  const installEast = () => east.cilium.install({ chart, values: valuesOf("east", 1) });
  const installWest = async () => {
    const tls = { ca: await east.cilium.mesh.readCa() };
    return west.cilium.install({ chart, values: { ...valuesOf("west", 2), tls } });
  };
  const peersOf = async (site: Site) => (await site.values()).clustermesh.config.clusters;
  const revisions = () => Promise.all([east, west].map((site) => site.revisions()));
  const resolveHost = async (host: string) =>
    host === "lb.test" ? ["127.0.0.9", "127.0.0.8"] : [];
  const results: unknown[] = [];

  /** West, through a proxy that refuses the requests that `refuses` picks. */
  async function westRefusing(refuses: (request: ProxiedRequest) => boolean) {
    const proxy = await west.local.proxy();
    proxy.setRule((request) =>
      refuses(request) ? statusReply(403, "Forbidden", "not for you") : undefined,
    );
    return new Cilium(connect({ kubeconfig: proxy.kubeconfig }));
  }

  beforeAll(async () => {
    await installEast();
    results.push(await installWest());
  });

  it("lists every problem of every cluster, and writes nothing", async () => {
    const remotes = [west.cilium, east.cilium, north.cilium];
    const error = await failureOf(east.cilium.mesh.connect(remotes));
    expect(error.code).toBe("MESH_CHECK_FAILED");
    expect(error.message).toMatchInlineSnapshot(`
      "No cluster was changed, because the mesh's checks failed:
        - remote 3: it has no release cilium in kube-system. Install Cilium there.
        - this cluster (east): its mesh is off. Call mesh.enable on it.
        - remote 1 (west): its mesh is off. Call mesh.enable on it.
        - remote 2 (east): its mesh is off. Call mesh.enable on it.
        - this cluster (east) and remote 2 (east) have the same name. Give each its own cluster.name.
        - this cluster (east) and remote 2 (east) both have the id 1. Give each its own cluster.id."
    `);
    expect(await revisions()).toEqual([1, 1]);
  });

  it("refuses bad options", async () => {
    const { mesh } = east.cilium;
    for (const call of [
      mesh.enable(),
      mesh.connect([]),
      mesh.connect("west" as never),
      mesh.connect(west.cilium, { mode: "star" as never }),
      mesh.connect(west.cilium, { endpoints: { west: ["lb.test:2379"] } }),
    ].map(failureOf)) {
      expect((await call).code).toBe("INVALID_OPTION");
    }
  });

  it("enables the API server, and waits for a load balancer's address", async () => {
    results.push(await east.cilium.mesh.enable({ serviceType: "NodePort" }));
    expect(await east.cilium.mesh.status()).toMatchObject({
      ready: true,
      cluster: { name: "east", id: 1, maxClusters: 255 },
      endpoint: {
        serviceType: "NodePort",
        addresses: [expect.stringMatching(/^127\./)],
        port: 32379,
      },
      kvStoreMesh: true,
      peers: [],
    });

    const options = { serviceType: "LoadBalancer", kvStoreMesh: false } as const;
    results.push(await west.cilium.mesh.enable({ ...options, waitForRollout: false }));
    const error = await failureOf(east.cilium.mesh.connect(west.cilium));
    expect(error.message).toMatch(/remote 1 \(west\): .* has no address yet/);
    const waiting = west.cilium.mesh.status({ wait: true });
    await west.local.api.setStatus(SERVICE, {
      loadBalancer: { ingress: [{ hostname: "lb.test" }] },
    });
    expect(await waiting).toMatchObject({
      endpoint: { addresses: ["lb.test"] },
      kvStoreMesh: false,
    });
  });

  it("changes no cluster if one would refuse its change", async () => {
    const before = await revisions();
    const error = await failureOf(
      east.cilium.mesh.connect(await westRefusing(({ method }) => method !== "GET"), {
        resolveHost,
      }),
    );
    expect(error).toMatchObject({ code: "MESH_CHECK_FAILED", cause: { code: "FORBIDDEN" } });
    expect(await revisions()).toEqual(before);
  });

  it("says how far it came when a write fails after all", async () => {
    const flaky = await westRefusing(({ isWrite }) => isWrite);
    const error = await failureOf(east.cilium.mesh.connect(flaky, { resolveHost }));
    results.push(error.message, error.changes);
    expect(error.code).toBe("FORBIDDEN");
    expect(error.message).toContain("Clusters that have their new peers: east.");
    expect(written(error)).toContain("update Secret cilium-clustermesh");
    expect(await east.cilium.mesh.isConnected(west.cilium)).toBe(false);
    expect(await east.cilium.mesh.isConnected(west.cilium, { mode: "unicast" })).toBe(true);
  });

  it("joins two clusters, in values that the real helm reads", async () => {
    const marks = [east, west].map(({ events }) => ({ events, from: events.length }));
    const result = await east.cilium.mesh.connect(west.cilium, { resolveHost });
    results.push(result);
    expect(result.hasChanges).toBe(true);
    const sources = marks.map(({ events, from }) =>
      events.slice(from).flatMap((event) => (event.type === "change" ? [event.source] : [])),
    );
    const source = {
      call: sources[1]![0]!.call,
      type: "cilium",
      name: "cilium",
      namespace: "kube-system",
    };
    for (const each of sources.flat()) expect(each).toEqual(source);
    expect(result.clusters.map((each) => written(each).length > 0)).toEqual([false, true]);
    const { endpoint } = await east.cilium.mesh.status();
    expect(await peersOf(east)).toEqual([
      { name: "west", ips: ["127.0.0.8", "127.0.0.9"], port: 2379 },
    ]);
    expect(await peersOf(west)).toEqual([{ name: "east", ips: endpoint!.addresses, port: 32379 }]);
    expect(await west.cilium.mesh.isConnected(east.cilium)).toBe(true);
    expect((await west.cilium.status()).ready).toBe(true);
  });

  it("stays joined through a repeated install, which changes nothing", async () => {
    const before = await revisions();
    expect(written(await installEast())).toEqual([]);
    expect(written(await installWest())).toEqual([]);
    expect(await revisions()).toEqual(before);
    expect(await east.cilium.mesh.isConnected(west.cilium)).toBe(true);
  });

  it("joins a third with another CA only when allowed, and in mesh mode to both", async () => {
    const values = "cluster.name=north,cluster.id=3,clustermesh.useAPIServer=true";
    await north.helm("install", "cilium", chartOf(charts, "1.20.0"), "--set", values);
    const remotes = [west.cilium, north.cilium];
    const endpoints = { north: ["[::1]:2379"] };
    const options = { mode: "mesh", resolveHost, endpoints, waitForRollout: false } as const;
    const error = await failureOf(east.cilium.mesh.connect(remotes, options));
    expect(error.message.match(/and remote 2 \(north\) have different CAs/g)).toHaveLength(2);

    results.push(await east.cilium.mesh.connect(remotes, { ...options, allowMismatchingCa: true }));
    expect(Object.keys(await peersOf(north))).toEqual(["east", "west"]);
    expect((await peersOf(west))[1]).toEqual({ name: "north", ips: ["::1"], port: 2379 });
    const bundle = await north.cluster.get<{ data: Record<string, string> }>(
      inSystem("v1", "ConfigMap", "cilium-root-ca.crt"),
    );
    for (const site of [east, north]) {
      const { cert } = await site.cilium.mesh.readCa();
      expect(bundle!.data["ca.crt"]).toContain(atob(cert).trim());
    }
    expect(bundle!.data["ca.crt"]!.match(/BEGIN/g)).toHaveLength(2);
  });

  it("parts them, and needs only the name of one that is gone", async () => {
    await east.cilium.mesh.disconnect([west.cilium, "north"], { mode: "mesh" });
    expect([await peersOf(east), await peersOf(west)]).toEqual([[], []]);
    expect(await east.cilium.mesh.isConnected(west.cilium, { mode: "unicast" })).toBe(false);
    expect(Object.keys(await peersOf(north))).toEqual(["east", "west"]);
  });

  it("disables the mesh, and names the peers that are left behind", async () => {
    await north.cilium.mesh.disable({ waitForRollout: false });
    expect(north.warnings().join()).toContain("may still have this one as a peer: east, west");
    expect(await north.cilium.mesh.status()).toMatchObject({ enabled: false, peers: [] });
    expect(await north.cluster.get(SERVICE)).toBeUndefined();
  });

  it("has let no private key into a result, an event or a status", async () => {
    const statuses = [await west.cilium.status(), await west.cilium.mesh.status()];
    const seen = JSON.stringify([results, statuses, east.events, west.events, north.events]);
    const { key } = await east.cilium.mesh.readCa();
    expect((await west.values()).tls.ca.key).toBe(key);
    // The start of every PEM key, in base64.
    for (const trace of [key.slice(0, 40), key.slice(100, 140), "PRIVATE KEY"]) {
      expect(seen).not.toContain(trace);
    }
  });
});
