import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Lease, whenUnlocked } from "../../../src/apply/lease.js";
import { untilAborted } from "../../../src/core/deadline.js";

// These times are ours alone, so a fake clock can try both sides of each. What the server does
// with the lock's writes is in interruptions.test.ts.
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const { signal } = new AbortController();
const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

function record(renewedMsAgo = 0) {
  const annotations = {
    "kubewright.dev/lock-holder": "another",
    "kubewright.dev/lock-renewed": new Date(Date.now() - renewedMsAgo).toISOString(),
  };
  const metadata = { name: "kubewright-set-app", resourceVersion: "1", annotations };
  return { apiVersion: "v1", kind: "ConfigMap", metadata };
}

/** A spy that is called once the record counts as free. */
function awaitLock(locked) {
  const freed = vi.fn();
  const cluster = { get: async () => locked, patch: async () => locked, emit: () => undefined };
  void whenUnlocked({ cluster, signal }, locked).then(freed);
  return freed;
}

it("renews a lock after 2 s, and withdraws a write after 8 s without a renewal", async () => {
  const never = new Promise(() => undefined);
  const cluster = { create: async (object) => object, patch: vi.fn(() => never) };
  const lease = await Lease.take({ cluster, signal }, record(), undefined);
  let term;
  void lease.fence((given) => untilAborted(never, (term = given)));
  await pass(1999);
  expect(cluster.patch).not.toHaveBeenCalled();
  await pass(1);
  expect(cluster.patch).toHaveBeenCalledOnce();
  await pass(5999);
  expect(term.aborted).toBe(false);
  await pass(1);
  expect(term.aborted).toBe(true);
});

it("lets a renewal under way end before it unlocks, and builds on its version", async () => {
  const renewed = { ...record(), metadata: { ...record().metadata, resourceVersion: "2" } };
  const slowly = (_ref, _patch, options) =>
    untilAborted(new Promise((resolve) => setTimeout(resolve, 100, renewed)), options.signal);
  const cluster = { create: async (object) => object, patch: vi.fn(slowly) };
  const lease = await Lease.take({ cluster, signal }, record(), undefined);
  await pass(2050);
  await Promise.all([lease.release(), pass(10_000)]);
  const versions = cluster.patch.mock.calls.map(([, patch]) => patch.metadata.resourceVersion);
  expect(versions).toEqual(["1", "2"]);
});

it("takes a lock that it has seen unchanged for 10 s, and no sooner", async () => {
  const freed = awaitLock(record());
  await pass(9999);
  expect(freed).not.toHaveBeenCalled();
  // It looks once a second.
  await pass(1001);
  expect(freed).toHaveBeenCalled();
});

it.each([
  [600_000, 0],
  [600_001, 1],
])("takes at once only a lock that is over 10 minutes old: %i ms", async (ageMs, times) => {
  const freed = awaitLock(record(ageMs));
  await pass(0);
  expect(freed).toHaveBeenCalledTimes(times);
});
