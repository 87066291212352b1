/**
 * A real control plane with simulated pods, and typed fakes, for the tests of your own tools.
 * @module kubewright/testing
 */

export { fake } from "./fake.js";
export { type LocalCluster, type LocalUser, startLocalCluster } from "./local-cluster.js";
export type { NodeOptions } from "./nodes/node.js";
export type {
  PodOutcome,
  PodRule,
  PodState,
  SimulatedContainer,
  SimulatedPod,
} from "./nodes/pod-rule.js";
export type { LocalClusterOptions } from "./options.js";
export type { StartProgress } from "./progress.js";
