import type { FieldRule, Run } from "../../apply/internal.js";
import { render, throwawayKeys } from "../../helm/internal.js";
import { fieldAt, formatFieldPath } from "../../manifest/internal.js";
import { settingsIn } from "../guards/setup.js";
import { configRef } from "../workloads/components.js";
import { readSettings } from "../workloads/config-map.js";
import type { CiliumProposal } from "./proposal.js";
import type { Installation } from "./current.js";

/**
 * The rules that leave alone those of the chart's settings which somebody has edited, as
 * `cilium config set` does, and for which the proposal has no new value.
 */
export async function editedKeyRules(
  installation: Installation,
  { cluster, signal }: Run,
  { history, chart, layer, stated }: CiliumProposal,
): Promise<FieldRule[]> {
  const live = (await readSettings(installation, signal)) ?? {};
  const manifests = history.active.map((revision) => settingsIn(revision.objects()) ?? {});
  const last = manifests.at(-1) ?? {};
  const edited = Object.keys(live).filter(
    (key) =>
      Object.hasOwn(last, key) &&
      manifests.every((own) => own[key] !== live[key]) &&
      fieldAt(stated, ["extraConfig", key]) === undefined,
  );
  if (edited.length === 0) return [];

  const { release: name, namespace } = installation;
  const release = { name, namespace, revision: history.nextNumber, isUpgrade: true };
  // The rendering that counts follows, and gives the warnings.
  const trial = { certificateKeys: throwawayKeys, onWarning: () => undefined };
  const { objects } = await render({ chart, values: layer, release, cluster, signal, ...trial });
  const next = settingsIn(objects) ?? {};
  const paths = edited
    .filter((key) => next[key] === last[key])
    .map((key) => formatFieldPath(["data", key]));
  const { kind, name: configMap } = configRef(namespace);
  return paths.length > 0 ? [{ kind, name: configMap, paths }] : [];
}
