// All that the layers above use of this one.

export type { Chart } from "./chart/chart.js";
export { expandSource, loadChart, loadLocal, readChart } from "./chart/load.js";
export {
  type ChartCredentials,
  chartSource,
  type ChartSource,
  type LocalChart,
  type RepositoryChart,
  type UrlChart,
} from "./chart/source.js";
export type { DeployOptions, NextRevision, Proposal, Propose } from "./release/draft/draft.js";
export { Drafter } from "./release/draft/drafter.js";
export { inheritEdits } from "./release/draft/inherit.js";
export { budgetFor } from "./release/history/budget.js";
export { valuesAt } from "./release/history/edits.js";
export {
  DEFAULT_MAX_HISTORY,
  History,
  learnStored,
  releaseOwner,
} from "./release/history/history.js";
export { recordRef } from "./release/history/record.js";
export { Revision } from "./release/history/revision.js";
export { deployRelease, planRelease } from "./release/operations/deploy.js";
export { outlineRelease } from "./release/operations/outline.js";
export {
  readInputs,
  readRelease,
  releaseRemoval,
  releaseStep,
  type RemovalStep,
  withRelease,
} from "./release/operations/step.js";
export { planUninstall, uninstall } from "./release/operations/uninstall.js";
export {
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  type InstallOptions,
  RELEASE_REF,
  UNINSTALL_HINTS,
  UNINSTALL_OPTIONS,
  type UninstallOptions,
} from "./release/options.js";
export type {
  HookChange,
  HookRun,
  ReleaseOperation,
  ReleasePlan,
  ReleaseResult,
  UninstallPlan,
  UninstallResult,
} from "./release/results.js";
export { RENDER_OPTIONS, renderChart } from "./render-chart.js";
export { decodeYaml, outputName, type RenderedDocument, withObjects } from "./render/documents.js";
export { type Edits, POST_RENDER_OPTIONS, type PostRenderOptions } from "./render/edits.js";
export { checkReleaseName, render, type RenderRequest, type Transform } from "./render/render.js";
export { chartsOf } from "./render/templates.js";
export { compareVersions, formatVersion, parseVersion } from "./semver.js";
export { throwawayKeys } from "./template/functions/crypto/keys.js";
export { ValuesBudget } from "./values/budget.js";
export { reuseValues } from "./values/coalesce.js";
export { resolveDependencies } from "./values/dependencies.js";
export {
  type Layer,
  layerFromJson,
  layerFromObject,
  layerToObject,
  overlay,
} from "./values/layer.js";
export {
  readValues,
  type SuppliedValues,
  VALUES_OPTIONS,
  type ValuesOptions,
} from "./values/supplied.js";
