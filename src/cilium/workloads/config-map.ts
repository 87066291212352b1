import { type FieldPatch, patchOf, type Run, sendPatch } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { asRecord, type Change, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { fieldAt, formatRef, refOf, textAt } from "../../manifest/internal.js";
import { configRef, workloadRef } from "./components.js";

/** The keys of `cilium-config`. */
export type AgentSettings = Readonly<Record<string, string>>;

type Scalar = string | number | boolean | null;

/**
 * Set before an edit that no revision rolls out, and removed once the pods have restarted. If the
 * call is interrupted in between, this tells the next one to restart them.
 */
const RESTART_DUE = "kubewright.dev/restart-due";
const STAMP = ["spec", "template", "metadata", "annotations", "kubewright.dev/restarted-at"];
/** Upgrades leave other managers' fields alone, so a later one does not undo a restart. */
const FIELD_MANAGER = "kubewright-restart";

export function settingsOf(configMap: object): AgentSettings {
  const data = fieldAt(configMap, ["data"]);
  // An override among the values need not be text.
  const entries = Object.entries(asRecord(data)) as [string, Scalar][];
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

/** The operator is first, since agents wait for the CRDs that it registers for new features. */
export function readersOfConfig(namespace: string): ObjectRef[] {
  return [workloadRef("operator", namespace), workloadRef("agent", namespace)];
}

/**
 * Rolls the workloads, each at the pace of its own update strategy, and waits unless
 * the run's `waitForRollout` is off. A workload that does not exist is left out.
 */
export async function restart(
  run: Run,
  refs: readonly ObjectRef[],
  { dryRun }: { dryRun: boolean },
): Promise<Change[]> {
  const { cluster, signal } = run;
  const found = await Promise.all(refs.map((ref) => cluster.get(ref, { signal })));
  const now = new Date().toISOString();
  const patches = found.flatMap((live) => (live ? patchOf(live, [STAMP], now, FIELD_MANAGER) : []));
  const changes = patches.map(({ change }) => change);
  if (dryRun) return changes;

  // All are written before any is awaited, so that a stuck one does not hold up the others.
  const rolling: KubeObject[] = [];
  for (const patch of patches) {
    const workload = await sendPatch(run, patch);
    rolling.push(workload);
    if (textAt(workload, "spec", "updateStrategy", "type") !== "OnDelete") continue;
    const message = `${formatRef(patch.ref)} has the update strategy OnDelete, so its pods keep their settings until you delete them.`;
    cluster.emit({ type: "warning", message, ref: patch.ref });
  }
  if (run.settings.waitForRollout) {
    await Promise.all(
      rolling.map((applied) => run.waiter.rollout(refOf(applied), { signal, applied })),
    );
  }
  return changes;
}
