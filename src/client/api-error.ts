import {
  asRecord,
  type ErrorCode,
  isRecord,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../core/internal.js";
import { formatRef, redactor } from "../manifest/internal.js";
import type { ApiRequest } from "./request.js";

/** One of the server's reasons for refusing a request. */
export interface ApiErrorCause {
  /** The server's name for the problem, such as `FieldValueInvalid`. */
  readonly reason?: string;
  /** What is wrong. */
  readonly message: string;
  /** The field at fault, as the server spells it. */
  readonly field?: string;
}

interface Refusal {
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
    const copy = super.masked(mask);
    Object.assign(copy, {
      serverMessage: mask(this.serverMessage),
      causes: this.causes.map((cause) => ({ ...cause, message: mask(cause.message) })),
    });
    return copy;
  }
}

/** Whether the API server answered with one of these statuses. A webhook's denial does not count. */
export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return (
    error instanceof ApiError && error.code === "SERVER_ERROR" && statuses.includes(error.status)
  );
}

const DENIED =
  /admission webhook "[^"]*" denied the request|AdmissionPolicy '[^']*'.* denied request|violates PodSecurity/;
const WEBHOOK_DOWN = /failed calling webhook "|conversion webhook for .* failed/;
/** Faults of the object that the server reports as its own, with HTTP 500. */
const PERMANENT =
  /failed to create typed (patch|live) object|failed to create manager for existing fields|failed to convert (new|merged) object|request is too large|larger than max|cannot unmarshal|quantities must match|unable to parse quantity|illegal base64 data|unrecognized type: /;
/** A refused patch or template is quoted back whole, merged with live secrets that we never saw. */
const ECHOED_OBJECT =
  /Invalid value: (?:"(?:\{|\[\{|map\[)[^"\\]*(?:\\.[^"\\]*)*"|[\w.&*[\]]*\{.*?\}\]?): /g;
const LONGEST_PAGE_EXCERPT = 200;

const ADVICE: Partial<Record<ErrorCode, string>> = {
  UNAUTHORIZED: "Check that the credentials are for this cluster and have not expired.",
  FORBIDDEN: "Check the user's roles, and the state and quotas of the namespace.",
  NOT_FOUND: "Create it first, or check the name.",
  ALREADY_EXISTS: "Delete it first, or use another name.",
  CONFLICT: "Read the object again and retry.",
  FIELD_CONFLICT: "Leave those fields out, or force the apply to take them over.",
  INVALID_OBJECT: "Correct it and try again.",
  ADMISSION_DENIED: "Change the object to meet the cluster's policy.",
  WEBHOOK_UNAVAILABLE: "Check that the webhook's Service has ready pods.",
  SERVER_ERROR: "Check the health of the API server and of any gateway in front of it.",
};

interface FailedAnswer {
  readonly status: number;
  /** A Status object if the API server wrote it; else the text of a page, or nothing. */
  readonly body: unknown;
  readonly retryAfter?: string | undefined;
}

export function toApiError(answer: FailedAnswer, request: ApiRequest): ApiError {
  const refusal = readRefusal(answer);
  const code = classify(refusal);
  const redact = redactor(request.secrets?.() ?? []);
  const clean = (text: string): string => redact(text.replace(ECHOED_OBJECT, "Invalid value: "));

  const cleaned = clean(refusal.serverMessage);
  const serverMessage = refusal.reason === undefined ? excerpt(cleaned) : cleaned;
  const named = refusal.causes.filter(({ field }) => field && field !== "patch");
  const inferred = code === "INVALID_OBJECT" && named.length === 0 ? causesInText(cleaned) : [];
  const causes =
    inferred.length > 0
      ? inferred
      : refusal.causes.map((cause) => ({ ...cause, message: clean(cause.message) }));

  const { action, ref } = request;
  const said = serverMessage.split("\n").map(printable).join("\n") || "no explanation";
  const message = `Could not ${action}${ref ? ` ${formatRef(ref)}` : ""}: ${said} (HTTP ${answer.status}). ${ADVICE[code] ?? ""}`;
  return new ApiError(code, message, { ...refusal, serverMessage, causes }, ref);
}

function readRefusal({ status, body, retryAfter }: FailedAnswer): Refusal {
  const common = { status, retryAfterMs: parseRetryAfter(retryAfter) };
  if (!isRecord(body) || body.kind !== "Status") {
    const serverMessage = stringOf(body) ?? stringOf(asRecord(body).message) ?? "";
    return { ...common, reason: undefined, serverMessage, causes: [], subject: undefined };
  }
  const details = asRecord(body.details);
  const name = stringOf(details.name);
  return {
    ...common,
    reason: stringOf(body.reason) ?? "Unknown",
    serverMessage: stringOf(body.message) ?? "",
    causes: Array.isArray(details.causes) ? details.causes.map(readCause) : [],
    subject: name ? { name, kind: stringOf(details.kind) ?? "" } : undefined,
  };
}

function readCause(cause: unknown): ApiErrorCause {
  const { reason, message, field } = asRecord(cause);
  return {
    ...(typeof reason === "string" && { reason }),
    message: stringOf(message) ?? "",
    ...(typeof field === "string" && { field }),
  };
}

function classify({ status, reason, serverMessage, causes, subject }: Refusal): ErrorCode {
  if (DENIED.test(serverMessage)) return "ADMISSION_DENIED";
  if (WEBHOOK_DOWN.test(serverMessage)) return "WEBHOOK_UNAVAILABLE";
  switch (status) {
    case 400:
    case 413:
    case 422:
      return "INVALID_OBJECT";
    case 401:
      return "UNAUTHORIZED";
    case 403:
      return "FORBIDDEN";
    case 404:
      // A 404 that names no object says only that nothing is served at this path.
      return subject ? "NOT_FOUND" : "SERVER_ERROR";
    case 409:
      if (reason === "AlreadyExists") return "ALREADY_EXISTS";
      return causes.some((cause) => cause.reason === "FieldManagerConflict")
        ? "FIELD_CONFLICT"
        : "CONFLICT";
    case 500:
      return PERMANENT.test(serverMessage) ? "INVALID_OBJECT" : "SERVER_ERROR";
    default:
      return "SERVER_ERROR";
  }
}

/** The three ways in which the server names a field in prose alone. */
const FIELD_IN_TEXT = [
  /(?:Kind=\w+\): |^ +)(?<field>\.\S.*?): (?<message>.+)$/gm,
  /(?<message>(?:unknown|duplicate) field) "(?<field>[^"]+)"/g,
  /(?<message>cannot unmarshal .*? into Go struct field \w*\.(?<field>\S+) of type \S+)/g,
];

function causesInText(text: string): ApiErrorCause[] {
  return FIELD_IN_TEXT.flatMap((pattern) => [...text.matchAll(pattern)]).map(({ groups }) => ({
    message: groups?.message ?? "",
    field: groups?.field?.replace(/^\./, ""),
  }));
}

/** @internal */
export function parseRetryAfter(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? ms : undefined;
}

function excerpt(page: string): string {
  return page.replace(/\s+/g, " ").trim().slice(0, LONGEST_PAGE_EXCERPT);
}

function stringOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
