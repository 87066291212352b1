/**
 * Render Helm charts, and manage releases that the real helm can take over at any time.
 * @module kubewright/helm
 */

export type { PodLog } from "../apply/internal.js";
export type { Patch, PatchTarget } from "../patch/internal.js";
export type { Chart, ChartDependency, ChartMaintainer, ChartMetadata } from "./chart/chart.js";
export { loadChart } from "./chart/load.js";
export type {
  ChartClientCertificate,
  ChartCredentials,
  ChartCredentialsProvider,
  ChartDownloadOptions,
  ChartSource,
  LocalChart,
  RepositoryChart,
  UrlChart,
} from "./chart/source.js";
export { Helm } from "./helm.js";
export { HelmTestError } from "./release/operations/test.js";
export type {
  GetReleaseOptions,
  InstallOptions,
  ListReleasesOptions,
  ReleasePlanOptions,
  ReleaseRef,
  RevisionOptions,
  RollbackOptions,
  TestOptions,
  UninstallOptions,
} from "./release/options.js";
export type {
  HookChange,
  HookRun,
  Release,
  ReleaseOperation,
  ReleasePlan,
  ReleaseResult,
  ReleaseStatus,
  ReleaseSummary,
  TestOutcome,
  TestResult,
  UninstallPlan,
  UninstallResult,
} from "./release/results.js";
export type { PostRenderOptions } from "./render/edits.js";
export type { PostRender } from "./render/post-render.js";
export { renderChart, type RenderedChart, type RenderOptions } from "./render-chart.js";
export { type SchemaViolation, ValuesSchemaError } from "./values/schema.js";
export type { ValuesOptions } from "./values/supplied.js";
