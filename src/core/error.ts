import type { Change } from "./change.js";
import { type Diagnosis, maskDiagnosis } from "./diagnosis.js";
import type { ObjectRef, SourceLocation } from "./object.js";

/** The stable name of a failure. `docs/errors.md` gives the cause and remedy of each. */
export type ErrorCode =
  // Any call
  | "INVALID_OPTION"
  | "LIMIT_EXCEEDED"
  | "TIMEOUT"
  | "ABORTED"
  // Manifests
  | "INVALID_MANIFEST"
  | "INVALID_KUSTOMIZATION"
  | "INVALID_PATCH"
  | "DECRYPTION_FAILED"
  // Connecting
  | "KUBECONFIG_NOT_FOUND"
  | "CONTEXT_NOT_FOUND"
  | "INVALID_KUBECONFIG"
  | "CREDENTIALS_FAILED"
  | "UNREACHABLE"
  | "TLS_FAILED"
  | "WRONG_CLUSTER"
  | "CLOSED"
  // The server's answers
  | "UNAUTHORIZED"
  | "FORBIDDEN"
  | "NOT_FOUND"
  | "ALREADY_EXISTS"
  | "CONFLICT"
  | "FIELD_CONFLICT"
  | "INVALID_OBJECT"
  | "ADMISSION_DENIED"
  | "WEBHOOK_UNAVAILABLE"
  | "SERVER_ERROR"
  // Pods
  | "POD_UNAVAILABLE"
  | "EXEC_FAILED"
  | "LISTEN_FAILED"
  // Discovery
  | "UNKNOWN_KIND"
  | "GROUP_UNAVAILABLE"
  // Applying and waiting
  | "IMMUTABLE_FIELD"
  | "OWNED_BY_OTHER"
  | "LOCKED"
  | "UNREADABLE_RECORD"
  | "WAIT_FAILED"
  | "PLAN_STALE"
  // Helm
  | "CHART_NOT_FOUND"
  | "CHART_DOWNLOAD_FAILED"
  | "INVALID_CHART"
  | "INVALID_VALUES"
  | "RENDER_FAILED"
  | "RELEASE_NOT_FOUND"
  | "RELEASE_PENDING"
  | "HOOK_FAILED"
  | "NO_TESTS"
  // Cilium
  | "DETECTION_FAILED"
  | "UNSAFE_CHANGE"
  | "MESH_CHECK_FAILED"
  // Stacks
  | "STACK_FAILED"
  | "WAVE_FAILED"
  // The local cluster
  | "PROGRAM_UNAVAILABLE"
  | "START_FAILED";

/** What an error says besides its code and message. */
export interface ErrorDetails {
  readonly cause?: unknown;
  readonly ref?: ObjectRef;
  readonly source?: SourceLocation;
  readonly changes?: readonly Change[];
  readonly diagnosis?: Diagnosis;
}

/** The base class of every error that kubewright throws. */
export class KubewrightError extends Error {
  override readonly name: string = "KubewrightError";
  readonly code: ErrorCode;
  /** The object that the failure is about. */
  declare readonly ref?: ObjectRef;
  /** Where that object, or the field at fault, was written. */
  declare readonly source?: SourceLocation;
  /** For a failed wait or hook: the state of `ref` and its pods, and their last logs. */
  declare readonly diagnosis?: Diagnosis;
  /** What the call had already done when it failed. */
  declare readonly changes: readonly Change[];

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    if (details.ref) this.ref = details.ref;
    if (details.source) this.source = details.source;
    if (details.diagnosis) this.diagnosis = details.diagnosis;
    this.changes = details.changes ?? [];
  }

  /**
   * A copy of the error with more details. Errors are never edited, because several callers can get
   * the same one through a shared request or signal.
   * @internal
   */
  amend(details: Omit<ErrorDetails, "cause"> & { code?: ErrorCode; message?: string }): this {
    const { message = this.message, ...rest } = details;
    const base = new KubewrightError(this.code, message, { cause: this.cause });
    const copy = Object.setPrototypeOf(base, Object.getPrototypeOf(this) as object) as this;
    copy.stack = this.stack?.replace(this.message, () => message);
    Object.assign(copy, this, rest);
    return copy;
  }

  /**
   * A copy in which all that may quote the server has passed through `mask`.
   * @internal
   */
  masked(mask: (text: string) => string): this {
    const diagnosis = this.diagnosis && { diagnosis: maskDiagnosis(this.diagnosis, mask) };
    const copy = this.amend({ message: mask(this.message), ...diagnosis });
    if (this.cause instanceof KubewrightError) copy.cause = this.cause.masked(mask);
    return copy;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is KubewrightError {
  return error instanceof KubewrightError && codes.includes(error.code);
}

/** For `catch`: gives undefined for an error with one of these codes, and throws any other. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** The cause of a refusal that depends on what else the process holds, and not on the input alone. */
export class MemoryShortage extends Error {}

export function isShortOfMemory(error: unknown): boolean {
  return error instanceof Error && error.cause instanceof MemoryShortage;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
