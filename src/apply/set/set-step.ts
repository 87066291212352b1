import {
  type CallResult,
  type Change,
  hasCode,
  type KubeObject,
  KubewrightError,
} from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import {
  formatRef,
  groupOf,
  type ManifestInput,
  refOf,
  toObjectsInSlices,
} from "../../manifest/internal.js";
import { judgeMembers, type Removal, toMember } from "../delete/judge.js";
import { planRemovals, removeAll } from "../delete/remove-all.js";
import type { ApplyOptions, PlanOptions, SetRef } from "../options.js";
import { runsPods } from "../order.js";
import { type Outline, placeAll } from "../outline.js";
import type { Owner } from "../ownership.js";
import { allOrFail, throwIfAny } from "../parallel.js";
import { scopedRef } from "../prepare/kinds.js";
import { prepare } from "../prepare/prepare.js";
import { explainFailure, type Submission } from "../prepare/target.js";
import { lacksCluster, type Preview, previewAll, previewOffline, toPlan } from "../preview.js";
import { checkRules } from "../rule-check.js";
import { defaultNamespace, type Run, type Unreported, withStep } from "../run.js";
import { digestsOf } from "../saved/seal.js";
import type { Step } from "../step.js";
import { writeAll } from "../write/write-all.js";
import { checkFits, decodeInventory, findSet, type Inventory, inventoryRef } from "./inventory.js";
import { OwnedSet } from "./owned-set.js";

/**
 * The step for manifests. With a `set`, destroying deletes that set and does not read the manifests.
 * Without one, it deletes the objects that they name.
 */
export function setStep(manifests: ManifestInput, options: PlanOptions): Step {
  const { set: name, setNamespace: namespace = options.namespace } = options;
  const subject = name === undefined ? undefined : ({ type: "set", name, namespace } as const);
  const within = <T extends Unreported<CallResult>>(
    parent: Run,
    task: (run: Run) => Promise<T>,
  ): Promise<T & CallResult> =>
    withStep(parent, { options, subject }, async (run) => run.report(await task(run)));
  return {
    outline: (parent) =>
      withStep(parent, { options, subject }, (run) => outline(run, manifests, options)),
    plan: (parent) => within(parent, async (run) => toPlan(await preview(run, manifests, options))),
    apply: (parent) => within(parent, (run) => apply(run, manifests, options)),
    planDestroy: (parent) =>
      within(parent, async (run) => {
        const set = await setOf(run, options);
        if (set) declare(run, "delete", set, [], options);
        if (set) return { ...(await new OwnedSet(run, set).planDelete()), unchecked: [] };
        const changes = await planRemovals(run, await judgeManifests(run, manifests, options));
        return { changes, unchecked: [] };
      }),
    destroy: (parent) =>
      within(parent, async (run) => {
        const set = await setOf(run, options);
        if (set) return new OwnedSet(run, set).delete();
        return { changes: await removeAll(run, await judgeManifests(run, manifests, options)) };
      }),
  };
}

/** A set's inventory, or undefined if there is no such set. */
export async function readSet(run: Run, set: SetRef): Promise<Inventory | undefined> {
  const ref = inventoryRef(await findSet(run, set));
  const record = await run.cluster.get(ref, { signal: run.signal });
  return record && decodeInventory(record);
}

async function apply(
  run: Run,
  manifests: ManifestInput,
  options: ApplyOptions,
): Promise<{ changes: Change[] }> {
  const objects = await readInput(run, manifests, options);
  const set = await setOf(run, options, objects);
  const submissions = submit(objects, set);
  run.cluster.emit({ type: "start", operation: "apply", total: submissions.length });
  const checkPlan = async (checked: Run): Promise<void> =>
    run.approval?.check(checked, async (checking) =>
      toPlan(await preview(checking, objects, options)),
    );
  if (set) {
    return { changes: await new OwnedSet(run, set).apply(submissions, prunes(options), checkPlan) };
  }
  await checkPlan(run);
  const written = await writeAll(run, await prepare(run, submissions));
  return { changes: written.map(({ change }) => change) };
}

async function preview(
  run: Run,
  manifests: ManifestInput,
  options: PlanOptions,
): Promise<Preview[]> {
  const objects = await readInput(run, manifests, options);
  if (await lacksCluster(run)) {
    const set = offlineSet(options);
    declare(run, "apply", set, objects, options);
    return previewOffline(run, submit(objects, set));
  }
  const set = await setOf(run, options, objects);
  const submissions = submit(objects, set);
  declare(run, "apply", set, objects, options);
  if (set) return new OwnedSet(run, set).plan(submissions, prunes(options));
  return previewAll(run, await prepare(run, submissions));
}

function declare(
  run: Run,
  verb: "apply" | "delete",
  owner: Owner | undefined,
  objects: readonly KubeObject[],
  options: ApplyOptions,
): void {
  const defaults = { prune: true, fieldManager: "kubewright" };
  run.recorder?.declare(run, {
    verb,
    owner,
    options,
    defaults,
    objects,
    input: digestsOf(objects),
  });
}

async function outline(run: Run, manifests: ManifestInput, options: PlanOptions): Promise<Outline> {
  const { settings, source } = run;
  const input = await readInput(run, manifests, options);
  const owner = (await lacksCluster(run)) ? offlineSet(options) : await setOf(run, options, input);
  const objects = await placeAll(run, submit(input, owner));
  if (owner)
    checkFits(
      owner,
      objects.map(({ ref }) => toMember(ref)),
    );
  const waits = settings.waitForRollout || settings.waitFor.length > 0;
  return {
    owner,
    objects,
    hooks: [],
    waitsForPods: waits && input.some(runsPods),
    settings,
    source,
  };
}

/** With no cluster there is no inventory to find, and perhaps no context. */
function offlineSet(options: PlanOptions): Owner | undefined {
  const { set: name, namespace = "default", setNamespace = namespace } = options;
  return name === undefined ? undefined : { type: "set", name, namespace: setNamespace };
}

async function readInput(
  run: Run,
  manifests: ManifestInput,
  options: ApplyOptions,
): Promise<KubeObject[]> {
  const objects = await toObjectsInSlices(manifests, run.signal, (message, ref) => {
    run.cluster.emit({ type: "warning", message, ref });
  });
  if (prunes(options) && objects.length === 0) {
    throw new KubewrightError(
      "INVALID_MANIFEST",
      "The input is empty, so pruning would delete the whole set. If that is meant, call delete, " +
        "or planDelete to see what would go.",
    );
  }
  run.secrets.learn(objects);
  checkRules(run, objects);
  return objects;
}

async function setOf(
  run: Run,
  { set, ...place }: ApplyOptions,
  input?: readonly KubeObject[],
): Promise<Owner | undefined> {
  return set === undefined ? undefined : findSet(run, { ...place, set }, input);
}

function submit(objects: readonly KubeObject[], owner: Owner | undefined): Submission[] {
  return objects.map((manifest) => ({ manifest, owner }));
}

function prunes({ set, prune = true }: ApplyOptions): boolean {
  return set !== undefined && prune;
}

/** Decides which of the objects that the manifests name may go. Fails if any has an owner. */
async function judgeManifests(
  run: Run,
  input: ManifestInput,
  options: ApplyOptions,
): Promise<Removal[]> {
  const manifests = await readInput(run, input, {});
  declare(run, "delete", undefined, manifests, options);
  await allOrFail(manifests.map((manifest) => refuseTypo(run, manifest)));
  const namespace = await defaultNamespace(run);
  const members = manifests.map((manifest) => toMember(scopedRef(manifest, true, namespace)));
  const removals = await judgeMembers(run, members, { owner: undefined });
  throwIfAny(
    removals.flatMap(({ ref, verdict }) => {
      if (verdict.action !== "leave") return [];
      const remedy = "Remove it through its owner, or pass adopt: true to delete it anyway.";
      const message = `${formatRef(ref)} was not deleted: ${verdict.reason}. ${remedy}`;
      return new KubewrightError("OWNED_BY_OTHER", message, { ref });
    }),
  );
  return removals;
}

/** A custom kind may have gone with its CRD. A built-in kind that is not served is a typo. */
async function refuseTypo({ cluster, signal }: Run, manifest: KubeObject): Promise<void> {
  const group = groupOf(manifest.apiVersion);
  if (!isBuiltInGroup(group)) return;
  try {
    await cluster.discovery.resolve(manifest, { signal });
  } catch (error) {
    if (!hasCode(error, "UNKNOWN_KIND")) throw error;
    const { kind } = manifest;
    if (await cluster.discovery.resolveAnyVersion({ group, kind }, { signal })) return;
    throw explainFailure(error, { manifest, ref: refOf(manifest) }, "delete");
  }
}
