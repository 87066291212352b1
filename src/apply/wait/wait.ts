import {
  bulletList,
  type Emit,
  hasCode,
  type KubeObject,
  KubewrightError,
  messageOf,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import type { Goal } from "./goals.js";
import { isCustom, runsToCompletion } from "./readiness.js";
import { excerpt, failed, pending, type Readiness, READY } from "./status.js";
import type { Step, Trail } from "./trail.js";

/** One wait: holds each state of an object against a goal, and reports how that goes. */
export class Wait {
  readonly #ref: ObjectRef;
  readonly #goal: Goal;
  readonly #trail: Trail;
  readonly #emit: Emit;
  readonly #startedAt = performance.now();
  #reason = "its state could not be read in time";
  #remedy: string | undefined;
  #announced: string | undefined;
  #hasAnswer = false;
  #isSlow = false;
  #isBlind = false;
  #hasEnded = false;
  /** The last state seen. */
  object: KubeObject | undefined;

  constructor(ref: ObjectRef, goal: Goal, trail: Trail, emit: Emit) {
    this.#ref = ref;
    this.#goal = goal;
    this.#trail = trail;
    this.#emit = emit;
  }

  /** Whether the goal was reached. False means that it never will be. */
  async run(): Promise<boolean> {
    for (let step; (step = await this.#trail.next());) {
      const readiness = await this.#judge(step);
      if (!readiness || this.#hasEnded) continue;
      if (readiness.state === "ready") {
        if (readiness.warning) this.#warn(readiness.warning);
        return true;
      }
      this.#reason = readiness.reason;
      if (readiness.state === "failed") return false;
      this.#remedy = readiness.remedy;
      if (readiness.recheckInMs !== undefined) this.#trail.quietIn(readiness.recheckInMs);
      this.#announce(readiness.hint ? `${readiness.reason}; ${readiness.hint}` : readiness.reason);
    }
    return false;
  }

  end(outcome: "done" | "failed"): void {
    this.#hasEnded = true;
    this.#trail.close();
    if (this.#announced === undefined) return;
    const elapsedMs = Math.round(performance.now() - this.#startedAt);
    this.#emit({ type: "waited", ref: this.#ref, outcome, elapsedMs });
  }

  /** The error for a wait that has failed or, given the deadline's error, run out of time. */
  error(findings: readonly string[], timeout?: KubewrightError): KubewrightError {
    const subject = `${formatRef(this.#ref)} ${printable(this.#goal.phrase)}`;
    const opening = timeout ? `${timeout.message.replace(/\.$/, "")} waiting` : "Gave up waiting";
    const lines = findings.map((finding) => finding.split("\n").map(printable).join("\n"));
    const message = [
      `${opening} for ${subject}: ${printable(this.#reason).replace(/\.$/, "")}.`,
      ...(lines.length > 0 ? [bulletList(lines)] : []),
      timeout ? "Remove the cause, or raise timeoutMs." : "Remove the cause, then try again.",
      ...(timeout && this.#remedy ? [this.#remedy] : []),
    ].join("\n");
    return new KubewrightError(timeout ? "TIMEOUT" : "WAIT_FAILED", message, { ref: this.#ref });
  }

  async #judge(step: Step): Promise<Readiness | undefined> {
    const { object: last } = this;
    if (step.type === "quiet") {
      this.#isSlow = true;
      return last && !this.#isBlind ? this.#goal.judge(last, true) : undefined;
    }
    this.#isBlind = step.type === "error";
    if (step.type === "error") return this.#tolerate(step.error);
    this.#hasAnswer = true;

    if (step.type === "absent" || (step.type === "deleted" && !last)) return this.#judgeAbsence();
    const { object } = step;
    if (last && object.metadata.uid !== last.metadata.uid) return this.#judgeAbsence();
    this.object = object;
    const readiness = await this.#goal.judge(object, this.#isSlow);
    if (step.type === "present") return readiness;
    // A Job may complete and go in one step, so its last state still counts.
    const isFinal = runsToCompletion(object) && readiness.state !== "pending";
    return isFinal ? readiness : this.#judgeAbsence();
  }

  #judgeAbsence(): Readiness {
    if (this.#goal.isDeletion) return READY;
    return this.object ? failed("it was deleted") : pending("it does not exist");
  }

  /** Waits through what may pass, and throws the rest. */
  #tolerate(error: unknown): Readiness {
    const mayPass = hasCode(error, "UNKNOWN_KIND")
      ? isCustom(this.#ref) && !this.#goal.isDeletion
      : hasCode(error, "GROUP_UNAVAILABLE", "WEBHOOK_UNAVAILABLE", "NOT_FOUND") ||
        // A cluster that has never answered is more likely misconfigured than restarting.
        (this.#hasAnswer && hasCode(error, "UNREACHABLE", "SERVER_ERROR", "TIMEOUT"));
    if (!mayPass) throw error;
    return pending(excerpt(messageOf(error)));
  }

  #announce(reason: string): void {
    if (reason === this.#announced) return;
    this.#announced = reason;
    this.#emit({ type: "waiting", ref: this.#ref, reason });
  }

  #warn(warning: string): void {
    const message = `Not waiting for ${formatRef(this.#ref)}: ${warning}.`;
    this.#emit({ type: "warning", message, ref: this.#ref });
  }
}
