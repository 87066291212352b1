import { existsSync, readdirSync, readFileSync } from "node:fs";
import { Applier, connect } from "kubewright";
import { startLocalCluster } from "kubewright/testing";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { tempFolder } from "../support/temp.js";

describe("a local cluster", () => {
  let local, cluster;
  const steps = [];
  const ref = (name) => ({ apiVersion: "v1", kind: "Pod", name, namespace: "default" });
  const run = (name, options?) => {
    const spec = { nodeName: "node-1", containers: [{ name: "app", image: "app:1" }] };
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name }, spec };
    return new Applier(cluster).apply([pod], options);
  };
  const waitingOf = (name) =>
    vi.waitUntil(
      async () => (await cluster.get(ref(name))).status.containerStatuses?.[0].state.waiting,
      { timeout: 30_000 },
    );

  beforeAll(async () => {
    const start = new AbortController();
    const onProgress = ({ message }) => steps.push(message);
    const options = { controllers: false, nodes: 1, onProgress, signal: start.signal };
    local = await startLocalCluster(options);
    start.abort();
    cluster = connect({ kubeconfig: local.kubeconfig });
  });
  afterAll(() => Promise.allSettled([cluster.close(), local.stop()]));

  it("reports its steps, and outlives the signal of its start", async () => {
    expect(steps).toEqual(["Starting etcd", "Starting kube-apiserver"]);
    expect(readFileSync(local.kubeconfigPath, "utf8")).toBe(local.kubeconfig);
    await run("plain");
  });

  it("has no logs to give, and dials no node for them", async () => {
    await run("quiet");
    await expect(cluster.logs(ref("quiet"), { timeoutMs: 20_000 })).rejects.toThrow(
      "no preferred addresses",
    );
  });

  it("gives a user only the rights of the user's groups", async () => {
    const secrets = async (user) => {
      const own = connect({ kubeconfig: local.kubeconfigFor(user) });
      return own.list({ apiVersion: "v1", kind: "Secret" }).finally(() => own.close());
    };
    await expect(secrets({ name: "Zoë, O=system:masters" })).rejects.toMatchObject({
      code: "FORBIDDEN",
      message: expect.stringContaining("Zoë, O=system:masters"),
    });
    await secrets({ name: "ada", groups: ["builders", "system:masters"] });
  });

  it("holds a pod whose rule is at fault, says why, and fails at the stop", async () => {
    const answers = { misspelt: "crashloop", stranger: { state: "failed", container: "db" } };
    local.addPodRule(({ metadata }) => answers[metadata.name]);
    await run("misspelt", { waitForRollout: false });
    expect((await waitingOf("misspelt")).message).toMatch(/must be one of .*crashLoop/);
    await run("stranger", { waitForRollout: false });
    expect((await waitingOf("stranger")).message).toContain('one of app, not "db"');

    await expect(local.stop()).rejects.toMatchObject({ code: "INVALID_OPTION" });
    expect(existsSync(local.kubeconfigPath)).toBe(false);
  });
});

it.for([
  [{ node: 2 }, "Did you mean nodes?"],
  [{ nodes: 1.5 }, "a whole number"],
  [{ nodes: [{ label: {} }] }, "Did you mean labels?"],
  [{ version: "../1.29.4" }, "such as 1.29.4"],
  [{ controllers: "false" }, "true or false"],
])("refuses %j", async ([options, advice]) => {
  await expect(startLocalCluster(options)).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringContaining(advice),
  });
});

it("leaves nothing when its start is aborted or runs out of time", async ({ onTestFinished }) => {
  const folder = tempFolder();
  vi.stubEnv("TMPDIR", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const start = new AbortController();
  const onProgress = ({ message }) => message.includes("kube-apiserver") && start.abort();
  await expect(startLocalCluster({ onProgress, signal: start.signal })).rejects.toMatchObject({
    code: "ABORTED",
  });
  await expect(startLocalCluster({ timeoutMs: 1 })).rejects.toMatchObject({ code: "TIMEOUT" });
  expect(readdirSync(folder)).toEqual([]);
});
