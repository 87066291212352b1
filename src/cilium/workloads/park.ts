import { type FieldPatch, patchOf } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import type { KubeObject, ObjectRef } from "../../core/internal.js";
import { textAt } from "../../manifest/internal.js";

/** A DaemonSet, and a node label that no node has. Selecting on it stops the pods. */
export interface Parking {
  readonly ref: ObjectRef;
  readonly label: string;
}

/** With cilium-cli's label, so that either tool can undo what the other did. */
export const AWS_NODE: Parking = {
  ref: { apiVersion: "apps/v1", kind: "DaemonSet", name: "aws-node", namespace: "kube-system" },
  label: "io.cilium/aws-node-enabled",
};

/** With the label of Cilium's Terraform provider, for the same reason. */
export const KUBE_PROXY: Parking = {
  ref: { apiVersion: "apps/v1", kind: "DaemonSet", name: "kube-proxy", namespace: "kube-system" },
  label: "non-existing",
};

const FIELD_MANAGER = "kubewright-park";
const SELECTOR = ["spec", "template", "spec", "nodeSelector"];

export function isParked(daemonSet: KubeObject, { label }: Parking): boolean {
  return textAt(daemonSet, ...SELECTOR, label) !== undefined;
}

/** The state of the DaemonSets in `kube-system` that have kube-proxy in their name. */
export async function findKubeProxy(
  cluster: Cluster,
  signal: AbortSignal,
): Promise<"running" | "parked" | "absent"> {
  const query = { apiVersion: "apps/v1", kind: "DaemonSet", namespace: "kube-system" };
  const all = await cluster.list(query, { signal });
  const named = all.filter(({ metadata }) => metadata.name.includes("kube-proxy"));
  if (named.some((set) => !isParked(set, KUBE_PROXY))) return "running";
  return all.some((set) => isParked(set, KUBE_PROXY)) ? "parked" : "absent";
}

/** Stops the DaemonSet's pods, or lets them run again. Undefined if it is in that state already. */
export function parkingPatch(
  daemonSet: KubeObject,
  { label }: Parking,
  parked: boolean,
): Required<FieldPatch> | undefined {
  const path = [...SELECTOR, label];
  const after = parked ? "true" : undefined;
  if (textAt(daemonSet, ...path) === after) return undefined;
  // An apply would replace the whole selector, which the server treats as one value.
  return patchOf(daemonSet, [path], after, FIELD_MANAGER);
}
