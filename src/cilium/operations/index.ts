export type { ComponentName } from "../workloads/components.js";
export type { Config, ConfigOptions } from "./config.js";
export type { Hubble, HubbleOptions } from "./hubble.js";
export type { KubeProxy, KubeProxyOptions, KubeProxyRef } from "./kube-proxy.js";
export type { Mesh, MeshRemote } from "./mesh/mesh.js";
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
export { formatStatus, type FormatStatusOptions } from "./status/format.js";
export type { CiliumStatus, ComponentStatus, PodCounts, StatusOptions } from "./status/status.js";
