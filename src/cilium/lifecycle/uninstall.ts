import type { RemovalOptions } from "../../apply/options.js";
import { type Run, withRun } from "../../apply/run.js";
import type { Change } from "../../core/change.js";
import { hasCode } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { Helm } from "../../helm/helm.js";
import type { UninstallResult } from "../../helm/release/results.js";
import { formatFieldPath } from "../../manifest/field-path.js";
import { formatRef, refOf } from "../../manifest/ref.js";

import { AWS_NODE, restore } from "../operations/park.js";
import { afterChanges } from "./after-changes.js";
import type { Site } from "./standing.js";

const NODE = { apiVersion: "v1", kind: "Node" };
const AGENTS = { apiVersion: "apps/v1", kind: "DaemonSet", labelSelector: "k8s-app=cilium" };
const CILIUM_ANNOTATION = /^(io\.cilium\.|cilium\.io\/)/;

/** The cleaning is done even with no release, which finishes an uninstall that was cut short. */
export function uninstall(
  { cluster, namespace, release }: Site,
  options: RemovalOptions,
): Promise<UninstallResult> {
  return withRun(cluster, options, async (run) => {
    const { allowDelete } = options;
    const request = { name: release, namespace, allowDelete, signal: run.signal };
    const removed = await new Helm(cluster).uninstall(request);
    const cleaned = await afterChanges(removed.changes, cleanUp(run));
    return { ...removed, changes: [...removed.changes, ...cleaned] };
  });
}

async function cleanUp(run: Run): Promise<Change[]> {
  const { cluster, signal } = run;
  const agents = await cluster.list(AGENTS, { signal });
  const other = agents.find(({ metadata }) => metadata.deletionTimestamp === undefined);
  if (other) {
    const ref = refOf(other);
    const message = `${formatRef(ref)} is not of this release, so the nodes and aws-node were left as they are.`;
    cluster.emit({ type: "warning", message, ref });
    return [];
  }
  const [restored, nodes] = await Promise.all([restore(run, AWS_NODE), cleanNodes(run)]);
  return [...nodes, ...(restored?.action === "update" ? [restored] : [])];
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
