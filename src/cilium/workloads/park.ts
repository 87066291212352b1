import type { Run } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import type { Change, KubeObject, ObjectRef } from "../../core/internal.js";
import { formatFieldPath, textAt, withField } from "../../manifest/internal.js";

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

interface ParkOptions {
  readonly dryRun?: boolean;
}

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

/** Stops the DaemonSet's pods, without waiting. Undefined if there is no such DaemonSet. */
export function park(
  run: Run,
  parking: Parking,
  options: ParkOptions = {},
): Promise<Change | undefined> {
  return select(run, parking, "true", options);
}

/** Undoes `park`, without waiting. Undefined if there is no such DaemonSet. */
export function restore(
  run: Run,
  parking: Parking,
  options: ParkOptions = {},
): Promise<Change | undefined> {
  return select(run, parking, undefined, options);
}

async function select(
  run: Run,
  { ref, label }: Parking,
  after: string | undefined,
  { dryRun }: ParkOptions,
): Promise<Change | undefined> {
  const live = await run.cluster.get(ref, { signal: run.signal });
  if (!live) return undefined;
  const path = [...SELECTOR, label];
  const before = textAt(live, ...path);
  if (before === after) return { action: "unchanged", ref };

  const field = { path: formatFieldPath(path), ...(before && { before }), ...(after && { after }) };
  const change: Change = { action: "update", ref, fields: [field] };
  if (dryRun) return change;
  // An apply would replace the whole selector, which the server treats as one value.
  const patch = withField({}, path, after ?? null);
  await run.fence((signal) =>
    run.cluster.patch(ref, patch, { fieldManager: FIELD_MANAGER, signal }),
  );
  run.record(change);
  return change;
}
