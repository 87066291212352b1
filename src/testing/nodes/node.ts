import type { ApiClient } from "../control-plane/api-client.js";

/** A simulated node. It is Ready, and has room for whatever is scheduled. */
export interface NodeOptions {
  /** The default is `node-1`, `node-2` and so on. */
  readonly name?: string;
  /** Added to the standard labels. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Such as `providerID` or `taints`. */
  readonly spec?: Readonly<Record<string, unknown>>;
}

/** Gives their names. */
export async function registerNodes(
  api: ApiClient,
  nodes: readonly NodeOptions[],
): Promise<string[]> {
  const { gitVersion } = await api.send<{ gitVersion: string }>("GET", "/version");
  const bodies = nodes.map((node, index) => readyNode(node, index, gitVersion));
  await Promise.all(bodies.map((body) => api.send("POST", "/api/v1/nodes", { body })));
  return nodes.map(nameOf);
}

function nameOf({ name }: NodeOptions, index: number): string {
  return name ?? `node-${index + 1}`;
}

export function nodeAddress(index: number): string {
  return `127.0.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`;
}

/** The Node that a healthy kubelet would register. */
function readyNode(options: NodeOptions, index: number, kubeletVersion: string): object {
  const { labels, spec } = options;
  const name = nameOf(options, index);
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
      addresses: [{ type: "InternalIP", address: nodeAddress(index) }],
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
