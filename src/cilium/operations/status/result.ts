import type { Json, ObjectRef } from "../../../core/internal.js";
import type { ComponentName } from "../../workloads/components.js";
import type { UncheckedPods } from "../agents/findings.js";

/** The pods of one workload, as its controller counts them. */
export interface PodCounts {
  /** How many there should be. */
  readonly desired: number;
  /** How many pass their readiness probes. */
  readonly ready: number;
  /** How many have been ready for long enough. */
  readonly available: number;
  /** How many run the newest template. */
  readonly updated: number;
}

/** One workload of the release. */
export interface ComponentStatus {
  /** `disabled` if it is absent and need not be there. Otherwise the worst of its findings. */
  readonly state: "ok" | "warning" | "error" | "disabled";
  /** Its DaemonSet or Deployment. */
  readonly ref: ObjectRef;
  /** Absent if the workload is. */
  readonly pods?: PodCounts;
  /** How many pods are in each phase. */
  readonly phases: Readonly<Record<string, number>>;
  /** How many containers run each image. */
  readonly images: Readonly<Record<string, number>>;
  /** Why it is not ready. */
  readonly errors: readonly string[];
  /** What else deserves a look. */
  readonly warnings: readonly string[];
}

/** How Cilium is doing, as plain data. */
export interface CiliumStatus {
  /** Whether there is a release, or agents that were put there in another way. */
  readonly installed: boolean;
  /** Whether it is installed, nothing has an error, and no agent's answer is outstanding. */
  readonly ready: boolean;
  /** Whether it is ready and nothing is unchecked, so that every agent has said so itself. */
  readonly healthy: boolean;
  /** The chart's version. Absent with no release. */
  readonly version?: string;
  /** The newest revision of the Helm release, with Helm's word for its state. */
  readonly release?: { readonly name: string; readonly revision: number; readonly status: string };
  /** The stored values, without the chart's defaults. Secrets are `***`. */
  readonly values?: { readonly [key: string]: Json };
  /** Each workload, whether or not it is enabled. */
  readonly components: Readonly<Record<ComponentName, ComponentStatus>>;
  /** Of the running and pending pods off the host network, how many have a CiliumEndpoint. */
  readonly managedPods?: { readonly managed: number; readonly total: number };
  /** Errors that belong to no one component. */
  readonly errors: readonly string[];
  /** Warnings that belong to no one component, such as what could not be read. */
  readonly warnings: readonly string[];
  /** The agents that did not say how they are, and why. */
  readonly unchecked: readonly UncheckedPods[];
}
