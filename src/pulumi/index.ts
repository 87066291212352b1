/**
 * Pulumi resources for manifests, Helm releases and Cilium.
 * @module kubewright/pulumi
 */

export type { ResourceDecryptOptions } from "./inputs/decrypt.js";
export type {
  ClusterOptions,
  DeepInput,
  Inputs,
  PlainReadinessRule,
  ResourceOptions,
  ResourceWriteOptions,
} from "./inputs/options.js";
export type { OutputField, OutputFields, OutputValues } from "./inputs/outputs.js";
/** @internal */
export { providerFor } from "./resources/providers.js";
export {
  CiliumInstall,
  type CiliumInstallArgs,
  type CiliumResourceOptions,
} from "./resources/cilium-install.js";
export {
  CiliumMeshConnection,
  type CiliumMeshConnectionArgs,
  type CiliumMeshConnectionOptions,
} from "./resources/mesh-connection.js";
export {
  HelmRelease,
  type HelmReleaseArgs,
  type HelmReleaseOptions,
} from "./resources/helm-release.js";
export type { PlainChartSource } from "./resources/release.js";
export { Manifests, type ManifestsArgs, type ManifestsOptions } from "./resources/manifests.js";
