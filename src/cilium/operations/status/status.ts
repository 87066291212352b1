import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  type Json,
  type ObjectRef,
  type Table,
} from "../../../core/internal.js";
import type { ComponentName } from "../../workloads/components.js";

/** Options of `Cilium.status`. */
export interface StatusOptions extends CallOptions {
  /** Waits until Cilium is installed and no component has an error or a warning. */
  readonly wait?: boolean;
  /** Lets the wait end although a component has warnings. */
  readonly ignoreWarnings?: boolean;
}

export const STATUS_OPTIONS: Table<StatusOptions> = {
  ...CALL_OPTIONS,
  wait: boolean,
  ignoreWarnings: boolean,
};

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
  /** Whether it is installed, and neither it nor a component has an error. */
  readonly ready: boolean;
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
}
