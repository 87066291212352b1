// Holds the simulated kubelet and the readiness rules against a real node: one manifest goes to
// both clusters. On the real node its containers do what the simulation is told that they do.
import { Applier, connect } from "kubewright";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { readinessOf } from "../../src/apply/wait/readiness.js";
import { useCluster } from "../support/cluster.js";
import { IMAGE, NEXT_IMAGE, useRealNode } from "../support/real-node.js";

const real = useRealNode();
const simulated = useCluster();

const OUTCOME = "kubewright.test/outcome";
const eventually = (check) => vi.waitFor(check, { timeout: 100_000, interval: 500 });

let sides;
beforeAll(async () => {
  simulated.kubelet.addRule(({ metadata }) =>
    JSON.parse(metadata.annotations?.[OUTCOME] ?? "null"),
  );
  sides = await Promise.all(
    [real, simulated]
      .filter((local) => local.kubeconfig)
      .map(async (local) => {
        const cluster = connect({ kubeconfig: local.kubeconfig });
        const namespace = await local.namespace();
        return { api: local.api, cluster, applier: new Applier(cluster), namespace };
      }),
  );
});
afterAll(() =>
  Promise.all(
    sides.map(async ({ api, cluster, namespace }) => {
      // Crash loops would keep the shared node busy.
      await api.delete(`/api/v1/namespaces/${namespace}`);
      await cluster.close();
    }),
  ),
);

const onBoth = (work) => Promise.all(sides.map(work));
const app = (fields = {}) => ({ name: "app", image: IMAGE, ...fields });
const exits = (code, name = "app") => app({ name, command: ["sh", "-c", `exit ${code}`] });
const failingProbe = { readinessProbe: { exec: { command: ["false"] } } };
const missingVolume = {
  containers: [app({ volumeMounts: [{ name: "absent", mountPath: "/absent" }] })],
  volumes: [{ name: "absent", configMap: { name: "absent" } }],
};

function template(spec = {}, outcome?, labels?) {
  return {
    metadata: { labels, annotations: outcome && { [OUTCOME]: JSON.stringify(outcome) } },
    spec: { automountServiceAccountToken: false, containers: [app()], ...spec },
  };
}

function pod(name, spec?, outcome?, extra = {}) {
  const { metadata, ...rest } = template(spec, outcome);
  return { apiVersion: "v1", kind: "Pod", metadata: { name, ...metadata, ...extra }, ...rest };
}

function workload(kind, name, spec = {}, podSpec = {}, outcome?) {
  const labels = { app: name };
  const apiVersion = { Job: "batch/v1", ReplicationController: "v1" }[kind] ?? "apps/v1";
  const selector = apiVersion === "apps/v1" ? { matchLabels: labels } : undefined;
  const restartPolicy = kind === "Job" ? "Never" : "Always";
  const pods = template({ restartPolicy, ...podSpec }, outcome, labels);
  return { apiVersion, kind, metadata: { name }, spec: { selector, template: pods, ...spec } };
}

const placed = (object, namespace) => ({ ...object, metadata: { ...object.metadata, namespace } });

/** Their values differ from run to run, so only their presence is compared. */
const VOLATILE = /Time$|At$|ID$|IPs?$|^message$|^restartCount$/;
/** What the container runtime alone knows, which the simulation leaves out. */
const UNSIMULATED = ["resources", "allocatedResources", "user", "volumeMounts", "lastProbeTime"];

function shapeOf(status) {
  return JSON.parse(JSON.stringify(status), (key, value) => {
    if (UNSIMULATED.includes(key)) return undefined;
    if (key === "conditions") return Object.fromEntries(value.map((each) => [each.type, each]));
    // Both names of the image belong to one ID, and the runtime reports the first.
    if (key === "image") return value.replace(NEXT_IMAGE, IMAGE);
    return VOLATILE.test(key) ? Boolean(value) : value;
  });
}

/** Waits until the real pod's status has the shape of the simulated one's, and gives both pods. */
async function expectAlike(name, phase) {
  const { minor } = await real.api.get("/version");
  return eventually(async () => {
    const pods = await onBoth(({ api, namespace }) =>
      api.get(`/api/v1/namespaces/${namespace}/pods/${name}`),
    );
    const [theirs, ours] = pods.map(({ status }) => shapeOf(status));
    // The simulation reports as the newest kubelet does.
    if (Number(minor) < 29) delete ours.conditions?.PodReadyToStartContainers;
    if (Number(minor) < 28)
      for (const each of ours.initContainerStatuses ?? []) delete each.started;
    expect(ours.phase).toBe(phase);
    expect(ours).toEqual(theirs);
    return pods;
  });
}

describe.concurrent("a pod has the same status, warning and verdict", () => {
  const never = { restartPolicy: "Never" };
  const setUp = (code) => ({ initContainers: [exits(code, "set-up")] });
  const pods = [
    ["ready", {}, undefined, "Running", "ready"],
    ["initialized", { ...setUp(0), hostNetwork: true }, undefined, "Running", "ready"],
    ["succeeded", { ...never, containers: [exits(0)] }, undefined, "Succeeded", "ready"],
    [
      "failed",
      { ...never, containers: [exits(7)] },
      { state: "failed", exitCode: 7 },
      "Failed",
      "failed",
    ],
    [
      "failed-init",
      { ...never, ...setUp(1) },
      { state: "failed", container: "set-up" },
      "Failed",
      "failed",
    ],
    ["unready", { containers: [app(failingProbe)] }, "unready", "Running", "pending", "Unhealthy"],
    [
      "half-ready",
      { containers: [app(), app({ name: "other", ...failingProbe })] },
      { state: "unready", container: "other" },
      "Running",
      "pending",
      "Unhealthy",
    ],
    [
      "gated",
      { readinessGates: [{ conditionType: "example.com/open" }] },
      undefined,
      "Running",
      "pending",
    ],
    ["pending", missingVolume, "pending", "Pending", "pending"],
    ["pending-init", { ...missingVolume, ...setUp(0) }, "pending", "Pending", "pending"],
    [
      "unpulled",
      { containers: [app({ image: "kubewright.test/absent:1" })] },
      "imagePullFailure",
      "Pending",
      "pending",
      "Failed",
    ],
    [
      "misnamed",
      { containers: [app({ image: "Not/An/Image" })] },
      undefined,
      "Pending",
      "failed",
      "InspectFailed",
    ],
    [
      "crashing",
      { containers: [exits(2)] },
      { state: "crashLoop", exitCode: 2 },
      "Running",
      "pending",
      "BackOff",
    ],
    [
      "crashing-init",
      setUp(1),
      { state: "crashLoop", container: "set-up" },
      "Pending",
      "pending",
      "BackOff",
    ],
  ].map(([name, spec, outcome, phase, verdict, warning]) => ({
    name,
    spec,
    outcome,
    phase,
    verdict,
    warning,
  }));

  // All at once, since the real kubelet takes many seconds to report a back-off.
  beforeAll(() =>
    onBoth(({ api, namespace }) =>
      Promise.all(
        pods.map(({ name, spec, outcome }) =>
          api.create(placed(pod(name, spec, outcome), namespace)),
        ),
      ),
    ),
  );

  it.for(pods)("when it is $name", async ({ name, phase, verdict, warning }) => {
    for (const live of await expectAlike(name, phase)) {
      expect(readinessOf(live).state).toBe(verdict);
    }
    if (!warning) return;
    const fieldSelector = `involvedObject.name=${name},type=Warning,reason=${warning}`;
    await eventually(async () => {
      const [theirs, ours] = await onBoth(({ api, namespace }) =>
        api.list(`/api/v1/namespaces/${namespace}/events?fieldSelector=${fieldSelector}`),
      );
      expect(theirs[0].involvedObject.fieldPath).toBe(ours[0].involvedObject.fieldPath);
    });
  });
});

describe.concurrent("a change gives the same status", () => {
  it("when a pod's gate opens and its spec is edited", async () => {
    const type = "example.com/open";
    const gated = pod("opened", { readinessGates: [{ conditionType: type }] });
    await onBoth(({ api, namespace }) => api.create(placed(gated, namespace)));
    await expectAlike("opened", "Running");
    await onBoth(async ({ api, applier, namespace }) => {
      const path = await api.pathOf(placed(gated, namespace));
      await api.patch(
        `${path}/status`,
        { status: { conditions: [{ type, status: "True" }] } },
        "strategic",
      );
      await api.patch(path, { spec: { activeDeadlineSeconds: 1000 } });
      await applier.waitForRollout({ apiVersion: "v1", kind: "Pod", name: "opened", namespace });
    });
    await expectAlike("opened", "Running");
  });

  it("when a running pod with a finalizer is deleted", async (context) => {
    await real.skipBefore(27, context);
    const command = ["sh", "-c", "trap 'exit 143' TERM; sleep 1000 & wait"];
    const held = pod("held", { containers: [app({ command })] }, undefined, {
      finalizers: ["example.com/hold"],
    });
    await onBoth(({ api, namespace }) => api.create(placed(held, namespace)));
    await expectAlike("held", "Running");
    await onBoth(({ api, namespace }) => api.delete(placed(held, namespace)));
    await expectAlike("held", "Failed");
  });

  it("when a pod has a sidecar", async (context) => {
    await real.skipBefore(29, context);
    const spec = { initContainers: [app({ name: "proxy", restartPolicy: "Always" })] };
    await onBoth(({ api, namespace }) => api.create(placed(pod("sidecar", spec), namespace)));
    await expectAlike("sidecar", "Running");
  });
});

describe.concurrent("applying has the same end", () => {
  const apply = (object) =>
    onBoth(({ applier, namespace }) =>
      applier.apply([object], { namespace }).then(
        () => "ready",
        (error) => `${error.code}: ${error.message}`,
      ),
    );
  const statuses = (object) =>
    onBoth(async ({ api, namespace }) => (await api.get(placed(object, namespace))).status);

  it.for(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"])(
    "for a %s and its next revision",
    async (kind) => {
      const revision = (image) =>
        workload(kind, kind.toLowerCase(), {}, { containers: [app({ image })] });
      expect(await apply(revision(IMAGE))).toEqual(["ready", "ready"]);
      expect(await apply(revision(NEXT_IMAGE))).toEqual(["ready", "ready"]);
      await eventually(async () => {
        const [theirs, ours] = (await statuses(revision(NEXT_IMAGE))).map(shapeOf);
        expect(ours).toEqual(theirs);
      });
    },
  );

  it.for([
    ["a Job that succeeds", workload("Job", "done", {}, { containers: [exits(0)] }), /^ready$/],
    [
      "a Job that fails",
      workload(
        "Job",
        "fails",
        { backoffLimit: 0 },
        { containers: [exits(3)] },
        { state: "failed", exitCode: 3 },
      ),
      /^WAIT_FAILED.*BackoffLimitExceeded.*exited with code 3/s,
    ],
    [
      "a Job past its deadline",
      workload("Job", "late", { activeDeadlineSeconds: 3 }, {}, "ready"),
      /^WAIT_FAILED.*DeadlineExceeded/,
    ],
    [
      "a Deployment past its deadline",
      workload(
        "Deployment",
        "stuck",
        { progressDeadlineSeconds: 3 },
        { containers: [app(failingProbe)] },
        "unready",
      ),
      /^WAIT_FAILED.*ProgressDeadlineExceeded/,
    ],
    [
      "a Deployment with a wrong image name",
      workload("Deployment", "misnamed", {}, { containers: [app({ image: "app::1" })] }),
      /^WAIT_FAILED.*InvalidImageName/s,
    ],
  ])("for %s", async ([, object, end]) => {
    expect(await apply(object)).toEqual([expect.stringMatching(end), expect.stringMatching(end)]);
  });

  it("for a Deployment whose container looks ready until it crashes", async () => {
    const containers = [app({ command: ["sh", "-c", "sleep 1; exit 4"] })];
    const brief = workload(
      "Deployment",
      "brief",
      { progressDeadlineSeconds: 5 },
      { containers },
      { state: "crashLoop", exitCode: 4 },
    );
    const ends = await onBoth(({ applier, namespace }) =>
      applier.apply([brief], { namespace, minReadyMs: 10_000, timeoutMs: 12_000 }).then(
        () => "ready",
        () => "not ready",
      ),
    );
    expect(ends).toEqual(["not ready", "not ready"]);
  });

  it("for a claim and the pod that mounts it", async () => {
    const capacity = { storage: "1Mi" };
    const shared = { accessModes: ["ReadWriteOnce"], storageClassName: "likeness" };
    const metadata = { name: "likeness" };
    const volume = {
      ...shared,
      capacity,
      hostPath: { path: "/run/likeness", type: "DirectoryOrCreate" },
    };
    const objects = [
      { apiVersion: "v1", kind: "PersistentVolume", metadata, spec: volume },
      {
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata,
        spec: { ...shared, resources: { requests: capacity } },
      },
      pod("mounting", {
        containers: [app({ volumeMounts: [{ name: "data", mountPath: "/data" }] })],
        volumes: [{ name: "data", persistentVolumeClaim: { claimName: "likeness" } }],
      }),
    ];
    await onBoth(({ applier, namespace }) => applier.apply(objects, { namespace }));
    await expectAlike("mounting", "Running");
  });

  it("for a pod that is deleted before it is ready, and then exits with 0", async () => {
    const doomed = pod("doomed", { containers: [app(failingProbe)] }, "unready", {
      finalizers: ["example.com/hold"],
    });
    await onBoth(({ api, namespace }) => api.create(placed(doomed, namespace)));
    await expectAlike("doomed", "Running");
    const ends = await onBoth(async ({ api, applier, namespace }) => {
      const ref = { apiVersion: "v1", kind: "Pod", name: "doomed", namespace };
      await api.delete(ref);
      await eventually(async () =>
        expect((await api.get(ref)).status.containerStatuses[0].state).toHaveProperty("terminated"),
      );
      return applier.waitForRollout(ref).then(
        () => "ready",
        (error) => error.code,
      );
    });
    expect(ends).toEqual(["WAIT_FAILED", "WAIT_FAILED"]);
  });
});
