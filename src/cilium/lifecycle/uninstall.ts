import {
  type FieldPatch,
  patchOf,
  type Run,
  sendPatch,
  type Unreported,
} from "../../apply/internal.js";
import { type Change, hasCode, ignoring, type KubeObject } from "../../core/internal.js";
import {
  planUninstall,
  uninstall,
  type UninstallOptions,
  type UninstallPlan,
  type UninstallResult,
} from "../../helm/internal.js";
import { formatRef, identityOf, refOf } from "../../manifest/internal.js";
import { workloadRef } from "../workloads/components.js";
import { AWS_NODE, isParked, KUBE_PROXY } from "../workloads/park.js";
import { awsNodePatch, findAgents, mendAwsNode } from "./aws-node.js";

type Options = UninstallOptions & { readonly namespace: string };
/** Sends a patch, or in a plan does not. */
type Send = (patch: FieldPatch) => Promise<unknown>;

const NODE = { apiVersion: "v1", kind: "Node" };
/** Leaves out the BGP annotations, which are settings that the user wrote. */
const CILIUM_ANNOTATION = /^(io\.cilium\.|cilium\.io\/(?!bgp-))/;

/** It cleans up even with no release, which finishes an uninstall that was interrupted. */
export async function uninstallCilium(
  run: Run,
  options: Options,
): Promise<Unreported<UninstallResult>> {
  const removing = uninstall(run, options);
  const restored = await restoreEarly(run, options.namespace, removing);
  const removed = await removing;
  const cleaned = await cleanUp(run, [], (patch) => sendPatch(run, patch));
  return { ...removed, changes: [...removed.changes, ...restored, ...cleaned] };
}

export async function planUninstallCilium(
  run: Run,
  options: Options,
): Promise<Unreported<UninstallPlan>> {
  const plan = await planUninstall(run, options);
  const cleaned = await cleanUp(run, plan.changes, () => Promise.resolve());
  return { ...plan, changes: [...plan.changes, ...cleaned] };
}

/**
 * Restores aws-node once the agents are gone, however the removal ends. Helm goes on to wait for a
 * namespace, whose deletion can hang for as long as the cluster has no network.
 */
async function restoreEarly(
  run: Run,
  namespace: string,
  removing: Promise<unknown>,
): Promise<Change[]> {
  const { cluster, waiter, signal } = run;
  const ended = removing.catch(() => undefined);
  // If it cannot be read, cleanUp says so.
  const awsNode = await cluster.get(AWS_NODE.ref, { signal }).catch(() => undefined);
  if (!awsNode || !isParked(awsNode, AWS_NODE)) return [];
  const gone = waiter.gone(workloadRef("agent", namespace), { signal });
  await Promise.race([ended, gone.catch(() => ended)]);
  return mendAwsNode(run);
}

/** Agents that `planned` deletes count as gone. */
async function cleanUp(run: Run, planned: readonly Change[], send: Send): Promise<Change[]> {
  const gone = planned.filter(({ action }) => action === "delete").map((c) => identityOf(c.ref));
  const other = (await findAgents(run)).find((agents) => !gone.includes(identityOf(refOf(agents))));
  if (other) {
    const ref = refOf(other);
    const message = `${formatRef(ref)} is not of this release, so the nodes and aws-node were left as they are.`;
    run.cluster.emit({ type: "warning", message, ref });
    return [];
  }
  const restore = async (): Promise<Change[]> => {
    const patch = await awsNodePatch(run, "restore");
    if (patch) await send(patch);
    return patch ? [patch.change] : [];
  };
  const [restored, nodes] = await Promise.all([
    restore(),
    cleanNodes(run, send),
    noteParkedKubeProxy(run),
  ]);
  return [...restored, ...nodes];
}

/** It stays parked, since the caller parked it and an install may follow. */
async function noteParkedKubeProxy({ cluster, signal }: Run): Promise<void> {
  const { ref } = KUBE_PROXY;
  const live = await cluster.get(ref, { signal });
  if (!live || !isParked(live, KUBE_PROXY)) return;
  const message = `${formatRef(ref)} is still parked. Call kubeProxy.restore unless Cilium is to replace it again.`;
  cluster.emit({ type: "warning", message, ref });
}

async function cleanNodes({ cluster, signal }: Run, send: Send): Promise<Change[]> {
  const changes: Change[] = [];
  try {
    for await (const nodes of cluster.pages(NODE, { signal, metadataOnly: true })) {
      changes.push(...(await Promise.all(nodes.map((node) => cleanNode(node, send)))).flat());
    }
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN", "ADMISSION_DENIED")) throw error;
    const message = `Cilium's annotations are still on the nodes. ${error.message}`;
    cluster.emit({ type: "warning", message });
  }
  return changes;
}

async function cleanNode({ metadata }: KubeObject, send: Send): Promise<Change[]> {
  const keys = Object.keys(metadata.annotations ?? {}).filter((key) => CILIUM_ANNOTATION.test(key));
  if (keys.length === 0) return [];
  const paths = keys.map((key) => ["metadata", "annotations", key]);
  const patch = patchOf({ ...NODE, metadata }, paths, undefined, "kubewright");
  const changes = send(patch).then(() => [patch.change]);
  return (await changes.catch(ignoring("NOT_FOUND"))) ?? [];
}
