import { KubewrightError, parseOptions, withDeadline } from "../../core/internal.js";
import { type Layer, layerFromObject, layerToObject, overlay } from "../../helm/internal.js";
import { formatFieldPath } from "../../manifest/internal.js";
import { BESIDE_INSTALL, CILIUM_VALUES_OPTIONS, type CiliumValuesOptions } from "../options.js";
import type { ExplainedValues } from "../results.js";
import { withInternalBalancer } from "../values/balancer.js";
import { chooseValues } from "../values/choose.js";
import type { FactName } from "../values/facts.js";
import type { ValueOrigins } from "../values/origins.js";
import { readStated } from "../values/stated.js";
import { droppedLeaves } from "../values/tree.js";
import { CLOUD_READERS } from "./cloud.js";
import type { GatheredFacts } from "./cluster-facts.js";

/** The explained values, and the same in the form that keeps integers and floats apart. */
export interface Decision {
  readonly explained: ExplainedValues;
  readonly layer: Layer;
  /** Those of the warnings that an install refuses. */
  readonly faults: readonly string[];
}

interface DecisionInput {
  /** Undefined if there is no cluster to ask. */
  readonly gathered: GatheredFacts | undefined;
  readonly stated: Layer;
  readonly origins: ValueOrigins | undefined;
}

/** The kubeconfig's names are hints: a configuration need not have any. */
const OPTIONAL_FACTS: readonly FactName[] = ["contextName", "clusterName"];

/**
 * The values for a new release, with no cluster: from your values, and the flavor and facts that
 * you state. Facts that would matter and are missing are named in `warnings`. Of `gcloud` and
 * `az`, only your `cloudCommand` is asked.
 */
export async function computeValues(options?: CiliumValuesOptions): Promise<ExplainedValues> {
  const parsed = parseOptions("computeValues", options, CILIUM_VALUES_OPTIONS, BESIDE_INSTALL);
  return withDeadline(parsed, async (signal) => {
    const { layer: stated, decrypted } = await readStated(parsed, signal);
    const input = { gathered: undefined, stated, origins: undefined };
    const { explained } = await decide(input, parsed, signal).catch((error: unknown) => {
      throw decrypted.maskError(error);
    });
    return { ...explained, warnings: explained.warnings.map(decrypted.mask) };
  });
}

/** Chooses the values, asking the cloud for each fact that the choice turns out to need. */
export async function decide(
  { gathered, stated: statedLayer, origins }: DecisionInput,
  { flavor, datapathMode, cloudCommand: run, facts: given = {} }: CiliumValuesOptions,
  signal: AbortSignal,
): Promise<Decision> {
  const stated = layerToObject(statedLayer);
  let facts = gathered?.facts ?? given;
  for (;;) {
    const choice = chooseValues({ facts, stated, flavor, datapathMode, origins });
    for (const fact of choice.missingFacts) checkNotRefused(fact, gathered);
    const readCloud = choice.missingFacts.map((fact) => CLOUD_READERS[fact]).find(Boolean);
    if (readCloud && (gathered || run)) {
      facts = { ...facts, ...(await readCloud({ facts, stated, run, signal })) };
      continue;
    }
    const merged = overlay(layerFromObject(choice.values), statedLayer);
    const layer = withInternalBalancer(merged, choice.flavor[0], origins?.config ?? {}, stated);
    const values = layerToObject(layer);
    const added = droppedLeaves(values, layerToObject(merged)).map(
      ({ path }) => [formatFieldPath(path), "it keeps the mesh off the internet"] as const,
    );
    const reasons = { ...choice.reasons, ...Object.fromEntries(added) };
    const unknown = choice.missingFacts.filter((fact) => !OPTIONAL_FACTS.includes(fact));
    const warning = `The values may differ on the real cluster: they depend on the facts ${unknown.join(", ")}, which were not stated.`;
    const explained = {
      values,
      flavor: choice.flavor[0],
      datapathMode: choice.mode[0],
      reasons: { flavor: choice.flavor[1], datapathMode: choice.mode[1], values: reasons },
      warnings: [...choice.faults, ...choice.warnings, ...(unknown.length > 0 ? [warning] : [])],
    };
    return { explained, layer, faults: choice.faults };
  }
}

function checkNotRefused(fact: FactName, gathered: GatheredFacts | undefined): void {
  const cause = gathered?.refusals.get(fact);
  if (!cause) return;
  throw new KubewrightError(
    "DETECTION_FAILED",
    `Cilium's values depend on the fact "${fact}", which could not be read. Mend that, or state ` +
      `it yourself in the option facts.${fact}. ${cause.message}`,
    { cause },
  );
}
