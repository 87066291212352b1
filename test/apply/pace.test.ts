import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { paced } from "../../src/apply/parallel.js";
import type { Run } from "../../src/apply/run.js";
import { connect } from "../../src/cluster.js";

const items = Array.from({ length: 200 }, (_, index) => index);
const runOn = (cluster: object, signal = new AbortController().signal) =>
  ({ cluster, signal }) as Run;

it("starts the next slice only when the queue has cleared", async () => {
  const clearings: (() => void)[] = [];
  const cluster = { queueCleared: () => new Promise<void>((clear) => clearings.push(clear)) };
  const started: number[] = [];
  void paced(runOn(cluster), items, (item) => Promise.resolve(started.push(item)));
  await expect.poll(() => clearings.length, { timeout: 30_000 }).toBe(1);
  await nextTurn();
  const firstSlice = started.length;
  expect(firstSlice).toBeGreaterThan(0);
  await nextTurn();
  expect(started).toHaveLength(firstSlice);

  clearings[0]?.();
  await expect.poll(() => clearings.length, { timeout: 30_000 }).toBe(2);
  expect(started.length).toBeGreaterThan(firstSlice);
  expect(started.length).toBeLessThan(items.length);
  expect(started).toEqual(items.slice(0, started.length));
});

it("starts the last task while all the others are stalled", async () => {
  const tasks = paced(runOn(connect()), items, (item) =>
    item === 199 ? Promise.resolve("last") : new Promise(() => undefined),
  );
  expect(await Promise.race(tasks)).toBe("last");
});

it("lets every task see an abort for itself", async () => {
  const tasks = paced(runOn(connect(), AbortSignal.abort()), items, (n) => Promise.resolve(n));
  expect(await Promise.all(tasks)).toEqual(items);
});
