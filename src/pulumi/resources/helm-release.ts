import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import type {
  ChartCredentials,
  InstallOptions,
  RepositoryChart,
  UrlChart,
} from "../../helm/internal.js";
import { helmReleaseAdapter } from "../adapters/helm-release.js";
import type { Inputs, ResourceWriteOptions } from "../options.js";
import { registration } from "../program/registration.js";

/** A path from the program's folder, a URL, or a chart in a repository. */
export type PlainChartSource =
  | string
  | ((Omit<RepositoryChart, "credentials"> | Omit<UrlChart, "credentials">) & {
      /** With a login, all of `chart` is a secret. */
      readonly credentials?: ChartCredentials;
    });

/** What {@link HelmRelease} takes, as plain data. */
export interface HelmReleaseOptions
  extends
    ResourceWriteOptions,
    Omit<
      InstallOptions,
      keyof ResourceWriteOptions | "signal" | "chart" | "basis" | "layer" | "beforeWrite" | "render"
    > {
  /** The release's name. That of the resource is not used, so that it is free to change. */
  readonly name: string;
  /** The chart. Pin its version, or a newer one is found only when something else changes. */
  readonly chart: PlainChartSource;
}

/** The arguments of {@link HelmRelease}. */
export type HelmReleaseArgs = Inputs<HelmReleaseOptions>;

/** A Helm release, which the real helm can read and upgrade too. */
export class HelmRelease extends CustomResource {
  /** The revision that was deployed. */
  declare readonly revision: Output<number>;
  /** The rendered NOTES.txt. It is a secret, since charts print passwords there. */
  declare readonly notes: Output<string>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;

  constructor(name: string, args: HelmReleaseArgs, options?: CustomResourceOptions) {
    super(...registration(helmReleaseAdapter, name, args, options));
  }
}
