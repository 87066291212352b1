import { Cilium } from "../../cilium/cilium.js";
import {
  checkOptions,
  type CiliumInstallOptions,
  type CiliumOptions,
  releaseOf,
} from "../../cilium/options.js";
import { checkReleaseName } from "../../helm/render/render.js";
import type { Adapter, Job, Target } from "../provider/adapter.js";
import { driftIn } from "../provider/drift.js";
import type { CiliumResourceOptions } from "../resources/cilium-install.js";
import { callOptions, JSON_TEXT, PLAIN, WRITE_FORMS } from "../wire.js";
import {
  CHART,
  readReleaseFiles,
  releaseChecks,
  releaseClaimsRef,
  releaseExists,
  removalOptions,
  VALUES_FORMS,
} from "./release.js";

export const ciliumInstallAdapter: Adapter<CiliumResourceOptions> = {
  kind: "CiliumInstall",
  forms: {
    ...WRITE_FORMS,
    ...VALUES_FORMS,
    namespace: PLAIN,
    release: PLAIN,
    version: PLAIN,
    chart: CHART,
    nodesWithoutCilium: PLAIN,
    datapathMode: PLAIN,
    flavor: PLAIN,
    facts: JSON_TEXT,
    allowDatapathChange: PLAIN,
    allowDowngrade: PLAIN,
    allowSkippedMinor: PLAIN,
    restart: PLAIN,
    rollbackOnFailure: PLAIN,
    recoverPending: PLAIN,
    maxHistory: PLAIN,
    createNamespace: PLAIN,
  },
  outputs: ["installedVersion", "revision", "restartNeeded"],

  checks: (options) => ({
    release: () => checkReleaseName(releaseOf(options).name),
    version: () => checkOptions({ version: options.version }),
    flavor: () => checkOptions({ flavor: options.flavor }),
    datapathMode: () => checkOptions({ datapathMode: options.datapathMode }),
    ...releaseChecks(options),
  }),
  readFiles: readReleaseFiles,

  locate: (_clusters, options) => Promise.resolve(releaseOf(options)),
  movedBy: releaseMovedBy,
  claimsRefs: (target) => [releaseClaimsRef(target)],

  exists: releaseExists,
  async apply(job) {
    const { version, revision, restartNeeded } = await ciliumOf(job).install(installOptions(job));
    return { installedVersion: version, revision, restartNeeded };
  },
  drift: (job) => driftIn(ciliumOf(job).plan(installOptions(job))),
  remove: (job) => ciliumOf(job).uninstall(removalOptions(job.options)),
};

export function releaseMovedBy(options: CiliumOptions, target: Target): string[] {
  const { name, namespace } = releaseOf(options);
  return [
    ...(name === target.name ? [] : ["release"]),
    ...(namespace === target.namespace ? [] : ["namespace"]),
  ];
}

function ciliumOf({ clusters: [cluster], target }: Job<CiliumResourceOptions>): Cilium {
  return new Cilium(cluster, { release: target.name, namespace: target.namespace });
}

function installOptions({ options }: Job<CiliumResourceOptions>): CiliumInstallOptions {
  const entries = Object.entries(callOptions(options));
  return Object.fromEntries(entries.filter(([key]) => key !== "release" && key !== "namespace"));
}
