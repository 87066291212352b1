// All that the layers above use of this one.

export type { Chart } from "./chart/chart.js";
export { loadChart, readChart } from "./chart/load.js";
export {
  type ChartCredentials,
  chartSource,
  type ChartSource,
  type RepositoryChart,
  type UrlChart,
} from "./chart/source.js";
export { Helm } from "./helm.js";
export { deployRelease } from "./release/deploy.js";
export type { Proposal, Propose } from "./release/draft.js";
export { History } from "./release/history.js";
export {
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  type InstallOptions,
  RELEASE_REF,
  UNINSTALL_HINTS,
  UNINSTALL_OPTIONS,
  type UninstallOptions,
} from "./release/options.js";
export { releaseOwner } from "./release/owner.js";
export { planRelease } from "./release/plan.js";
export { recordRef } from "./release/record.js";
export type {
  ReleasePlan,
  ReleaseResult,
  UninstallPlan,
  UninstallResult,
} from "./release/results.js";
export { Revision } from "./release/revision.js";
export type { RemovalStep } from "./release/step.js";
export { DEFAULT_MAX_HISTORY } from "./release/tidy.js";
export { planUninstall, uninstall } from "./release/uninstall.js";
export { withObjects } from "./render/documents.js";
export { render, type RenderRequest, type Transform } from "./render/render.js";
export { compareVersions, formatVersion, parseVersion } from "./semver.js";
export { throwawayKeys } from "./template/functions/crypto/keys.js";
export { reuseValues } from "./values/coalesce.js";
export { type Layer, layerFromObject, layerToObject, overlay } from "./values/layer.js";
export { readValues, VALUES_OPTIONS, type ValuesOptions } from "./values/supplied.js";
