import { type Run, withRun } from "../../apply/internal.js";
import { type Change, type KubeObject, messageOf } from "../../core/internal.js";
import type { Flavor } from "../values/flavor.js";
import { chainingOf, chainsToAws, modeOf } from "../values/mode.js";
import { settingAt, type Values } from "../values/tree.js";
import { AWS_NODE, park, restore } from "../workloads/park.js";
import type { Site } from "./standing.js";

type Step = "park" | "restore" | undefined;

const AGENTS = { apiVersion: "apps/v1", kind: "DaemonSet", labelSelector: "k8s-app=cilium" };
const MEND_TIMEOUT_MS = 10_000;

/**
 * Two plugins would fight over the nodes' addresses, unless Cilium is chained to Amazon's. `before`
 * is undefined for a first install. Beside a release that may depend on it, aws-node is left alone.
 */
export function awsNodeStep(
  flavor: Flavor | undefined,
  before: Values | undefined,
  after: Values,
): Step {
  if (chainsToAws(after)) return "restore";
  if (isChained(after)) return before && !isChained(before) ? "restore" : undefined;
  if (!before) return flavor === "EKS" ? "park" : undefined;
  if (isChained(before)) return "park";
  if (modeOf(after) !== "aws-eni") return undefined;
  // A configuration of the user's own may chain without the values saying so.
  const isPlain = flavor === "EKS" && settingAt(after, "cni.customConf") !== true;
  return isPlain || modeOf(before) !== "aws-eni" ? "park" : undefined;
}

export async function switchAwsNode(run: Run, step: Step, dryRun = false): Promise<Change[]> {
  const change = step && (await { park, restore }[step](run, AWS_NODE, { dryRun }));
  return change?.action === "update" ? [change] : [];
}

/**
 * Restores aws-node if there are no agents, and otherwise takes the step that `choose` gives. It
 * has its own deadline, since the call's may be past, and a failure is only a warning.
 */
export function mendAwsNode(
  { cluster }: Site,
  choose?: (run: Run) => Promise<Step>,
): Promise<Change[]> {
  return withRun(cluster, { timeoutMs: MEND_TIMEOUT_MS }, async (run) =>
    switchAwsNode(run, (await findAgents(run)) ? await choose?.(run) : "restore"),
  ).catch((error: unknown) => {
    const message = `aws-node could not be put back as it was. Install again, or uninstall. ${messageOf(error)}`;
    cluster.emit({ type: "warning", message, ref: AWS_NODE.ref });
    return [];
  });
}

/** The agents' DaemonSet of any release, unless it is being deleted. */
export async function findAgents({ cluster, signal }: Run): Promise<KubeObject | undefined> {
  const all = await cluster.list(AGENTS, { signal });
  return all.find(({ metadata }) => metadata.deletionTimestamp === undefined);
}

function isChained(values: Values): boolean {
  return chainingOf(values) !== "none";
}
