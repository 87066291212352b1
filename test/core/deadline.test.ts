import { getEventListeners } from "node:events";
import { expect, it } from "vitest";
import { openScope, sleep, timeoutOf, withDeadline } from "../../src/core/deadline.js";

it("puts one listener on a caller's signal, however many calls share it, and takes it off", () => {
  const { signal } = new AbortController();
  const scopes = Array.from({ length: 100 }, () => openScope([signal]));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  for (const scope of scopes) scope.close();
  expect(getEventListeners(signal, "abort")).toHaveLength(0);
});

it("turns any reason for an abort into a typed error that keeps it", async () => {
  const controller = new AbortController();
  const call = withDeadline(controller, (signal) => sleep(60_000, signal));
  controller.abort("enough");
  await expect(call).rejects.toMatchObject({ code: "ABORTED", cause: "enough" });
});

it("passes a timeout down to inner calls as a timeout", async () => {
  const call = withDeadline({ timeoutMs: 5 }, (signal) =>
    withDeadline({ signal }, (inner) => sleep(60_000, inner)),
  );
  await expect(call).rejects.toMatchObject({ code: "TIMEOUT" });
});

it("gives the default deadline to callers, and not again to inner calls", () => {
  expect(timeoutOf({ signal: new AbortController().signal })).toBe(300_000);
  expect(timeoutOf({ signal: openScope([]).signal })).toBe(Infinity);
});
