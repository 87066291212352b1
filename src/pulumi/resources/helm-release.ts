import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import { printable, withDeadline, without } from "../../core/internal.js";
import {
  Helm,
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  type InstallOptions,
  loadChart,
  releaseOwner,
  UNINSTALL_OPTIONS,
} from "../../helm/internal.js";
import {
  type Inputs,
  optionsFor,
  RESOURCE_OPTIONS,
  type ResourceWriteOptions,
} from "../inputs/options.js";
import { registration } from "../inputs/register.js";
import { JSON_TEXT, WRITE_FORMS } from "../inputs/wire.js";
import { type Adapter, driftIn, type Job } from "../provider/adapter.js";
import { followsContext } from "../provider/session.js";
import {
  CHART,
  lossIn,
  type PlainChartSource,
  readReleaseFiles,
  releaseChecks,
  releaseClaimsRef,
  releaseExists,
  releaseName,
  VALUES_FORMS,
} from "./release.js";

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

export const helmReleaseAdapter: Adapter<HelmReleaseOptions> = {
  kind: "HelmRelease",
  table: { ...RESOURCE_OPTIONS, ...without(INSTALL_OPTIONS, "signal") },
  hints: INSTALL_HINTS,
  forms: { ...WRITE_FORMS, ...VALUES_FORMS, chart: CHART, labels: JSON_TEXT },
  outputs: ["revision", "notes"],
  secretOutputs: ["notes"],

  checks: releaseChecks,
  readFiles: readReleaseFiles,

  locate: ([cluster], options) =>
    withDeadline({ timeoutMs: options.timeoutMs }, async (signal) => {
      const { name, namespace } = await releaseOwner({ cluster, signal }, options);
      return { name, namespace };
    }),
  movedBy: ({ name, namespace }, target) => [
    ...(name === target.name ? [] : ["name"]),
    ...((namespace ?? target.namespace) === target.namespace ? [] : ["namespace"]),
  ],
  claimsRefs: (target) => [releaseClaimsRef(target)],

  exists: releaseExists,
  nameIfForeign: releaseName,
  async findHarm(job) {
    const { clusters, options, target } = job;
    const { timeoutMs } = options;
    const helm = new Helm(clusters[0]);
    const chart = await loadChart(options.chart, { timeoutMs });
    const installed = (await helm.get({ ...target, timeoutMs }))?.chart.name;
    if (installed !== undefined && installed !== chart.metadata.name) {
      return `put another chart in place of ${printable(installed)} in the ${releaseName(job)}`;
    }
    return lossIn(await helm.plan({ ...installOptions(job), chart }));
  },
  async apply(job) {
    const [cluster] = job.clusters;
    const { name, namespace } = job.target;
    const place = { subject: `The release ${name}`, namespace };
    const isContexts = await followsContext(cluster, job.options, place);
    const { revision, notes } = await new Helm(cluster).install({
      ...installOptions(job),
      // Helm then marks the record as this context's, so that it blocks no other context.
      ...(isContexts && namespace === "default" && { namespace: undefined }),
    });
    return { revision, notes };
  },
  // What would be generated anew is no drift.
  drift: (job) =>
    driftIn(new Helm(job.clusters[0]).plan({ ...installOptions(job), regenerate: false })),
  remove: ({ clusters: [cluster], options, target }) =>
    new Helm(cluster).uninstall({ ...optionsFor(UNINSTALL_OPTIONS, options), ...target }),
};

function installOptions({ options, target }: Job<HelmReleaseOptions>): InstallOptions {
  return { ...optionsFor(INSTALL_OPTIONS, options), ...target };
}
