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
import { optionsFor, RESOURCE_OPTIONS } from "../options.js";
import type { Adapter, Job, Target } from "../provider/adapter.js";
import { driftIn } from "../provider/drift.js";
import type { CiliumResourceOptions } from "../resources/cilium-install.js";
import { JSON_TEXT, WRITE_FORMS } from "../wire.js";
import {
  CHART,
  lossIn,
  readLocalChart,
  readReleaseFiles,
  releaseChecks,
  releaseClaimsRef,
  releaseExists,
  releaseName,
  suppliedValues,
  VALUES_FORMS,
} from "./release.js";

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

export function releaseMovedBy(options: CiliumOptions, target: Target): string[] {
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
