import type { PreviewOptions, WriteOptions } from "../apply/options.js";
import { checkChoice, type MoreOptions, refuseMisspeltOptions } from "../apply/settings.js";
import type { CallOptions } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";
import type { ChartSource } from "../helm/chart/source.js";
import type { ValuesOptions } from "../helm/values/supplied.js";
import type { CloudCommand } from "./detect/cloud.js";
import { checkVersion } from "./lifecycle/version.js";
import type { ClusterFacts } from "./values/facts.js";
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
  /** Lets the datapath mode, routing, IPAM mode or chaining change, which cuts pods off. */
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
export interface CiliumInstallOptions extends CiliumValuesOptions, CiliumRevisionOptions {
  /** Creates the namespace if there is none. It is not deleted with the release. */
  readonly createNamespace?: boolean;
}

/** Options of `Cilium.upgrade`. */
export interface CiliumUpgradeOptions extends CiliumInputs, CiliumRevisionOptions {}

/** Options of `Cilium.plan`. */
export interface CiliumPlanOptions extends CiliumInstallOptions, PreviewOptions {
  /** The call to plan. The default is `install`. */
  readonly operation?: "install" | "upgrade";
}

const OPTIONS: MoreOptions<keyof CiliumPlanOptions> = {
  switches: [
    ...(["allowDatapathChange", "allowDowngrade", "allowSkippedMinor", "restart"] as const),
    ...(["rollbackOnFailure", "recoverPending", "createNamespace", "nodesWithoutCilium"] as const),
  ],
  others: [
    ...(["version", "chart", "datapathMode", "flavor", "facts", "cloudCommand"] as const),
    ...(["maxHistory", "operation", "values", "valuesFiles", "setValues"] as const),
    ...(["setJsonValues", "setStringValues", "setFileValues", "setLiteralValues"] as const),
  ],
};

/** Finds what is wrong before anything is read. An ignored option could strip a release's values. */
export function checkOptions(options: CiliumPlanOptions): void {
  const { version, flavor, datapathMode, operation = "install" } = options;
  refuseMisspeltOptions(options, OPTIONS);
  if ("set" in options) {
    throw new KubewrightError("INVALID_OPTION", "There is no option set. Did you mean setValues?");
  }
  if (operation === "upgrade" && (flavor ?? datapathMode) !== undefined) {
    const message =
      "An upgrade chooses no values, so it takes no flavor or datapathMode. Use install.";
    throw new KubewrightError("INVALID_OPTION", message);
  }
  if (version !== undefined) checkVersion(version);
  if (flavor !== undefined) checkChoice("flavor", flavor, Object.keys(FLAVOR_SETTINGS));
  if (datapathMode !== undefined) {
    checkChoice("datapathMode", datapathMode, Object.keys(MODE_SETTINGS));
  }
  checkChoice("operation", operation, ["install", "upgrade"]);
}
