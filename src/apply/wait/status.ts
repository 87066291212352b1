import { clip, type KubeObject } from "../../core/internal.js";
import { listAt, numberAt, textAt } from "../../manifest/internal.js";

/** How far an object has come. `failed` means that more waiting cannot help. */
export type Readiness =
  | { readonly state: "ready"; readonly warning?: string }
  | {
      readonly state: "pending";
      readonly reason: string;
      /** A likely cause, for progress events. An error gets a full diagnosis instead. */
      readonly hint?: string;
      /** A further way to go on, for the error if time runs out. */
      readonly remedy?: string;
      /** When the answer may change although the object does not. */
      readonly recheckInMs?: number;
    }
  | { readonly state: "failed"; readonly reason: string };

export const READY: Readiness = { state: "ready" };
export const SUSPENDED = "it is suspended (spec.suspend), and will not run until resumed";
export const UNOBSERVED = pending("its controller has not seen the latest change");

export function pending(reason: string): Readiness {
  return { state: "pending", reason };
}

export function failed(reason: string): Readiness {
  return { state: "failed", reason };
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason: string | undefined;
  readonly message: string | undefined;
  readonly observedGeneration: number | undefined;
  /** Tells one occurrence of a condition from the next. */
  readonly time: string | undefined;
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const found = listAt(object, "status", "conditions").find(
    (entry) => textAt(entry, "type")?.toLowerCase() === type.toLowerCase(),
  );
  if (!found) return undefined;
  return {
    type,
    status: textAt(found, "status") ?? "Unknown",
    reason: textAt(found, "reason"),
    message: textAt(found, "message"),
    // Generations start at 1. A controller that does not track them may still write a zero.
    observedGeneration: numberAt(found, "observedGeneration") || undefined,
    time: textAt(found, "lastUpdateTime") ?? textAt(found, "lastTransitionTime"),
  };
}

export function trueCondition(object: KubeObject, type: string): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === "True" ? condition : undefined;
}

/** Whether the status, or this condition in it, says that it describes an older generation. */
export function isOutdated(object: KubeObject, condition?: Condition): boolean {
  const generation = object.metadata.generation ?? 0;
  return [numberAt(object, "status", "observedGeneration"), condition?.observedGeneration].some(
    (observed) => observed !== undefined && observed < generation,
  );
}

/** "Ready is False (Pending: the issuer is not ready)". */
export function describeCondition({ type, status, reason, message }: Condition): string {
  return withDetail(`${type} is ${status}`, reason, message);
}

export function withDetail(text: string, ...details: (string | undefined)[]): string {
  const detail = details.filter(Boolean).join(": ");
  return detail ? `${text} (${excerpt(detail)})` : text;
}

const LONGEST_EXCERPT = 400;

/** Controllers write messages of any length, and over several lines. */
export function excerpt(text: string): string {
  return clip(text.replace(/\s+/g, " ").trim(), LONGEST_EXCERPT);
}
