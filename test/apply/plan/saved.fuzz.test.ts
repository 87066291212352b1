import { beforeAll, vi } from "vitest";
import { Approval } from "../../../src/apply/saved/approval.js";
import { fastDigest, SlowHasher } from "../../../src/apply/saved/digest.js";
import { checksumOf, SAVED_PLAN_OPTION } from "../../../src/apply/saved/format.js";
import { formatPlan } from "../../../src/index.js";
import { fuzz, generated } from "../../support/fuzz/fuzz.js";
import { mutateJson } from "../../support/fuzz/mutate.js";

const ref = (name: string, kind = "ConfigMap") => ({
  apiVersion: "v1",
  kind,
  name,
  namespace: "a",
});
const edit = (action: string, name: string, path: string, before: unknown, more = {}) => ({
  action,
  ref: ref(name),
  part: "shop",
  fields: [{ path, before, after: "new" }],
  before: { data: { key: before }, list: [{ name: "one", key: before }] },
  after: { data: { key: "new" }, list: [{ name: "one", key: "new" }] },
  ...more,
});

/** With every action, and all that a release and a stack add. */
const WORK = {
  changes: [
    { action: "create", ref: ref("db-2456789bcd", "Secret"), after: { data: { key: "***" } } },
    edit("update", "masked", "data.key", "***", { ownership: "adopted" }),
    edit("update", "held", "list[0].key", "old", { conflicts: [{ path: ".list", manager: "b" }] }),
    edit("replace", "fixed", "data.key", "old"),
    {
      action: "delete",
      ref: ref("a", "Namespace"),
      contents: { objects: [ref("b")], unlisted: ["c"] },
    },
    { action: "skip", ref: ref("kept"), reason: "it may hold data" },
    { action: "unchanged", ref: ref("same") },
  ],
  hookChanges: [
    { action: "create", ref: ref("hook"), event: "pre-install", part: "shop", after: {} },
  ],
};

const PLAN = {
  ...WORK,
  hasChanges: true,
  unchecked: [{ ref: ref("fixed"), cause: "pending-kind", reason: "its CRD is to come" }],
  warnings: ["look"],
  hooks: [{ event: "pre-delete", ref: ref("hook"), part: "shop" }],
  parts: [{ name: "shop", needs: [{ part: "a", reason: "b" }], brokenNeeds: [], revision: 2 }],
  formatVersion: 1,
  seal: {
    salt: "salt",
    cluster: { server: "https://127.0.0.1", uid: "1" },
    steps: [
      {
        name: "apply the release shop",
        verb: "apply",
        namespace: "a",
        options: { force: true },
        input: fastDigest(["planned", {}]),
        secrets: [{ names: ["Secret a/db"], hash: "hash" }],
        revision: 1,
        operation: "upgrade",
      },
    ],
    uids: { gone: "2" },
    overwrites: [
      {
        objects: [{ identity: "ConfigMap/a/masked", resourceVersion: "1", paths: ["data.key"] }],
        hash: fastDigest([["ConfigMap/a/masked", null]]),
      },
    ],
  },
};

/** The checksum is no signature, so a program that edits a plan can make it fit again. */
function resealed(plan) {
  try {
    return { ...plan, seal: { ...plan.seal, checksum: checksumOf(plan, plan.seal) } };
  } catch {
    return plan;
  }
}

beforeAll(() => {
  // The real hash takes 50 ms.
  vi.spyOn(SlowHasher.prototype, "hash").mockImplementation(async (data) => fastDigest(data));
});

fuzz("a damaged plan is followed", {
  inputs: generated((random) => ({
    plan: mutateJson(random, PLAN),
    input: random.pick(["planned", "planned", "other"]),
  })),
  runs: 150,
  codes: ["INVALID_OPTION", "PLAN_STALE"],
  async take({ plan, input }) {
    const approval = new Approval(SAVED_PLAN_OPTION.plan(resealed(JSON.parse(plan)), "plan"));
    await approval.checkAll({ recorded: [], source: {} }, async (run) => {
      run.recorder.declare(run, {
        verb: "apply",
        owner: { type: "release", name: "shop", namespace: "a" },
        options: { force: true },
        input,
        release: { revision: 1, operation: "upgrade" },
      });
      return WORK;
    });
  },
});

fuzz("a damaged plan is printed", {
  inputs: generated((random) => ({
    plan: mutateJson(random, PLAN),
    options: random.someOf({ format: "markdown", context: 0, maxLength: 600 }),
  })),
  runs: 150,
  codes: ["INVALID_OPTION"],
  take: ({ plan, options }) => formatPlan(JSON.parse(plan), options),
});
