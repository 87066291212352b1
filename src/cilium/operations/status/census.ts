// How many of the cluster's pods Cilium manages.
import type { Run } from "../../../apply/internal.js";
import { keyOf } from "../../../client/internal.js";
import type { Cluster } from "../../../cluster.js";
import { hasCode, type KubeObject } from "../../../core/internal.js";
import { fieldAt, textAt } from "../../../manifest/internal.js";
import { warningIfForbidden } from "./allowed.js";
import type { CiliumStatus } from "./result.js";

export type Census = Pick<CiliumStatus, "managedPods" | "warnings">;

export async function takeCensus({ cluster, signal }: Run): Promise<Census> {
  const warnings: string[] = [];
  const ifAllowed = warningIfForbidden(warnings);
  const managedPods = await ifAllowed("all pods", countManagedPods(cluster, signal));
  return { ...(managedPods && { managedPods }), warnings };
}

async function countManagedPods(
  cluster: Cluster,
  signal: AbortSignal,
): Promise<CiliumStatus["managedPods"]> {
  const unmanaged = new Set<string>();
  for await (const page of cluster.pages({ apiVersion: "v1", kind: "Pod" }, { signal })) {
    for (const pod of page.filter(needsEndpoint)) unmanaged.add(keyOf(pod));
  }
  const total = unmanaged.size;
  const endpoints = { apiVersion: "cilium.io/v2", kind: "CiliumEndpoint" };
  try {
    for await (const page of cluster.pages(endpoints, { signal, metadataOnly: true })) {
      for (const endpoint of page) unmanaged.delete(keyOf(endpoint));
    }
  } catch (error) {
    // The operator registers the kind once it runs.
    if (!hasCode(error, "UNKNOWN_KIND")) throw error;
  }
  return { managed: total - unmanaged.size, total };
}

function needsEndpoint(pod: KubeObject): boolean {
  const isLive = ["Running", "Pending"].includes(textAt(pod, "status", "phase") ?? "");
  return isLive && fieldAt(pod, ["spec", "hostNetwork"]) !== true;
}
