import { type ErrorCode, KubewrightError, type ObjectRef } from "../core/internal.js";

/** One of the server's reasons for refusing a request. */
export interface ApiErrorCause {
  /** The server's name for the problem, such as `FieldValueInvalid`. */
  readonly reason?: string;
  /** What is wrong. */
  readonly message: string;
  /** The field at fault, as the server spells it. */
  readonly field?: string;
}

/** @internal */
export interface Refusal {
  readonly status: number;
  readonly reason: string | undefined;
  readonly serverMessage: string;
  readonly causes: readonly ApiErrorCause[];
  /** The object that the server says it is about. Its `kind` is mostly a plural. */
  readonly subject: { readonly name: string; readonly kind: string } | undefined;
  readonly retryAfterMs: number | undefined;
}

/** The API server, or something in front of it, answered with a failure. */
export class ApiError extends KubewrightError {
  override readonly name: string = "ApiError";
  /** The HTTP status. */
  readonly status: number;
  /** The `reason` of the server's Status, such as `Invalid`. A gateway's page has none. */
  readonly reason: string | undefined;
  /** What the server said, without secret values. */
  readonly serverMessage: string;
  /** The problems one by one, where the server tells them apart. */
  readonly causes: readonly ApiErrorCause[];
  /** @internal */
  readonly subject: Refusal["subject"];
  /** @internal */
  readonly retryAfterMs: number | undefined;

  /** @internal */
  constructor(code: ErrorCode, message: string, refusal: Refusal, ref?: ObjectRef) {
    super(code, message, { ref });
    this.status = refusal.status;
    this.reason = refusal.reason;
    this.serverMessage = refusal.serverMessage;
    this.causes = refusal.causes;
    this.subject = refusal.subject;
    this.retryAfterMs = refusal.retryAfterMs;
  }

  /** @internal */
  override masked(mask: (text: string) => string): this {
    return Object.assign(super.masked(mask), {
      serverMessage: mask(this.serverMessage),
      causes: this.causes.map((cause) => ({ ...cause, message: mask(cause.message) })),
    });
  }
}

/** Whether the answer was `status` for the plain reason, and not a webhook's choice of number. */
export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return (
    error instanceof ApiError && error.code === "SERVER_ERROR" && statuses.includes(error.status)
  );
}
