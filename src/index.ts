/**
 * Connect to a cluster, then plan, apply, wait for and delete manifests.
 * @module kubewright
 */

export { Applier, type ApplyResult } from "./apply/applier.js";
export type { Member } from "./apply/delete/judge.js";
export type {
  ApplyOptions,
  DeleteOptions,
  FieldRule,
  ObjectWait,
  PlanOptions,
  PreviewOptions,
  ProtectedKind,
  RemovalOptions,
  RolloutOptions,
  SetRef,
  WriteOptions,
} from "./apply/options.js";
export type {
  Contents,
  FieldConflict,
  Plan,
  PlannedChange,
  Unchecked,
  UncheckedCause,
} from "./apply/plan.js";
export type { ProgressStream } from "./apply/report/live-area.js";
export { formatPlan, type FormatPlanOptions } from "./apply/report/format-plan.js";
export { type ProgressOptions, reportProgress } from "./apply/report/progress.js";
export type { SavedPlanOption } from "./apply/saved/format.js";
export type { Inventory } from "./apply/set/inventory.js";
export type { PlainWaitCondition, ReadinessRule, WaitCondition } from "./apply/wait/condition.js";
export { ApiError, type ApiErrorCause } from "./client/api-error.js";
export type {
  ClientNodeKubeConfig,
  ConnectionOptions,
  ExecPlugin,
  Impersonation,
  KubeconfigLocation,
  KubeconfigProvider,
  KubeconfigSource,
  ServerConfig,
} from "./client/config/options.js";
export type { ConnectOptions } from "./client/options.js";
export {
  type ManifestSource,
  type ManifestUrl,
  readManifests,
  type ReadOptions,
} from "./client/read-manifests.js";
export type { ListQuery } from "./client/resources/list.js";
export type { DeleteObjectOptions, GetOptions, PatchOptions } from "./client/resources/objects.js";
export type { ApiResource } from "./client/resources/paths.js";
export type { WatchEvent, WatchQuery } from "./client/resources/watch.js";
export type { ServerVersion } from "./client/server.js";
export { Cluster, connect } from "./cluster.js";
export type { CallReport, CallResult, Change, FieldChange, Json } from "./core/change.js";
export type { CallOptions } from "./core/deadline.js";
export { type ErrorCode, type ErrorDetails, KubewrightError } from "./core/error.js";
export type { CallSource, ClusterEvent } from "./core/events.js";
export type {
  KindRef,
  KubeObject,
  ManagedFieldsEntry,
  ObjectMeta,
  ObjectRef,
  OwnerReference,
  SourceLocation,
} from "./core/object.js";
export { Discovery, type ResourcesOptions, type ServedResources } from "./discovery/discovery.js";
export { ManifestError, type ManifestProblem } from "./manifest/error.js";
export {
  type Manifest,
  type ManifestInput,
  parseManifests,
  type ParseOptions,
} from "./manifest/input.js";
export type { Decrypt, DecryptOptions } from "./manifest/sops/decrypt.js";
export type { ExecOptions, ExecResult } from "./pods/exec.js";
export type { FollowLogsOptions, LogOptions } from "./pods/logs.js";
export type { PortForward, PortForwardOptions } from "./pods/port-forward.js";
export type { ContainerLog, Diagnosis, PodDiagnosis } from "./core/diagnosis.js";
export type { Selection } from "./apply/wait/selection.js";
