import { layerToObject, readValues, type SuppliedValues } from "../../helm/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import type { CiliumInputs } from "../options.js";
import { pathOf, type Values } from "./tree.js";

const AFFINITIES = [
  "affinity",
  "operator.affinity",
  "authentication.mutual.spire.install.agent.affinity",
];
const TERMS = "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
const LABEL = "cilium.io/no-schedule";
const AVOID_MARKED_NODES = [`key=${LABEL}`, "operator=NotIn", "values[0]=true"];

/** All the values that come from the caller. */
export async function readStated(
  options: CiliumInputs,
  signal: AbortSignal,
): Promise<SuppliedValues> {
  const { layer, decrypted } = await readValues(options, signal);
  if (!options.nodesWithoutCilium) return { layer, decrypted };
  const values = layerToObject(layer);
  const setStringValues = AFFINITIES.flatMap((affinity) =>
    placesIn(values, `${affinity}.${TERMS}`),
  ).flatMap((place) => AVOID_MARKED_NODES.map((setting) => `${place}.${setting}`));
  return { ...(await readValues({ setStringValues }, signal, layer)), decrypted };
}

/** A node need match only one term, so each gets the expression, after the caller's own. */
function placesIn(values: Values, dotted: string): string[] {
  const terms = listAt(values, ...pathOf(dotted));
  return (terms.length > 0 ? terms : [{}]).flatMap((term, index) => {
    const expressions = listAt(term, "matchExpressions");
    if (expressions.some((expression) => textAt(expression, "key") === LABEL)) return [];
    return `${dotted}[${index}].matchExpressions[${expressions.length}]`;
  });
}
