import { getEventListeners } from "node:events";
import { expect, it } from "vitest";
import { Calls } from "../../src/client/client.js";
import { sleep } from "../../src/core/deadline.js";

const hang = (signal: AbortSignal) => sleep(60_000, signal);
const done = () => Promise.resolve();

it.for(["ABORTED", "CLOSED"])("a call outlives its sibling, and can still be %s", async (code) => {
  const calls = new Calls();
  const caller = new AbortController();
  const options = { signal: caller.signal, timeoutMs: Infinity };
  const slow = calls.run(options, hang);
  await calls.run(options, done);
  if (code === "CLOSED") calls.close();
  else caller.abort();
  await expect(slow).rejects.toMatchObject({ code });
  await expect(calls.run(options, done)).rejects.toMatchObject({ code });
  expect(getEventListeners(caller.signal, "abort")).toEqual([]);
});

it("a call's deadline does not end another under the same signal", async () => {
  const calls = new Calls();
  const { signal } = new AbortController();
  const patient = calls.open(signal, Infinity);
  await expect(calls.run({ signal, timeoutMs: 1 }, hang)).rejects.toMatchObject({
    code: "TIMEOUT",
  });
  expect(patient.signal.aborted).toBe(false);
  patient.detach();
  expect(getEventListeners(signal, "abort")).toEqual([]);
});
