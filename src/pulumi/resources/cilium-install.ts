import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import type { CiliumInstallOptions, CiliumOptions } from "../../cilium/internal.js";
import { ciliumInstallAdapter } from "../adapters/cilium-install.js";
import type { Inputs, ResourceWriteOptions } from "../options.js";
import { registration } from "../program/registration.js";
import type { PlainChartSource } from "./helm-release.js";

/** What {@link CiliumInstall} takes, as plain data. */
export interface CiliumResourceOptions
  extends
    ResourceWriteOptions,
    CiliumOptions,
    Omit<CiliumInstallOptions, keyof ResourceWriteOptions | "signal" | "chart" | "cloudCommand"> {
  /** A mirror, a registry or a path. The default is the installed chart, or Cilium's repository. */
  readonly chart?: PlainChartSource;
}

/** The arguments of {@link CiliumInstall}. */
export type CiliumInstallArgs = Inputs<CiliumResourceOptions>;

/** Cilium, with the values that suit the cluster. Deleting it takes the pods' network away. */
export class CiliumInstall extends CustomResource {
  /** The version of the chart that was deployed. */
  declare readonly installedVersion: Output<string>;
  /** The release's revision when it was last deployed by this resource. */
  declare readonly revision: Output<number>;
  /** Whether pods were left with an old configuration. */
  declare readonly restartNeeded: Output<boolean>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;

  constructor(name: string, args: CiliumInstallArgs, options?: CustomResourceOptions) {
    super(...registration(ciliumInstallAdapter, name, args, options));
  }
}
