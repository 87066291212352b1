// The objects of the upgrade guide's pre-flight check, from the new chart.
import type { Run } from "../../apply/internal.js";
import { type KubeObject, KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  layerFromObject,
  render,
  reuseValues,
  throwawayKeys,
  type Transform,
} from "../../helm/internal.js";
import type { Installation } from "../lifecycle/current.js";
import { settingAt, type Values, withSettings } from "../values/tree.js";

const SWITCHES = { "preflight.enabled": true, agent: false, "operator.enabled": false };

/** Without these, the check would pull other images than the agents, or wait for other nodes. */
const LIKE_THE_AGENTS = [
  "image",
  "envoy.image",
  "nodeSelector",
  "tolerations",
  "affinity.nodeAffinity",
];

/** With the release's values, the chart also renders Hubble, the mesh and more of the release. */
const onlyTheCheck: Transform = (documents) =>
  documents.filter(({ path }) => path.includes("/cilium-preflight/"));

/** `values` are those that the release would have after the upgrade. */
export async function renderPreflight(
  { cluster, signal, secrets }: Run,
  { release: name, namespace }: Installation,
  chart: Chart,
  values: Values,
): Promise<KubeObject[]> {
  const followed = LIKE_THE_AGENTS.map((path) => [`preflight.${path}`, settingAt(values, path)]);
  const defaults = withSettings({}, Object.fromEntries(followed) as Values);
  const { objects } = await render({
    chart,
    values: reuseValues(layerFromObject(defaults), layerFromObject(withSettings(values, SWITCHES))),
    release: { name, namespace, revision: 1, isUpgrade: false },
    cluster,
    certificateKeys: throwawayKeys,
    onLookup: (found) => secrets.learn(found),
    transforms: [onlyTheCheck],
    signal,
  });
  if (objects.some(({ kind }) => kind === "DaemonSet")) return objects;
  throw new KubewrightError(
    "INVALID_CHART",
    `This chart of Cilium ${printable(chart.metadata.version)} has no pre-flight check. Use Cilium's own.`,
  );
}
