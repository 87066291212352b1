import {
  type Change,
  type ErrorCode,
  hasCode,
  KubewrightError,
  messageOf,
} from "../core/internal.js";
import type { PartOutcome } from "./results.js";

/** These say more about the whole call than that a part failed. */
const CODES_OF_CALL: readonly ErrorCode[] = ["ABORTED", "CLOSED", "PLAN_STALE"];

/** A stack's call failed after it had begun to write. Its `cause` is the first part's error. */
export class StackError extends KubewrightError {
  override readonly name: string = "StackError";
  /** How every part ended. */
  declare readonly parts: readonly PartOutcome[];

  /** @internal */
  constructor(heading: string, parts: readonly PartOutcome[], changes: readonly Change[]) {
    const errors = parts.flatMap(({ error }) => error ?? []);
    const code = CODES_OF_CALL.find((one) => errors.some((error) => hasCode(error, one)));
    const lines = parts.map((part) => `  - ${describe(part).replaceAll("\n", "\n    ")}`);
    super(code ?? "STACK_FAILED", [heading, ...lines].join("\n"), { cause: errors[0], changes });
    this.parts = parts;
  }

  /** @internal */
  override masked(mask: (text: string) => string): this {
    const parts = this.parts.map((part) =>
      part.error instanceof KubewrightError ? { ...part, error: part.error.masked(mask) } : part,
    );
    const copy = super.masked(mask);
    Object.assign(copy, { parts });
    return copy;
  }
}

function describe({ name, status, hasChanges, error, blockedBy = [] }: PartOutcome): string {
  if (status === "failed") return `${name} failed: ${messageOf(error)}`;
  if (status === "skipped") return `${name} was skipped, since ${blockedBy.join(" and ")} failed.`;
  return `${name} was ${status}${hasChanges ? "" : ", with no change"}.`;
}

/** Says which part an error is about. */
export function inPart(name: string, error: unknown): unknown {
  if (!(error instanceof KubewrightError)) return error;
  return error.amend({ message: `In the part ${name}: ${error.message}` });
}

/** The same, for `catch`. */
export function throwInPart(name: string): (error: unknown) => never {
  return (error) => {
    throw inPart(name, error);
  };
}
