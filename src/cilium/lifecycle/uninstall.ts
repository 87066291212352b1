import { type Run, withRun } from "../../apply/internal.js";
import { type Change, hasCode, type KubeObject } from "../../core/internal.js";
import { uninstall as uninstallRelease, type UninstallResult } from "../../helm/internal.js";
import { formatFieldPath, formatRef, refOf } from "../../manifest/internal.js";
import type { Installation } from "../installation.js";
import type { CiliumUninstallOptions } from "../options.js";
import { workloadRef } from "../workloads/components.js";
import { AWS_NODE, isParked, KUBE_PROXY } from "../workloads/park.js";
import { afterChanges } from "./after-changes.js";
import { findAgents, mendAwsNode, switchAwsNode } from "./aws-node.js";
import type { Site } from "./standing.js";

const NODE = { apiVersion: "v1", kind: "Node" };
/** Those about BGP are settings, which the user wrote. */
const CILIUM_ANNOTATION = /^(io\.cilium\.|cilium\.io\/(?!bgp-))/;

/** The cleaning is done even with no release, which finishes an uninstall that was cut short. */
export function uninstall(
  installation: Installation,
  options: CiliumUninstallOptions,
): Promise<UninstallResult> {
  return withRun(installation.cluster, options, async (run) => {
    const site = installation.within(run);
    const { allowDelete, recoverPending } = options;
    const { release: name, namespace } = site;
    const request = { name, namespace, allowDelete, recoverPending, signal: run.signal };
    const removing = uninstallRelease(run.cluster, request);
    const restored = await restoreEarly(site, run, removing);
    const removed = await afterChanges(restored, removing);
    const changes = [...removed.changes, ...restored];
    const cleaned = await afterChanges(changes, cleanUp(run));
    return run.report({ ...removed, changes: [...changes, ...cleaned] });
  });
}

/**
 * Restores aws-node once the agents are gone, however the removal ends. Helm goes on to wait for a
 * namespace, whose deletion can hang for as long as the cluster has no network.
 */
async function restoreEarly(site: Site, run: Run, removing: Promise<unknown>): Promise<Change[]> {
  const { cluster, waiter, signal } = run;
  const ended = removing.catch(() => undefined);
  // If it cannot be read, cleanUp says so.
  const awsNode = await cluster.get(AWS_NODE.ref, { signal }).catch(() => undefined);
  if (!awsNode || !isParked(awsNode, AWS_NODE)) return [];
  const gone = waiter.gone(workloadRef("agent", site.namespace), { signal });
  await Promise.race([ended, gone.catch(() => ended)]);
  return mendAwsNode(site);
}

async function cleanUp(run: Run): Promise<Change[]> {
  const other = await findAgents(run);
  if (other) {
    const ref = refOf(other);
    const message = `${formatRef(ref)} is not of this release, so the nodes and aws-node were left as they are.`;
    run.cluster.emit({ type: "warning", message, ref });
    return [];
  }
  const [restored, nodes] = await Promise.all([
    switchAwsNode(run, "restore"),
    cleanNodes(run),
    noteParkedKubeProxy(run),
  ]);
  return [...nodes, ...restored];
}

/** It stays parked, since the caller parked it and an install may follow. */
async function noteParkedKubeProxy({ cluster, signal }: Run): Promise<void> {
  const { ref } = KUBE_PROXY;
  const live = await cluster.get(ref, { signal });
  if (!live || !isParked(live, KUBE_PROXY)) return;
  const message = `${formatRef(ref)} is still parked. Call kubeProxy.restore unless Cilium is to replace it again.`;
  cluster.emit({ type: "warning", message, ref });
}

async function cleanNodes(run: Run): Promise<Change[]> {
  const { cluster, signal } = run;
  const changes: Change[] = [];
  try {
    for await (const nodes of cluster.pages(NODE, { signal, metadataOnly: true })) {
      changes.push(...(await Promise.all(nodes.map((node) => cleanNode(run, node)))).flat());
    }
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN", "ADMISSION_DENIED")) throw error;
    const message = `Cilium's annotations are still on the nodes. ${error.message}`;
    cluster.emit({ type: "warning", message });
  }
  return changes;
}

async function cleanNode(run: Run, { metadata }: KubeObject): Promise<Change[]> {
  const stale = Object.entries(metadata.annotations ?? {}).filter(([key]) =>
    CILIUM_ANNOTATION.test(key),
  );
  if (stale.length === 0) return [];
  const ref = { ...NODE, name: metadata.name };
  const annotations = Object.fromEntries(stale.map(([key]) => [key, null]));
  try {
    await run.cluster.patch(ref, { metadata: { annotations } }, { signal: run.signal });
  } catch (error) {
    if (hasCode(error, "NOT_FOUND")) return [];
    throw error;
  }
  const fields = stale.map(([key, before]) => ({
    path: formatFieldPath(["metadata", "annotations", key]),
    before,
  }));
  const change: Change = { action: "update", ref, fields };
  run.record(change);
  return [change];
}
