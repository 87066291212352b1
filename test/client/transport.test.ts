import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { constants } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { connect as connectTcp, createServer as createTcpServer } from "node:net";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createCertificateAuthority } from "../../src/testing/control-plane/certificates.js";
import { certificateChain } from "../support/certificate-chain.js";
import { tempFile } from "../support/temp.js";
import {
  ca,
  configMap,
  countOnlyPauses,
  failureOf,
  listen,
  PATIENTLY,
  ref,
  refuse,
  reply,
  serving,
  startServer,
} from "./loopback.js";

const times = (count, call) =>
  Promise.all(Array.from({ length: count }, (_, index) => call(index)));

function join(socket, port) {
  const upstream = connectTcp(port, "127.0.0.1").on("error", () => socket.destroy());
  socket.on("close", () => upstream.destroy());
  socket.pipe(upstream).pipe(socket);
  return upstream;
}

describe.each(["h2", "https", "http"])("over %s", (protocol) => {
  it("makes calls in turn on the connections that discovery opened", async () => {
    const server = await startServer(undefined, { protocol });
    const { cluster } = server.connect();
    for (let call = 0; call < 5; call++) expect(await cluster.get(ref)).toEqual(configMap());
    expect(server.sockets.length).toBeLessThanOrEqual(protocol === "h2" ? 1 : 2);
  });

  it("keeps the server's path prefix and encodes names", async () => {
    const server = await startServer(undefined, { protocol, prefix: "/k8s/clusters/c-1" });
    await server.connect().cluster.get({ ...ref, name: "a b?c#ü" });
    expect(server.requests[0].url).toBe(
      "/k8s/clusters/c-1/api/v1/namespaces/shop/configmaps/a%20b%3Fc%23%C3%BC",
    );
  });

  it("carries large bodies both ways, and reads gzip", async () => {
    const server = await startServer(
      ({ body }, response) => reply(response, 200, gzipSync(body), { "content-encoding": "gzip" }),
      { protocol, maxSessionMemory: 100 },
    );
    const { cluster } = server.connect();
    const large = { ...configMap(), data: { text: "é".repeat(500_000) } };
    for (const echo of await times(14, () => cluster.patch(ref, large)))
      expect(echo).toEqual(large);
    expect(server.requests).toHaveLength(14);
  });

  it("states the length of a deletion's body, which a gateway might otherwise drop", async () => {
    const server = await startServer(undefined, { protocol });
    await server.connect().cluster.delete(ref, { uid: "é" });
    const { headers, body } = server.requests[0];
    expect(headers["content-length"]).toBe(String(Buffer.byteLength(body)));
  });

  it("repeats a read whose answer is cut short", async () => {
    const server = await startServer(
      (_request, response, number) => {
        if (number > 1) return reply(response, 200, configMap());
        response.write('{"kind":', () => server.cut());
      },
      { protocol },
    );
    expect(await server.connect().cluster.get(ref)).toEqual(configMap());
    expect(server.requests).toHaveLength(2);
  });

  it("leaves a silent connection for a new one", async () => {
    const server = await startServer(
      (_request, response, number) =>
        number > 1 ? reply(response, 200, configMap()) : vi.advanceTimersByTime(700),
      { protocol },
    );
    const { cluster, events } = server.connect({ requestTimeoutMs: 700 });
    countOnlyPauses(cluster);
    expect(await cluster.get(ref)).toEqual(configMap());
    expect(events.at(-1).reason).toContain("silent for 700 ms");
    await vi.waitFor(() => expect(server.open()).toBe(1), PATIENTLY);
  });

  it("ends running, queued and later calls, and every connection, on close", async () => {
    const server = await startServer(() => undefined, { protocol });
    const { cluster } = server.connect({ concurrency: 2 });
    const calls = times(4, () => failureOf(cluster.get(ref)));
    await vi.waitUntil(() => server.requests.length === 2, PATIENTLY);
    await cluster.close();
    const later = [failureOf(cluster.version()), failureOf(cluster.discovery.resolve(ref))];
    for (const error of [...(await calls), ...(await Promise.all(later))]) {
      expect(error.code).toBe("CLOSED");
    }
    await vi.waitUntil(() => server.open() === 0, PATIENTLY);
  });
});

describe("HTTP/2", () => {
  it("sends hundreds of calls over one connection", async () => {
    const server = await startServer();
    const { cluster } = server.connect();
    await times(300, () => cluster.get(ref));
    expect(server.sockets).toHaveLength(1);
  });

  it("stays on one connection with as many calls in flight as it has streams", async () => {
    const server = await startServer(undefined, { settings: { maxConcurrentStreams: 4 } });
    const { cluster } = server.connect({ concurrency: 4 });
    await times(100, () => cluster.patch(ref, {}));
    expect(server.sockets).toHaveLength(1);
  });

  it("opens another connection past the server's limit on streams", async () => {
    const held = [];
    const server = await startServer(
      (_request, response) => {
        if (held.push(response) === 6) held.forEach((each) => reply(each, 200, configMap()));
      },
      { settings: { maxConcurrentStreams: 2 } },
    );
    const { cluster } = server.connect();
    await times(6, () => cluster.get(ref));
    expect(server.sockets).toHaveLength(3);
  });

  it("finishes a call across GOAWAY, and makes the next on a new connection", async () => {
    const server = await startServer((request, response, number) => {
      if (number === 1) request.stream.session.goaway();
      reply(response, 200, configMap());
    });
    const { cluster, events } = server.connect();
    await cluster.create(configMap());
    await cluster.create(configMap());
    expect([server.sockets.length, server.requests.length, events]).toEqual([2, 2, []]);
  });

  it("repeats even a create if its stream was refused", async () => {
    const server = await startServer((request, response, number) => {
      if (number > 1) reply(response, 201, configMap());
      else request.stream.close(constants.NGHTTP2_REFUSED_STREAM);
    });
    expect(await server.connect().cluster.create(configMap())).toEqual(configMap());
  });

  it("pings a quiet connection, and leaves it only when the pings go unanswered", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const server = await startServer(
      (_request, response, number) => number > 1 && reply(response, 200, configMap()),
    );
    let pings = 0;
    server.server.on("session", (session) => session.on("ping", () => pings++));
    const upstreams = [];
    const relay = await listen(
      createTcpServer((socket) => upstreams.push(join(socket, server.port))),
    );
    const { cluster, events } = server.connect({}, { server: `https://127.0.0.1:${relay.port}` });
    const call = cluster.get(ref);
    await vi.waitUntil(() => server.requests.length === 1, PATIENTLY);

    for (let round = 0; round < 4; round++) {
      const before = pings;
      vi.advanceTimersByTime(10_000);
      while (pings === before) await new Promise((resolve) => setTimeout(resolve, 5));
      // A later answer on the same connection shows that the ping's has arrived.
      await cluster.get(ref);
    }
    expect(events).toEqual([]);

    upstreams[0].unpipe();
    vi.advanceTimersByTime(20_000);
    expect(await call).toEqual(configMap());
    expect(events[0].reason).toContain("stopped answering pings");
  });
});

describe("TLS", () => {
  it("refuses a server of another authority at once", async () => {
    const server = await startServer();
    const other = await createCertificateAuthority("other");
    const { cluster, events } = server.connect({}, { certificateAuthorityData: other.cert });
    expect((await failureOf(cluster.get(ref))).code).toBe("TLS_FAILED");
    expect([events, server.requests]).toEqual([[], []]);
  });

  it("trusts an intermediate authority, and a server's own certificate, as Go does", async () => {
    const { intermediate, leaf, key } = await certificateChain();
    const server = await startServer(undefined, { cert: leaf, key });
    const get = (certificateAuthorityData) =>
      server.connect({}, { certificateAuthorityData }).cluster.get(ref);
    expect(await get(intermediate)).toEqual(configMap());
    expect(await get(leaf)).toEqual(configMap());
    expect((await failureOf(get((await certificateChain()).leaf))).code).toBe("TLS_FAILED");
  });

  it.each(["api.test", "127.0.0.9"])("checks the certificate against the name %s", async (name) => {
    const server = await startServer(undefined, await ca.issueServer([name]));
    expect((await failureOf(server.connect().cluster.get(ref))).code).toBe("TLS_FAILED");
    expect(await server.connect({}, { tlsServerName: name }).cluster.get(ref)).toBeDefined();
  });

  it("opens new connections when the client certificate changes", async () => {
    const server = await startServer(
      ({ socket }, response) =>
        socket.getPeerCertificate().subject.CN === "new"
          ? reply(response, 200, configMap())
          : refuse(response, 401),
      { requestCert: true, ca: ca.cert },
    );
    const credential = async (user) => {
      const { cert, key } = await ca.issueClient(user);
      const status = { clientCertificateData: cert, clientKeyData: key };
      const apiVersion = "client.authentication.k8s.io/v1beta1";
      return JSON.stringify({ apiVersion, kind: "ExecCredential", status });
    };
    const file = tempFile("credential.json", await credential("old"));
    const { cluster } = server.connect({}, { exec: { command: "cat", args: [file] } });
    await cluster.discovery.resolve(ref);
    writeFileSync(file, await credential("new"));
    expect(await cluster.get(ref)).toEqual(configMap());
    await vi.waitUntil(() => server.sockets[0].destroyed, PATIENTLY);
  });
});

describe("proxies", () => {
  async function startProxy(proxy, server) {
    const targets = [];
    proxy.on("connect", ({ url, headers }, socket) => {
      if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss-sentinel")}`) {
        return socket.end("HTTP/1.1 407 Login\r\n\r\n");
      }
      targets.push(url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      join(socket, server.port);
    });
    return { ...(await listen(proxy)), targets };
  }

  it.each(["h2", "https", "http"])("tunnels %s through CONNECT with a login", async (protocol) => {
    const server = await startServer(undefined, { protocol });
    const proxy = await startProxy(createServer(), server);
    const proxyUrl = `http://me:p%40ss-sentinel@127.0.0.1:${proxy.port}`;
    expect(await server.connect({}, { proxyUrl }).cluster.get(ref)).toEqual(configMap());
    expect(proxy.targets).toEqual(server.sockets.map(() => `127.0.0.1:${server.port}`));
  });

  it("tunnels through a proxy that itself speaks TLS", async () => {
    const server = await startServer();
    const proxy = await startProxy(createHttpsServer(serving), server);
    const proxyUrl = `https://me:p%40ss-sentinel@127.0.0.1:${proxy.port}`;
    expect(await server.connect({}, { proxyUrl }).cluster.get(ref)).toEqual(configMap());
    expect(proxy.targets).toHaveLength(1);
  });

  it("reports a refused login without the password", async () => {
    const server = await startServer();
    const proxy = await startProxy(createServer(), server);
    const proxyUrl = `http://me:wrong-sentinel@127.0.0.1:${proxy.port}`;
    const error = await failureOf(server.connect({}, { proxyUrl }).cluster.get(ref));
    expect(error.code).toBe("CREDENTIALS_FAILED");
    expect(inspect(error, { depth: null })).not.toContain("sentinel");
  });

  it("tunnels through SOCKS5, and reports its refusal without the password", async () => {
    const server = await startServer();
    const proxy = await listen(
      createTcpServer(async (socket) => {
        const next = async () => (await once(socket, "data"))[0];
        await next();
        socket.write(Buffer.of(5, 2));
        if (!(await next()).includes("right")) return void socket.end(Buffer.of(1, 1));
        socket.write(Buffer.of(1, 0));
        const port = (await next()).readUInt16BE(8);
        socket.write(Buffer.of(5, 0, 0, 1, 127, 0, 0, 1, 0, 0));
        join(socket, port);
      }),
    );
    const getWith = (password) =>
      server
        .connect(
          { outageTimeoutMs: 1 },
          { proxyUrl: `socks5://me:${password}@127.0.0.1:${proxy.port}` },
        )
        .cluster.get(ref);
    expect(await getWith("right")).toEqual(configMap());
    const error = await failureOf(getWith("sentinel"));
    expect(error.message).toMatch(/the proxy .* failed/);
    expect(inspect(error, { depth: null })).not.toContain("sentinel");
  });
});
