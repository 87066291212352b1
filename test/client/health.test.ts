import { expect, it, onTestFinished, vi } from "vitest";
import { freePort } from "../../tools/local-cluster/loopback.js";
import { configMap, failureOf, PATIENTLY, ref, refuse, reply, startServer } from "./loopback.js";

it("outlasts the 403s of a server that took long to come back, but for 5 s only", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  let refusals = 0;
  const port = await freePort();
  const server = await startServer(
    (_request, response) =>
      refusals-- > 0 ? refuse(response, 403) : reply(response, 200, configMap()),
    { port },
  );
  const { cluster, events } = server.connect();
  await cluster.get(ref);

  server.server.close();
  server.cut();
  const call = cluster.get(ref);
  await vi.waitUntil(() => events.some(({ reason }) => reason.includes("ECONNREFUSED")), PATIENTLY);
  refusals = 2;
  // An API server accepts connections well before it answers on them.
  server.server.once("connection", () => vi.advanceTimersByTime(8000)).listen(port, "127.0.0.1");
  expect(await call).toEqual(configMap());

  vi.advanceTimersByTime(5000);
  refusals = 1;
  expect((await failureOf(cluster.get(ref))).code).toBe("FORBIDDEN");
});
