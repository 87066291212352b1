import { Waiter } from "../../../src/apply/wait/waiter.js";
import { connect } from "../../../src/cluster.js";
import { KubewrightError } from "../../../src/core/error.js";
import { refOf } from "../../../src/manifest/object.js";
import { vi } from "vitest";

/** A client and a Waiter for one test, with a deadline that passes when the test says so. */
export function session({ onTestFinished }, connectOptions, waiterOptions?) {
  const cluster = connect(connectOptions);
  const waiter = new Waiter(cluster, waiterOptions);
  const deadline = new AbortController();
  const { signal } = deadline;
  const events = [];
  cluster.on((event) => events.push(event));
  onTestFinished(() => {
    waiter.close();
    return cluster.close();
  });
  const apply = (object) =>
    cluster.patch(refOf(object), object, { type: "apply", fieldManager: "test", force: true });
  return {
    cluster,
    waiter,
    signal,
    events,
    apply,
    /** Resolves with the object or the error, so that a test may look at it later. */
    rollout: (applied, options?) =>
      settled(waiter.rollout(refOf(applied), { signal, applied, ...options })),
    timeOut: () => deadline.abort(new KubewrightError("TIMEOUT", "Timed out after 1 ms.")),
    /** Until a wait gives this as its reason. */
    hears: (text) =>
      eventually(() =>
        events.some(({ type, reason }) => type === "waiting" && reason.includes(text)),
      ),
  };
}

export const settled = (promise) => promise.catch((error) => error);
export const eventually = (check) => vi.waitUntil(check, { timeout: 40_000, interval: 20 });

export function workload(kind, namespace, name, spec = {}, podSpec = {}) {
  const labels = { app: name };
  const isJob = kind === "Job";
  return {
    apiVersion: isJob ? "batch/v1" : "apps/v1",
    kind,
    metadata: { name, namespace },
    spec: {
      ...(!isJob && { selector: { matchLabels: labels } }),
      template: {
        metadata: { labels },
        spec: {
          restartPolicy: isJob ? "Never" : "Always",
          containers: [{ name: "app", image: "app:1" }],
          ...podSpec,
        },
      },
      ...spec,
    },
  };
}

export const image = (name) => ({ containers: [{ name: "app", image: name }] });

export function claim(namespace, name, storageClassName) {
  const spec = {
    storageClassName,
    accessModes: ["ReadWriteOnce"],
    resources: { requests: { storage: "1Gi" } },
  };
  return { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name, namespace }, spec };
}
