import * as http from "node:http";
import * as http2 from "node:http2";
import * as https from "node:https";
import type { Duplex, Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { connect } from "node:tls";
import type { Admin } from "./admin.js";
import type { Fault, FaultRule, ProxiedRequest } from "./faults.js";
import { listen, splice } from "./loopback.js";
import { startRelay } from "./relay.js";

export interface FaultProxyOptions {
  readonly rule?: FaultRule;
  /** Offer HTTP/2 beside HTTP/1.1. */
  readonly http2?: boolean;
}

export interface FaultProxy {
  readonly server: string;
  /** The admin's kubeconfig, leading through the proxy. */
  readonly kubeconfig: string;
  readonly kubeconfigPath: string;
  /** Every request so far, in order of arrival. */
  readonly requests: ProxiedRequest[];
  readonly openConnections: number;
  /** Replaces the rule. Without one, everything passes. */
  setRule(rule?: FaultRule): void;
  /** Resets the connections that are open now. */
  cutConnections(): void;
  /** The connections that are open now stay open, but carry nothing more. New ones work. */
  silenceConnections(): void;
  /** Rejects with the first error that a rule threw, if any did. */
  stop(): Promise<void>;
}

type Incoming = http.IncomingMessage | http2.Http2ServerRequest;
type Outgoing = Writable & { writeHead(status: number, headers: http.OutgoingHttpHeaders): void };

/** Ends TLS, so it passes on bearer tokens but not client certificates. */
export async function startFaultProxy(
  cluster: Admin,
  options: FaultProxyOptions = {},
): Promise<FaultProxy> {
  const agent = new https.Agent({ ca: cluster.ca.cert, keepAlive: true, timeout: 10_000 });
  const requests: ProxiedRequest[] = [];
  const ruleErrors: unknown[] = [];
  let { rule } = options;

  async function consult<T>(decide: () => T | Promise<T>): Promise<T> {
    try {
      return await decide();
    } catch (error) {
      ruleErrors.push(error);
      throw error;
    }
  }

  function reset(port: number | undefined): void {
    for (const link of relay.links) if (link.sourcePort === port) link.cut();
  }

  async function serve(incoming: Incoming, outgoing: Outgoing, cut: () => void): Promise<void> {
    const body = await buffer(incoming);
    const request = describeRequest(incoming, body);
    requests.push(request);

    const inflict = (fault: NonNullable<Fault>): void => {
      if (fault === "reset") cut();
      else if (fault !== "silence") reply(request, outgoing, fault);
    };

    const verdict = await consult(() => rule?.(request));
    const after = typeof verdict === "object" && "after" in verdict ? verdict.after : undefined;
    if (verdict && (typeof verdict === "string" || "status" in verdict)) {
      inflict(verdict);
      return;
    }

    const headers = endToEnd(request.headers);
    // HTTP/2 needs no length, but without one Node would not frame the body of a DELETE.
    if (body.length > 0) headers["content-length"] = String(body.length);
    if (after) delete headers["accept-encoding"];
    const answer = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const target = { method: request.method, path: incoming.url, headers, agent };
      https.request(cluster.server, target, resolve).on("error", reject).end(body);
    });
    const status = answer.statusCode ?? 0;
    const held = after && !request.isWatch ? await buffer(answer) : undefined;
    const fault = await consult(() => after?.({ status, body: held?.toString() ?? "" }));
    if (fault) {
      answer.destroy();
      inflict(fault);
      return;
    }

    request.status = status;
    outgoing.writeHead(status, endToEnd(answer.headers));
    // A quiet watch must still get its headers; HTTP/2 sends them at once anyway.
    if (outgoing instanceof http.ServerResponse) outgoing.flushHeaders();
    outgoing.on("close", () => answer.destroy());
    await pipeline(held ? [held] : answer, outgoing);
  }

  /** Exec and port-forward. A rule may stop the handshake; what follows it passes unread. */
  async function tunnel(
    incoming: http.IncomingMessage,
    client: Duplex,
    head: Buffer,
    cut: () => void,
  ): Promise<void> {
    const request = describeRequest(incoming, Buffer.alloc(0));
    requests.push(request);
    const verdict = await consult(() => rule?.(request));
    if (verdict === "silence") return;
    if (verdict === "reset") {
      cut();
      return;
    }
    if (verdict && "status" in verdict) {
      const response = new http.ServerResponse(incoming);
      response.assignSocket(incoming.socket);
      response.on("finish", () => client.end());
      reply(request, response, verdict);
      return;
    }
    const { hostname: host, port } = new URL(cluster.server);
    const server = connect({ host, port: Number(port), ca: cluster.ca.cert });
    const headers = incoming.rawHeaders.map((text, index) => text + (index % 2 ? "\r\n" : ": "));
    server.write(`${request.method} ${incoming.url ?? "/"} HTTP/1.1\r\n${headers.join("")}\r\n`);
    server.write(head);
    splice(client, server);
  }

  function onRequest(incoming: Incoming, outgoing: Outgoing): void {
    const port = incoming.socket.remotePort;
    serve(incoming, outgoing, () => reset(port)).catch(() => {
      // Either side has gone. A cancelled HTTP/2 stream must not take its neighbours with it.
      if (incoming instanceof http2.Http2ServerRequest) {
        incoming.stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR);
      } else reset(port);
    });
  }

  const keyPair = cluster.ca.issueServer();
  const proxy = options.http2
    ? http2.createSecureServer({ ...keyPair, allowHTTP1: true }, onRequest)
    : // Idle connections stay open, as they do at the API server: only rules cause faults.
      https.createServer({ ...keyPair, keepAliveTimeout: 0 }, onRequest);
  proxy.on("upgrade", (incoming: http.IncomingMessage, socket: Duplex, head: Buffer) => {
    const port = incoming.socket.remotePort;
    socket.on("error", () => undefined); // The client has gone, which ends the tunnel.
    tunnel(incoming, socket, head, () => reset(port)).catch(() => reset(port));
  });
  const listener = await listen(proxy);
  // Cutting and silencing act beneath TLS, so that not even an HTTP/2 ping gets through.
  const relay = await startRelay(listener.port);
  const server = `https://127.0.0.1:${relay.port}`;

  return {
    server,
    kubeconfig: cluster.kubeconfigWith({ server }),
    kubeconfigPath: cluster.kubeconfigPathWith({ server }),
    requests,
    get openConnections() {
      return relay.links.size;
    },
    setRule(next) {
      rule = next;
    },
    cutConnections: () => relay.links.forEach((link) => link.cut()),
    silenceConnections: () => relay.links.forEach((link) => link.silence()),
    async stop() {
      await Promise.all([relay.stop(), listener.close()]);
      agent.destroy();
      if (ruleErrors.length > 0) throw ruleErrors[0];
    },
  };
}

function reply(request: ProxiedRequest, outgoing: Outgoing, fault: Extract<Fault, object>): void {
  const { status, headers, body = "" } = fault;
  const type = typeof body === "string" ? "text/plain" : "application/json";
  request.status = status;
  outgoing.writeHead(status, { "content-type": type, ...headers });
  outgoing.end(typeof body === "string" ? body : JSON.stringify(body));
}

function describeRequest(incoming: Incoming, body: Buffer): ProxiedRequest {
  const { method = "GET", url = "/", headers, httpVersion } = incoming;
  const { pathname, searchParams: query } = new URL(url, "https://proxy");
  return {
    method,
    path: pathname,
    query,
    headers: { ...headers },
    body: body.toString(),
    httpVersion,
    isWatch: ["1", "true"].includes(query.get("watch") ?? ""),
    isWrite: method !== "GET" && !query.has("dryRun") && !isDryDeletion(method, body),
  };
}

/** A deletion may ask for a dry run in its body. */
function isDryDeletion(method: string, body: Buffer): boolean {
  return method === "DELETE" && /"dryRun":\s*\[\s*"All"/.test(body.toString());
}

/** Leaves out the headers that concern one hop or one protocol version only. */
function endToEnd(headers: http.IncomingHttpHeaders): http.OutgoingHttpHeaders {
  const perHop = /^(:.*|host|connection|keep-alive|transfer-encoding)$/;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !perHop.test(name)));
}
