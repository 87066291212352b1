import { once } from "node:events";
import { createServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { connect } from "../../src/cluster.js";
import { createCertificateAuthority } from "../../src/testing/control-plane/certificates.js";

export const ca = await createCertificateAuthority();
export const serving = await ca.issueServer();

export const ref = { apiVersion: "v1", kind: "ConfigMap", name: "one", namespace: "shop" };
export const configMap = (name = "one", resourceVersion = "1") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "shop", uid: `uid-${name}`, resourceVersion },
});

export function reply(response, status, body, headers = {}) {
  response.writeHead(status, headers);
  response.end(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body));
}

export function refuse(response, code, message = "no", headers = {}) {
  reply(response, code, { kind: "Status", metadata: {}, code, reason: "Some", message }, headers);
}

/** Listens on loopback until the test ends, and keeps count of its connections. */
export async function listen(server, port = 0) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => undefined)));
  await once(server.listen(port, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => {
    server.close();
    cut();
  });
  const open = () => sockets.filter((socket) => !socket.destroyed).length;
  return { port: server.address().port, sockets, cut, open };
}

/** A cluster that is closed when the test ends, and the events that it has emitted. */
export function connectForTest(options) {
  const cluster = connect(options);
  const events = [];
  cluster.on((event) => events.push(event));
  onTestFinished(() => cluster.close());
  return { cluster, events };
}

const configMaps = {
  resource: "configmaps",
  responseKind: { kind: "ConfigMap" },
  scope: "Namespaced",
};
const DISCOVERY = {
  "/api": [{ versions: [{ version: "v1", resources: [configMaps] }] }],
  "/apis": [],
};

/**
 * A server for testing the transport, which knows just enough discovery to be asked for ConfigMaps.
 * `handle` gets every other request, with its number counted from 1.
 */
export async function startServer(
  handle = (_request, response) => reply(response, 200, configMap()),
  { protocol = "h2", prefix = "", port = 0, ...serverOptions } = {},
) {
  const requests = [];
  const onRequest = async (request, response) => {
    const items = DISCOVERY[request.url.slice(prefix.length)];
    if (items) return reply(response, 200, { kind: "APIGroupDiscoveryList", items });
    request.body = await text(request).catch(() => "");
    handle(request, response, requests.push(request));
  };
  const create = { h2: createSecureServer, https: createHttpsServer, http: createServer }[protocol];
  const server = create({ ...serving, ...serverOptions }, onRequest);
  const listening = await listen(server, port);
  const url = `${protocol === "http" ? "http" : "https"}://127.0.0.1:${listening.port}${prefix}`;
  return {
    ...listening,
    server,
    url,
    requests,
    connect: (options = {}, config = {}) =>
      connectForTest({
        kubeconfig: { server: url, certificateAuthorityData: ca.cert, ...config },
        ...options,
      }),
  };
}

/** Lets time pass only in the pauses between attempts, so that no stall uses up a deadline. */
export function countOnlyPauses(cluster) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  cluster.on("retry", ({ delayMs }) => setImmediate(() => vi.advanceTimersByTime(delayMs)));
}

export const failureOf = (call) =>
  call.then(
    () => Promise.reject(new Error("The call succeeded.")),
    (error) => error,
  );

/** Reads a watch in the background, as lines such as "added one". */
export function record(watch) {
  const seen = [];
  const ended = (async () => {
    for await (const { type, object } of watch) {
      seen.push(object ? `${type} ${object.metadata.name}` : type);
    }
  })().catch((error) => error);
  return { seen, ended };
}

export const PATIENTLY = { timeout: 40_000, interval: 10 };
