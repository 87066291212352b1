import { describe, expect, it } from "vitest";
import { compileRule, readinessRules } from "../../../src/apply/wait/condition.js";
import { readinessOf } from "../../../src/apply/wait/readiness.js";

const make =
  (apiVersion, kind, defaults = {}) =>
  (spec, status, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: "x", generation: 2, ...metadata },
    spec,
    status: { ...defaults, ...status },
  });
const seen = { observedGeneration: 2 };
const deployment = make("apps/v1", "Deployment", seen);
const statefulSet = make("apps/v1", "StatefulSet", seen);
const daemonSet = make("apps/v1", "DaemonSet", seen);
const replicaSet = make("apps/v1", "ReplicaSet", seen);
const job = make("batch/v1", "Job");
const pod = make("v1", "Pod");
const claim = make("v1", "PersistentVolumeClaim");
const service = make("v1", "Service");
const definition = make("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const apiService = make("apiregistration.k8s.io/v1", "APIService");
const widget = make("example.com/v1", "Widget");

const has = (type, status = "True", rest = {}) => ({ conditions: [{ type, status, ...rest }] });
const pods = (replicas, updatedReplicas, availableReplicas) => ({
  replicas,
  updatedReplicas,
  availableReplicas,
});
const nodes = (updatedNumberScheduled, numberAvailable) => ({
  desiredNumberScheduled: 2,
  updatedNumberScheduled,
  numberAvailable,
});
const three = { replicas: 3 };
const partition = (at) => ({ ...three, updateStrategy: { rollingUpdate: { partition: at } } });
const onDelete = { ...three, updateStrategy: { type: "OnDelete" } };
const late = has("Progressing", "False", {
  reason: "ProgressDeadlineExceeded",
  lastUpdateTime: "t1",
});
const paused = { ...three, paused: true };
const started = { annotations: { "deployment.kubernetes.io/revision": "1" } };
const going = { deletionTimestamp: "2026-01-01T00:00:00Z" };
const app = { containers: [{ name: "app", image: "A B" }] };
const waiting = (reason, image = "A B") => ({
  containerStatuses: [{ name: "app", image, state: { waiting: { reason } } }],
});
const running = { phase: "Running", ...has("Ready") };
const balancer = { type: "LoadBalancer" };

describe("readinessOf", () => {
  // prettier-ignore
  it.each([
    ["a Deployment with all pods new and available", "ready", deployment(three, pods(3, 3, 3))],
    ["a Deployment scaled to zero", "ready", deployment({ replicas: 0 }, {})],
    ["a Deployment with no status", "pending", deployment({ replicas: 0 }, { observedGeneration: undefined })],
    ["a Deployment that was ready a generation ago", "pending", deployment(three, { ...pods(3, 3, 3), observedGeneration: 1 })],
    ["a Deployment whose available pods include an old one", "pending", deployment(three, pods(4, 3, 3))],
    ["a Deployment that is scaling down", "pending", deployment(three, pods(5, 5, 5))],
    ["a Deployment past its deadline", "failed", deployment(three, { ...pods(3, 3, 0), ...late })],
    ["a Deployment that missed an older deadline", "pending", deployment(three, { ...late, observedGeneration: 1 })],
    ["a Deployment that recovered after its deadline", "ready", deployment(three, { ...pods(3, 3, 3), ...late })],
    ["a paused Deployment with old pods", "failed", deployment(paused, pods(3, 0, 3), started)],
    ["a Deployment created paused", "failed", deployment(paused, {})],
    ["a paused Deployment that is scaling up", "pending", deployment(paused, pods(1, 1, 1), started)],
    ["a paused Deployment with nothing to do", "ready", deployment(paused, pods(3, 3, 3), started)],
    ["a Deployment that is being deleted", "failed", deployment(three, pods(3, 3, 3), going)],
    ["a StatefulSet in mid-update", "pending", statefulSet(three, pods(3, 2, 3))],
    ["a StatefulSet updated past its partition", "ready", statefulSet(partition(2), pods(3, 2, 3))],
    ["a StatefulSet short of its partition", "pending", statefulSet(partition(1), pods(3, 1, 3))],
    ["an OnDelete StatefulSet with old pods", "ready", statefulSet(onDelete, pods(3, 0, 3))],
    ["a DaemonSet in mid-update", "pending", daemonSet({}, nodes(1, 2))],
    ["a DaemonSet with a pod down", "pending", daemonSet({}, nodes(2, 1))],
    ["an OnDelete DaemonSet with old pods", "ready", daemonSet(onDelete, nodes(0, 2))],
    ["a DaemonSet that no node matches", "ready", daemonSet({}, { desiredNumberScheduled: 0 })],
    ["a new DaemonSet", "pending", daemonSet({}, { desiredNumberScheduled: 0, observedGeneration: undefined })],
    ["a ReplicaSet short of pods", "pending", replicaSet(three, pods(3, 0, 2))],
    ["a full ReplicaSet", "ready", replicaSet(three, pods(3, 0, 3))],
    ["a running Job", "pending", job({}, { active: 1, startTime: "t" })],
    ["a Job that is retrying", "pending", job({}, { failed: 2 })],
    ["a failed Job", "failed", job({}, has("Failed"))],
    ["a complete Job that is being deleted", "ready", job({}, has("Complete"), going)],
    ["a running Job that is being deleted", "failed", job({}, { active: 1 }, going)],
    ["a suspended Job", "ready", job({ suspend: true }, {})],
    ["a suspended hook", "pending", job({ suspend: true }, {}), { untilComplete: true }],
    ["a ready Pod", "ready", pod(app, running)],
    ["a ready Pod that must complete", "pending", pod(app, running), { untilComplete: true }],
    ["a ready Pod that is being deleted", "failed", pod(app, running, going)],
    ["a failed Pod", "failed", pod(app, { phase: "Failed" })],
    ["a Pod in a crash loop", "pending", pod(app, waiting("CrashLoopBackOff"))],
    ["a Pod that cannot pull", "pending", pod(app, waiting("ImagePullBackOff"))],
    ["an unschedulable Pod", "pending", pod(app, has("PodScheduled", "False"))],
    ["a Pod with an invalid image", "failed", pod(app, waiting("InvalidImageName"))],
    ["a Pod whose invalid image was just corrected", "pending", pod(app, waiting("InvalidImageName", "OLD"))],
    ["a pending claim", "pending", claim({}, { phase: "Pending" }), { binding: "immediate" }],
    ["a claim that waits for a consumer", "ready", claim({}, { phase: "Pending" }), { binding: "first-consumer" }],
    ["a claim that names its volume", "pending", claim({ volumeName: "v" }, {}), { binding: "first-consumer" }],
    ["a bound claim", "ready", claim({}, { phase: "Bound" })],
    ["a lost claim", "failed", claim({}, { phase: "Lost" })],
    ["a ClusterIP Service", "ready", service({}, {})],
    ["a load balancer with no address", "pending", service(balancer, { loadBalancer: {} })],
    ["a load balancer with a host name", "ready", service(balancer, { loadBalancer: { ingress: [{ hostname: "h" }] } })],
    ["a new CRD", "pending", definition({}, { conditions: null })],
    ["a CRD whose names are taken", "failed", definition({}, has("NamesAccepted", "False"))],
    ["a new APIService", "pending", apiService({}, {})],
    ["an available APIService", "ready", apiService({}, has("Available"))],
    ["a resource with no conditions", "ready", widget({}, {})],
    ["a resource that should have a Ready condition", "pending", widget({}, {}), { expectsReady: true }],
    ["a resource that is not Ready", "pending", widget({}, has("Ready", "False"))],
    ["a resource that is reconciling", "pending", widget({}, has("Reconciling"))],
    ["a resource with an old status", "pending", widget({}, { ...has("Ready"), observedGeneration: 1 })],
    ["a resource with an old Ready condition", "pending", widget({}, has("Ready", "True", { observedGeneration: 1 }))],
    ["a stalled resource", "failed", widget({}, has("Stalled"))],
    ["a resource that stalled a generation ago", "pending", widget({}, has("Stalled", "True", { observedGeneration: 1 }))],
    ["a resource stalled since before the write", "pending", widget({}, has("Stalled")), { applied: widget({}, has("Stalled")) }],
    ["a resource with an odd status", "ready", widget({}, { conditions: [null, 1, { type: 2 }], observedGeneration: "a1" })],
    ["a custom kind that is also called Job", "ready", make("batch.example.com/v1", "Job")({}, {})],
  ])("counts %s as %s", (_, state, object, context) => {
    expect(readinessOf(object, context).state).toBe(state);
  });

  it("does not blame a new generation for a missed deadline that was left in its status", () => {
    const applied = deployment(three, { ...late, observedGeneration: 1 });
    const again = { conditions: [{ ...late.conditions[0], lastUpdateTime: "t2" }] };
    expect(readinessOf(deployment(three, late), { applied }).state).toBe("pending");
    expect(readinessOf(deployment(three, again), { applied }).state).toBe("failed");
  });

  it("gives a container's exit code, but not its output", () => {
    const terminated = { exitCode: 137, reason: "OOMKilled", message: "password=hunter2" };
    const status = { phase: "Failed", containerStatuses: [{ name: "app", state: { terminated } }] };
    expect(readinessOf(pod(app, status)).reason).toBe(
      "container app exited with code 137 (OOMKilled)",
    );
  });
});

describe("readiness rules", () => {
  const rule = {
    apiVersion: "example.com/v2",
    kind: "Widget",
    ready: { field: "status.phase", equals: "Up" },
    failed: { field: "status.phase", equals: "Broken" },
  };

  it.each([
    [{ phase: "Up" }, "ready"],
    [{ phase: "Starting" }, "pending"],
    [{ phase: "Broken" }, "failed"],
    [{ phase: "Broken", observedGeneration: 1 }, "pending"],
  ])("count %j as %s", (status, state) => {
    const check = compileRule(rule, false);
    expect(check(widget({}, status)).state).toBe(state);
  });

  it.each([
    [[rule, rule]],
    [[{ ...rule, kind: "" }]],
    [[{ ...rule, ready: undefined }]],
    [[{ ...rule, ready: { deleted: true } }]],
  ])("are refused when malformed (%#)", (rules) => {
    expect(() => readinessRules(rules, "readinessRules")).toThrow(
      expect.objectContaining({ code: "INVALID_OPTION" }),
    );
  });
});
