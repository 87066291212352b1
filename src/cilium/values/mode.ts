import type { ReadFact } from "./facts.js";
import type { Conclusion, Flavor } from "./flavor.js";
import { settingAt, type Settings, type Values, wordAt } from "./tree.js";

/** How pods get their addresses and reach each other, as with `--datapath-mode`. */
export type DatapathMode = "tunnel" | "native" | "aws-eni" | "gke" | "azure" | "aks-byocni";

/** What each mode needs, by dotted path. */
export const MODE_SETTINGS: Readonly<Record<DatapathMode, Settings>> = {
  tunnel: { routingMode: "tunnel", tunnelProtocol: "vxlan" },
  native: { routingMode: "native" },
  "aws-eni": { "ipam.mode": "eni", "eni.enabled": true, routingMode: "native" },
  gke: { "ipam.mode": "kubernetes", "gke.enabled": true, "gke.disableDefaultSnat": true },
  azure: {
    "ipam.mode": "azure",
    "azure.enabled": true,
    routingMode: "native",
    "bpf.masquerade": false,
    enableIPv4Masquerade: false,
    enableIPv6Masquerade: false,
  },
  "aks-byocni": { "aksbyocni.enabled": true },
};

/** The mode in which a release with these values runs, whoever made it. */
export function modeOf(values: Values): DatapathMode {
  if (settingAt(values, "eni.enabled") === true) return "aws-eni";
  if (settingAt(values, "gke.enabled") === true) return "gke";
  return azureModeOf(values) ?? (statedRouting(values) === "native" ? "native" : "tunnel");
}

export function routingOf(values: Values): string {
  const isTunnel = ["tunnel", "aks-byocni"].includes(modeOf(values));
  return statedRouting(values) ?? (isTunnel ? "tunnel" : "native");
}

export function ipamOf(values: Values): string {
  return modeOf(values) === "aws-eni" ? "eni" : (wordAt(values, "ipam.mode") ?? "cluster-pool");
}

/** The plugin that Cilium runs on top of. `portmap` only adds host ports, and so counts as none. */
export function chainingOf(values: Values): string {
  const implied = wordAt(values, "cni.chainingTarget") ? "generic-veth" : "none";
  const mode = wordAt(values, "cni.chainingMode") ?? implied;
  return mode === "portmap" ? "none" : mode;
}

/** Whether Cilium runs on top of Amazon's plugin, which must then keep running. */
export function chainsToAws(values: Values): boolean {
  return settingAt(values, "cni.chainingMode") === "aws-cni";
}

/** The mode that the caller's values ask for, if any. */
export function requestedMode(
  stated: Values,
  stored?: Values,
): Conclusion<DatapathMode> | undefined {
  const azureMode = azureModeOf(stated);
  if (azureMode) return [azureMode, "your values turn it on"];
  const routingMode = statedRouting(stated);
  if (routingMode !== "native" && routingMode !== "tunnel") return undefined;
  // Stating the routing that the release already has keeps its mode.
  const mode = stored && routingOf(stored) === routingMode ? modeOf(stored) : routingMode;
  return [mode, `your routingMode is ${routingMode}`];
}

export function usualMode(flavor: Flavor, readFact: ReadFact): Conclusion<DatapathMode> {
  if (flavor === "EKS") return ["aws-eni", "it is the usual mode on EKS"];
  if (flavor === "GKE") return ["gke", "it is the usual mode on GKE"];
  if (flavor !== "AKS") return ["tunnel", "it works on any network"];
  const plugin = readFact("aksCluster")?.networkPlugin ?? "none";
  return [plugin === "none" ? "aks-byocni" : "azure", `the AKS network plugin is ${plugin}`];
}

/** Chart 1.14 still takes the older spelling. */
function statedRouting(values: Values): string | undefined {
  return values.tunnel === "disabled" ? "native" : wordAt(values, "routingMode");
}

function azureModeOf(values: Values): DatapathMode | undefined {
  if (settingAt(values, "aksbyocni.enabled") === true) return "aks-byocni";
  return settingAt(values, "azure.enabled") === true ? "azure" : undefined;
}
