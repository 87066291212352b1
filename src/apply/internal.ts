// All that the layers above use of this one.

export {
  judgeMembers,
  keepWhatIsNeeded,
  type LeftoverTest,
  type Member,
  memberIdentity,
  type Removal,
  type Survivor,
  toMember,
  willBeDeleted,
} from "./delete/judge.js";
export { type Pruner, writeMakingRoom } from "./delete/make-room.js";
export { cancelDeletions, planRemovals, removeAll } from "./delete/remove-all.js";
export { repeatsListKey } from "./fields/keyed-lists.js";
export { entriesHolding } from "./fields/managed-fields.js";
export { podSpecPath } from "./fields/shape.js";
export { HANDOVER_MANAGER } from "./fields/takeover.js";
export { type Brought, type Forecast, isFoundBy, type Question } from "./forecast.js";
export { reasonToKeep } from "./keep.js";
export {
  isLocked,
  isSameVersion,
  Lease,
  RECORD_WRITE,
  retryWhenUnlocked,
  whenUnlocked,
  withLease,
} from "./lease.js";
export {
  APPLY_OPTIONS,
  type ApplyOptions,
  DELETE_OPTIONS,
  type FieldRule,
  type PlanOptions,
  PREVIEW_OPTIONS,
  type PreviewOptions,
  REMOVAL_OPTIONS,
  type RemovalOptions,
  ROLLOUT_OPTIONS,
  type RolloutOptions,
  SET_REF,
  type SetRef,
  WRITE_HINTS,
  WRITE_OPTIONS,
  type WriteOptions,
} from "./options.js";
export { CRD, isWorkload, NAMESPACE, runsPods } from "./order.js";
export {
  checkOutline,
  type Outline,
  type Outlined,
  placeAll,
  writeDefinitions,
} from "./outline.js";
export {
  formatOwner,
  isBorrowed,
  type Owner,
  ownerInContext,
  ownerOf,
  sameOwner,
  SET_MARKS,
  withMarks,
} from "./ownership.js";
export { allOrFail, throwIfAny } from "./parallel.js";
export { type FieldPatch, patchFields, patchOf, sendPatch } from "./patch.js";
export { awaitingHandover, type Peers, type Prune } from "./peers.js";
export type { Plan, PlannedChange, Unchecked } from "./plan.js";
export {
  definedKind,
  indexProviders,
  kindKey,
  looksNamespaced,
  type Provider,
  scopedRef,
  servedApis,
} from "./prepare/kinds.js";
export { ownershipRefusal, prepare, prepareOffline, type ReadAhead } from "./prepare/prepare.js";
export { startReading } from "./prepare/read-ahead.js";
export {
  formatTarget,
  isLeftAlone,
  isTerminating,
  type Submission,
  type Target,
} from "./prepare/target.js";
export { lacksCluster, type Preview, previewAll, previewOffline, toPlan } from "./preview.js";
export { inAdvance, oncePerCall, Remembered } from "./remembered.js";
export { type Paint, painter, type Style } from "./report/paint.js";
export { checkRules } from "./rule-check.js";
export {
  defaultNamespace,
  type Run,
  type Unreported,
  withNewDeadline,
  withRun,
  withStep,
} from "./run.js";
export { followPlan } from "./saved/approval.js";
export { applyStep, destroyStep, planDestroyStep, planStep } from "./saved/calls.js";
export { SAVED_PLAN_OPTION, type SavedPlanOption } from "./saved/format.js";
export type { Attempts } from "./saved/recorder.js";
export { digestsOf, sealPlan } from "./saved/seal.js";
export { findSet, inventoryRef } from "./set/inventory.js";
export { OwnedSet } from "./set/owned-set.js";
export { readSet, setStep } from "./set/set-step.js";
export { type Settings, settingsFrom } from "./settings.js";
export { Stall } from "./stall.js";
export type { Step } from "./step.js";
export { compileCondition, type PlainWaitCondition } from "./wait/condition.js";
export { Diagnostician, formatFindings, type PodLog } from "./wait/diagnosis.js";
export { podTrouble } from "./wait/pods.js";
export { readinessOf, runsToCompletion } from "./wait/readiness.js";
export { isOutdated, trueCondition } from "./wait/status.js";
export { describePlannedChange } from "./write/describe.js";
export { awaitAll, writeAll } from "./write/write-all.js";
