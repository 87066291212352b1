import { expect, it } from "vitest";
import { giveWay, isSliceOver } from "../../src/core/time-slice.js";

function useUpSlice() {
  while (!isSliceOver());
}

it("gives each turn of the event loop to one computation, in rotation", async () => {
  let turn = 0;
  let counter = setImmediate(function count() {
    turn++;
    counter = setImmediate(count);
  });
  const slices = [];
  const compute = async (name) => {
    for (let piece = 0; piece < 3; piece++) {
      await giveWay();
      slices.push({ name, turn });
      useUpSlice();
    }
  };
  useUpSlice();
  await Promise.all(["a", "b", "c"].map(compute));
  clearImmediate(counter);
  expect(slices.map(({ name }) => name).join("")).toBe("abcabcabc");
  expect(new Set(slices.map(({ turn }) => turn)).size).toBe(9);
});

it("does not resume in one turn all who ask while the slice is open", async () => {
  await giveWay();
  const log = [];
  const compute = async () => {
    await giveWay();
    log.push("piece");
    setImmediate(() => log.push("turn"));
    useUpSlice();
  };
  await Promise.all([compute(), compute(), compute()]);
  expect(log.join()).not.toContain("piece,piece");
});

it("hears an abort that a timer sends in the middle of a computation", async () => {
  const signal = AbortSignal.timeout(1);
  const endless = async () => {
    for (;;) await giveWay(signal);
  };
  await expect(endless()).rejects.toMatchObject({ code: "ABORTED" });
});
