import type { KubeObject, ObjectRef } from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";

/** The workloads of a Cilium release. */
export type ComponentName = "agent" | "envoy" | "operator" | "relay" | "ui" | "mesh";

const WORKLOADS: Record<ComponentName, readonly [kind: string, name: string]> = {
  agent: ["DaemonSet", "cilium"],
  envoy: ["DaemonSet", "cilium-envoy"],
  operator: ["Deployment", "cilium-operator"],
  relay: ["Deployment", "hubble-relay"],
  ui: ["Deployment", "hubble-ui"],
  mesh: ["Deployment", "clustermesh-apiserver"],
};

export const COMPONENT_NAMES = Object.keys(WORKLOADS) as ComponentName[];

export function workloadRef(component: ComponentName, namespace: string): ObjectRef {
  const [kind, name] = WORKLOADS[component];
  return { apiVersion: "apps/v1", kind, name, namespace };
}

/** Where a workload has the spec of its pods. */
export const POD = ["spec", "template", "spec"];

/** The spec of the component's pods, if the objects have its workload. */
export function podOf(component: ComponentName, objects: readonly KubeObject[]): unknown {
  const [kind, name] = WORKLOADS[component];
  const workload = objects.find((each) => each.kind === kind && each.metadata.name === name);
  return fieldAt(workload, POD);
}

export function configRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: "cilium-config", namespace };
}

export function meshServiceRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "Service", name: "clustermesh-apiserver", namespace };
}
