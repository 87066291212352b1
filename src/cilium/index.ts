/**
 * Install and operate Cilium, with the values that cilium-cli would choose.
 * @module kubewright/cilium
 */

export { Cilium } from "./cilium.js";
export type { CloudCommand } from "./detect/cloud.js";
export { computeValues } from "./detect/decide.js";
export * from "./operations/index.js";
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
export type { CiliumPlan, CiliumResult, ExplainedValues } from "./results.js";
export type { ApiAddress, ClusterFacts } from "./values/facts.js";
export type { Flavor } from "./values/flavor.js";
export type { DatapathMode } from "./values/mode.js";
export type { CiliumValues, ComponentValues, OtherValues } from "./values/types.js";
