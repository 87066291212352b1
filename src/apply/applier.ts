import { type Cluster, clusterOf } from "../cluster.js";
import {
  type CallOptions,
  type CallResult,
  type Change,
  isRecord,
  type KubeObject,
  KubewrightError,
  messageOf,
  objectRef,
  type ObjectRef,
} from "../core/internal.js";
import { type ManifestInput, refOf, toObjects } from "../manifest/internal.js";
import {
  parseApply,
  parseDelete,
  parseDeleteSet,
  parseGetSet,
  parseListSets,
  parsePlan,
  parseRollout,
  parseWait,
} from "./arguments.js";
import { deleteManifests } from "./delete/delete-manifests.js";
import type {
  ApplyOptions,
  DeleteOptions,
  PlanOptions,
  RolloutOptions,
  SetRef,
} from "./options.js";
import type { Owner } from "./ownership.js";
import type { Plan } from "./plan.js";
import { prepare } from "./prepare/prepare.js";
import type { Submission } from "./prepare/target.js";
import { lacksCluster, type Preview, previewAll, previewOffline, toPlan } from "./preview.js";
import { checkRules } from "./rule-check.js";
import { type Run, withRun } from "./run.js";
import { decodeInventory, type Inventory, INVENTORY_LABEL, inventoryRef } from "./set/inventory.js";
import { OwnedSet } from "./set/owned-set.js";
import { findSet } from "./set/owner.js";
import type { WaitCondition } from "./wait/condition.js";
import { writeAll } from "./write/write-all.js";

/** What a call did: one change for each input object, in input order, then what was pruned. */
export interface ApplyResult extends CallResult {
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
  async apply(manifests: ManifestInput, options: ApplyOptions = {}): Promise<ApplyResult> {
    options = parseApply(options);
    return withRun(this.#cluster, options, async (run) => {
      const objects = readInput(run, manifests, options);
      const set = await setOf(run, options, objects);
      const submissions = submit(objects, set);
      run.cluster.emit({ type: "start", operation: "apply", total: submissions.length });
      const changes = set
        ? await new OwnedSet(run, set).apply(submissions, prunes(options))
        : (await writeAll(run, await prepare(run, submissions))).map(({ change }) => change);
      return run.report({ changes });
    });
  }

  /** Says what `apply` would do with the same arguments, and writes nothing. */
  async plan(manifests: ManifestInput, options: PlanOptions = {}): Promise<Plan> {
    options = parsePlan(options);
    return withRun(this.#cluster, options, async (run) =>
      run.report(toPlan(await preview(run, readInput(run, manifests, options), options))),
    );
  }

  /**
   * Deletes a whole set, or the objects that manifests name, and waits until they are gone. What
   * has to stay is reported as `skip`, and what was gone already is not reported.
   */
  async delete(
    what: (SetRef & DeleteOptions) | ManifestInput,
    options: DeleteOptions = {},
  ): Promise<ApplyResult> {
    if (!namesSet(what)) {
      return withRun(this.#cluster, parseDelete(options), async (run) =>
        run.report({ changes: await deleteManifests(run, readInput(run, what, {})) }),
      );
    }
    const all = parseDeleteSet(what, options);
    return withRun(this.#cluster, all, async (run) =>
      run.report({ changes: await new OwnedSet(run, await findSet(run, all)).delete() }),
    );
  }

  /** Waits until the object exists and is ready, and gives its state at that moment. */
  async waitForRollout(ref: ObjectRef, options: RolloutOptions = {}): Promise<KubeObject> {
    ref = objectRef(ref, "ref");
    return withRun(this.#cluster, parseRollout(options), ({ waiter, signal }) =>
      waiter.rollout(ref, { signal }),
    );
  }

  /** Waits for a condition, a field's value, a predicate or, giving undefined, for deletion. */
  async waitFor(
    ref: ObjectRef,
    until: WaitCondition & CallOptions,
    options: CallOptions = {},
  ): Promise<KubeObject | undefined> {
    ref = objectRef(ref, "ref");
    const { condition, call } = parseWait(until, options);
    return withRun(this.#cluster, call, ({ waiter, signal }) =>
      waiter.until(ref, condition, { signal }),
    );
  }

  /** Reads a set's inventory. The result is undefined if there is no such set. */
  async getSet(options: SetRef & CallOptions): Promise<Inventory | undefined> {
    options = parseGetSet(options);
    return withRun(this.#cluster, options, async (run) => {
      const ref = inventoryRef(await findSet(run, options));
      const record = await run.cluster.get(ref, { signal: run.signal });
      return record && decodeInventory(record);
    });
  }

  /** Reads the inventories in one namespace, or in all. An unreadable one gives a warning. */
  async listSets(
    options: { readonly namespace?: string } & CallOptions = {},
  ): Promise<Inventory[]> {
    const { namespace, ...call } = parseListSets(options);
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

async function preview(
  run: Run,
  objects: readonly KubeObject[],
  options: PlanOptions,
): Promise<Preview[]> {
  if (await lacksCluster(run)) {
    const { set: name, namespace = "default", setNamespace = namespace } = options;
    const set =
      name === undefined ? undefined : ({ type: "set", name, namespace: setNamespace } as const);
    return previewOffline(run.settings, submit(objects, set));
  }
  const set = await setOf(run, options, objects);
  const submissions = submit(objects, set);
  if (set) return new OwnedSet(run, set).plan(submissions, prunes(options));
  return previewAll(run, await prepare(run, submissions));
}

function readInput(run: Run, manifests: ManifestInput, options: ApplyOptions): KubeObject[] {
  const objects = toObjects(manifests, (message, ref) => {
    run.cluster.emit({ type: "warning", message, ref });
  });
  if (prunes(options) && objects.length === 0) {
    throw new KubewrightError(
      "INVALID_MANIFEST",
      "The input is empty, so pruning would delete the whole set. If that is meant, call delete.",
    );
  }
  run.secrets.learn(objects);
  checkRules(run, objects);
  return objects;
}

async function setOf(
  run: Run,
  { set, ...place }: ApplyOptions,
  input: readonly KubeObject[],
): Promise<Owner | undefined> {
  return set === undefined ? undefined : findSet(run, { ...place, set }, input);
}

function submit(objects: readonly KubeObject[], owner: Owner | undefined): Submission[] {
  return objects.map((manifest) => ({ manifest, owner }));
}

function prunes({ set, prune = true }: ApplyOptions): boolean {
  return set !== undefined && prune;
}

function namesSet(what: SetRef | ManifestInput): what is SetRef {
  return isRecord(what) && "set" in what && !("kind" in what);
}
