/**
 * Install and operate Cilium, with the values that cilium-cli would choose.
 * @module kubewright/cilium
 */

export { Cilium } from "./cilium.js";
export type { CloudCommand } from "./detect/cloud.js";
export { computeValues } from "./detect/decide.js";
export type { ComponentName } from "./workloads/components.js";
export type { AskOptions } from "./operations/agents/ask.js";
export type { UncheckedPods } from "./operations/agents/findings.js";
export { Config, type ConfigOptions } from "./operations/config.js";
export type { EncryptionStatus, NodeEncryption } from "./operations/encryption.js";
export { formatStatus, type FormatStatusOptions } from "./operations/format-status.js";
export { Hubble, type HubbleForwardOptions, type HubbleOptions } from "./operations/hubble.js";
export { KubeProxy, type KubeProxyOptions, type KubeProxyRef } from "./operations/kube-proxy.js";
export { Mesh, type MeshRemote } from "./operations/mesh/mesh.js";
export type {
  CiliumCa,
  MeshConnectOptions,
  MeshDisconnectOptions,
  MeshEnableOptions,
  MeshLinkOptions,
  MeshMode,
  MeshPeer,
  MeshResult,
  MeshStatus,
  MeshStatusOptions,
} from "./operations/mesh/options.js";
export type {
  OperationOptions,
  OperationResult,
  ReconfigureOptions,
} from "./operations/operation.js";
export type { CiliumStatus, ComponentStatus, PodCounts } from "./operations/status/result.js";
export type { StatusOptions } from "./operations/status/status.js";
export type {
  CiliumInputs,
  CiliumInstallOptions,
  CiliumOptions,
  CiliumPlanOptions,
  CiliumRevisionOptions,
  CiliumUninstallOptions,
  CiliumUpgradeOptions,
  CiliumValuesOptions,
} from "./options.js";
export type { PreflightOptions, PreflightResult } from "./preflight/options.js";
export type { CiliumPlan, CiliumResult, ExplainedValues } from "./results.js";
export type { ApiAddress, ClusterFacts } from "./values/facts.js";
export type { Flavor } from "./values/flavor.js";
export type { DatapathMode } from "./values/mode.js";
export type { CiliumValues, ComponentValues, OtherValues } from "./values/types.js";
