import { isDeepStrictEqual } from "node:util";
import type { FieldRule, Run } from "../../apply/internal.js";
import { asRecord, type KubeObject, KubewrightError, printable } from "../../core/internal.js";
import { render, throwawayKeys } from "../../helm/internal.js";
import { fieldAt, formatFieldPath, matchFields, refOf } from "../../manifest/internal.js";
import { checkTransition, refuse, settingRisks } from "../guards/checks.js";
import { checkFulfilled, keysLeftOn } from "../guards/protections.js";
import { settingsAfter, settingsIn, setupOf } from "../guards/setup.js";
import type { CiliumRevisionOptions } from "../options.js";
import type { Values } from "../values/tree.js";
import { configRef } from "../workloads/components.js";
import {
  type AgentSettings,
  readSettings,
  settingsOf,
  withoutKeys,
} from "../workloads/config-map.js";
import type { CiliumProposal } from "./proposal.js";

/** What a rendering means for `cilium-config`, beyond what the revision itself writes. */
interface ConfigChange {
  /** Keys that another tool set, and that the call switches off. */
  readonly removals: readonly string[];
  /** Whether the settings change although the manifest's do not, so that no stamp rolls the pods. */
  readonly isRepair: boolean;
}

interface Next {
  readonly objects: readonly KubeObject[];
  readonly values: Values;
}

/**
 * Throws UNSAFE_CHANGE or INVALID_VALUES. It compares with the live ConfigMap, since cilium-cli
 * edits that without making a revision.
 */
export async function judgeConfigChange(
  run: Run,
  { history, current, stated, chart, edits }: CiliumProposal,
  live: KubeObject | undefined,
  next: Next,
  options: CiliumRevisionOptions,
): Promise<ConfigChange> {
  const rendered = settingsIn(next.objects);
  const manifests = history.active
    .map((revision) => settingsIn(revision.objects()))
    .filter((settings) => settings !== undefined);
  const isRemoved = current?.revision.record.info.status === "uninstalling";
  const before = live ? settingsOf(live) : isRemoved ? undefined : manifests.at(-1);
  if (!rendered || !before) {
    if (rendered) checkFulfilled(setupOf(rendered, next.values), stated);
    return { removals: [], isRepair: false };
  }

  if (edits.arePatchesStored && edits.patches?.length) checkNotPatched(rendered, stated);

  // A takeover may drop any key that the chart does not render.
  const owned = current && run.settings.takeOverFrom.length === 0 ? manifests : [before];
  const settings = { ...settingsAfter(before, owned, rendered), ...ignoredIn(run, live) };
  const transition = {
    before: setupOf(before, current?.config ?? {}),
    after: setupOf(settings, next.values),
    stated,
    isNewVersion: current?.version !== chart.metadata.version,
  };
  const removals = keysLeftOn(transition).filter((key) => !rendered[key] && settings[key]);
  const remaining = withoutKeys(settings, removals);
  const after = setupOf(remaining, next.values);
  await checkTransition(run, { ...transition, after }, options);
  checkFulfilled(after, stated);
  // After a revision that failed, pods may still run with the settings of the one before.
  const [deployed, attempted] = manifests;
  if (deployed && attempted && !options.allowDatapathChange) {
    refuse(settingRisks(deployed, rendered));
  }

  const isRepair =
    isDeepStrictEqual(manifests.at(-1), rendered) && !isDeepStrictEqual(before, remaining);
  return { removals, isRepair };
}

/** The keys that `ignoreFields` leaves as they are. */
function ignoredIn({ settings }: Run, live: KubeObject | undefined): AgentSettings {
  if (!live) return {};
  const paths = settings
    .ignoredFields(refOf(live))
    .flatMap((pattern) => matchFields(live, pattern));
  const entries = Object.entries(settingsOf(live)).filter(([key]) =>
    paths.some(([top, name = key]) => top === "data" && name === key),
  );
  return Object.fromEntries(entries);
}

/**
 * The rules that leave alone those of the chart's settings which somebody has edited, as
 * `cilium config set` does, and for which the proposal has no new value.
 */
export async function editedKeyRules(
  { cluster, signal }: Run,
  { history, chart, layer, edits, stated }: CiliumProposal,
): Promise<FieldRule[]> {
  const { name, namespace } = history.owner;
  const live = (await readSettings({ cluster, namespace }, signal)) ?? {};
  const manifests = history.active.map((revision) => settingsIn(revision.objects()) ?? {});
  const last = manifests.at(-1) ?? {};
  const edited = Object.keys(live).filter(
    (key) =>
      Object.hasOwn(last, key) &&
      manifests.every((own) => own[key] !== live[key]) &&
      fieldAt(stated, ["extraConfig", key]) === undefined,
  );
  if (edited.length === 0) return [];

  const release = { name, namespace, revision: history.nextNumber, isUpgrade: true };
  // The rendering that counts follows, and gives the warnings.
  const trial = { edits, certificateKeys: throwawayKeys, onWarning: () => undefined };
  const { objects } = await render({ chart, values: layer, release, cluster, signal, ...trial });
  const next = settingsIn(objects) ?? {};
  const paths = edited
    .filter((key) => next[key] === last[key])
    .map((key) => formatFieldPath(["data", key]));
  const { kind, name: configMap } = configRef(namespace);
  return paths.length > 0 ? [{ kind, name: configMap, paths }] : [];
}

/** Patches come after the values, so a stored one would undo `config.set` in silence. */
function checkNotPatched(rendered: AgentSettings, stated: Values): void {
  const undone = Object.entries(asRecord(stated.extraConfig))
    .filter(([key, value]) => typeof value === "string" && rendered[key]?.trim() !== value.trim())
    .map(([key]) => key);
  if (undone.length === 0) return;
  throw new KubewrightError(
    "INVALID_VALUES",
    `A patch that is stored in the release overrides ${printable(undone.join(", "))} in ` +
      "cilium-config. Change it by passing patches to upgrade.",
  );
}
