import type { RawObject } from "./raw-client.js";

export interface NodeOptions {
  readonly name?: string;
  /** Added to the standard labels. */
  readonly labels?: Record<string, string>;
  /** Such as `providerID` or `taints`. */
  readonly spec?: object;
}

/** The Node that a healthy kubelet would register. */
export function readyNode(options: NodeOptions, index: number, kubeletVersion: string): RawObject {
  const { name = `node-${index + 1}`, labels, spec } = options;
  const now = new Date().toISOString();
  const capacity = { cpu: "1000", memory: "4Ti", "ephemeral-storage": "4Ti", pods: "5000" };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        ...labels,
      },
    },
    spec,
    status: {
      capacity,
      allocatable: capacity,
      addresses: [
        {
          type: "InternalIP",
          address: `127.0.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`,
        },
      ],
      nodeInfo: { kubeletVersion, operatingSystem: "linux", architecture: "amd64" },
      conditions: [
        {
          type: "Ready",
          status: "True",
          reason: "KubeletReady",
          lastHeartbeatTime: now,
          lastTransitionTime: now,
        },
      ],
    },
  };
}
