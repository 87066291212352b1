/**
 * Plan, apply and destroy manifests, kustomizations, charts and Cilium as one.
 * @module kubewright/stack
 */

export { StackError } from "./error.js";
export type {
  CiliumPart,
  FilesPart,
  HelmPart,
  KustomizePart,
  ManifestsPart,
  Part,
  StackApplyOptions,
  StackDestroyOptions,
  StackOptions,
  StackPlanOptions,
} from "./options.js";
export type {
  Need,
  NeedCause,
  PartOutcome,
  PlannedPart,
  StackPlan,
  StackResult,
} from "./results.js";
export { Stack } from "./stack.js";
export {
  applyInWaves,
  type ClusterOutcome,
  WaveError,
  type WaveOptions,
  type WavesResult,
} from "./waves.js";
