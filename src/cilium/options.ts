import {
  PREVIEW_OPTIONS,
  type PreviewOptions,
  REMOVAL_OPTIONS,
  type RemovalOptions,
  WRITE_OPTIONS,
  type WriteOptions,
} from "../apply/internal.js";
import {
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  callback,
  type CallOptions,
  didYouMean,
  invalidOption,
  namespaceName,
  oneOf,
  type OtherKeys,
  type Parser,
  type Table,
  without,
} from "../core/internal.js";
import {
  chartSource,
  type ChartSource,
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  POST_RENDER_OPTIONS,
  type PostRenderOptions,
  RELEASE_REF,
  UNINSTALL_HINTS,
  VALUES_OPTIONS,
  type ValuesOptions,
} from "../helm/internal.js";
import type { CloudCommand } from "./detect/cloud.js";
import { checkVersion } from "./lifecycle/chart.js";
import { clusterFacts, type ClusterFacts } from "./values/facts.js";
import { type Flavor, FLAVOR_SETTINGS } from "./values/flavor.js";
import { type DatapathMode, MODE_SETTINGS } from "./values/mode.js";
import type { CiliumValues } from "./values/types.js";

/** Names the release that a `Cilium` manages. */
export interface CiliumOptions {
  /** The default is `kube-system`. */
  readonly namespace?: string;
  /** The Helm release's name. The default is `cilium`. */
  readonly release?: string;
}

export function releaseOf(options: CiliumOptions): { name: string; namespace: string } {
  const { release = "cilium", namespace = "kube-system" } = options;
  return { name: release, namespace };
}

/** The chart, and your own values for it. */
export interface CiliumInputs extends ValuesOptions, CallOptions {
  /** Such as `1.19.6`. The default is the installed version, or else 1.19.6. */
  readonly version?: string;
  /** A mirror, a registry or a path. The default is the installed chart, or Cilium's repository. */
  readonly chart?: ChartSource;
  /** Plain data. `null` removes a default, and a whole number behaves as it does with `--set`. */
  readonly values?: CiliumValues;
  /** Keeps Cilium off the nodes that have the label `cilium.io/no-schedule=true`. */
  readonly nodesWithoutCilium?: boolean;
}

/** Options of `Cilium.values`, `Cilium.explain` and `computeValues`. */
export interface CiliumValuesOptions extends CiliumInputs {
  /** The default is the installed mode, or else the one that suits your values and the flavor. */
  readonly datapathMode?: DatapathMode;
  /** The default is the installed flavor, or else the one that is detected. */
  readonly flavor?: Flavor;
  /** Facts to take as given, instead of looking them up. */
  readonly facts?: ClusterFacts;
  /** Called in place of `gcloud` and `az`. */
  readonly cloudCommand?: CloudCommand;
}

/** Options of every call that makes a revision of the release. */
export interface CiliumRevisionOptions extends WriteOptions {
  /** Takes back the chart's fields from whoever else has changed them. On by default. */
  readonly force?: boolean;
  /** Lets through a change that cuts pods off, such as another routing or IPAM mode. */
  readonly allowDatapathChange?: boolean;
  /** Lets the version go down. */
  readonly allowDowngrade?: boolean;
  /** Lets the version move by more than one minor version, which Cilium does not support. */
  readonly allowSkippedMinor?: boolean;
  /** Rolls the pods whose configuration changes. On by default. */
  readonly restart?: boolean;
  /** Rolls a failed upgrade back, and uninstalls a failed first install. */
  readonly rollbackOnFailure?: boolean;
  /** Goes on from a revision that helm or cilium-cli left pending. Be sure that it has ended. */
  readonly recoverPending?: boolean;
  /** How many revisions to keep, or 0 for all. The default is 10. */
  readonly maxHistory?: number;
}

/** Options of `Cilium.install`. */
export interface CiliumInstallOptions
  extends CiliumValuesOptions, CiliumRevisionOptions, PostRenderOptions {
  /** Creates the namespace if there is none. It is not deleted with the release. */
  readonly createNamespace?: boolean;
}

/** Options of `Cilium.upgrade`. */
export interface CiliumUpgradeOptions
  extends CiliumInputs, CiliumRevisionOptions, PostRenderOptions {}

/** Options of `Cilium.uninstall` and `Cilium.planUninstall`. */
export interface CiliumUninstallOptions extends RemovalOptions {
  /** Keeps the records, with the last marked `uninstalled`. A later install starts afresh. */
  readonly keepHistory?: boolean;
  /** Goes on from a revision that helm or cilium-cli left pending. Be sure that it has ended. */
  readonly recoverPending?: boolean;
}

/** Options of `Cilium.plan`. */
export interface CiliumPlanOptions extends CiliumInstallOptions, PreviewOptions {
  /** The call to plan. The default is `install`. */
  readonly operation?: "install" | "upgrade";
}

export const CILIUM_OPTIONS: Table<CiliumOptions> = {
  namespace: namespaceName,
  release: (value, name) => RELEASE_REF.name(value, name),
};

export const CILIUM_HINTS: Readonly<Record<string, string>> = {
  ...CALL_HINTS,
  name: didYouMean("release"),
  ...hintsFor(["version", "chart", "values"], "Pass it to install."),
};

/** For every call of a `Cilium`, which is about the release that its constructor named. */
export const CILIUM_CALL_HINTS: Readonly<Record<string, string>> = {
  ...CALL_HINTS,
  ...hintsFor(["namespace", "ns"], "Name it in new Cilium(cluster, { namespace })."),
  ...hintsFor(
    ["release", "releaseName", "helmReleaseName", "name"],
    "Name the release in new Cilium(cluster, { release }).",
  ),
};

export const INPUTS: Table<CiliumInputs> = {
  ...CALL_OPTIONS,
  ...VALUES_OPTIONS,
  values: VALUES_OPTIONS.values as Parser<CiliumValues>,
  version: checkVersion,
  chart: chartSource,
  nodesWithoutCilium: boolean,
};

export const CILIUM_VALUES_OPTIONS: Table<CiliumValuesOptions> = {
  ...INPUTS,
  datapathMode: oneOf(Object.keys(MODE_SETTINGS) as DatapathMode[]),
  flavor: oneOf(Object.keys(FLAVOR_SETTINGS) as Flavor[]),
  facts: clusterFacts,
  cloudCommand: callback(),
};

export const CILIUM_UPGRADE_OPTIONS: Table<CiliumUpgradeOptions> = {
  ...INPUTS,
  ...WRITE_OPTIONS,
  ...POST_RENDER_OPTIONS,
  allowDatapathChange: boolean,
  allowDowngrade: boolean,
  allowSkippedMinor: boolean,
  restart: boolean,
  rollbackOnFailure: boolean,
  recoverPending: boolean,
  maxHistory: INSTALL_OPTIONS.maxHistory,
};

export const CILIUM_INSTALL_OPTIONS: Table<CiliumInstallOptions> = {
  ...CILIUM_VALUES_OPTIONS,
  ...CILIUM_UPGRADE_OPTIONS,
  createNamespace: boolean,
};

export const CILIUM_PLAN_OPTIONS: Table<CiliumPlanOptions> = {
  ...CILIUM_INSTALL_OPTIONS,
  ...PREVIEW_OPTIONS,
  operation: plannedOperation,
};

export const CILIUM_UNINSTALL_OPTIONS: Table<CiliumUninstallOptions> = {
  ...REMOVAL_OPTIONS,
  keepHistory: boolean,
  recoverPending: boolean,
};

export const CILIUM_INSTALL_HINTS: Readonly<Record<string, string>> = {
  ...INSTALL_HINTS,
  ...CILIUM_CALL_HINTS,
  chartVersion: didYouMean("version"),
  chartDirectory: didYouMean("chart"),
  ...hintsFor(
    ["reuseValues", "resetThenReuseValues"],
    "Call upgrade, which keeps the stored values.",
  ),
  resetValues:
    "install drops the values that you no longer state. To drop another, give upgrade a null for it.",
  ...hintsFor(
    ["noHooks", "disableHooks"],
    "Cilium's hooks issue its certificates, and always run.",
  ),
  regenerate: "Certificates are renewed when they are due. Delete a Secret to have it issued anew.",
  revision: "Call Helm's rollback to return to a revision.",
};

/** For `install`, and for the calls that say what it would store. */
export const BESIDE_INSTALL: OtherKeys = {
  siblings: { ...CILIUM_PLAN_OPTIONS, operation: onlyOperation("install") },
  hints: CILIUM_INSTALL_HINTS,
};

export const BESIDE_UPGRADE: OtherKeys = {
  siblings: {
    ...without(CILIUM_PLAN_OPTIONS, "flavor", "datapathMode"),
    operation: onlyOperation("upgrade"),
  },
  hints: {
    ...CILIUM_INSTALL_HINTS,
    ...hintsFor(["flavor", "datapathMode"], "An upgrade chooses no values. Use install."),
    ...hintsFor(
      ["reuseValues", "resetThenReuseValues"],
      "An upgrade always keeps the stored values.",
    ),
  },
};

export const BESIDE_UNINSTALL: OtherKeys = {
  siblings: CILIUM_PLAN_OPTIONS,
  hints: { ...UNINSTALL_HINTS, ...CILIUM_CALL_HINTS },
};

function plannedOperation(value: unknown, name: string): "install" | "upgrade" {
  if (value !== "uninstall") return oneOf(["install", "upgrade"])(value, name);
  throw invalidOption(name, value, "install or upgrade (call planUninstall for an uninstall)");
}

/** A plan's options may go on to the call that was planned, and to no other. */
function onlyOperation(operation: "install" | "upgrade"): Parser<unknown> {
  return (value, name) => {
    if (value !== operation) throw invalidOption(name, value, `${operation} in this call`);
  };
}

function hintsFor(keys: readonly string[], hint: string): Record<string, string> {
  return Object.fromEntries(keys.map((key) => [key, hint]));
}
