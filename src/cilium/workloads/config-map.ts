import { type FieldPatch, patchOf, type Run, sendPatch } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { type Change, isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, refOf } from "../../manifest/internal.js";
import { configRef } from "./components.js";

/** The keys of `cilium-config`. */
export type AgentSettings = Readonly<Record<string, string>>;

type Scalar = string | number | boolean | null;

/**
 * Set before an edit that no revision rolls out, and removed once the pods have restarted. If the
 * call is interrupted in between, this tells the next one to restart them.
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

export function restartDuePatch(configMap: KubeObject, isDue: boolean): FieldPatch {
  const patch = { metadata: { annotations: { [RESTART_DUE]: isDue ? "true" : null } } };
  return { ref: refOf(configMap), patch, fieldManager: FIELD_MANAGER };
}

/** A patch, since no value makes the chart leave a key out. Undefined if none of them is there. */
export function keyRemovalPatch(
  configMap: KubeObject,
  keys: readonly string[],
): Required<FieldPatch> | undefined {
  const present = Object.keys(settingsOf(configMap)).filter((key) => keys.includes(key));
  const paths = present.map((key) => ["data", key]);
  return paths.length > 0 ? patchOf(configMap, paths, undefined, FIELD_MANAGER) : undefined;
}

export async function setRestartDue(
  run: Run,
  configMap: KubeObject,
  isDue: boolean,
): Promise<void> {
  await sendPatch(run, restartDuePatch(configMap, isDue));
}

export async function removeKeys(
  run: Run,
  configMap: KubeObject,
  keys: readonly string[],
  { dryRun }: { dryRun: boolean },
): Promise<Change[]> {
  const patch = keyRemovalPatch(configMap, keys);
  if (patch && !dryRun) await sendPatch(run, patch);
  return patch ? [patch.change] : [];
}
