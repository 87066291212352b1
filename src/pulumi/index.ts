/**
 * Pulumi resources for manifests, Helm releases and Cilium.
 * @module kubewright/pulumi
 */

export type {
  ClusterOptions,
  DeepInput,
  Inputs,
  PlainReadinessRule,
  ResourceOptions,
  ResourceWriteOptions,
} from "./options.js";
/** @internal */
export { providerFor } from "./providers.js";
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
  type PlainChartSource,
} from "./resources/helm-release.js";
export { Manifests, type ManifestsArgs, type ManifestsOptions } from "./resources/manifests.js";
