import type { Layer } from "../../helm/values/layer.js";
import { readValues } from "../../helm/values/supplied.js";
import type { CiliumInputs } from "../options.js";

const AFFINITIES = [
  "affinity",
  "operator.affinity",
  "authentication.mutual.spire.install.agent.affinity",
];
const EXPRESSION =
  "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]";
const AVOID_MARKED_NODES = ["key=cilium.io/no-schedule", "operator=NotIn", "values[0]=true"];

/** All the values that come from the caller. */
export async function readStated(options: CiliumInputs, signal: AbortSignal): Promise<Layer> {
  const layer = await readValues(options, signal);
  if (!options.nodesWithoutCilium) return layer;
  const setStringValues = AFFINITIES.flatMap((affinity) =>
    AVOID_MARKED_NODES.map((setting) => `${affinity}.${EXPRESSION}.${setting}`),
  );
  return readValues({ setStringValues }, signal, layer);
}
