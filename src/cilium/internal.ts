// All that the layers above use of this one.

export { Cilium } from "./cilium.js";
export { checkSpelling } from "./guards/spelling.js";
export { prepareChart } from "./lifecycle/proposal.js";
export { ciliumRemoval, ciliumStep } from "./lifecycle/step.js";
export {
  MESH_CONNECT_OPTIONS,
  MESH_ENABLE_OPTIONS,
  type MeshConnectOptions,
  type MeshEnableOptions,
} from "./operations/mesh/options.js";
export {
  BESIDE_OPERATION,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
} from "./operations/operation.js";
export {
  CILIUM_INSTALL_HINTS,
  CILIUM_INSTALL_OPTIONS,
  CILIUM_OPTIONS,
  CILIUM_UNINSTALL_OPTIONS,
  type CiliumInstallOptions,
  type CiliumOptions,
  releaseOf,
} from "./options.js";
export type { CiliumResult } from "./results.js";
