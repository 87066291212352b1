import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { describe, expect, it, vi } from "vitest";
import { gatewayPage, tooManyRequests } from "../../tools/local-cluster/faults.js";
import { startLatencyRelay } from "../../tools/local-cluster/latency-relay.js";
import { RawClient } from "../../tools/local-cluster/raw-client.js";
import { useCluster } from "../support/cluster.js";
import { tempFile } from "../support/temp.js";
import { createWebhook } from "../support/webhook.js";

const cluster = useCluster({
  nodes: [{}, { name: "big", labels: { size: "big" } }],
  contextName: "rehearsal",
});

const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 25 });
const clientOf = ({ server }) => new RawClient(server, cluster.ca.cert, cluster.token);
const containers = [{ name: "app", image: "example.com/app:1" }];
const configMap = (namespace, name = "settings") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
});

async function createPod(outcome, spec = {}) {
  const namespace = await cluster.namespace();
  const removeRule = cluster.kubelet.addRule((pod) =>
    pod.metadata.namespace === namespace ? outcome : undefined,
  );
  const pod = await cluster.api.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "pod", namespace },
    spec: { containers, ...spec },
  });
  const reaches = (status) =>
    eventually(async () => expect((await cluster.api.get(pod)).status).toMatchObject(status));
  return { pod, namespace, removeRule, reaches };
}

describe.concurrent("the control plane", () => {
  it("gives kubectl and both helms a kubeconfig with the chosen context", async () => {
    expect((await cluster.kubectl(["config", "current-context"])).stdout).toBe("rehearsal\n");
    expect((await cluster.helm(["list", "-o", "json"])).stdout).toBe("[]\n");
    expect((await cluster.helm(["version", "--short"])).stdout).toMatch(/^v?4\.2\./);
    expect((await cluster.helm3(["version", "--short"])).stdout).toMatch(/^v?3\.19\./);
    await expect(cluster.kubectl(["get", "configmap", "absent"])).rejects.toThrow("NotFound");
  });

  it("knows users by certificate and by service account token, and limits them", async () => {
    const namespace = await cluster.namespace();
    const users = {
      ada: await cluster.ca.issueClient("ada", ["builders"]),
      [`system:serviceaccount:${namespace}:robot`]: {
        token: await cluster.serviceAccountToken(namespace, "robot"),
      },
    };
    for (const [user, credentials] of Object.entries(users)) {
      const kubeconfigPath = tempFile("config", cluster.kubeconfigWith({ credentials }));
      await expect(
        cluster.kubectl(["get", "--raw", "/api/v1/secrets"], { kubeconfigPath }),
      ).rejects.toThrow(`User "${user}" cannot list`);
    }
  });

  it("calls a webhook once it has started", async () => {
    const namespace = await cluster.namespace();
    const webhook = await createWebhook(({ name }) =>
      name === "bad"
        ? { deny: "not that name" }
        : { jsonPatch: [{ op: "add", path: "/data", value: { seen: "yes" } }] },
    );
    await cluster.api.apply(
      webhook.configuration({ namespace, resources: ["configmaps"], mutating: true }),
    );
    await eventually(() =>
      expect(cluster.api.apply(configMap(namespace))).rejects.toThrow("connection refused"),
    );
    await webhook.start();
    expect((await cluster.api.apply(configMap(namespace))).data).toEqual({ seen: "yes" });
    await expect(cluster.api.apply(configMap(namespace, "bad"))).rejects.toThrow("not that name");
    await webhook.stop();
  });
});

describe.concurrent("the stand-in kubelet", () => {
  it("lets the real controllers finish a DaemonSet and a Job", async () => {
    const namespace = await cluster.namespace();
    const metadata = { name: "work", namespace };
    const labels = { app: "work" };
    const daemonSet = await cluster.api.create({
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata,
      spec: {
        selector: { matchLabels: labels },
        template: {
          metadata: { labels },
          spec: { hostNetwork: true, containers, initContainers: [{ name: "init", image: "i" }] },
        },
      },
    });
    const job = await cluster.api.create({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata,
      spec: { template: { spec: { containers, restartPolicy: "OnFailure" } } },
    });
    await eventually(async () => {
      expect((await cluster.api.get(daemonSet)).status.numberAvailable).toBe(2);
      expect((await cluster.api.get(job)).status.succeeded).toBe(1);
    });
  });

  it("runs a pod on the node with its label, and finishes deleting it", async () => {
    const { pod, reaches } = await createPod(undefined, { nodeSelector: { size: "big" } });
    await reaches({ phase: "Running" });
    expect((await cluster.api.get(pod)).spec.nodeName).toBe("big");
    await cluster.api.delete(pod);
    await eventually(async () => expect(await cluster.api.get(pod)).toBeUndefined());
  });

  it.each([
    ["pending", { state: { waiting: { reason: "ContainerCreating" } } }, []],
    ["unready", { state: { running: {} } }, ["Unhealthy"]],
    ["imagePullFailure", { state: { waiting: { reason: "ImagePullBackOff" } } }, ["Failed"]],
    ["crashLoop", { lastState: { terminated: { exitCode: 1 } } }, ["BackOff"]],
  ])("holds a pod as %s until the rule is removed", async (state, container, warnings) => {
    const { namespace, reaches, removeRule } = await createPod(state);
    await reaches({ containerStatuses: [{ ready: false, ...container }] });
    const events = await cluster.api.list(
      `/api/v1/namespaces/${namespace}/events?fieldSelector=source=kubelet`,
    );
    expect(events.map((event) => event.reason)).toEqual(warnings);
    removeRule();
    await reaches({ phase: "Running", containerStatuses: [{ ready: true }] });
  });

  it("fails a pod with the given code and message, after a delay", async () => {
    const started = performance.now();
    const terminated = { exitCode: 7, message: "no database" };
    const { reaches } = await createPod(
      { state: "failed", afterMs: 1000, ...terminated },
      { restartPolicy: "Never" },
    );
    await reaches({ phase: "Failed", containerStatuses: [{ state: { terminated } }] });
    expect(performance.now() - started).toBeGreaterThan(990);
  });
});

describe.concurrent.each([false, true])("the fault proxy (HTTP/2 offered: %s)", (http2) => {
  it("passes and logs kubectl's requests", async () => {
    const namespace = await cluster.namespace();
    const { kubeconfigPath, requests } = await cluster.proxy({ http2 });
    const path = `/api/v1/namespaces/${namespace}/configmaps`;
    const input = JSON.stringify(configMap(namespace));
    await cluster.kubectl(["create", "--raw", path, "-f", "-"], { kubeconfigPath, input });
    expect(requests.filter((request) => request.isWrite)).toMatchObject([
      { method: "POST", path, body: input, status: 201, httpVersion: http2 ? "2.0" : "1.1" },
    ]);
  });

  it("answers in the server's place", async () => {
    const proxy = await cluster.proxy({ http2, rule: () => tooManyRequests(3) });
    const api = clientOf(proxy);
    expect(await api.request("GET", "/version")).toMatchObject({
      status: 429,
      headers: { "retry-after": "3" },
    });
    proxy.setRule(() => gatewayPage());
    expect((await api.request("GET", "/version")).text).toMatch(/^<html>/);
    proxy.setRule(() => ({ after: () => undefined }));
    expect(await api.get("/version")).toEqual(await cluster.api.get("/version"));
  });

  it.each([
    ["before", "reset", false],
    ["after", { after: () => "reset" }, true],
  ])("resets %s a write lands", async (_, fault, lands) => {
    const object = configMap(await cluster.namespace());
    const proxy = await cluster.proxy({
      http2,
      rule: ({ isWrite }) => (isWrite ? fault : undefined),
    });
    await expect(clientOf(proxy).create(object)).rejects.toMatchObject({ code: "ECONNRESET" });
    expect(Boolean(await cluster.api.get(object))).toBe(lands);
  });

  it("leaves a silenced request unanswered until it is cut", async () => {
    const proxy = await cluster.proxy({ http2, rule: () => "silence" });
    const unanswered = clientOf(proxy)
      .get("/version")
      .catch((error) => error);
    await eventually(() => expect(proxy.requests).toHaveLength(1));
    proxy.setRule();
    await clientOf(proxy).get("/version");
    proxy.cutConnections();
    expect(await unanswered).toMatchObject({ code: "ECONNRESET" });
  });

  it("holds a request while a rule races it", async () => {
    const object = configMap(await cluster.namespace());
    const proxy = await cluster.proxy({
      http2,
      async rule({ isWrite }) {
        if (isWrite) await cluster.api.create(object);
      },
    });
    await expect(clientOf(proxy).create(object)).rejects.toMatchObject({ status: 409 });
  });

  it("streams a watch until it is silenced, and then cut", async () => {
    const namespace = await cluster.namespace();
    const proxy = await cluster.proxy({ http2 });
    const secret = (name) => ({ apiVersion: "v1", kind: "Secret", metadata: { name, namespace } });
    const path = `/api/v1/namespaces/${namespace}/secrets`;
    // Without a version, the server may refuse to watch a kind that has been quiet.
    const watch = clientOf(proxy).watch(`${path}?resourceVersion=0`);
    await cluster.api.create(secret("heard"));
    expect((await watch.next()).value.object.metadata.name).toBe("heard");

    proxy.silenceConnections();
    const next = watch.next().catch((error) => error);
    await cluster.api.create(secret("unheard"));
    expect(await clientOf(proxy).list(path)).toHaveLength(2);
    proxy.cutConnections();
    expect(await next).toMatchObject({ code: "ECONNRESET" });
  });
});

describe.concurrent("the proxies", () => {
  it("keep an HTTP/2 connection when one of its watches is cancelled", async () => {
    const proxy = await cluster.proxy({ http2: true });
    const session = connectHttp2(proxy.server, { ca: cluster.ca.cert });
    const get = (path) =>
      session.request({ ":path": path, authorization: `Bearer ${cluster.token}` }).resume();
    const watch = get("/api/v1/namespaces?watch=true&resourceVersion=0");
    await once(watch, "data");
    watch.destroy();
    expect((await once(get("/version"), "response"))[0][":status"]).toBe(200);
    session.destroy();
    await eventually(() => expect(proxy.openConnections).toBe(0));
  });

  it("charge a round trip each for TCP, TLS and the request", async () => {
    const relay = await startLatencyRelay(cluster, 200);
    const started = performance.now();
    expect((await clientOf(relay).request("GET", "/version")).status).toBe(200);
    expect(performance.now() - started).toBeGreaterThan(590);
    await relay.stop();
  });
});

it("keeps its data, its address and its kubelet over a restart of the API server", async () => {
  const { pod, reaches, removeRule } = await createPod("pending");
  await reaches({ containerStatuses: [{ ready: false }] });
  await cluster.stopApiServer();
  await expect(cluster.api.get(pod)).rejects.toMatchObject({ code: "ECONNREFUSED" });
  removeRule();
  await cluster.restartApiServer();
  await reaches({ phase: "Running" });
  await cluster.api.delete(pod);
  await eventually(async () => expect(await cluster.api.get(pod)).toBeUndefined());
});
