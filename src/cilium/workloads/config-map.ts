import type { Run } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { type Change, isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, formatFieldPath, refOf } from "../../manifest/internal.js";
import { configRef } from "./components.js";

/** The keys of `cilium-config`. */
export type AgentSettings = Readonly<Record<string, string>>;

type Scalar = string | number | boolean | null;

/**
 * Set before an edit that no revision rolls out, and removed once the pods have rolled. A call that
 * is cut short in between leaves nothing else for its repeat to go by.
 */
const RESTART_DUE = "kubewright.dev/restart-due";
const FIELD_MANAGER = "kubewright-restart";

export function settingsOf(configMap: object): AgentSettings {
  const data = fieldAt(configMap, ["data"]);
  // An override among the values need not be text.
  const entries = Object.entries(isRecord(data) ? data : {}) as [string, Scalar][];
  return Object.fromEntries(entries.map(([key, value]) => [key, String(value ?? "")]));
}

/** Undefined if there is no ConfigMap. */
export async function readSettings(
  { cluster, namespace }: { readonly cluster: Cluster; readonly namespace: string },
  signal: AbortSignal,
): Promise<AgentSettings | undefined> {
  const configMap = await cluster.get(configRef(namespace), { signal });
  return configMap && settingsOf(configMap);
}

export function withoutKeys(settings: AgentSettings, keys: readonly string[]): AgentSettings {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => !keys.includes(key)));
}

export function isRestartDue(configMap: KubeObject | undefined): boolean {
  return configMap?.metadata.annotations?.[RESTART_DUE] !== undefined;
}

export async function setRestartDue(
  run: Run,
  configMap: KubeObject,
  isDue: boolean,
): Promise<void> {
  await patch(run, configMap, {
    metadata: { annotations: { [RESTART_DUE]: isDue ? "true" : null } },
  });
}

/** No value makes the chart leave a key out. Nobody holds a removed field, so none conflicts. */
export async function removeKeys(
  run: Run,
  configMap: KubeObject,
  keys: readonly string[],
  { dryRun }: { dryRun: boolean },
): Promise<Change[]> {
  const present = Object.entries(settingsOf(configMap)).filter(([key]) => keys.includes(key));
  if (present.length === 0) return [];
  const fields = present.map(([key, before]) => ({ path: formatFieldPath(["data", key]), before }));
  const change: Change = { action: "update", ref: refOf(configMap), fields };
  if (dryRun) return [change];
  await patch(run, configMap, { data: Object.fromEntries(present.map(([key]) => [key, null])) });
  run.record(change);
  return [change];
}

function patch({ cluster, fence }: Run, configMap: KubeObject, body: object): Promise<unknown> {
  return fence((signal) =>
    cluster.patch(refOf(configMap), body, { fieldManager: FIELD_MANAGER, signal }),
  );
}
