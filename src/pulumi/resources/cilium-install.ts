import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import {
  checkSpelling,
  Cilium,
  CILIUM_INSTALL_HINTS,
  CILIUM_INSTALL_OPTIONS,
  CILIUM_OPTIONS,
  CILIUM_UNINSTALL_OPTIONS,
  type CiliumInstallOptions,
  type CiliumOptions,
  releaseOf,
} from "../../cilium/internal.js";
import { didYouMean, without } from "../../core/internal.js";
import {
  type Inputs,
  optionsFor,
  RESOURCE_OPTIONS,
  type ResourceWriteOptions,
} from "../inputs/options.js";
import { registration } from "../inputs/register.js";
import { JSON_TEXT, WRITE_FORMS } from "../inputs/wire.js";
import { type Adapter, driftIn, type Job, type NamespacedName } from "../provider/adapter.js";
import {
  CHART,
  lossIn,
  type PlainChartSource,
  readLocalChart,
  readReleaseFiles,
  releaseChecks,
  releaseClaimsRef,
  releaseExists,
  releaseName,
  suppliedValues,
  VALUES_FORMS,
} from "./release.js";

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

/** A resource also takes the options of `Cilium`'s constructor. */
export const RELEASE_NAME_HINTS: Readonly<Record<string, string>> = {
  ns: didYouMean("namespace"),
  name: didYouMean("release"),
  releaseName: didYouMean("release"),
  helmReleaseName: didYouMean("release"),
};

export const ciliumInstallAdapter: Adapter<CiliumResourceOptions> = {
  kind: "CiliumInstall",
  table: {
    ...RESOURCE_OPTIONS,
    ...CILIUM_OPTIONS,
    ...without(CILIUM_INSTALL_OPTIONS, "signal", "cloudCommand"),
  },
  hints: { ...CILIUM_INSTALL_HINTS, ...RELEASE_NAME_HINTS },
  forms: { ...WRITE_FORMS, ...VALUES_FORMS, chart: CHART, facts: JSON_TEXT },
  outputs: ["installedVersion", "revision", "restartNeeded"],

  checks: (options) => ({ ...releaseChecks(options), values: () => checkValues(options) }),
  readFiles: readReleaseFiles,

  locate: (_clusters, options) => Promise.resolve(releaseOf(options)),
  movedBy: releaseMovedBy,
  claimsRefs: (target) => [releaseClaimsRef(target)],

  exists: releaseExists,
  nameIfForeign: releaseName,
  findHarm: async (job) => lossIn(await ciliumOf(job).plan(installOptions(job))),
  async apply(job) {
    const { version, revision, restartNeeded } = await ciliumOf(job).install(installOptions(job));
    return { installedVersion: version, revision, restartNeeded };
  },
  drift: (job) => driftIn(ciliumOf(job).plan(installOptions(job))),
  remove: (job) => ciliumOf(job).uninstall(optionsFor(CILIUM_UNINSTALL_OPTIONS, job.options)),
};

export function releaseMovedBy(options: CiliumOptions, target: NamespacedName): string[] {
  const { name, namespace } = releaseOf(options);
  return [
    ...(name === target.name ? [] : ["release"]),
    ...(namespace === target.namespace ? [] : ["namespace"]),
  ];
}

async function checkValues(options: Partial<CiliumResourceOptions>): Promise<void> {
  const values = await suppliedValues(options);
  // A chart that cannot be read fails a check of its own.
  const chart = await readLocalChart(options).catch(() => undefined);
  if (chart?.metadata.name === "cilium") checkSpelling(values, chart);
}

function ciliumOf({ clusters: [cluster], target }: Job<CiliumResourceOptions>): Cilium {
  return new Cilium(cluster, { release: target.name, namespace: target.namespace });
}

function installOptions({ options }: Job<CiliumResourceOptions>): CiliumInstallOptions {
  return optionsFor(CILIUM_INSTALL_OPTIONS, options);
}
