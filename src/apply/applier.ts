import { isDeepStrictEqual } from "node:util";
import { type Cluster, clusterOf } from "../cluster.js";
import {
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  type CallResult,
  type Change,
  isRecord,
  type KubeObject,
  KubewrightError,
  messageOf,
  namespaceName,
  type ObjectRef,
  parseOptions,
  without,
} from "../core/internal.js";
import { type ManifestInput, refOf } from "../manifest/internal.js";
import {
  APPLY_OPTIONS,
  type ApplyOptions,
  DELETE_OPTIONS,
  type DeleteOptions,
  PLAN_OPTIONS,
  type PlanOptions,
  PREVIEW_OPTIONS,
  ROLLOUT_OPTIONS,
  type RolloutOptions,
  SET_REF,
  type SetRef,
  WRITE_HINTS,
} from "./options.js";
import type { Plan } from "./plan.js";
import { withRun } from "./run.js";
import { applyStep, destroyStep, planDestroyStep, planStep } from "./saved/calls.js";
import { SAVED_PLAN_OPTION, type SavedPlanOption } from "./saved/format.js";
import { decodeInventory, type Inventory, INVENTORY_LABEL } from "./set/inventory.js";
import { readSet, setStep } from "./set/set-step.js";
import { CONDITION_KEYS, waitCondition, type WaitCondition } from "./wait/condition.js";
import { isSelection, refOrSelection, type Selection } from "./wait/selection.js";

const PLAN_HINTS = { ...WRITE_HINTS, dryRun: "A plan never writes." };
const DELETE_HINTS = { ...WRITE_HINTS, dryRun: "Call planDelete to see what would go." };
const BESIDE_WAIT = { hints: { ...CALL_HINTS, namespace: "Put namespace in the reference." } };

/** What `apply` or `delete` did. */
export interface ApplyResult extends CallResult {
  /** One for each input object, in input order, then what was pruned. */
  readonly changes: readonly Change[];
}

/** Applies, plans, waits for and deletes manifests on one cluster. */
export class Applier {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster, ...more: never[]) {
    this.#cluster = clusterOf("Applier", cluster, more);
  }

  /**
   * Brings the cluster to the manifests, whatever their order, and waits until they are ready.
   * With a `set`, it then deletes the members that the manifests no longer hold.
   */
  async apply(
    manifests: ManifestInput,
    options: ApplyOptions & SavedPlanOption = {},
  ): Promise<ApplyResult> {
    const table = { ...APPLY_OPTIONS, ...SAVED_PLAN_OPTION };
    const otherKeys = { siblings: PREVIEW_OPTIONS, hints: WRITE_HINTS };
    options = requireSet(parseOptions<typeof options>("Applier.apply", options, table, otherKeys));
    return applyStep(this.#cluster, options, setStep(manifests, options));
  }

  /** Says what `apply` would do with the same arguments, and writes nothing. */
  async plan(manifests: ManifestInput, options: PlanOptions = {}): Promise<Plan> {
    const otherKeys = { siblings: SAVED_PLAN_OPTION, hints: PLAN_HINTS };
    options = requireSet(parseOptions("Applier.plan", options, PLAN_OPTIONS, otherKeys));
    return planStep(this.#cluster, options, setStep(manifests, options));
  }

  /**
   * Deletes a whole set, or the objects that manifests name, and waits until they are gone. What
   * has to stay is reported as `skip`, and what was gone already is not reported.
   */
  async delete(
    what: (SetRef & DeleteOptions & SavedPlanOption) | ManifestInput,
    options: DeleteOptions & SavedPlanOption = {},
  ): Promise<ApplyResult> {
    const { manifests, parsed } = parseDelete("Applier.delete", what, options);
    return destroyStep(this.#cluster, parsed, setStep(manifests, parsed));
  }

  /**
   * Says what `delete` would do with the same arguments, and writes nothing. The deletion of a
   * Namespace or a CRD lists its `contents`.
   */
  async planDelete(
    what: (SetRef & DeleteOptions) | ManifestInput,
    options: DeleteOptions = {},
  ): Promise<Plan> {
    const { manifests, parsed } = parseDelete("Applier.planDelete", what, options);
    return planDestroyStep(this.#cluster, parsed, setStep(manifests, parsed));
  }

  /** Waits until the object exists and is ready, and gives its state at that moment. */
  waitForRollout(ref: ObjectRef, options?: RolloutOptions): Promise<KubeObject>;
  /** Waits until some object matches the selector and all that do are ready, and gives them. */
  waitForRollout(selection: Selection, options?: RolloutOptions): Promise<KubeObject[]>;
  async waitForRollout(
    given: ObjectRef | Selection,
    options: RolloutOptions = {},
  ): Promise<KubeObject | KubeObject[]> {
    const ref = refOrSelection(given, "ref");
    options = parseOptions("Applier.waitForRollout", options, ROLLOUT_OPTIONS, BESIDE_WAIT);
    return withRun<KubeObject | KubeObject[]>(this.#cluster, options, ({ waiter, signal }) =>
      isSelection(ref) ? waiter.selection(ref, undefined, signal) : waiter.rollout(ref, { signal }),
    );
  }

  /** Waits for a condition, a field's value, a predicate or, giving undefined, for deletion. */
  waitFor(
    ref: ObjectRef,
    until: WaitCondition & CallOptions,
    options?: CallOptions,
  ): Promise<KubeObject | undefined>;
  /** The same for all the objects that match a selector. Unless it is for deletion, some must. */
  waitFor(
    selection: Selection,
    until: WaitCondition & CallOptions,
    options?: CallOptions,
  ): Promise<KubeObject[]>;
  async waitFor(
    given: ObjectRef | Selection,
    until: WaitCondition & CallOptions,
    options: CallOptions = {},
  ): Promise<KubeObject | KubeObject[] | undefined> {
    const ref = refOrSelection(given, "ref");
    // The deadline may stand beside the condition, or follow it.
    const call = "Applier.waitFor";
    const { signal, timeoutMs, ...rest } = join(
      call,
      parseOptions<CallOptions>(call, options, CALL_OPTIONS, BESIDE_WAIT),
      parseOptions<CallOptions>(call, until, { ...CONDITION_KEYS, ...CALL_OPTIONS }, BESIDE_WAIT),
    );
    const condition = waitCondition(rest, "until");
    return withRun(this.#cluster, { signal, timeoutMs }, async (run) =>
      isSelection(ref)
        ? run.waiter.selection(ref, condition, run.signal)
        : run.waiter.until(ref, condition, { signal: run.signal }),
    );
  }

  /** Reads a set's inventory. The result is undefined if there is no such set. */
  async getSet(options: SetRef & CallOptions): Promise<Inventory | undefined> {
    const otherKeys = { siblings: { ...PLAN_OPTIONS, ...SAVED_PLAN_OPTION }, hints: CALL_HINTS };
    options = parseOptions<typeof options>(
      "Applier.getSet",
      options,
      { ...SET_REF, ...CALL_OPTIONS },
      otherKeys,
    );
    return withRun(this.#cluster, options, (run) => readSet(run, options));
  }

  /** Reads the inventories in one namespace, or in all. An unreadable one gives a warning. */
  async listSets(
    options: { readonly namespace?: string } & CallOptions = {},
  ): Promise<Inventory[]> {
    const table = { ...CALL_OPTIONS, namespace: namespaceName };
    const hints = { ...CALL_HINTS, set: "Call getSet to read one set." };
    const { namespace, ...call } = parseOptions<typeof options>(
      "Applier.listSets",
      options,
      table,
      { hints },
    );
    const query = {
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace,
      labelSelector: INVENTORY_LABEL,
    };
    return (await this.#cluster.list(query, call)).flatMap((record) => {
      try {
        return decodeInventory(record);
      } catch (error) {
        this.#cluster.emit({ type: "warning", message: messageOf(error), ref: refOf(record) });
        return [];
      }
    });
  }
}

function namesSet(what: SetRef | ManifestInput): what is SetRef {
  return isRecord(what) && "set" in what && !("kind" in what);
}

function requireSet<T extends ApplyOptions>(options: T): T {
  const { set, setNamespace, prune } = options;
  if (set !== undefined || (!prune && setNamespace === undefined)) return options;
  throw new KubewrightError(
    "INVALID_OPTION",
    `${prune ? "prune" : "setNamespace"} needs a set, whose inventory says what may be deleted. Pass set as well.`,
  );
}

type Deletion = DeleteOptions & SavedPlanOption;
const DELETION = { ...DELETE_OPTIONS, ...SAVED_PLAN_OPTION };

/** A set's options may stand beside its name, or follow it. */
function parseDelete(
  call: "Applier.delete" | "Applier.planDelete",
  what: SetRef | ManifestInput,
  given: unknown,
): { manifests: ManifestInput; parsed: Partial<SetRef> & Deletion } {
  const hints = call === "Applier.delete" ? DELETE_HINTS : PLAN_HINTS;
  if (!namesSet(what)) {
    const wholeSet = "To delete a set, pass { set } in place of the manifests.";
    const parsed = parseOptions<Deletion>(call, given, DELETION, {
      siblings: without(PLAN_OPTIONS, "set", "setNamespace"),
      hints: { ...hints, set: wholeSet, setNamespace: wholeSet },
    });
    return { manifests: what, parsed };
  }
  const otherKeys = { siblings: PLAN_OPTIONS, hints };
  const table = { ...DELETION, ...SET_REF };
  const optional = { ...table, set: PLAN_OPTIONS.set };
  const parsed = join(
    call,
    parseOptions<Partial<SetRef> & Deletion>(call, given, optional, otherKeys),
    parseOptions<SetRef & Deletion>(call, what, table, otherKeys),
  );
  return { manifests: [], parsed };
}

/** The options of two arguments as one, unless one would overrule the other. */
function join<A extends object, B extends object>(call: string, one: A, other: B): A & B {
  const others = new Map<string, unknown>(Object.entries(other));
  for (const [key, value] of Object.entries(one)) {
    if (!others.has(key) || isDeepStrictEqual(others.get(key), value)) continue;
    throw new KubewrightError("INVALID_OPTION", `${call} got two values for ${key}. Pass one.`);
  }
  return { ...one, ...other };
}
