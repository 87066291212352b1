// The objects of the upgrade guide's pre-flight check, from the new chart.
import type { Run } from "../../apply/internal.js";
import { type KubeObject, KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  type Edits,
  layerFromObject,
  render,
  type RenderRequest,
  reuseValues,
  throwawayKeys,
  type Transform,
} from "../../helm/internal.js";
import type { Installation } from "../lifecycle/current.js";
import { settingAt, type Values, withSettings } from "../values/tree.js";
import { followEdits, PLACEMENT } from "./edits.js";

const SWITCHES = { "preflight.enabled": true, agent: false, "operator.enabled": false };

/** Without these, the check would pull other images than the agents, or wait for other nodes. */
const LIKE_THE_AGENTS = ["image", "envoy.image", ...PLACEMENT];

/** With the release's values, the chart also renders Hubble, the mesh and more of the release. */
const onlyTheCheck: Transform = (documents) =>
  documents.filter(({ path }) => path.includes("/cilium-preflight/"));

/** The release as it would be after the upgrade. */
interface NextRelease {
  readonly chart: Chart;
  readonly values: Values;
  readonly edits: Edits;
}

/** The check of one version. */
export interface Preflight {
  readonly version: string;
  readonly check: readonly KubeObject[];
  /** The release's own objects, as the upgrade would render them. */
  readonly release: readonly KubeObject[];
}

export async function renderPreflight(
  { cluster, signal, secrets }: Run,
  { release: name, namespace }: Installation,
  { chart, values, edits }: NextRelease,
): Promise<Preflight> {
  const objectsOf = async (request: Partial<RenderRequest>): Promise<KubeObject[]> => {
    const { objects } = await render({
      chart,
      values: layerFromObject(values),
      release: { name, namespace, revision: 1, isUpgrade: false },
      cluster,
      certificateKeys: throwawayKeys,
      onLookup: (found) => secrets.learn(found),
      signal,
      ...request,
    });
    return objects;
  };
  const followed = LIKE_THE_AGENTS.map((path) => [`preflight.${path}`, settingAt(values, path)]);
  const defaults = withSettings({}, Object.fromEntries(followed) as Values);
  const check = await objectsOf({
    values: reuseValues(layerFromObject(defaults), layerFromObject(withSettings(values, SWITCHES))),
    transforms: [onlyTheCheck],
  });
  if (!check.some(({ kind }) => kind === "DaemonSet")) {
    throw new KubewrightError(
      "INVALID_CHART",
      `This chart of Cilium ${printable(chart.metadata.version)} has no pre-flight check. Use Cilium's own.`,
    );
  }
  const { version } = chart.metadata;
  const release = { name, namespace, revision: 2, isUpgrade: true };
  const plain = await objectsOf({ release });
  if (!edits.patches?.length && !edits.postRender) return { version, check, release: plain };
  const edited = await objectsOf({ release, edits });
  return { version, check: followEdits(check, { plain, edited }, values), release: edited };
}
