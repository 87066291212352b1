import type { ObjectRef } from "../../core/internal.js";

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

export function configRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: "cilium-config", namespace };
}

export function meshServiceRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "Service", name: "clustermesh-apiserver", namespace };
}
