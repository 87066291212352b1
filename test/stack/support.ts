import { afterAll, beforeAll } from "vitest";
import { type Change, type Cluster, connect } from "kubewright";
import { type Part, Stack, StackError, type StackOptions } from "kubewright/stack";
import { chartOf, failureOf } from "../helm/release/support.js";
import type { TestCluster } from "../support/cluster.js";

export { chartOf, configMap, crd, deployment, failureOf } from "../helm/release/support.js";

export type Parts = NonNullable<StackOptions["parts"]>;

/** Gives each test a namespace, and stacks that are named after it. */
export function useStacks(local: TestCluster) {
  let cluster: Cluster;
  beforeAll(() => void (cluster = connect({ kubeconfig: local.kubeconfig })));
  afterAll(() => cluster.close());
  return async () => {
    const namespace = await local.namespace();
    const live = (name: string, kind = "ConfigMap", apiVersion = "v1") =>
      local.api.get({ apiVersion, kind, name, namespace });
    return {
      cluster,
      namespace,
      live,
      uidOf: async (name: string) => (await live(name))?.metadata.uid,
      stack: (parts: Parts, on = cluster) => new Stack(on, { name: namespace, parts }),
      set: (...manifests: object[]): Part => ({ manifests, namespace }),
      release: (...objects: object[]) => ({ helm: { chart: chartFrom(objects), namespace } }),
    };
  };
}

export function chartFrom(objects: readonly object[]) {
  return chartOf(Object.fromEntries(objects.map((object, index) => [`${index}.yaml`, object])));
}

export function namespaceOf(name: string) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}

export function widget(group: string, name: string, metadata: object = {}) {
  return { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name, ...metadata } };
}

/** The server refuses it, and no check before the write does. */
export const REFUSED = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "bad" },
  data: { "no key": "" },
};

/** What a call changed, or would, as `part: action Kind name`. */
export function changed({ changes }: { changes: readonly (Change & { part?: string })[] }) {
  return changes
    .filter(({ action }) => action !== "unchanged")
    .map(({ part, action, ref }) => `${part}: ${action} ${ref.kind} ${ref.name}`);
}

export async function stackFailureOf(call: Promise<unknown>) {
  const error = await failureOf(call);
  if (error instanceof StackError) return error;
  throw error;
}

export function statuses({ parts }: { parts: readonly { name: string; status: string }[] }) {
  return Object.fromEntries(parts.map(({ name, status }) => [name, status]));
}
