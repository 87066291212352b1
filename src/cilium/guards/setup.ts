import type { KubeObject } from "../../core/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import { type Values, wordAt } from "../values/tree.js";
import { type AgentSettings, settingsOf } from "../workloads/config-map.js";

/** What the agents run with, or will. */
export interface Setup {
  /** The keys of `cilium-config`, overridden by the agents' flags and variables. */
  readonly settings: AgentSettings;
  /** The release's own values, without the chart's defaults. */
  readonly values: Values;
}

export function setupOf(settings: AgentSettings, values: Values): Setup {
  return { settings: { ...settings, ...flagsIn(values) }, values };
}

/** The settings that `extraEnv` and `extraArgs` give the agents, which win over the ConfigMap. */
export function flagsIn(values: Values): AgentSettings {
  const variables = listAt(values, "extraEnv").flatMap((variable): [string, string][] => {
    const [, name] = /^CILIUM_(\w+)$/.exec(textAt(variable, "name") ?? "") ?? [];
    const value = textAt(variable, "value");
    return name && value ? [[name.toLowerCase().replaceAll("_", "-"), value]] : [];
  });
  const line = listAt(values, "extraArgs").map(String).join(" ");
  const flags = Array.from(
    line.matchAll(/(?<!\S)--([\w-]+)(?:=(\S*)| (?!-)(\S+))?/g),
    ([, key = "", joined, next]): [string, string] => [key, joined ?? next ?? "true"],
  );
  return Object.fromEntries([...variables, ...flags]);
}

/** Undefined if the objects have no `cilium-config`. */
export function settingsIn(objects: readonly KubeObject[]): AgentSettings | undefined {
  const configMap = objects.find(
    ({ kind, metadata }) => kind === "ConfigMap" && metadata.name === "cilium-config",
  );
  return configMap && settingsOf(configMap);
}

/** What the ConfigMap will hold. A key that the release never rendered is another's, and stays. */
export function settingsAfter(
  live: AgentSettings,
  deployed: readonly AgentSettings[],
  rendered: AgentSettings,
): AgentSettings {
  const others = Object.entries(live).filter(([key]) => deployed.every((own) => !own[key]));
  const filled = Object.entries(rendered).filter(([, value]) => value !== "");
  return { ...rendered, ...Object.fromEntries([...others, ...filled]) };
}

/** Accepts the same spellings as the agent. */
export function isTrue(value: string | undefined): boolean {
  return /^(true|t|1)$/i.test(value ?? "");
}

export function isFalse(value: string | undefined): boolean {
  return /^(false|f|0)$/i.test(value ?? "");
}

export function replacesKubeProxy(settings: AgentSettings): boolean {
  const mode = settings["kube-proxy-replacement"];
  return mode === "strict" || isTrue(mode);
}

/** Whether the agents reach the API server without its Service, which kube-proxy serves. */
export function hasApiAddress({ settings, values }: Setup): boolean {
  return (
    ["k8s-api-server-urls", "k8s-api-server", "k8s-kubeconfig-path"].some((key) => settings[key]) ||
    ["k8sServiceHost", "k8sServiceHostRef.name"].some((path) => wordAt(values, path)) ||
    listAt(values, "extraEnv").some((each) => textAt(each, "name") === "KUBERNETES_SERVICE_HOST")
  );
}
