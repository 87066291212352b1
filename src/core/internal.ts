// All that the layers above use of this one.

export {
  type CallReport,
  type CallResult,
  type Change,
  changesAnything,
  type FieldChange,
  type Json,
} from "./change.js";
export {
  abortError,
  type CallOptions,
  LONGEST_TIMER_MS,
  onAbort,
  openScope,
  type Scope,
  sleep,
  timeoutOf,
  untilAborted,
  withDeadline,
} from "./deadline.js";
export { type Decimal, shortestDecimal } from "./decimal.js";
export type { ContainerLog, Diagnosis, PodDiagnosis } from "./diagnosis.js";
export {
  type ErrorCode,
  hasCode,
  ignoring,
  isShortOfMemory,
  KubewrightError,
  MemoryShortage,
  messageOf,
} from "./error.js";
export { type CallSource, type ClusterEvent, type Emit, EVENT_TYPES } from "./events.js";
export {
  asRecord,
  isEmpty,
  isRecord,
  type KindRef,
  type KubeObject,
  type ManagedFieldsEntry,
  type ObjectMeta,
  type ObjectRef,
  type OwnerReference,
  type SourceLocation,
} from "./object.js";
export {
  adviceFor,
  type AnyTable,
  anyValues,
  asGiven,
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  callback,
  didYouMean,
  duration,
  invalidOption,
  KIND_REF,
  kindRef,
  listOf,
  mapOf,
  matching,
  namespaceName,
  nonEmptyString,
  numberWhere,
  objectRef,
  oneOf,
  optionError,
  type OtherKeys,
  parseOptions,
  type Parser,
  required,
  shape,
  string,
  type Table,
  wholeNumber,
  without,
  wrongType,
} from "./options.js";
export { backoff, retry, withLastFailure } from "./retry.js";
export { SharedTask } from "./shared-task.js";
export { streamFailed, watchStreams } from "./streams.js";
export { bulletList, clip, count, nearSpellings, printable } from "./text.js";
export { giveWay, isSliceOver, mapInSlices } from "./time-slice.js";
export * as der from "./der.js";
