import { getEventListeners } from "node:events";
import { describe, expect, it, vi } from "vitest";
import { connect } from "../../src/cluster.js";
import { freePort } from "../../tools/local-cluster/loopback.js";
import {
  configMap,
  countOnlyPauses,
  failureOf,
  PATIENTLY,
  record,
  ref,
  refuse,
  reply,
  startServer,
} from "./loopback.js";

const failingOnce = (fail) =>
  startServer((request, response, number) =>
    number === 1 ? fail(response) : reply(response, 200, configMap()),
  );
const reset = (response) => response.stream.session.destroy();

describe("retries", () => {
  const safe = {
    "a read": (cluster) => cluster.get(ref),
    "an apply": (cluster) => cluster.patch(ref, configMap(), { type: "apply" }),
    "a merge patch": (cluster) => cluster.patch(ref, {}),
    "a delete with a UID": (cluster) => cluster.delete(ref, { uid: "uid-one" }),
  };
  const unsafe = {
    "a create": (cluster) => cluster.create(configMap()),
    "a JSON patch": (cluster) => cluster.patch(ref, [], { type: "json" }),
    "a delete without a UID": (cluster) => cluster.delete(ref),
  };
  const faults = {
    "a reset": reset,
    "a 500": (response) => refuse(response, 500, "etcdserver: leader changed"),
    "a gateway's 502": (response) => reply(response, 502, "<html>Bad Gateway</html>"),
    "a gateway's page with 200": (response) => reply(response, 200, "<html>Sign in</html>"),
  };

  describe.each(Object.keys(faults))("after %s", (fault) => {
    it.each(Object.keys(safe))("repeats %s", async (call) => {
      const server = await failingOnce(faults[fault]);
      const { cluster, events } = server.connect();
      await safe[call](cluster);
      expect(server.requests).toHaveLength(2);
      expect(events).toMatchObject([{ type: "retry", attempt: 1 }]);
    });

    it.each(Object.keys(unsafe))("does not repeat %s", async (call) => {
      const server = await failingOnce(faults[fault]);
      const error = await failureOf(unsafe[call](server.connect().cluster));
      expect(error.code).toBe(fault === "a reset" ? "UNREACHABLE" : "SERVER_ERROR");
      expect(server.requests).toHaveLength(1);
    });
  });

  it("waits as long as Retry-After says, and then repeats even a create", async () => {
    const server = await failingOnce((response) =>
      refuse(response, 429, "", { "retry-after": "1" }),
    );
    const { cluster, events } = server.connect();
    await cluster.create(configMap());
    expect(events[0].delayMs).toBeGreaterThanOrEqual(1000);
  });

  it("goes on while throttled until the deadline, and says why it timed out", async () => {
    const server = await startServer((_request, response) => refuse(response, 429, "too many"));
    const { cluster } = server.connect({ outageTimeoutMs: 1 });
    await cluster.discovery.resolve(ref);
    countOnlyPauses(cluster);
    const error = await failureOf(cluster.get(ref, { timeoutMs: 1000 }));
    expect(error).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("too many") });
  });

  it("fails a whole queue after one outage's patience, not one for each call", async () => {
    const server = await startServer((_request, response) => reply(response, 502, "down"));
    const { cluster } = server.connect({ outageTimeoutMs: 200, concurrency: 1 });
    const errors = await Promise.all(Array.from({ length: 50 }, () => failureOf(cluster.get(ref))));
    for (const error of errors) expect(error).toMatchObject({ code: "SERVER_ERROR", status: 502 });
    expect(server.requests.length).toBeLessThan(60);
  });

  it("gives up soon on a cluster that has never answered", async () => {
    const server = await startServer(undefined, { port: await freePort() });
    server.server.close();
    const error = await failureOf(server.connect().cluster.version({ timeoutMs: 15_000 }));
    expect(error).toMatchObject({ code: "UNREACHABLE", cause: { code: "ECONNREFUSED" } });
  });

  it("renews credentials only once for a 401", async () => {
    const server = await startServer((_request, response) => refuse(response, 401));
    const { cluster } = server.connect({}, { token: "t" });
    expect((await failureOf(cluster.get(ref))).code).toBe("UNAUTHORIZED");
    expect(server.requests).toHaveLength(2);
  });
});

describe("the queue", () => {
  async function startHolding() {
    const held = [];
    const server = await startServer(({ url }, response) => {
      if (url.includes("/lock")) reply(response, 200, configMap());
      else held.push(response);
    });
    return { server, held };
  }

  it("holds calls past the limit without serialising them, but lets urgent ones by", async () => {
    const { server, held } = await startHolding();
    const { cluster } = server.connect({ concurrency: 3 });
    const toJSON = vi.fn(() => ({}));
    const calls = Array.from({ length: 5 }, () => cluster.patch(ref, { toJSON }));
    await vi.waitUntil(() => held.length === 3, PATIENTLY);
    await cluster.forCaller(() => {}).get({ ...ref, name: "lock" }, { urgent: true });
    expect([held.length, toJSON.mock.calls.length]).toEqual([3, 3]);
    for (const count of [3, 2]) {
      await vi.waitUntil(() => held.length === count, PATIENTLY);
      for (const response of held.splice(0)) reply(response, 200, configMap());
    }
    expect(await Promise.all(calls)).toHaveLength(5);
  });

  it("puts one listener on a signal that thousands share, and aborts them all", async () => {
    const { server, held } = await startHolding();
    const { cluster } = server.connect();
    const controller = new AbortController();
    const { signal } = controller;
    const calls = Array.from({ length: 3000 }, () => failureOf(cluster.get(ref, { signal })));
    await vi.waitUntil(() => held.length === 100, PATIENTLY);
    expect(getEventListeners(signal, "abort")).toHaveLength(1);
    controller.abort();
    expect(new Set((await Promise.all(calls)).map(({ code }) => code))).toEqual(
      new Set(["ABORTED"]),
    );
    expect(getEventListeners(signal, "abort")).toHaveLength(0);
    expect(await cluster.get({ ...ref, name: "lock" })).toBeDefined();
  });

  it("slows down while the server throttles, and speeds up again", async () => {
    let [capacity, busy, peak] = [2, 0, 0];
    const server = await startServer((_request, response) => {
      if (busy >= capacity) return refuse(response, 429);
      peak = Math.max(peak, ++busy);
      setTimeout(() => reply(response, 200, configMap(), void busy--), 2);
    });
    const { cluster, events } = server.connect({ concurrency: 16 });
    const burst = () => Promise.all(Array.from({ length: 200 }, () => cluster.get(ref)));
    await burst();
    expect(events.length).toBeGreaterThan(0);
    expect(events.length).toBeLessThan(200);
    capacity = Infinity;
    await burst();
    expect(peak).toBeGreaterThan(6);
  });
});

describe("events", () => {
  it("survives listeners that throw, and stops those that unsubscribe", async () => {
    const warning = Buffer.from('299 - "say \\"é\\", twice", 299 - "two"').toString("latin1");
    const server = await startServer((_request, response) =>
      reply(response, 200, configMap(), { warning }),
    );
    const { cluster } = server.connect();
    const heard = [];
    cluster.on(() => expect.unreachable());
    cluster.on(() => Promise.reject(new Error("later")));
    cluster.on("retry", (event) => heard.push(event));
    const stop = cluster.on("warning", (event) => heard.push(event));
    await cluster.get(ref);
    stop();
    await cluster.get(ref);
    expect(heard).toEqual([
      { type: "warning", message: 'say "é", twice', ref },
      { type: "warning", message: "two", ref },
    ]);
  });
});

describe("bad input", () => {
  it.each(["", ".", "..", "a/b", "a%2Fb", "\ud800", undefined])(
    "refuses the name %j",
    async (name) => {
      const server = await startServer();
      const { cluster } = server.connect();
      const bad = { ...ref, name };
      const calls = [cluster.get(bad), cluster.patch(bad, {}), cluster.delete(bad)];
      if (name) calls.push(cluster.delete({ ...ref, namespace: name }));
      for (const error of await Promise.all(calls.map(failureOf)))
        expect(error.code).toBe("INVALID_OPTION");
      expect(server.requests).toEqual([]);
    },
  );

  it.each([0, -1, NaN])("refuses a concurrency of %d", (concurrency) => {
    expect(() => connect({ kubeconfig: "", concurrency })).toThrow(
      /concurrency must be at least 1/,
    );
  });
});

describe("a watch's stream", () => {
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
  const listing = { metadata: { resourceVersion: "5" }, items: [] };

  it("joins lines split anywhere, drops a cut one, and resumes from a bookmark", async () => {
    const server = await startServer(async (_request, response, number) => {
      if (number === 1) return reply(response, 200, listing);
      if (number > 2) return response.write(line("MODIFIED", configMap("é", "10")));
      for (const byte of Buffer.from(line("ADDED", configMap("é", "6")))) {
        await new Promise((resolve) => response.write(Buffer.of(byte), resolve));
      }
      response.end(`${line("BOOKMARK", configMap("", "9"))}{"type":"DELE`);
    });
    const { seen } = record(server.connect().cluster.watch(ref));
    await vi.waitFor(() => expect(seen).toEqual(["synced", "added é", "modified é"]), PATIENTLY);
    expect(server.requests[2].url).toContain("resourceVersion=9");
  });

  it("backs off from a server that ends each stream at once", async () => {
    const server = await startServer((_request, response, number) =>
      reply(response, 200, number === 1 ? listing : ""),
    );
    const { cluster, events } = server.connect();
    record(cluster.watch(ref));
    await vi.waitUntil(() => events.some(({ delayMs }) => delayMs >= 200), PATIENTLY);
    expect(server.requests.length).toBeLessThan(12);
  });
});
