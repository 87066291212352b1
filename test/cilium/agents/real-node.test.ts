import { Applier, type Cluster, connect } from "kubewright";
import { Cilium, formatStatus } from "kubewright/cilium";
import { Helm } from "kubewright/helm";
import { afterAll, beforeEach, expect, it } from "vitest";
import { userWith } from "../../pods/support.js";
import { NODE_NAME, useRealNode } from "../../support/real-node.js";
import { failureOf } from "../operations/support.js";
import { failing, HEALTHY, printing, STAND_IN, STAND_IN_FILES, standInChart } from "./stand-in.js";

const node = useRealNode();
const chart = standInChart();
const STATUS = "status -o json";
const ENDPOINTS = "endpoint list -o json";

let cluster: Cluster;
let cilium: Cilium;
let namespace: string;
let installing: Promise<void> | undefined;

async function install() {
  cluster = connect({ kubeconfig: node.kubeconfig });
  [namespace] = await Promise.all([node.namespace(), node.addImage(STAND_IN, STAND_IN_FILES)]);
  const clusters = [{ name: "east" }, { name: "west" }, { name: "off", enabled: false }];
  const clustermesh = { useAPIServer: true, config: { enabled: true, clusters } };
  const values = { operator: { enabled: false }, clustermesh };
  await new Helm(cluster).install({ name: "cilium", namespace, chart, values });
  cilium = new Cilium(cluster, { namespace });
  await answer(ENDPOINTS, printing([{ status: { state: "ready" } }]));
}

// Not beforeAll, which would also run where the tests are skipped.
beforeEach(() => (installing ??= install()), 120_000);
afterAll(() => cluster?.close());

async function answer(args: string, script: string, kind = "DaemonSet", name = "cilium") {
  const write = ["sh", "-c", 'printf %s "$1" > "/tmp/$0"', args, script];
  await cluster.exec({ apiVersion: "apps/v1", kind, name, namespace }, write);
}

it("is healthy only on the agent's word", async () => {
  await answer(STATUS, printing(HEALTHY));
  expect(await cilium.status({ wait: true })).toMatchObject({ healthy: true, unchecked: [] });

  const controllers = [failing("sync-policymap", `map is full\u001b[2J${"x".repeat(9000)}`)];
  const hubble = { state: "warning", msg: "no certificate" };
  const kvstore = { state: "Failure", msg: "no quorum" };
  await answer(STATUS, printing({ ...HEALTHY, controllers, hubble, kvstore }));
  await answer(ENDPOINTS, printing([{ status: { state: "regenerating" } }]));
  const status = await cilium.status();
  expect(status).toMatchObject({ ready: false, healthy: false, unchecked: [] });
  expect(status.components.agent).toMatchObject({
    state: "error",
    pods: { ready: 1 },
    errors: [
      expect.stringMatching(/^Pod cilium-\w+: Kvstore: no quorum$/),
      expect.stringMatching(/sync-policymap is failing: map is full\\u001b\[2Jx{1,400}…$/),
    ],
    warnings: [expect.stringMatching(/no certificate$/), expect.stringMatching(/1 endpoint not/)],
  });
  expect(await cilium.status({ askAgents: false })).toMatchObject({
    ready: true,
    healthy: false,
    unchecked: [{ cause: "skipped" }],
  });
  await answer(ENDPOINTS, printing(null));
});

it("waits until the agent has recovered", async () => {
  const broken = printing({ ...HEALTHY, controllers: [failing("a", "b")] });
  await answer(STATUS, `if mkdir /tmp/asked 2>&-; then ${broken}\nelse ${printing(HEALTHY)}\nfi`);
  expect(await cilium.status({ wait: true })).toMatchObject({ healthy: true });
});

it.for([
  [`printf '{"cilium":{"sta'`, "was cut short"],
  ["true", "printed no JSON"],
  ["echo '[]'", "unknown form"],
  ["echo '{}'; echo 'old socket' >&2", "complained: old socket"],
  ["echo 'Is the agent running?' >&2; exit 1", "exited with code 1: Is the agent running?"],
  ["printf '{'; sleep 20", "gave no answer in 10 seconds"],
])("counts `%s` as an error", async ([script, text]) => {
  await answer(STATUS, script!);
  const { ready, components } = await cilium.status();
  expect([ready, components.agent.errors]).toEqual([false, [expect.stringContaining(text!)]]);
});

it("says what went unchecked without the right to exec", async () => {
  const rights = userWith("reader", [
    ["pods daemonsets deployments configmaps secrets", "get list"],
  ]);
  await new Applier(cluster).apply(rights, { namespace });
  const reader = connect({ kubeconfig: node.kubeconfig, impersonate: { user: "reader" } });
  const limited = new Cilium(reader, { namespace });
  const unchecked = { cause: "forbidden", pods: [expect.stringMatching(/^cilium-/)] };

  const status = await limited.status({ wait: true });
  expect(status).toMatchObject({ ready: true, healthy: false, unchecked: [unchecked] });
  expect(formatStatus(status)).toContain(
    "Unchecked\n  the agents' health, in 1 pod: these credentials may not use pods/exec",
  );
  expect(await limited.mesh.status({ wait: true })).toMatchObject({
    healthy: false,
    unchecked: [unchecked, { cause: "forbidden" }],
  });
  expect(await limited.encryptionStatus()).toMatchObject({
    encrypted: false,
    unchecked: [unchecked],
  });
  await reader.close();
});

it("asks the agents and KVStoreMesh about each peer", async () => {
  const errorsWith = async (ofAgent: object[], ofCache: object[] | null) => {
    await answer(STATUS, printing({ ...HEALTHY, "cluster-mesh": { clusters: ofAgent } }));
    const args = "kvstoremesh-dbg status -o json";
    await answer(args, printing(ofCache), "Deployment", "clustermesh-apiserver");
    return (await cilium.mesh.status()).errors.map((text) => text.replace(/^Pod \S+ /, ""));
  };
  const name = "west";
  expect(await errorsWith([{ name, status: "etcd: refused" }], null)).toEqual([
    "peer west is not connected: etcd: refused",
    "peer west is not known to it yet",
  ]);
  const synced = { nodes: true, services: true };
  const linked = { name, connected: true };
  expect(
    await errorsWith([{ ...linked, synced }], [{ ...linked, config: { required: true } }]),
  ).toEqual([
    "peer west has not synced its endpoints, identities",
    "peer west has not given its cluster configuration",
  ]);
  expect(await errorsWith([{ name, ready: true }], [{ name, ready: true }])).toEqual([]);
  expect(await cilium.mesh.status({ wait: true })).toMatchObject({
    healthy: true,
    connections: [{ name, ready: 2, answered: 2 }],
  });
});

it("reports encryption, and a node that lacks it", async () => {
  const ipsec = { "keys-in-use": 4, "error-count": 2, "xfrm-errors": { XfrmInNoStates: 2 } };
  await answer("encrypt status -o json", printing({ mode: "IPsec", ipsec }));
  expect(await cilium.encryptionStatus()).toMatchObject({
    encrypted: true,
    modes: { IPsec: 1 },
    nodes: [{ node: NODE_NAME, ipsec: { keysInUse: 4, xfrmErrors: { XfrmInNoStates: 2 } } }],
    warnings: [expect.stringContaining("rotation"), expect.stringContaining("2 IPsec errors")],
  });
  const wireguard = { interfaces: [{ name: "cilium_wg0", "peer-count": 3 }] };
  await answer("encrypt status -o json", printing({ mode: "Wireguard", wireguard }));
  expect((await cilium.encryptionStatus()).nodes).toMatchObject([{ wireguard: { peers: 3 } }]);
  await answer("encrypt status -o json", printing({ mode: "Disabled" }));
  expect(await cilium.encryptionStatus()).toMatchObject({
    encrypted: false,
    errors: [expect.stringContaining("is Disabled, but cilium-config has enable-ipsec: true")],
  });
});

it("forwards to the relay's first port", async () => {
  const forward = await cilium.hubble.portForward();
  expect(await (await fetch(`http://127.0.0.1:${forward.port}/`)).text()).toBe("flows\n");
  await forward.close();
  const { code, message } = await failureOf(cilium.hubble.portForward({ ui: true }));
  expect([code, message]).toEqual(["NOT_FOUND", expect.stringContaining("enable({ ui: true })")]);
});

it("shows the log of a pre-flight validator that fails, and removes the check", async () => {
  const error = await failureOf(cilium.preflight({ chart }));
  expect(error.code).toBe("WAIT_FAILED");
  expect(error.message).toContain("bad policy shop/web");
  expect(error.diagnosis!.pods[0]!.log!.lines).toEqual(["bad policy shop/web"]);
  const { stdout } = await node.kubectl([
    "get",
    "-n",
    namespace,
    "ds,deploy,cm,secret",
    "-o",
    "name",
  ]);
  expect(stdout).not.toContain("flight");
});
