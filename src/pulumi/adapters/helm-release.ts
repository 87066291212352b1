import { Helm } from "../../helm/helm.js";
import { checkReleaseName } from "../../helm/render/render.js";
import type { Adapter } from "../provider/adapter.js";
import { driftIn } from "../provider/drift.js";
import type { HelmReleaseOptions } from "../resources/helm-release.js";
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

export const helmReleaseAdapter: Adapter<HelmReleaseOptions> = {
  kind: "HelmRelease",
  forms: {
    ...WRITE_FORMS,
    ...VALUES_FORMS,
    name: PLAIN,
    namespace: PLAIN,
    chart: CHART,
    skipHooks: PLAIN,
    maxHistory: PLAIN,
    reuseValues: PLAIN,
    createNamespace: PLAIN,
    upgradeCrds: PLAIN,
    skipCrds: PLAIN,
    rollbackOnFailure: PLAIN,
    regenerate: PLAIN,
    recoverPending: PLAIN,
    labels: JSON_TEXT,
    kubeVersion: PLAIN,
    apiVersions: PLAIN,
    skipSchemaValidation: PLAIN,
  },
  outputs: ["revision", "notes"],
  secretOutputs: ["notes"],

  required: ["name", "chart"],
  checks: (options) => ({
    name: () => options.name === undefined || checkReleaseName(options.name),
    ...releaseChecks(options),
  }),
  readFiles: readReleaseFiles,

  locate: (_clusters, { name, namespace = "default" }) => Promise.resolve({ name, namespace }),
  movedBy: ({ name, namespace = "default" }, target) => [
    ...(name === target.name ? [] : ["name"]),
    ...(namespace === target.namespace ? [] : ["namespace"]),
  ],
  claimsRefs: (target) => [releaseClaimsRef(target)],

  exists: releaseExists,
  async apply({ clusters: [cluster], options }) {
    const { revision, notes } = await new Helm(cluster).install(callOptions(options));
    return { revision, notes };
  },
  drift: ({ clusters: [cluster], options }) =>
    driftIn(new Helm(cluster).plan(callOptions(options))),
  remove: ({ clusters: [cluster], options, target }) =>
    new Helm(cluster).uninstall({
      ...target,
      ...removalOptions(options),
      skipHooks: options.skipHooks,
    }),
};
