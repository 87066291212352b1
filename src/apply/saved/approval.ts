import { isDeepStrictEqual } from "node:util";
import {
  bulletList,
  changesAnything,
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import { formatRef, groupKind, identityOf } from "../../manifest/internal.js";
import type { Plan, PlannedChange } from "../plan.js";
import type { Target } from "../prepare/target.js";
import { previewAll, toPlan } from "../preview.js";
import type { Run } from "../run.js";
import {
  excessOf,
  isOwnWrite,
  nameSome,
  type Present,
  type ReleaseState,
  signsOfOtherInput,
} from "./compare.js";
import { SlowHasher } from "./digest.js";
import { editsOf } from "./edits.js";
import type { PlannedWork, SavedPlan } from "./format.js";
import { Permits } from "./permits.js";
import { Recorder } from "./recorder.js";
import { markOfCluster, maskedPaths, valuesOf } from "./seal.js";
import { compareStep, type StepVerdict } from "./steps.js";
import { findSuffixes, withSuffixes } from "./suffixes.js";

/** The plan met none of these, so the input or the cluster has changed. */
const REFUSALS = ["OWNED_BY_OTHER", "IMMUTABLE_FIELD"] as const;

const UNSEEN =
  "the difference is one that a plan does not show: a sensitive or decrypted value, or one with no effect";

type Replan = (run: Run) => Promise<PlannedWork>;

/** Runs a call that may do only what `plan` says. Without a plan, it just runs. */
export async function followPlan<T>(
  run: Run,
  plan: Plan | undefined,
  task: (run: Run) => Promise<T>,
): Promise<T> {
  if (!plan) return task(run);
  // The option's parser has checked it.
  const saved = plan as unknown as SavedPlan;
  const planned = saved.seal.cluster;
  const now = planned && (await markOfCluster(run));
  if (now && (planned.uid && now.uid ? planned.uid !== now.uid : planned.server !== now.server)) {
    const there = planned.server === now.server ? "an earlier cluster" : "the cluster";
    const difference = `it is for ${there} at ${planned.server}, not for this one at ${now.server}`;
    throw staleError(run, [printable(difference)]);
  }
  return task({ ...run, approval: new Approval(saved) });
}

/**
 * Holds a call to a saved plan. A step is planned again before it takes its lock, so that a stale
 * plan writes nothing at all, and once more under the lock. After that, each write and deletion is
 * pinned to a version of its object that has been checked.
 */
export class Approval {
  #saved: SavedPlan;
  readonly #hasher: SlowHasher;
  readonly #permits: Permits;
  /** Each object that has passed, as it was then, by `identityOf`. Undefined if there was none. */
  readonly #checked = new Map<string, KubeObject | undefined>();
  /** By the name of the step. */
  readonly #releases = new Map<string, ReleaseState>();

  constructor(saved: SavedPlan) {
    this.#saved = saved;
    this.#hasher = new SlowHasher(saved.seal.salt);
    this.#permits = new Permits(saved);
  }

  /** Plans the whole call again, and throws `PLAN_STALE` if that differs. */
  checkAll(run: Run, replan: Replan): Promise<void> {
    return this.#check(run, replan, true);
  }

  /** The same for some of the call's work, such as one step or one prune. */
  check(run: Run, replan: Replan): Promise<void> {
    return this.#check(run, replan, false);
  }

  /** Comes before each write, and checks an object again if it has changed since it passed. */
  async admit(run: Run, target: Target): Promise<void> {
    const version = this.#checked.get(identityOf(target.ref))?.metadata.resourceVersion;
    // To create overwrites nothing, and a hook may have deleted the object for that purpose.
    if (!target.live || target.live.metadata.resourceVersion === version) return;
    await this.check(run, async (checking) => toPlan(await previewAll(checking, [target])));
  }

  /** What keeps an object can go while earlier ones are deleted, so its verdict may be new. */
  admitDeletion(run: Run, ref: ObjectRef): void {
    if (this.#permits.of(ref)?.changes.some(({ action }) => action === "delete")) return;
    throw staleError(run, [`${formatRef(ref)} would be deleted, but the plan keeps it`]);
  }

  async #check(run: Run, replan: Replan, isWhole: boolean): Promise<void> {
    const recorder = new Recorder(this.#hasher);
    const { steps, lives } = recorder;
    const compareSteps = (): Promise<StepVerdict[]> =>
      Promise.all([...steps.values()].map((step) => compareStep(step, this.#saved, this.#hasher)));
    const now = await replan({ ...run, approval: undefined, recorder }).catch(
      async (error: unknown) => {
        if (!hasCode(error, ...REFUSALS)) throw error;
        const differences = (await compareSteps()).flatMap((verdict) => verdict.differences);
        throw staleError(run, [...differences, `the call would now be refused: ${error.message}`]);
      },
    );

    await this.#restoreNames(now);
    const verdicts = await compareSteps();
    const differences = verdicts.flatMap((verdict) => verdict.differences);
    // A part that has been removed already is no longer planned.
    const missing = this.#saved.seal.steps.filter(
      ({ name, verb }) => verb === "apply" && !steps.has(name),
    );
    for (const { name } of isWhole ? missing : []) {
      differences.push(printable(`the plan is to ${name}, which this call would not`));
    }
    if (verdicts.some(({ isOtherTarget }) => isOtherTarget)) throw staleError(run, differences);
    for (const { name, release } of verdicts) if (release) this.#releases.set(name, release);

    const isRendered = verdicts.some(({ release }) => release);
    const present = { lives, releases: [...this.#releases.values()] };
    const signs = this.#excessesOf(now.changes, present, isRendered);
    if (verdicts.some(({ isOtherInput }) => isOtherInput)) {
      signs.unshift(...verdicts.flatMap(({ otherSecrets = [] }) => otherSecrets));
      signs.push(...signsOfOtherInput(this.#shareOf(run), now, present));
      if (signs.length === 0) signs.push(UNSEEN);
    }
    differences.push(...signs, ...(await this.#otherOverwrites(now.changes, present)));
    if (differences.length > 0) throw staleError(run, differences);

    this.#permits.add(now.changes, lives);
    for (const identity of now.changes.map(({ ref }) => identityOf(ref))) {
      this.#checked.set(identity, lives.get(identity));
    }
  }

  async #restoreNames(now: PlannedWork): Promise<void> {
    const suffixes = await findSuffixes(this.#saved, now, this.#hasher);
    if (suffixes.size === 0) return;
    this.#saved = withSuffixes(this.#saved, suffixes);
    this.#permits.read(this.#saved);
  }

  #excessesOf(changes: readonly PlannedChange[], present: Present, isRendered: boolean): string[] {
    const identities = new Set(changes.map(({ ref }) => identityOf(ref)));
    const unclaimed = this.#saved.changes.filter(
      ({ action, ref }) => isRendered && action === "create" && !identities.has(identityOf(ref)),
    );
    // With no cluster to ask, a chart may have rendered other objects. And names may be generated.
    const standsIn = ({ ref }: PlannedChange): boolean =>
      (isRendered && !this.#saved.seal.cluster) ||
      unclaimed.some((one) => groupKind(one.ref) === groupKind(ref));
    return changes.flatMap((change) => {
      const permit = this.#permits.of(change.ref);
      if (!permit && change.action === "create" && standsIn(change)) return [];
      return excessOf(change, permit, present) ?? [];
    });
  }

  /** A mask hides that someone has set another value since, which the call would destroy. */
  async #otherOverwrites(changes: readonly PlannedChange[], present: Present): Promise<string[]> {
    const { lives } = present;
    const sealed = new Map(
      this.#saved.seal.overwrites?.flatMap((batch) =>
        batch.objects.map((object) => [object.identity, { ...object, batch }] as const),
      ),
    );
    const isMoved = async (change: PlannedChange): Promise<boolean> => {
      const identity = identityOf(change.ref);
      const [live, checked] = [lives.get(identity), this.#checked.get(identity)];
      const planned = sealed.get(identity);
      if (checked) {
        const places = [{ identity, paths: [...maskedPaths(change), ...(planned?.paths ?? [])] }];
        const earlier = new Map([[identity, checked]]);
        return !isDeepStrictEqual(valuesOf(places, earlier), valuesOf(places, lives));
      }
      if (!planned || planned.resourceVersion === live?.metadata.resourceVersion) return false;
      // An earlier attempt may have written the values already.
      const isAtStake = editsOf(change).some(
        (edit) => planned.paths.includes(edit.path) && !isOwnWrite(change.ref, edit, present),
      );
      if (!isAtStake) return false;
      return (
        (await this.#hasher.hash(valuesOf(planned.batch.objects, lives))) !== planned.batch.hash
      );
    };
    const overwriting = changes.filter(({ action }) => action === "update" || action === "replace");
    const verdicts = await Promise.all(overwriting.map(isMoved));
    const names = overwriting.filter((_, i) => verdicts[i]).map(({ ref }) => formatRef(ref));
    if (names.length === 0) return [];
    return [
      `a masked value that would be overwritten has changed in the cluster: ${nameSome(names)}`,
    ];
  }

  /** The saved changes of the run's own part, if it is one of a stack. */
  #shareOf({ source: { part } }: Run): PlannedWork {
    const { changes, hookChanges = [] } = this.#saved;
    const isOwn = (change: PlannedChange): boolean =>
      part === undefined || ("part" in change && change.part === part);
    return { changes: changes.filter(isOwn), hookChanges: hookChanges.filter(isOwn) };
  }
}

function staleError({ recorded }: Run, differences: readonly string[]): KubewrightError {
  const hasWritten = changesAnything(recorded);
  const heading = hasWritten
    ? "The plan went stale while it was being followed, so the call has stopped"
    : "The plan is stale, so no object was changed";
  const list = bulletList([...new Set(differences)]);
  return new KubewrightError("PLAN_STALE", `${heading}:\n${list}\nPlan again, and review that.`);
}
