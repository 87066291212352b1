import { inspect } from "node:util";
import { gunzipSync } from "node:zlib";
import { connect } from "kubewright";
import { Helm, HelmTestError } from "kubewright/helm";
import { describe, expect, it, vi } from "vitest";
import { job, pod, podSpec, refTo, shell } from "../../pods/support.js";
import { useSharedCluster } from "../../support/cluster.js";
import { useRealNode } from "../../support/real-node.js";
import { chartOf, configMap, failureOf, useHelm } from "./support.js";

const hook = (policy?: string, weight = 0, event = "test") => ({
  "helm.sh/hook": event,
  "helm.sh/hook-weight": String(weight),
  ...(policy && { "helm.sh/hook-delete-policy": policy }),
});
const testPod = (name, script, annotations = hook(), more = {}) =>
  pod(name, podSpec(script, { restartPolicy: "Never", ...more }), { annotations });
const statuses = ({ tests }) => tests.map(({ name, status }) => `${name} ${status}`);
const linesOf = ({ logs }) => logs.map(({ container, lines }) => [container, ...lines]);

async function recordOf({ api }, { name, namespace }) {
  const ref = {
    apiVersion: "v1",
    kind: "Secret",
    name: `sh.helm.release.v1.${name}.v1`,
    namespace,
  };
  const { data } = await api.get(ref);
  return JSON.parse(gunzipSync(Buffer.from(atob(data.release), "base64")).toString());
}

describe.concurrent("on a real node", () => {
  const node = useRealNode();
  const setUp = async () => {
    const cluster = connect({ kubeconfig: node.kubeconfig });
    const release = { name: "app", namespace: await node.namespace() };
    return { cluster, helm: new Helm(cluster), release };
  };

  it("runs, cleans up and records as Helm 4 and 3 do, on a release that helm installed", async () => {
    const chart = chartOf({
      "1.yaml": configMap("z-first", {}, hook("hook-succeeded", -1)),
      "2.yaml": testPod("b-fails", "echo no route >&2; exit 3", hook("hook-failed")),
      "3.yaml": configMap("a-stays", {}, hook(undefined, 0, "test-success")),
      "4.yaml": configMap("a-late", {}, hook(undefined, 1)),
    });
    async function aftermath(test) {
      const { helm, cluster, release } = await setUp();
      const args = ["app", "-n", release.namespace];
      await node.helm(["install", ...args, chart]);
      await test(args, release, helm);
      const { hooks } = await recordOf(node, release);
      const left = await Promise.all(
        ["Pod", "ConfigMap"].map((kind) =>
          cluster.list({ apiVersion: "v1", kind, namespace: release.namespace }),
        ),
      );
      const { stdout } = await node.helm3(["status", ...args]);
      return {
        left: left.flat().map(({ metadata }) => metadata.name),
        phases: hooks.map(({ name, last_run }) => [name, last_run.phase]),
        shown: stdout.match(/^(TEST SUITE|Phase|STATUS|REVISION):.*/gm),
      };
    }
    let error;
    const [ours, ...theirs] = await Promise.all([
      aftermath(async (_, release, helm) => {
        const before = await recordOf(node, release);
        error = await failureOf(helm.test(release));
        expect({ ...(await recordOf(node, release)), hooks: before.hooks }).toEqual(before);
      }),
      aftermath((args) => node.helm(["test", ...args], { allowFailure: true })),
      aftermath((args) => node.helm3(["test", ...args], { allowFailure: true })),
    ]);
    expect(theirs).toEqual([ours, ours]);
    expect(ours.shown.join()).toMatch(/b-fails,Phase: +Failed/);
    expect(error).toBeInstanceOf(HelmTestError);
    expect(error).toMatchObject({ code: "HOOK_FAILED", ref: { name: "b-fails" } });
    expect(error.message).toContain("| no route");
    expect(error.message).not.toContain("skipHooks");
    expect(statuses(error)).toEqual([
      "z-first passed",
      "a-stays passed",
      "b-fails failed",
      "a-late not-run",
    ]);
    expect(error.tests[2].logs).toMatchObject([{ exitCode: 3, lines: ["no route"] }]);
  });

  it("gives the masked logs of tests that pass and are deleted, and changes nothing else", async () => {
    const { helm, cluster, release } = await setUp();
    const annotations = hook("hook-succeeded");
    const login = shell("login", "echo as $PASSWORD", { envFrom: [{ secretRef: { name: "db" } }] });
    const chart = chartOf({
      "secret.yaml": {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "db" },
        stringData: { PASSWORD: "pw-{{ randAlphaNum 12 }}" },
      },
      "pod.yaml": testPod("pod", "seq 100", annotations, { initContainers: [login] }),
      "job.yaml": job("job", podSpec("echo ok"), { ttlSecondsAfterFinished: 0 }, { annotations }),
    });
    await helm.install({ ...release, chart });
    const result = await helm.test({ ...release, chart });
    expect(statuses(result)).toEqual(["job passed", "pod passed"]);
    expect(result.tests.map(linesOf)).toEqual([
      [["main", "ok"]],
      [
        ["login", "as [redacted]"],
        ["main", ...Array.from({ length: 20 }, (_, index) => String(81 + index))],
      ],
    ]);
    expect(inspect(result, { depth: null })).not.toContain("pw-");
    expect(await cluster.get(result.tests[1].ref)).toBeUndefined();
    const again = await helm.install({ ...release, chart });
    expect(again).toMatchObject({ operation: "none", revision: 1, hasChanges: false });
    const { stdout } = await node.helm(["status", "app", "-n", release.namespace]);
    expect(stdout.match(/Phase: +Succeeded/g)).toHaveLength(2);
  });

  it("holds the lock, and records and deletes a test that runs out of time", async () => {
    const { helm, cluster, release } = await setUp();
    // No node takes it, so that it is stuck however busy the machine is.
    const stuck = testPod("stuck", "true", hook("hook-failed"), { nodeSelector: { no: "node" } });
    const chart = chartOf({ "pod.yaml": stuck });
    await helm.install({ ...release, chart });
    const testing = failureOf(helm.test({ ...release, timeoutMs: 8000 }));
    const ref = refTo(stuck, release.namespace);
    await vi.waitUntil(() => cluster.get(ref), { timeout: 8000 });
    const meanwhile = await failureOf(helm.uninstall({ ...release, timeoutMs: 2500 }));
    expect(meanwhile.code).toBe("LOCKED");
    const error = await testing;
    expect([error.code, ...statuses(error)]).toEqual(["TIMEOUT", "stuck failed"]);
    expect(await cluster.get(ref)).toBeUndefined();
    expect((await recordOf(node, release)).hooks[0].last_run.phase).toBe("Failed");
  });
});

describe("with no container", () => {
  const local = useSharedCluster();
  const ours = useHelm(local);
  const chart = chartOf({ "b.yaml": configMap("b", {}, hook()), "c.yaml": testPod("c", "true") });
  const maps = chartOf({
    "a.yaml": configMap("a", { of: "{{ .Release.Name }}" }, hook()),
    "b.yaml": configMap("b", {}, hook()),
  });
  const codeOf = async (options) => (await failureOf(ours.helm.test(options))).code;

  it("refuses what would pass with nothing tested", async () => {
    const release = { name: "app", namespace: await local.namespace() };
    expect(await codeOf(release)).toBe("RELEASE_NOT_FOUND");
    await ours.helm.install({ ...release, chart: chartOf({ "map.yaml": configMap("map") }) });
    expect(await codeOf(release)).toBe("NO_TESTS");
    await ours.helm.install({ ...release, chart });
    for (const filter of [{ only: ["d"] }, { skip: ["d"] }, { only: [] }, { skip: ["c"] }]) {
      expect(await codeOf({ ...release, ...filter })).toBe("INVALID_OPTION");
    }
    await ours.helm.uninstall({ ...release, keepHistory: true });
    expect(await codeOf(release)).toBe("RELEASE_NOT_FOUND");
  });

  it("filters by name, and keeps the results of the other tests", async () => {
    const release = { name: "app", namespace: await local.namespace() };
    await ours.helm.install({ ...release, chart: maps });
    expect(statuses(await ours.helm.test({ ...release, only: ["b"] }))).toEqual(["b passed"]);
    expect(statuses(await ours.helm.test({ ...release, skip: ["b"] }))).toEqual(["a passed"]);
    const { hooks } = await recordOf(local, release);
    expect(hooks.map(({ last_run }) => last_run.phase)).toEqual(["Succeeded", "Succeeded"]);
  });

  it("replaces neither a stranger's object nor another release's hook", async () => {
    const namespace = await local.namespace();
    const [one, two] = ["one", "two"].map((name) => ({ name, namespace, chart: maps }));
    await Promise.all([ours.helm.install(one), ours.helm.install(two)]);
    await local.api.create({ ...configMap("b"), metadata: { name: "b", namespace } });
    const a = refTo(configMap("a"), namespace);
    expect(await codeOf(one)).toBe("OWNED_BY_OTHER");
    expect(await ours.cluster.get(a)).toBeUndefined();
    await ours.helm.test({ ...one, only: ["a"] });
    expect(await codeOf({ ...two, only: ["a"] })).toBe("OWNED_BY_OTHER");
    expect((await ours.cluster.get(a)).data).toEqual({ of: "one" });
    expect(statuses(await ours.helm.test({ ...two, adopt: true }))).toEqual([
      "a passed",
      "b passed",
    ]);
  });
});
