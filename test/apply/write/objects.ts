import { onTestFinished } from "vitest";
import { Applier, connect, KubewrightError, type Cluster, type ClusterEvent } from "kubewright";

/** An applier whose cluster closes with the test, and the events that it emits. */
export function applierFor({ kubeconfig }: { kubeconfig: string }, finished = onTestFinished) {
  const cluster = connect({ kubeconfig });
  const events: ClusterEvent[] = [];
  cluster.on((event) => events.push(event));
  finished(() => cluster.close());
  return { cluster, applier: new Applier(cluster), events };
}

export async function failureOf(call: Promise<unknown>) {
  const outcome = await call.then(
    () => new Error("The call succeeded."),
    (error) => error,
  );
  if (!(outcome instanceof KubewrightError)) throw outcome;
  return outcome;
}

/** A deadline that passes once a wait has given each of these reasons, however slow the machine. */
export function deadlineAfter(cluster: Cluster, ...reasons: RegExp[]): AbortSignal {
  const deadline = new AbortController();
  let unheard = reasons;
  cluster.on("waiting", ({ reason }) => {
    unheard = unheard.filter((expected) => !expected.test(reason));
    if (unheard.length === 0) deadline.abort(new KubewrightError("TIMEOUT", "Timed out."));
  });
  return deadline.signal;
}

export const actionsOf = ({ changes }) => changes.map(({ action }) => action);

export const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

export const deployment = (name, spec = {}, container = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: {
        containers: [
          {
            name: "app",
            image: "app:1",
            readinessProbe: { tcpSocket: { port: 80 } },
            ...container,
          },
        ],
      },
    },
    ...spec,
  },
});

export const job = (name, image = "migrate:1", spec = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name },
  spec: {
    template: { spec: { restartPolicy: "Never", containers: [{ name: "job", image }] } },
    ...spec,
  },
});

export const crdVersion = (name, spec?, storage = true) => ({
  name,
  served: true,
  storage,
  schema: {
    openAPIV3Schema: {
      type: "object",
      properties: {
        spec: spec
          ? { type: "object", properties: spec }
          : { type: "object", "x-kubernetes-preserve-unknown-fields": true },
      },
    },
  },
});

/** Defines the kind Widget in a group of the test's own. */
export const widgetCrd = (group, { scope = "Namespaced", versions = [crdVersion("v1")] } = {}) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `widgets.${group}` },
  spec: { group, scope, names: { kind: "Widget", plural: "widgets" }, versions },
});

export const widget = (group, spec = {}, version = "v1") => ({
  apiVersion: `${group}/${version}`,
  kind: "Widget",
  metadata: { name: "widget" },
  spec,
});

export const inNamespace = (namespace, object) => ({
  ...object,
  metadata: { ...object.metadata, namespace },
});
