import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { checksumOf } from "../../../src/apply/saved/format.js";
import { Applier, connect, formatPlan } from "../../../src/index.js";

const plan = JSON.parse(readFileSync(new URL("fixtures/set-v1.json", import.meta.url), "utf8"));
const applier = new Applier(connect({ kubeconfigPath: "/no/such/kubeconfig" }));
const refusal = (words: string) =>
  expect.objectContaining({ code: "INVALID_OPTION", message: expect.stringContaining(words) });
const resealed = (edited) => ({
  ...edited,
  seal: { ...edited.seal, checksum: checksumOf(edited, edited.seal) },
});

it("names the field of a plan that has the wrong type, though the checksum fits", async () => {
  const edited = resealed({ ...plan, changes: [{ action: "create", ref: null }] });
  expect(() => formatPlan(edited)).toThrow(refusal("plan.changes[0].ref"));
  await expect(applier.apply([], { plan: edited })).rejects.toThrow(refusal("plan.changes[0].ref"));
  const stepless = resealed({ ...plan, seal: { ...plan.seal, steps: {} } });
  await expect(applier.apply([], { plan: stepless })).rejects.toThrow(refusal("plan.seal.steps"));
});

it("refuses a plan that is too deep to walk", async () => {
  const after = JSON.parse("[".repeat(20_000) + "]".repeat(20_000));
  const deep = { ...plan, changes: [{ ...plan.changes[0], after }] };
  expect(() => formatPlan(deep)).toThrow(refusal("levels deep"));
  await expect(applier.apply([], { plan: deep })).rejects.toThrow(refusal("levels deep"));
});
