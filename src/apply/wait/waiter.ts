import type { ApiResource } from "../../client/internal.js";
import type { Cluster } from "../../cluster.js";
import {
  bulletList,
  hasCode,
  type KubeObject,
  KubewrightError,
  messageOf,
  type ObjectRef,
  openScope,
  printable,
  type Scope,
  untilAborted,
} from "../../core/internal.js";
import { formatRef, groupKind, groupOf, identityOf } from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { CRD } from "../order.js";
import { Stall } from "../stall.js";
import { compileRule, hasForm, type ReadinessRule, type WaitCondition } from "./condition.js";
import {
  Diagnostician,
  type Findings,
  formatFindings,
  NO_FINDINGS,
  type PodLog,
} from "./diagnosis.js";
import { conditionGoal, definitionGoal, deletionGoal, type Goal, rolloutGoal } from "./goals.js";
import type { Discretion } from "./pod-secrets.js";
import { hasReadiness, runsToCompletion } from "./readiness.js";
import { RelatedObjects } from "./related.js";
import { type Selection, waitForSelection } from "./selection.js";
import { excerpt, failed, pending, type Readiness, READY } from "./status.js";
import { SharedWatches, StateStream, type StreamItem, type StreamStart } from "./watches.js";

interface WaitOptions {
  readonly signal: AbortSignal;
  /** The write's reply. No older state is trusted, and no request is made if it is enough. */
  readonly applied?: KubeObject;
}

interface WaiterOptions extends Partial<Discretion> {
  readonly rules?: readonly ReadinessRule[];
  readonly minReadyMs?: number;
}

/** The waits of one call. They share their watches, which stay open until `close`. */
export class Waiter {
  readonly #scope = openScope([]);
  readonly #watches: SharedWatches;
  readonly #related: RelatedObjects;
  readonly #diagnostician: Diagnostician;
  /** Objects written after their watch opened, which it may not have seen yet. */
  readonly #written = new Set<string>();
  /** The waits on one watch get the same error, and need only one answer. */
  readonly #otherVersions = new WeakMap<KubewrightError, Promise<ApiResource | undefined>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly options: WaiterOptions = {},
  ) {
    this.#watches = new SharedWatches(cluster, this.#scope.signal);
    this.#related = new RelatedObjects(cluster, this.#scope.signal);
    const { mask = (text: string) => text, isSensitive = () => false } = options;
    this.#diagnostician = new Diagnostician(cluster, this.#scope.signal, { mask, isSensitive });
  }

  /** Opens the watch first if the object could finish and vanish before its wait begins. */
  async beforeWrite(ref: ObjectRef, signal: AbortSignal): Promise<void> {
    if (runsToCompletion(ref)) await this.#race(() => this.#watches.open(ref).opened, signal);
    if (this.#watches.has(ref)) this.#written.add(identityOf(ref));
  }

  /**
   * Waits until the object is ready. With `untilComplete`, a Pod must succeed. With `keepsLogs`,
   * `logsOf` has an answer even for a Job that is deleted as it succeeds.
   */
  async rollout(
    ref: ObjectRef,
    options: WaitOptions & { readonly untilComplete?: boolean; readonly keepsLogs?: boolean },
  ): Promise<KubeObject> {
    const { signal, applied, untilComplete, keepsLogs } = options;
    const kind = groupKind(ref);
    const { rules = [], minReadyMs = 0, isSensitive } = this.options;
    const rule = rules.find((each) => groupKind(each) === kind);
    if (applied && !rule && !hasReadiness(ref)) return applied;
    if (applied && kind === CRD) this.#related.noteDefinition(applied);

    const builtIn =
      kind === CRD
        ? definitionGoal(this.cluster.discovery, this.#scope.signal, applied)
        : rolloutGoal(this.#related, minReadyMs, { applied, untilComplete });
    const goal = rule ? { ...builtIn, judge: compileRule(rule, isSensitive?.(ref)) } : builtIn;
    // A CRD is mostly established one round trip later, and listing them all can take megabytes.
    const readFirst = !applied || kind === CRD;
    const isWatched = runsToCompletion(ref) && this.#written.has(identityOf(ref));
    const start = { applied, readFirst, isWatched, keepsLogs };
    // Only a wait for deletion can succeed without having seen the object.
    return (await this.#wait(ref, goal, start, signal)) as KubeObject;
  }

  /** Waits for a condition. Gives the object that met it, or nothing after a deletion. */
  async until(
    ref: ObjectRef,
    condition: WaitCondition,
    { signal, applied }: WaitOptions,
  ): Promise<KubeObject | undefined> {
    if (!hasForm(condition, "deleted")) {
      const goal = conditionGoal(condition, this.options.isSensitive?.(ref));
      return this.#wait(ref, goal, { applied, readFirst: !applied }, signal);
    }
    if (applied) this.#written.add(identityOf(ref));
    await this.gone(ref, { signal, uid: applied?.metadata.uid });
    return undefined;
  }

  /** Waits until every object that matches is ready or, given a condition, meets it. */
  selection(
    selection: Selection,
    condition: WaitCondition | undefined,
    signal: AbortSignal,
  ): Promise<KubeObject[]> {
    return waitForSelection(this.cluster, selection, {
      signal,
      isDeletion: condition !== undefined && hasForm(condition, "deleted"),
      each: (ref, own) =>
        condition
          ? this.until(ref, condition, { signal: own })
          : this.rollout(ref, { signal: own }),
    });
  }

  /** Waits until the object is absent, has another UID, or its kind is confirmed gone. */
  async gone(
    ref: ObjectRef,
    options: { readonly signal: AbortSignal; readonly uid?: string },
  ): Promise<void> {
    const { signal, uid } = options;
    const readFirst = this.#written.has(identityOf(ref));
    try {
      await this.#wait(ref, deletionGoal(uid), { readFirst, trustsLists: !readFirst }, signal);
    } catch (error) {
      if (!hasCode(error, "UNKNOWN_KIND")) throw error;
      const served = await this.#race(() => this.#otherVersion(ref, error), signal);
      if (served) await this.gone({ ...ref, apiVersion: served.apiVersion }, options);
    }
  }

  /** The masked ends of the logs of a Pod or a Job. It never fails, and outlasts the deadline. */
  logsOf(object: KubeObject): Promise<PodLog[]> {
    return this.#diagnostician.logsOf(object);
  }

  /** Ends the watches, and any wait that is still running. */
  close(): void {
    this.#scope.close();
  }

  async #wait(
    ref: ObjectRef,
    goal: Goal,
    start: StreamStart & { readonly keepsLogs?: boolean | undefined },
    signal: AbortSignal,
  ): Promise<KubeObject | undefined> {
    const states = new StateStream(ref, this.#watches, start);
    let following: Scope | undefined;
    const judge: Goal["judge"] = (object, isSlow) => {
      if (!following && !goal.isDeletion && runsToCompletion(ref)) {
        following = openScope([this.#scope.signal]);
        void this.#diagnostician.follow(object, following.signal, start.keepsLogs);
      }
      return goal.judge(object, isSlow);
    };
    const wait = new Wait(ref, { ...goal, judge }, states, this.cluster);
    let timeout: KubewrightError | undefined;
    let isReached = false;
    try {
      isReached = await this.#race(() => wait.run(), signal);
    } catch (error) {
      if (!hasCode(error, "TIMEOUT")) {
        throw hasCode(error, "WAIT_FAILED") ? error.amend({ ref }) : error;
      }
      timeout = error;
    } finally {
      following?.close();
      wait.end(isReached ? "done" : "failed");
    }
    if (isReached) return wait.object;
    const stuck = goal.isDeletion ? undefined : (wait.object ?? start.applied);
    throw wait.error(stuck ? await this.#diagnostician.explain(stuck) : NO_FINDINGS, timeout);
  }

  /** Work ends with its caller's signal, or when the waiter is closed. */
  async #race<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const scope = openScope([signal, this.#scope.signal]);
    try {
      scope.signal.throwIfAborted();
      return await untilAborted(work(), scope.signal);
    } finally {
      scope.detach();
    }
  }

  #otherVersion(ref: ObjectRef, error: KubewrightError): Promise<ApiResource | undefined> {
    const kind = { group: groupOf(ref.apiVersion), kind: ref.kind };
    const answer =
      this.#otherVersions.get(error) ??
      this.cluster.discovery.resolveAnyVersion(kind, { signal: this.#scope.signal });
    this.#otherVersions.set(error, answer);
    return answer;
  }
}

/** One wait: checks each state of an object against a goal, and emits its progress. */
class Wait {
  readonly #stall: Stall;
  #reason = "its state could not be read in time";
  #remedy: string | undefined;
  #hasAnswer = false;
  #isSlow = false;
  #isUnreadable = false;
  #hasEnded = false;
  /** The last state seen. */
  object: KubeObject | undefined;

  constructor(
    private readonly ref: ObjectRef,
    private readonly goal: Goal,
    private readonly states: StateStream,
    private readonly cluster: Cluster,
  ) {
    this.#stall = new Stall(cluster, ref, performance.now());
  }

  /** Whether the goal was reached. False means that it never will be. */
  async run(): Promise<boolean> {
    for (let item; (item = await this.states.next());) {
      const readiness = await this.#judge(item);
      if (!readiness || this.#hasEnded) continue;
      if (readiness.state === "ready") {
        if (readiness.warning) {
          const message = `Not waiting for ${formatRef(this.ref)}: ${readiness.warning}.`;
          this.cluster.emit({ type: "warning", message, ref: this.ref });
        }
        return true;
      }
      this.#reason = readiness.reason;
      if (readiness.state === "failed") return false;
      this.#remedy = readiness.remedy;
      if (readiness.recheckInMs !== undefined) this.states.quietIn(readiness.recheckInMs);
      const { reason, hint } = readiness;
      this.#stall.announce(hint ? `${reason}; ${hint}` : reason);
    }
    return false;
  }

  end(outcome: "done" | "failed"): void {
    this.#hasEnded = true;
    this.states.close();
    this.#stall.end(outcome);
  }

  /** The error for a wait that has failed or, given the deadline's error, run out of time. */
  error(findings: Findings, timeout?: KubewrightError): KubewrightError {
    const subject = `${formatRef(this.ref)} ${printable(this.goal.phrase)}`;
    const opening = timeout ? `${timeout.message.replace(/\.$/, "")} waiting` : "Gave up waiting";
    const { podToDelete } = findings;
    const lines = formatFindings(this.ref, findings).map((finding) =>
      finding.split("\n").map(printable).join("\n"),
    );
    const message = [
      `${opening} for ${subject}: ${printable(this.#reason).replace(/\.$/, "")}.`,
      ...(lines.length > 0 ? [bulletList(lines)] : []),
      podToDelete
        ? `${formatRef(podToDelete)} is of an old revision, and a StatefulSet does not replace a pod that is not ready. Delete that pod, then try again.`
        : `Remove the cause, ${timeout ? "or raise timeoutMs" : "then try again"}.`,
      ...(timeout && this.#remedy ? [this.#remedy] : []),
    ].join("\n");
    const details = { ref: this.ref, diagnosis: { reason: this.#reason, ...findings } };
    return new KubewrightError(timeout ? "TIMEOUT" : "WAIT_FAILED", message, details);
  }

  async #judge(item: StreamItem): Promise<Readiness | undefined> {
    const { object: last } = this;
    if (item.type === "quiet") {
      this.#isSlow = true;
      return last && !this.#isUnreadable ? this.goal.judge(last, true) : undefined;
    }
    this.#isUnreadable = item.type === "error";
    if (item.type === "error") return this.#tolerate(item.error);
    this.#hasAnswer = true;

    if (item.type === "absent" || (item.type === "deleted" && !last)) return this.#judgeAbsence();
    const { object } = item;
    if (last && object.metadata.uid !== last.metadata.uid) return this.#judgeAbsence();
    this.object = object;
    const readiness = await this.goal.judge(object, this.#isSlow);
    if (item.type === "present") return readiness;
    // A Job may complete and be deleted in one event, so its last state still counts.
    const isFinal = runsToCompletion(object) && readiness.state !== "pending";
    return isFinal ? readiness : this.#judgeAbsence();
  }

  #judgeAbsence(): Readiness {
    if (this.goal.isDeletion) return READY;
    return this.object ? failed("it was deleted") : pending("it does not exist");
  }

  /** Keeps waiting after a temporary error, and throws any other. */
  #tolerate(error: unknown): Readiness {
    const mayPass = hasCode(error, "UNKNOWN_KIND")
      ? isCustom(this.ref) && !this.goal.isDeletion
      : hasCode(error, "GROUP_UNAVAILABLE", "WEBHOOK_UNAVAILABLE", "NOT_FOUND") ||
        // A cluster that has never answered is more likely misconfigured than restarting.
        (this.#hasAnswer && hasCode(error, "UNREACHABLE", "SERVER_ERROR", "TIMEOUT"));
    if (!mayPass) throw error;
    return pending(excerpt(messageOf(error)));
  }
}
