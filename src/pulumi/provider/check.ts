import type { dynamic } from "@pulumi/pulumi";
import { messageOf, parseOptions } from "../../core/internal.js";
import { decodeOptions, isUnknown, type Properties, refuseOtherKeys } from "../inputs/wire.js";
import type { Adapter } from "./adapter.js";
import { checkSource } from "./session.js";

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
  for (const key of Object.keys(inputs)) {
    if (key === "owner" || key.startsWith("__")) continue;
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
