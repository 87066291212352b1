import type { dynamic } from "@pulumi/pulumi";
import { settingsFrom } from "../../apply/settings.js";
import { KubewrightError, messageOf } from "../../core/error.js";
import type { ClusterOptions, ResourceOptions } from "../options.js";
import { decodeOptions, isUnknown, type Properties } from "../wire.js";
import type { Adapter } from "./adapter.js";

/** Everything that is wrong with the inputs, as far as they are known. It asks no cluster. */
export async function checkInputs<Options extends ResourceOptions, T>(
  adapter: Adapter<Options, T>,
  inputs: Properties,
): Promise<dynamic.CheckFailure[]> {
  const options = decodeOptions(adapter.forms, inputs);
  const unknown = new Set(Object.keys(inputs).filter((key) => isUnknown(inputs[key])));
  const checks: [string, () => unknown][] = [
    [
      "kubeconfig",
      () => unknown.has("kubeconfig") || unknown.has("kubeconfigPath") || checkSource(options),
    ],
    ...Object.entries(options).map(([key, value]): [string, () => unknown] => [
      key,
      () => settingsFrom({ [key]: value as unknown }),
    ]),
    ...Object.entries(adapter.checks(options, unknown)),
  ];
  const failures = (adapter.required ?? [])
    .filter((key) => !(key in options) && !unknown.has(key))
    .map((property) => ({ property, reason: `${adapter.kind} needs the option ${property}.` }));
  for (const [property, check] of checks) {
    try {
      await check();
    } catch (error) {
      failures.push({ property, reason: messageOf(error) });
    }
  }
  return failures;
}

/** `connect` refuses this too, but only once a run is under way. */
export function checkSource(options: ClusterOptions): void {
  const named = (["kubeconfig", "kubeconfigPath"] as const).filter((key) => key in options);
  if (named.length === 0 || named.some((key) => options[key])) return;
  throw new KubewrightError(
    "INVALID_KUBECONFIG",
    `${named.join(" or ")} was given, but is empty or undefined. No other cluster is used in its ` +
      "place: give it a value, or leave the key out to use the cluster that kubectl would.",
  );
}
