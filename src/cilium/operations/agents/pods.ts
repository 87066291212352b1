import type { Run } from "../../../apply/internal.js";
import { ignoring, type KubeObject, type ObjectRef } from "../../../core/internal.js";
import { selectorOf } from "../../../manifest/internal.js";

/** The pods of a workload: none if it does not exist, and undefined if they may not be listed. */
export async function readPods(
  { cluster, signal }: Pick<Run, "cluster" | "signal">,
  ref: ObjectRef,
): Promise<KubeObject[] | undefined> {
  const read = async (): Promise<KubeObject[]> => {
    const workload = await cluster.get(ref, { signal });
    if (!workload) return [];
    const { namespace } = ref;
    const labelSelector = selectorOf([workload]);
    return cluster.list({ apiVersion: "v1", kind: "Pod", namespace, labelSelector }, { signal });
  };
  return read().catch(ignoring("FORBIDDEN"));
}
