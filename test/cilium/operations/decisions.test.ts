import { X509Certificate } from "node:crypto";
import { describe, expect, it } from "vitest";
import {
  type Candidate,
  problemsOf,
  warningsAbout,
} from "../../../src/cilium/operations/mesh/connect.js";
import { resolveEndpoint } from "../../../src/cilium/operations/mesh/endpoint.js";
import { linksOf } from "../../../src/cilium/operations/mesh/member.js";
import { MESH_CONNECT_OPTIONS } from "../../../src/cilium/operations/mesh/options.js";
import { bundleTrusts, withTrusted } from "../../../src/cilium/operations/mesh/trust.js";
import {
  peersOf,
  withMeshEnabled,
  withoutPeers,
  withPeers,
} from "../../../src/cilium/operations/mesh/values.js";
import { maskValues } from "../../../src/cilium/operations/mask-values.js";
import { judgeComponent } from "../../../src/cilium/operations/status/component.js";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";

const newCa = async () => new X509Certificate((await createCertificateAuthority()).cert);
const [own, other] = [await newCa(), await newCa()];

describe("who gets whom as a peer", () => {
  it.each([
    ["bidirectional", ["a>bc", "b>a", "c>a"]],
    ["mesh", ["a>bc", "b>ac", "c>ab"]],
    ["unicast", ["a>bc"]],
  ] as const)("in %s mode", (mode, expected) => {
    const links = linksOf(["a", "b", "c"], mode);
    expect(links.map(({ from, to }) => `${from}>${to.join("")}`)).toEqual(expected);
  });
});

describe("the peer list", () => {
  const entry = { ips: ["192.0.2.1"], port: 2379 };
  const peers = new Map([["west", entry]]);
  const listing = (clusters: unknown) => ({ clustermesh: { config: { enabled: true, clusters } } });
  const off = { address: "off.example", port: 1, enabled: false };

  it.each([
    ["1.19.6", [{ name: "west", ...entry }]],
    ["1.20.0-rc.1", { west: entry }],
    ["1.20.0", { west: entry }],
  ])("starts in the shape of chart %s", (version, expected) => {
    expect(withPeers({}, version, peers)).toEqual(listing(expected));
  });

  it("keeps its shape, its order and other entries, and replaces an entry whole", () => {
    const stale = { address: "old.example", tls: { key: "k" } };
    const list = listing([
      { name: "west", ...stale },
      { name: "off", ...off },
    ]);
    expect(withPeers(list, "1.20.0", peers)).toEqual(
      listing([
        { name: "west", ...entry },
        { name: "off", ...off },
      ]),
    );
    const map = listing({ west: stale, off });
    expect(withPeers(map, "1.19.6", peers)).toEqual(listing({ west: entry, off }));
    expect(withoutPeers(list, ["west"])).toEqual(listing([{ name: "off", ...off }]));
    expect(withoutPeers(map, ["west"])).toEqual(listing({ off }));
    expect(peersOf(map)).toEqual([
      { name: "off", addresses: ["off.example"], port: 1, enabled: false },
      { name: "west", addresses: ["old.example"], enabled: true },
    ]);
  });

  it("is not made by removing from it", () => {
    expect(withoutPeers({}, ["west"])).toEqual({});
  });
});

describe("enabling the mesh", () => {
  it.each([
    ["GKE", "networking.gke.io/load-balancer-type"],
    ["AKS", "service.beta.kubernetes.io/azure-load-balancer-internal"],
    ["EKS", "service.beta.kubernetes.io/aws-load-balancer-scheme"],
    ["EKS", "service.beta.kubernetes.io/aws-load-balancer-internal"],
  ] as const)("asks for an internal load balancer on %s, with %s", (flavor, annotation) => {
    const service = { type: "LoadBalancer", annotations: { [annotation]: expect.any(String) } };
    for (const options of [{}, { serviceType: "LoadBalancer" }] as const) {
      expect(withMeshEnabled({}, flavor, options)).toMatchObject({
        clustermesh: {
          useAPIServer: true,
          apiserver: { service, tls: { auto: { method: "cronJob" } } },
        },
      });
    }
  });

  it("keeps a public load balancer only if the call says so", () => {
    const config = withMeshEnabled({}, "GKE", { publicAddress: true });
    expect(() => withMeshEnabled(config, "GKE", {})).toThrow("Pass publicAddress: true");
    expect(withMeshEnabled(config, "GKE", { publicAddress: true })).toEqual(config);
  });

  it("keeps the Service type and the source of certificates that were chosen before", () => {
    const apiserver = { service: { type: "NodePort" }, tls: { auto: { method: "certmanager" } } };
    expect(withMeshEnabled({ clustermesh: { apiserver } }, "GKE", {})).toEqual({
      clustermesh: { useAPIServer: true, config: { enabled: true }, apiserver },
    });
  });
});

describe("endpoints", () => {
  const { signal } = new AbortController();
  const named = (host: string) => ({ serviceType: "LoadBalancer", addresses: [host], port: 2379 });

  it.each([
    [[]],
    [["192.0.2.1"]],
    [["::1:80"]],
    [["192.0.2.1:0"]],
    [["192.0.2.1:1", "192.0.2.2:2"]],
  ])("refuses %j", (west) =>
    expect(() => MESH_CONNECT_OPTIONS.endpoints({ west }, "endpoints")).toThrow(
      /endpoints\.west must be/,
    ),
  );

  it("are resolved by the system by default", async () => {
    expect(await resolveEndpoint(named("localhost"), {}, signal)).toMatchObject({
      ips: expect.arrayContaining(["127.0.0.1"]),
    });
  });

  it("are a problem if a name does not resolve", async () => {
    const resolveHost = () => Promise.reject(new Error("ENOTFOUND"));
    expect(await resolveEndpoint(named("lb.test"), { resolveHost }, signal)).toEqual({
      problem: "the load balancer's name lb.test does not resolve (ENOTFOUND)",
    });
  });
});

describe("the checks", () => {
  const config = { clustermesh: { useAPIServer: true } };
  const candidate = (name: string, id: number, more?: object) =>
    ({
      ...{ name, id, label: name, maxClusters: 255, ca: own, hasClientCertificate: true },
      ...{ settings: {}, installed: { config, status: "deployed" }, ...more },
    }) as unknown as Candidate;

  it.each([
    ["no name", candidate("default", 2), /Set cluster\.name/],
    ["no id", candidate("b", 0), /from 1 to 255/],
    ["an id past the limit", candidate("b", 256), /from 1 to 255/],
    ["another remote's id", candidate("b", 3), /b and c both have the id 3/],
    ["no CA", candidate("b", 2, { ca: undefined }), /no readable CA/],
    [
      "an upgrade under way",
      candidate("b", 2, { installed: { config, status: "pending-upgrade" } }),
      /pending-upgrade/,
    ],
  ])("refuse a remote with %s", (_, remote, problem) => {
    const problems = problemsOf([candidate("a", 1), remote, candidate("c", 3)]);
    expect(problems).toEqual([expect.stringMatching(problem)]);
  });

  it("accept the ids at both ends of the range", () => {
    expect(problemsOf([candidate("a", 1), candidate("b", 255)])).toEqual([]);
  });

  it("refuse limits that differ", () => {
    const problems = problemsOf([candidate("a", 1), candidate("b", 300, { maxClusters: 511 })]);
    expect(problems).toEqual([expect.stringContaining("allow 255 and 511 clusters")]);
  });

  it("doubt a shared pod range and different routing", () => {
    const pool = { ipam: "cluster-pool", "cluster-pool-ipv4-cidr": "10.0.0.0/8" };
    const native = { settings: { ...pool, "routing-mode": "native" } };
    expect(warningsAbout([candidate("a", 1), candidate("b", 2)])).toEqual([]);
    expect(
      warningsAbout([candidate("a", 1, { settings: pool }), candidate("b", 2, native)]),
    ).toEqual([expect.stringContaining("vxlan and native"), expect.stringContaining("10.0.0.0/8")]);
  });
});

it("adds a CA to the bundle once, and keeps what was there", () => {
  const content = `# ours\r\n${own.toString().replaceAll("\n", "\r\n")}`;
  const first = withTrusted({ tls: { caBundle: { content } } }, [own, other], new Date(0));
  expect(first).toMatchObject({
    tls: { caBundle: { enabled: true, content: `${content.trim()}\n${other.toString().trim()}` } },
  });
  expect(bundleTrusts(first, other)).toBe(true);
  expect(withTrusted(first, [own, other], new Date(1))).toBe(first);
});

it("masks secrets in values, and only secrets", () => {
  const pem = "-----BEGIN EC PRIVATE KEY-----\nabc";
  const values = (secret: (text: string) => string) => ({
    tls: { ca: { cert: "c", key: secret("k") }, caBundle: { key: "ca.crt" } },
    azure: { clientID: "id", clientSecret: secret("s") },
    clustermesh: { config: { clusters: [{ name: "west", tls: { key: secret("k") } }] } },
    hubble: { tls: { server: { existingSecret: "mine", key: "" } } },
    tolerations: [{ key: "dedicated", value: "network" }],
    extraEnv: [{ name: "AWS_SECRET_ACCESS_KEY", value: secret("s") }],
    extraConfig: { plain: secret(pem), encoded: secret(btoa(pem)) },
    automountServiceAccountToken: false,
  });
  expect(maskValues(values((text) => text))).toEqual(values(() => "***"));
  expect(maskValues({ big: 2n ** 60n })).toEqual({ big: "1152921504606846976" });
});

describe("a component", () => {
  const ref = { apiVersion: "apps/v1", kind: "DaemonSet", name: "cilium" };
  const counts = { desiredNumberScheduled: 1, numberAvailable: 1, updatedNumberScheduled: 1 };
  const workload = (status?: object, spec?: object) => ({
    ...{ ...ref, metadata: { name: "cilium", generation: 2 }, spec },
    status: { observedGeneration: 2, ...counts, ...status },
  });
  const pod = (status: object) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "p" },
    status,
  });
  const onDelete = { updateStrategy: { type: "OnDelete" } };

  it.each([
    ["error", "an unobserved generation", workload({ observedGeneration: 1 }), []],
    ["error", "old pods", workload({ updatedNumberScheduled: 0 }), []],
    [
      "warning",
      "old pods that wait to be deleted",
      workload({ updatedNumberScheduled: 0 }, onDelete),
      [],
    ],
    ["warning", "a pending pod", workload(), [pod({ phase: "Pending" })]],
    ["error", "a failed pod", workload(), [pod({ phase: "Failed" })]],
    ["ok", "an evicted pod", workload(), [pod({ phase: "Failed", reason: "Evicted" })]],
  ])("is in state %s with %s", (state, _, object, pods) => {
    expect(judgeComponent(ref, object, pods).state).toBe(state);
  });
});
