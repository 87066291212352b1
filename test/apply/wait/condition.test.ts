import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { checkWaitCondition, compileCondition } from "../../../src/apply/wait/condition.js";

const widget = (status) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "w", generation: 2 },
  status,
});
const object = widget({
  count: 3,
  big: 2n ** 60n,
  off: false,
  empty: [],
  address: { ip: "10.0.0.1" },
  members: [{ up: true }, { up: false }],
  conditions: [
    { type: "Synced", status: "False" },
    { type: "Old", status: "True", observedGeneration: 1 },
    { type: "Ready", status: "True" },
  ],
});

describe("wait conditions", () => {
  it.each([
    [{ condition: "ready" }, "ready"],
    [{ condition: "Synced" }, "pending"],
    [{ condition: "Synced", status: "false" }, "ready"],
    [{ condition: "Missing", status: "False" }, "pending"],
    [{ condition: "Old" }, "pending"],
    [{ condition: "Ready", field: undefined, predicate: undefined, timeoutMs: 5 }, "ready"],
    [{ field: "status.off" }, "ready"],
    [{ field: "status.empty" }, "pending"],
    [{ field: "status.missing.deeper" }, "pending"],
    [{ field: "status.count", equals: "3" }, "ready"],
    [{ field: "status.count", equals: 4 }, "pending"],
    [{ field: "status.off", equals: false }, "ready"],
    [{ field: "status.big", equals: "1152921504606846976" }, "ready"],
    [{ field: "status.address", equals: { ip: "10.0.0.1" } }, "ready"],
    [{ field: "status.address.ip", matches: "^10\\." }, "ready"],
    [{ field: "status.address.ip", matches: "^11\\." }, "pending"],
    [{ field: "status.members[*].up", equals: true }, "pending"],
    [{ field: "status.conditions[type=Ready].status", equals: "True" }, "ready"],
    [{ predicate: ({ status }) => status.count > 2 }, "ready"],
  ])("find %j %s", (condition, state) => {
    checkWaitCondition(condition);
    expect(compileCondition(condition)(object).state).toBe(state);
  });

  it("do not trust a status field of an older generation", () => {
    const check = compileCondition({ field: "status.count", equals: 3 });
    expect(check(widget({ count: 3, observedGeneration: 1 })).state).toBe("pending");
  });

  it("keep a predicate from changing the object that other waits share", () => {
    compileCondition({ predicate: (given) => delete given.status })(object);
    expect(object.status.count).toBe(3);
  });

  it("hide what a predicate throws about a Secret", () => {
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "s" },
      data: { a: "hunter2" },
    };
    const check = compileCondition({ predicate: ({ data }) => JSON.parse(data.a) });
    expect(() => check(secret)).toThrow(
      expect.toSatisfy((error) => !inspect(error).includes("hunter2")),
    );
  });

  it("refuse an async predicate, which would always seem to hold", () => {
    expect(() => compileCondition({ predicate: async () => false })(object)).toThrow(/promise/);
  });

  it.each([
    null,
    "Ready",
    {},
    { condition: "" },
    { condition: "Ready", status: true },
    { condition: "Ready", equals: "True" },
    { condition: "Ready", field: "status" },
    { field: "a[" },
    { field: "a", matches: "(" },
    { field: "a", matches: "b", equals: "b" },
    { predicate: "yes" },
    { deleted: false },
  ])("refuse %j", (condition) => {
    expect(() => checkWaitCondition(condition)).toThrow(
      expect.objectContaining({ code: "INVALID_OPTION" }),
    );
  });
});
