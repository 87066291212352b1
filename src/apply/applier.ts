import type { Cluster } from "../cluster.js";
import type { CallReport, Change } from "../core/change.js";
import type { CallOptions } from "../core/deadline.js";
import { KubewrightError, messageOf } from "../core/error.js";
import { isRecord, type KubeObject, type ObjectRef } from "../core/object.js";
import { type ManifestInput, toObjects } from "../manifest/input.js";
import { refOf } from "../manifest/ref.js";
import { deleteManifests } from "./delete/delete-manifests.js";
import type {
  ApplyOptions,
  DeleteOptions,
  PlanOptions,
  RolloutOptions,
  SetRef,
} from "./options.js";
import type { Owner } from "./ownership.js";
import type { Plan } from "./plan/plan.js";
import { lacksCluster, type Preview, previewAll, previewOffline, toPlan } from "./plan/preview.js";
import { prepare } from "./prepare/prepare.js";
import type { Submission } from "./prepare/target.js";
import { withRun } from "./run.js";
import { decodeInventory, type Inventory, INVENTORY_LABEL, inventoryRef } from "./set/inventory.js";
import { OwnedSet } from "./set/owned-set.js";
import { ownerFor } from "./set/owner.js";
import { refuseMisspeltOptions } from "./settings.js";
import { checkWaitCondition, type WaitCondition } from "./wait/condition.js";
import { writeAll } from "./write/write-all.js";

/** What a call did: one change for each input object, in input order, then what was pruned. */
export interface ApplyResult extends CallReport {
  readonly changes: readonly Change[];
}

/** Applies, plans, waits for and deletes manifests on one cluster. */
export class Applier {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /**
   * Brings the cluster to the manifests, whatever their order, and waits until they are ready.
   * With a `set`, it then deletes the members that the manifests no longer hold.
   */
  async apply(manifests: ManifestInput, options: ApplyOptions = {}): Promise<ApplyResult> {
    const { submissions, set, prune } = this.#submit(manifests, options);
    return withRun(this.#cluster, options, async (run) => {
      this.#cluster.emit({ type: "start", operation: "apply", total: submissions.length });
      if (set)
        return run.report({ changes: await new OwnedSet(run, set).apply(submissions, prune) });
      const written = await writeAll(run, await prepare(run, submissions));
      return run.report({ changes: written.map(({ change }) => change) });
    });
  }

  /** Says what `apply` would do with the same arguments, and writes nothing. */
  async plan(manifests: ManifestInput, options: PlanOptions = {}): Promise<Plan> {
    const { submissions, set, prune } = this.#submit(manifests, options);
    return withRun(this.#cluster, options, async (run) => {
      const preview = async (): Promise<Preview[]> => {
        if (await lacksCluster(run)) return previewOffline(run.settings, submissions);
        if (set) return new OwnedSet(run, set).plan(submissions, prune);
        return previewAll(run, await prepare(run, submissions));
      };
      return run.report(toPlan(await preview()));
    });
  }

  /**
   * Deletes a whole set, or the objects that manifests name, and waits until they are gone. What
   * has to stay is reported as `skip`, and what was gone already is not reported.
   */
  async delete(
    what: (SetRef & DeleteOptions) | ManifestInput,
    options: DeleteOptions = {},
  ): Promise<ApplyResult> {
    refuseMisspeltOptions(namesSet(what) ? { ...options, ...what } : options);
    if (!namesSet(what)) {
      const objects = this.#read(what);
      return withRun(this.#cluster, options, async (run) =>
        run.report({ changes: await deleteManifests(run, objects) }),
      );
    }
    const all = { ...options, ...what };
    const set = ownerFor(all);
    return withRun(this.#cluster, all, async (run) =>
      run.report({ changes: await new OwnedSet(run, set).delete() }),
    );
  }

  /** Waits until the object exists and is ready, and gives its state at that moment. */
  waitForRollout(ref: ObjectRef, options: RolloutOptions = {}): Promise<KubeObject> {
    return withRun(this.#cluster, options, ({ waiter, signal }) => waiter.rollout(ref, { signal }));
  }

  /** Waits for a condition, a field's value, a predicate or, giving undefined, for deletion. */
  async waitFor(
    ref: ObjectRef,
    until: WaitCondition & CallOptions,
    options: CallOptions = {},
  ): Promise<KubeObject | undefined> {
    const { signal = options.signal, timeoutMs = options.timeoutMs, ...condition } = until;
    checkWaitCondition(condition);
    return withRun(this.#cluster, { signal, timeoutMs }, (run) =>
      run.waiter.until(ref, condition, { signal: run.signal }),
    );
  }

  /** Reads a set's inventory. The result is undefined if there is no such set. */
  async getSet(options: SetRef & CallOptions): Promise<Inventory | undefined> {
    const { signal, timeoutMs } = options;
    const record = await this.#cluster.get(inventoryRef(ownerFor(options)), { signal, timeoutMs });
    return record && decodeInventory(record);
  }

  /** Reads the inventories in one namespace, or in all. An unreadable one gives a warning. */
  async listSets(
    options: { readonly namespace?: string } & CallOptions = {},
  ): Promise<Inventory[]> {
    const { namespace, ...call } = options;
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

  #read(manifests: ManifestInput): KubeObject[] {
    return toObjects(manifests, (message, ref) => {
      this.#cluster.emit({ type: "warning", message, ref });
    });
  }

  #submit(
    manifests: ManifestInput,
    options: ApplyOptions,
  ): { submissions: Submission[]; set: Owner | undefined; prune: boolean } {
    refuseMisspeltOptions(options);
    const set = options.set === undefined ? undefined : ownerFor({ ...options, set: options.set });
    const { prune = set !== undefined } = options;
    if (prune && !set) {
      throw new KubewrightError(
        "INVALID_OPTION",
        "prune needs a set, whose inventory says what may be deleted. Pass set as well.",
      );
    }
    const submissions = this.#read(manifests).map((manifest) => ({ manifest, owner: set }));
    if (prune && submissions.length === 0) {
      throw new KubewrightError(
        "INVALID_MANIFEST",
        "The input is empty, so pruning would delete the whole set. If that is meant, call delete.",
      );
    }
    return { submissions, set, prune };
  }
}

function namesSet(what: SetRef | ManifestInput): what is SetRef {
  return isRecord(what) && "set" in what && !("kind" in what);
}
