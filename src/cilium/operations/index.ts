export type { ComponentName } from "../workloads/components.js";
export { Config, type ConfigOptions } from "./config.js";
export { formatStatus, type FormatStatusOptions } from "./format-status.js";
export { Hubble, type HubbleOptions } from "./hubble.js";
export { KubeProxy, type KubeProxyOptions, type KubeProxyRef } from "./kube-proxy.js";
export { Mesh, type MeshRemote } from "./mesh/mesh.js";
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
} from "./mesh/options.js";
export type { OperationOptions, OperationResult, ReconfigureOptions } from "./operation.js";
export type { CiliumStatus, ComponentStatus, PodCounts, StatusOptions } from "./status.js";
