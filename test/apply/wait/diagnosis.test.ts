import { describe, expect, it } from "vitest";
import { refOf } from "../../../src/manifest/object.js";
import { useCluster } from "../../support/cluster.js";
import { claim, eventually, image, session, settled, workload } from "./support.js";

const local = useCluster();

/** `outcome` says what becomes of the test's pods. */
async function begin(context, outcome?) {
  const namespace = await local.namespace();
  const mend = local.kubelet.addRule((pod) =>
    pod.metadata.namespace === namespace ? outcome?.(pod) : undefined,
  );
  const list = (kind) => local.api.list({ apiVersion: "v1", kind, namespace });
  const sees = (kind, text) =>
    eventually(async () => JSON.stringify(await list(kind)).includes(text));
  return { namespace, mend, list, sees, ...session(context, { kubeconfig: local.kubeconfig }) };
}

describe.concurrent("with the real controllers", () => {
  it.for(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"])(
    "a %s rolls out",
    async (kind, context) => {
      const { namespace, apply, rollout, list } = await begin(context);
      expect((await rollout(await apply(workload(kind, namespace, "web")))).kind).toBe(kind);
      expect((await list("Pod")).map((pod) => pod.status.phase)).toEqual([
        kind === "Job" ? "Succeeded" : "Running",
      ]);
    },
  );

  it("a Job that is deleted as it completes has succeeded", async (context) => {
    const { namespace, waiter, signal, apply, rollout } = await begin(context);
    const job = workload("Job", namespace, "once", { ttlSecondsAfterFinished: 0 });
    await waiter.beforeWrite(refOf(job), signal);
    const applied = await apply(job);
    await eventually(async () => !(await local.api.get(job)));
    expect((await rollout(applied)).status.succeeded).toBe(1);
  });

  it("a failed pull is waited through", async (context) => {
    const { namespace, apply, rollout, hears, mend } = await begin(
      context,
      () => "imagePullFailure",
    );
    const result = rollout(await apply(workload("Deployment", namespace, "web")));
    await hears("ImagePullBackOff");
    mend();
    expect((await result).status.availableReplicas).toBe(1);
  });

  it.for([
    [
      "an image pull",
      { state: "imagePullFailure", message: "no such tag" },
      {},
      "ImagePullBackOff",
      /Pod web-\S+: container app .*ImagePullBackOff.*\n.*no such tag/,
    ],
    [
      "a crash loop",
      { state: "crashLoop", exitCode: 42 },
      {},
      "CrashLoopBackOff",
      /CrashLoopBackOff after 3 restarts, and last exited with code 42/,
    ],
    ["a failing probe", "unready", {}, "ContainersNotReady", /Readiness probe failed/],
    [
      "a pod that fits no node",
      undefined,
      { nodeSelector: { disk: "gold" } },
      "Unschedulable",
      /cannot be scheduled.*didn't match/,
    ],
  ])("a timeout names %s", async ([, outcome, podSpec, sign, expected], context) => {
    const { namespace, apply, rollout, hears, sees, timeOut } = await begin(context, () => outcome);
    const applied = await apply(workload("Deployment", namespace, "web", {}, podSpec));
    const result = rollout(applied);
    await Promise.all([hears("0 of 1 pod available"), sees("Pod", sign)]);
    timeOut();
    expect(await result).toMatchObject({
      code: "TIMEOUT",
      ref: refOf(applied),
      message: expect.stringMatching(expected),
    });
  });

  it.for(["Deployment", "StatefulSet"])(
    "a timeout names the quota that stops a %s",
    async (kind, context) => {
      const { namespace, apply, rollout, hears, sees, timeOut } = await begin(context);
      await apply({
        apiVersion: "v1",
        kind: "ResourceQuota",
        metadata: { name: "none", namespace },
        spec: { hard: { pods: "0" } },
      });
      await sees("ResourceQuota", '"used"');
      const result = rollout(await apply(workload(kind, namespace, "web")));
      await (kind === "Deployment" ? hears("exceeded quota") : sees("Event", "exceeded quota"));
      timeOut();
      expect((await result).message).toContain("exceeded quota: none");
    },
  );

  it("a timeout names a claim's missing class", async (context) => {
    const { namespace, apply, rollout, sees, timeOut } = await begin(context);
    const result = rollout(await apply(claim(namespace, "data", "missing")));
    await sees("Event", "ProvisioningFailed");
    timeOut();
    expect((await result).message).toContain('"missing" not found');
  });

  it("a timeout names what holds a namespace", async (context) => {
    const { namespace, waiter, signal, apply, hears, timeOut } = await begin(context);
    await apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "a", namespace, finalizers: ["example.com/hold"] },
    });
    const ref = { apiVersion: "v1", kind: "Namespace", name: namespace };
    await local.api.delete(ref);
    const result = settled(waiter.gone(ref, { signal }));
    await hears("example.com/hold");
    timeOut();
    expect((await result).message).toMatch(/configmaps.*example.com\/hold/);
  });

  it("a failed Job ends its waits, with the exit code", async (context) => {
    const { namespace, waiter, signal, apply, rollout } = await begin(context, () => ({
      state: "failed",
      exitCode: 7,
    }));
    const applied = await apply(workload("Job", namespace, "migrate", { backoffLimit: 0 }));
    const completion = settled(waiter.until(refOf(applied), { condition: "Complete" }, { signal }));
    for (const error of await Promise.all([rollout(applied), completion])) {
      expect(error).toMatchObject({
        code: "WAIT_FAILED",
        message: expect.stringMatching(/BackoffLimitExceeded[^]*exited with code 7/),
      });
    }
  });

  it("a missed progress deadline ends the wait, but not that of the fix", async (context) => {
    const { namespace, apply, rollout } = await begin(context, (pod) =>
      pod.spec.containers[0].image === "bad" ? "crashLoop" : undefined,
    );
    const release = async (name, progressDeadlineSeconds) =>
      rollout(
        await apply(
          workload("Deployment", namespace, "web", { progressDeadlineSeconds }, image(name)),
        ),
      );
    expect(await release("bad", 1)).toMatchObject({
      code: "WAIT_FAILED",
      message: expect.stringContaining("ProgressDeadlineExceeded"),
    });
    expect((await release("good", 600)).status.availableReplicas).toBe(1);
  });

  it("an invalid image name ends the wait, but not that of the fix", async (context) => {
    const { namespace, apply, rollout, list, hears, mend } = await begin(
      context,
      () => "untouched",
    );
    const release = async (name) =>
      rollout(await apply(workload("Deployment", namespace, "web", {}, image(name))));
    const broken = release("Not:An:Image");
    const pod = await eventually(async () => (await list("Pod")).find(({ spec }) => spec.nodeName));
    const state = { waiting: { reason: "InvalidImageName" } };
    await local.api.setStatus(`/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`, {
      containerStatuses: [
        { name: "app", image: "Not:An:Image", imageID: "", ready: false, restartCount: 0, state },
      ],
    });
    expect(await broken).toMatchObject({
      code: "WAIT_FAILED",
      message: expect.stringContaining(pod.metadata.name),
    });

    const fixed = release("app:2");
    await hears("old pod still to be replaced; Pod");
    mend();
    expect((await fixed).status.availableReplicas).toBe(1);
  });

  it("a paused Deployment fails at once, and a suspended Job passes with a warning", async (context) => {
    const { namespace, apply, rollout, events } = await begin(context);
    const paused = await rollout(
      await apply(workload("Deployment", namespace, "web", { paused: true })),
    );
    expect(paused).toMatchObject({
      code: "WAIT_FAILED",
      message: expect.stringContaining("spec.paused"),
    });
    expect(
      (await rollout(await apply(workload("Job", namespace, "later", { suspend: true })))).kind,
    ).toBe("Job");
    expect(events.at(-1)).toMatchObject({
      type: "warning",
      message: expect.stringContaining("suspended"),
    });
  });
});
