import type { dynamic } from "@pulumi/pulumi";
import { checkOptions } from "../../client/internal.js";
import { KubewrightError, messageOf, parseOptions } from "../../core/internal.js";
import type { ClusterOptions } from "../inputs/options.js";
import { decodeOptions, isUnknown, type Properties, refuseOtherKeys } from "../inputs/wire.js";
import type { Adapter } from "./adapter.js";

/** Everything that is wrong with the inputs, as far as they are known. It asks no cluster. */
export async function checkInputs(
  adapter: Adapter,
  inputs: Properties,
): Promise<dynamic.CheckFailure[]> {
  const { kind, table, forms } = adapter;
  const failures: dynamic.CheckFailure[] = [];
  const run = async (property: string, check: () => unknown): Promise<void> => {
    try {
      await check();
    } catch (error) {
      failures.push({ property, reason: messageOf(error) });
    }
  };
  // A transformation can add a key after the constructor has seen them.
  for (const key of Object.keys(inputs).filter(
    (each) => each !== "owner" && !each.startsWith("__"),
  )) {
    await run(key, () => refuseOtherKeys(adapter, { [key]: true }));
  }
  const unknown = new Set(Object.keys(inputs).filter((key) => isUnknown(inputs[key])));
  for (const [key, parse] of Object.entries(table).filter(([each]) => !unknown.has(each))) {
    await run(key, () => parseOptions(kind, decodeOptions(forms, [key], inputs), { [key]: parse }));
  }
  const invalid = failures.map(({ property }) => property);
  const valid = Object.keys(table).filter((key) => !invalid.includes(key));
  const options = decodeOptions(forms, valid, inputs);
  if (!unknown.has("kubeconfig") && !unknown.has("kubeconfigPath")) {
    await run("kubeconfig", () => checkSource(options));
  }
  const checks = adapter.checks?.(options, new Set([...unknown, ...invalid])) ?? {};
  for (const [property, check] of Object.entries(checks)) await run(property, check);
  return failures;
}

/** `connect` refuses this too, but only once a run is under way. */
export function checkSource(options: ClusterOptions): void {
  try {
    checkOptions(options);
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ message: `${error.message} No other cluster is used in its place.` });
  }
}
