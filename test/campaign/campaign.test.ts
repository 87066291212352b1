import { beforeAll, describe, expect, it, vi } from "vitest";
import { Applier, connect } from "../../src/index.js";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { tempFolder } from "../support/temp.js";
import { runCampaign } from "./campaign.js";
import type { Misdeed } from "./child/saboteur.js";
import type { Invariant } from "./invariants.js";
import { bundle } from "./launch.js";
import { planFor, type FaultKind } from "./plan.js";
import { formatFailure } from "./report.js";
import { configMap } from "./scenarios/stage.js";
import { Trial } from "./seed.js";
import { openSite, type Site } from "./site.js";

// Past the deadline of a set-up or a run, so that one which is stuck gets to say why.
vi.setConfig({ testTimeout: 330_000, maxConcurrency: 30 });

const local = useCluster();
let site: Site;
let saboteur: string;
beforeAll(async () => {
  [site, saboteur] = await Promise.all([
    openSite(local, tempFolder(), undefined),
    bundle("saboteur", tempFolder()),
  ]);
  return () => site.close();
});

/** A seed whose faults never struck would pass too. */
async function expectToPass(seed: number, faults: FaultKind[], charts?: string) {
  const results = await runCampaign({ ...site, charts }, [planFor(seed)]);
  const failed = results.filter(({ violations }) => violations.length > 0);
  expect(failed.map(formatFailure).join("\n")).toBe("");
  expect(results[0]?.struck).toEqual(expect.arrayContaining(faults));
}

describe.concurrent("while the API server stays up", () => {
  it.each<[number, FaultKind[]]>([
    [6, ["stale discovery", "abort"]],
    [7, ["expired token", "5xx"]],
    [10, ["outage"]],
    [16, ["429", "gateway 404"]],
    [17, ["kill"]],
    [45, ["kill"]],
    [47, ["abort"]],
    [75, ["kill"]],
    [410, ["gateway page", "reset before", "reset after"]],
    [605, ["kill"]],
    [1187, ["silence"]],
  ])("passes seed %i, which meets %j", (seed, faults) => expectToPass(seed, faults));

  describeWithCorpus("with Cilium's chart", ({ charts }) => {
    it("passes seed 182", () => expectToPass(182, ["reset after"], charts));
  });

  const plan = {
    ...planFor(1),
    faults: [],
    withWorkloads: false,
    withCrd: false,
    twoContexts: false,
  };
  it.each<[Misdeed, ...Invariant[]]>([
    ["does nothing", "converges", "no orphan"],
    ["always fails", "converges"],
    ["deletes a bystander", "deletes nothing else"],
    ["recreates a member", "deletes nothing else"],
    ["erases another's field", "keeps others' fields"],
    ["leaves work for a repeat", "repeats"],
    ["does not prune", "converges", "no orphan"],
    ["throws a plain error", "typed error"],
    ["blames the input", "typed error"],
    ["hangs", "ends in time"],
    ["puts a secret in a cause", "no secret"],
    ["puts an encoded secret in an event", "no secret"],
    ["returns a secret", "no secret"],
    ["leaves a timer", "no leftover"],
    ["leaves a socket", "no leftover"],
    ["leaves a rejection", "no leftover"],
    ["prints", "quiet"],
  ])("catches an apply that %s", async (misdeed, ...broken) => {
    const timeoutMs = misdeed === "hangs" ? 1 : undefined;
    const sabotaged = { ...site, command: [saboteur, misdeed], timeoutMs };
    const result = await new Trial(sabotaged, { ...plan, scenario: "apply" }).run();
    const found = new Set(result.violations.map(({ invariant }) => invariant));
    expect([...found], formatFailure(result)).toEqual(broken);
    expect(formatFailure(result)).toContain("npm run campaign -- --first 1 --count 1");
  });

  it("catches a stack that recreates an object which changes parts", async () => {
    const sabotaged = { ...site, command: [saboteur] };
    const { violations } = await new Trial(sabotaged, { ...planFor(55), faults: [] }).run();
    const detail = "ConfigMap/traveller was deleted";
    expect(violations).toEqual([{ invariant: "deletes nothing else", detail }]);
  });

  it("slows down and finishes an apply under a tight priority level", async () => {
    const namespace = await local.namespace();
    const token = await local.serviceAccountToken(namespace, "throttled");
    const binding = ["--clusterrole=cluster-admin", `--serviceaccount=${namespace}:throttled`];
    await local.kubectl(["create", "rolebinding", "throttled", "-n", namespace, ...binding]);
    const levelUid = await throttle(namespace, "throttled");
    await vi.waitUntil(async () => {
      const path = `/api/v1/namespaces/${namespace}/configmaps`;
      const headers = { authorization: `Bearer ${token}` };
      const answer = await local.api.request("GET", path, { headers });
      const level = answer.headers["x-kubernetes-pf-prioritylevel-uid"];
      return answer.status === 200 && level === levelUid;
    }, 60_000);

    const cluster = connect({ kubeconfig: local.kubeconfigWith({ credentials: { token } }) });
    const refusals: string[] = [];
    cluster.on("retry", ({ reason }) => refusals.push(reason));
    const objects = Array.from({ length: 300 }, (_, i) => configMap(`n${i}`, { i: String(i) }));
    const { changes } = await new Applier(cluster)
      .apply(objects, { namespace, set: "throttled" })
      .finally(() => cluster.close());

    expect(changes.map(({ action }) => action)).toEqual(objects.map(() => "create"));
    const live = await local.api.list(`/api/v1/namespaces/${namespace}/configmaps`);
    expect(live.filter(({ metadata }) => /^n\d+$/.test(metadata.name))).toHaveLength(300);
    expect(refusals.filter((reason) => reason.includes("HTTP 429")).length).toBeGreaterThan(0);
    // A client that kept its pace would be refused about 400 times. Halving it costs about 110.
    expect(refusals.length).toBeLessThan(250);
  });
});

it("passes seed 14, in which the API server restarts", () => expectToPass(14, ["restart"]));

/** Gives the account a few seats and no queue, and gives the priority level's UID. */
async function throttle(namespace: string, name: string) {
  const group = "flowcontrol.apiserver.k8s.io";
  const served = await local.api.get<{ preferredVersion: { version: string } }>(`/apis/${group}`);
  const { version } = served!.preferredVersion;
  const common = { apiVersion: `${group}/${version}`, metadata: { name } };
  const shares = version === "v1beta2" ? "assuredConcurrencyShares" : "nominalConcurrencyShares";
  const level = await local.api.create({
    ...common,
    kind: "PriorityLevelConfiguration",
    spec: {
      type: "Limited",
      limited: { [shares]: 2, borrowingLimitPercent: 0, limitResponse: { type: "Reject" } },
    },
  });
  const subjects = [{ kind: "ServiceAccount", serviceAccount: { namespace, name } }];
  const resourceRules = [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"] }];
  await local.api.create({
    ...common,
    kind: "FlowSchema",
    spec: {
      priorityLevelConfiguration: { name },
      matchingPrecedence: 500,
      rules: [{ subjects, resourceRules }],
    },
  });
  return level.metadata.uid;
}
