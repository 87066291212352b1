import { followPlan, PREVIEW_OPTIONS, sealPlan, withRun } from "../apply/internal.js";
import { type Cluster, clusterOf } from "../cluster.js";
import { CALL_HINTS, type CallOptions, parseOptions, without } from "../core/internal.js";
import { applyStack, destroyStack, planDestroyStack, planStack } from "./operations.js";
import {
  STACK_APPLY_OPTIONS,
  STACK_DESTROY_HINTS,
  STACK_DESTROY_OPTIONS,
  STACK_HINTS,
  STACK_OPTIONS,
  STACK_PLAN_OPTIONS,
  type StackApplyOptions,
  type StackDestroyOptions,
  type StackOptions,
  type StackPlanOptions,
} from "./options.js";
import { checkNames, type Program, statedOptions } from "./program.js";
import type { StackPlan, StackResult } from "./results.js";

/** Parts follow one another, so a call needs far more time than one of them. */
const CALL_TIMEOUT_MS = 60 * 60_000;

/** The object that was given to `plan` or `apply` may serve a destroy too. */
const BESIDE_DESTROY = {
  siblings: without(STACK_PLAN_OPTIONS, "only"),
  hints: STACK_DESTROY_HINTS,
};

/**
 * Sets, Helm releases and Cilium on one cluster, which are planned, applied and destroyed as one.
 */
export class Stack {
  readonly #cluster: Cluster;
  readonly #program: Program;

  /**
   * Checks the options of every part, and their `needs`. Nothing is read or dialled before the
   * first call.
   */
  constructor(cluster: Cluster, options: StackOptions) {
    this.#cluster = clusterOf("new Stack", cluster);
    const {
      name,
      namespace = "kube-system",
      parts = {},
    } = parseOptions("new Stack", options, STACK_OPTIONS, { hints: CALL_HINTS });
    this.#program = { name, namespace, parts: new Map(Object.entries(parts)) };
    checkNames(this.#program);
  }

  /** Says what `apply` would do with the same options, and in which order. It writes nothing. */
  async plan(options: StackPlanOptions = {}): Promise<StackPlan> {
    const parsed = parseOptions("Stack.plan", options, STACK_PLAN_OPTIONS, { hints: STACK_HINTS });
    return withRun(this.#cluster, parsed, (call) =>
      sealPlan(call, (run) => planStack(run, this.#program, parsed)),
    );
  }

  /**
   * Applies each part as soon as those that it needs are ready. Once all have applied, it prunes
   * what they have dropped, and removes the parts that the program no longer has.
   *
   * @throws `StackError`, which says how every part ended, if a part fails.
   */
  async apply(options: StackApplyOptions = {}): Promise<StackResult> {
    const otherKeys = { siblings: PREVIEW_OPTIONS, hints: STACK_HINTS };
    const parsed = parseOptions("Stack.apply", options, STACK_APPLY_OPTIONS, otherKeys);
    return withRun(this.#cluster, this.#deadline(parsed), (call) =>
      followPlan(call, parsed.plan, (run) => applyStack(run, this.#program, parsed)),
    );
  }

  /** Says what `destroy` would delete and keep, and in which order. It writes nothing. */
  async planDestroy(options: StackDestroyOptions = {}): Promise<StackPlan> {
    const parsed = parseOptions(
      "Stack.planDestroy",
      options,
      STACK_DESTROY_OPTIONS,
      BESIDE_DESTROY,
    );
    return withRun(this.#cluster, parsed, (call) =>
      sealPlan(call, (run) => planDestroyStack(run, this.#program, parsed)),
    );
  }

  /**
   * Removes every part on the stack's record, each before the parts that it needs, and then the
   * record. It reads no file and no chart.
   *
   * @throws `StackError`, which says how every part ended, if a part fails.
   */
  async destroy(options: StackDestroyOptions = {}): Promise<StackResult> {
    const parsed = parseOptions("Stack.destroy", options, STACK_DESTROY_OPTIONS, BESIDE_DESTROY);
    return withRun(this.#cluster, this.#deadline(parsed), (call) =>
      followPlan(call, parsed.plan, (run) => destroyStack(run, this.#program, parsed)),
    );
  }

  /**
   * For messages about a fleet: `platform on production`.
   * @internal
   */
  get label(): string {
    return `${this.#program.name} on ${this.#cluster.label}`;
  }

  /** The default must not cut short a part that asks for more time. */
  #deadline({ signal, timeoutMs }: CallOptions): CallOptions {
    const stated = [...this.#program.parts.values()].map(
      (part) => statedOptions(part).timeoutMs ?? 0,
    );
    return {
      signal,
      timeoutMs: timeoutMs ?? stated.reduce((sum, ms) => sum + ms, CALL_TIMEOUT_MS),
    };
  }
}
