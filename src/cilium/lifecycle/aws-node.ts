import { type FieldPatch, type Run, sendPatch, withNewDeadline } from "../../apply/internal.js";
import { type Change, type KubeObject, messageOf } from "../../core/internal.js";
import type { Flavor } from "../values/flavor.js";
import { chainingOf, chainsToAws, modeOf } from "../values/mode.js";
import { settingAt, type Values } from "../values/tree.js";
import { AWS_NODE, parkingPatch } from "../workloads/park.js";

type AwsNodeAction = "park" | "restore" | undefined;

const AGENTS = { apiVersion: "apps/v1", kind: "DaemonSet", labelSelector: "k8s-app=cilium" };
const MEND_TIMEOUT_MS = 10_000;

/**
 * Two plugins would fight over the nodes' addresses, unless Cilium is chained to Amazon's. `before`
 * is undefined for a first install. Leaves aws-node alone if the release may depend on it.
 */
export function awsNodeAction(
  flavor: Flavor | undefined,
  before: Values | undefined,
  after: Values,
): AwsNodeAction {
  if (chainsToAws(after)) return "restore";
  if (isChained(after)) return before && !isChained(before) ? "restore" : undefined;
  if (!before) return flavor === "EKS" ? "park" : undefined;
  if (isChained(before)) return "park";
  if (modeOf(after) !== "aws-eni") return undefined;
  // A configuration of the user's own may chain without the values saying so.
  const isPlain = flavor === "EKS" && settingAt(after, "cni.customConf") !== true;
  return isPlain || modeOf(before) !== "aws-eni" ? "park" : undefined;
}

/** Undefined if there is nothing to do. */
export async function awsNodePatch(
  { cluster, signal }: Run,
  action: AwsNodeAction,
): Promise<Required<FieldPatch> | undefined> {
  const live = action && (await cluster.get(AWS_NODE.ref, { signal }));
  return live && parkingPatch(live, AWS_NODE, action === "park");
}

/**
 * Restores aws-node if there are no agents, and otherwise does what `choose` says. It has its own
 * deadline, since the call's may be past, and a failure is only a warning.
 */
export function mendAwsNode(
  call: Run,
  choose?: (run: Run) => Promise<AwsNodeAction>,
): Promise<Change[]> {
  return withNewDeadline(call, { timeoutMs: MEND_TIMEOUT_MS }, async (run) => {
    const hasAgents = (await findAgents(run)).length > 0;
    const patch = await awsNodePatch(run, hasAgents ? await choose?.(run) : "restore");
    if (patch) await sendPatch(run, patch);
    return patch ? [patch.change] : [];
  }).catch((error: unknown) => {
    const message = `aws-node could not be put back as it was. Install again, or uninstall. ${messageOf(error)}`;
    call.cluster.emit({ type: "warning", message, ref: AWS_NODE.ref });
    return [];
  });
}

/** The agents' DaemonSets of all releases, except those that are being deleted. */
export async function findAgents({ cluster, signal }: Run): Promise<KubeObject[]> {
  const all = await cluster.list(AGENTS, { signal });
  return all.filter(({ metadata }) => metadata.deletionTimestamp === undefined);
}

function isChained(values: Values): boolean {
  return chainingOf(values) !== "none";
}
