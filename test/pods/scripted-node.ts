import { once } from "node:events";
import { createServer } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { connect } from "../../src/index.js";
import { reply } from "../client/loopback.js";

export const POD = { apiVersion: "v1", kind: "Pod", name: "web", namespace: "shop" };

const pods = { resource: "pods", responseKind: { kind: "Pod" }, scope: "Namespaced" };
const discovery = (items: object[]) => ({ kind: "APIGroupDiscoveryList", items });
const ANSWERS = {
  "/api": discovery([{ versions: [{ version: "v1", resources: [pods] }] }]),
  "/apis": discovery([]),
  "/api/v1/namespaces/shop/pods/web": {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web", namespace: "shop" },
    spec: { nodeName: "node", containers: [{ name: "main" }] },
    status: { phase: "Running" },
  },
};

/** The first byte of a WebSocket frame that is the last of its message. */
export const [TEXT, BINARY, CLOSE, PING] = [0x81, 0x82, 0x88, 0x89];

export function frame(head: number, payload: Buffer): Buffer {
  const { length } = payload;
  const size = length < 126 ? [length] : [126, length >> 8, length & 255];
  return Buffer.concat([Buffer.of(head, ...size), payload]);
}

export const message = (channel: number, text: string): Buffer =>
  frame(BINARY, Buffer.concat([Buffer.of(channel), Buffer.from(text)]));

export const GOODBYE = frame(CLOSE, Buffer.of(3, 232));

/** A server with one pod. It answers each exec and port-forward with `bytes`, and hangs up. */
export async function startScriptedNode() {
  const script = { bytes: Buffer.alloc(0) };
  const webSockets = new WebSocketServer({ noServer: true, clientTracking: false });
  const server = createServer((request, response) => reply(response, 200, ANSWERS[request.url]));
  server.on("upgrade", (request, socket: Duplex, head) => {
    socket.on("error", () => undefined);
    if (!/command=|ports=/.test(request.url)) socket.end("HTTP/1.1 400 Bad Request\r\n\r\n");
    else webSockets.handleUpgrade(request, socket, head, () => socket.end(script.bytes));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = connect({ kubeconfig: { server: `http://127.0.0.1:${server.address().port}` } });
  const stop = () => cluster.close().then(() => void server.close());
  return Object.assign(script, { cluster, stop });
}
