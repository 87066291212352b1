import { isDeepStrictEqual } from "node:util";
import {
  formatOwner,
  formatTarget,
  type Owner,
  ownerOf,
  ownershipRefusal,
  prepare,
  reasonToKeep,
  type Removal,
  removeAll,
  type Run,
  runsToCompletion,
  sameOwner,
  type Target,
  throwIfAny,
  toMember,
  withNewDeadline,
  writeAll,
} from "../../../apply/internal.js";
import {
  hasCode,
  ignoring,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../../../core/internal.js";
import { fieldAt, foldStringData, identityOf, sourceOf } from "../../../manifest/internal.js";
import { STOPS, withSettings } from "../call.js";
import type { History } from "../history/history.js";
import { readLatestRevisions } from "../history/listing.js";
import type { HookRecord, ReleaseRecord } from "../history/record.js";
import type { Revision } from "../history/revision.js";
import type { HookRun } from "../results.js";
import { type DeletePolicy, type DueHook, hasPolicy } from "./hooks.js";

/** For deleting what a test leaves behind when the call's own time is up. */
const LATE_CLEANUP_MS = 3000;

/** Waits until a hook's Job or Pod has succeeded. No delete policy acts before it returns. */
export type AwaitEnd = (
  run: Run,
  ref: ObjectRef,
  applied: KubeObject | undefined,
) => Promise<unknown>;

const awaitSuccess: AwaitEnd = ({ waiter, signal }, ref, applied) =>
  waiter.rollout(ref, { applied, untilComplete: true, signal });

/** Hooks have no owner annotations, so only this tells them from other people's objects. */
export function isHookObject(live: KubeObject | undefined): boolean {
  return live?.metadata.annotations?.["helm.sh/hook"] !== undefined;
}

/** Reads a hook's objects, and refuses to replace one that is neither a hook nor the release's. */
export async function prepareHook(run: Run, owner: Owner, hook: DueHook): Promise<Target[]> {
  const submissions = hook.objects.map((manifest) => ({ manifest, owner: undefined }));
  const targets = await prepare(withSettings(run, { adopt: true }), submissions);
  throwIfAny(
    targets.flatMap((target) => {
      const holder = target.live && ownerOf(target.live, run.settings.fieldManager);
      const isOurs = holder ? sameOwner(holder, owner) : isHookObject(target.live);
      return isOurs ? [] : (ownershipRefusal({ ...target, owner }, run.settings) ?? []);
    }),
  );
  return targets;
}

/** Runs the hooks of one operation, and remembers how each went. */
export class HookRunner {
  readonly ran: HookRun[] = [];
  readonly #owner: Owner;
  readonly #hooks: readonly DueHook[];
  readonly #awaitEnd: AwaitEnd;
  readonly #written = new Map<DueHook, Pick<Target, "ref" | "live">[]>();
  readonly #lastRuns = new Map<HookRecord, HookRecord["last_run"]>();

  constructor(owner: Owner, hooks: readonly DueHook[], awaitEnd = awaitSuccess) {
    this.#awaitEnd = awaitEnd;
    this.#owner = owner;
    this.#hooks = hooks;
  }

  /** Runs the hooks of one phase, one at a time, and says whether there were any. */
  async run(call: Run, phase: "pre" | "post" | "test"): Promise<boolean> {
    // A saved plan binds a hook as it is rendered. Its objects are not among the changes.
    const run = { ...call, approval: undefined };
    const succeeded: DueHook[] = [];
    for (const hook of this.#hooks.filter(({ event }) => event.startsWith(phase))) {
      const started_at = new Date().toISOString();
      const end = (outcome: string): void => {
        const completed_at = new Date().toISOString();
        this.#lastRuns.set(hook.record, { started_at, completed_at, phase: outcome });
      };
      try {
        await this.#execute(run, hook);
      } catch (error) {
        end("Failed");
        // Ignores errors in cleaning up, so that the hook's is thrown. The next run cleans again.
        const cleanUp = (own: Run): Promise<unknown> =>
          Promise.allSettled([
            this.#cleanUp(own, [hook], "hook-failed"),
            this.#cleanUp(own, succeeded, "hook-succeeded"),
          ]);
        // A migration that outlasts the call is left to finish, but a test has failed by then.
        const isLate = phase === "test" && hasCode(error, "TIMEOUT");
        await (isLate ? cleanUpLate(run, cleanUp) : cleanUp(run));
        throw explain(error, hook);
      }
      end("Succeeded");
      succeeded.push(hook);
    }
    await this.#cleanUp(run, succeeded, "hook-succeeded");
    return succeeded.length > 0;
  }

  /** Undefined if this runner has not run the hook. */
  lastRunOf({ record }: DueHook): HookRecord["last_run"] {
    return this.#lastRuns.get(record);
  }

  /** The record with the outcomes so far. */
  note(record: ReleaseRecord): ReleaseRecord {
    const hooks = record.hooks?.map((hook) => ({
      ...hook,
      last_run: this.#lastRuns.get(hook) ?? hook.last_run,
    }));
    return { ...record, hooks };
  }

  async #execute(call: Run, hook: DueHook): Promise<void> {
    const run = hookSettings(call);
    const found = await prepareHook(call, this.#owner, hook);
    // Whatever its policy, a Job or Pod that is left from an earlier run would not run again.
    const stale = found.filter(
      ({ ref }) => runsToCompletion(ref) || hasPolicy(hook, "before-hook-creation"),
    );
    const deleted = await deleteHookObjects(run, stale);
    const targets = found.map((t) =>
      t.live && deleted.has(t.live) ? { ...t, live: undefined } : t,
    );
    const written = (await writeAll(run, targets)).map(({ change: { ref }, object: live }) => ({
      ref,
      live,
    }));
    this.#written.set(hook, written);
    this.ran.push(...written.map(({ ref }) => ({ event: hook.event, ref })));
    for (const { ref, live: applied } of written.filter(({ ref }) => runsToCompletion(ref))) {
      await this.#awaitEnd(run, ref, applied);
    }
  }

  async #cleanUp(run: Run, hooks: readonly DueHook[], policy: DeletePolicy): Promise<void> {
    const due = hooks.filter((hook) => hasPolicy(hook, policy));
    await deleteHookObjects(
      hookSettings(run),
      due.flatMap((hook) => this.#written.get(hook) ?? []),
    );
  }
}

/**
 * The lock cannot be renewed after the deadline. That is safe here, since only the very objects that
 * this run wrote are deleted, and the next test would replace them.
 */
async function cleanUpLate(run: Run, cleanUp: (run: Run) => Promise<unknown>): Promise<void> {
  const unlocked = { ...run, confirmLock: () => Promise.resolve() };
  const deadline = { signal: run.callerSignal, timeoutMs: LATE_CLEANUP_MS };
  await withNewDeadline(unlocked, deadline, cleanUp).catch(ignoring("ABORTED", "TIMEOUT"));
}

/** For objects that `prepareHook` has accepted. */
function hookSettings(run: Run): Run {
  const allowDelete = run.settings.allowDelete.filter((k) => k !== "CustomResourceDefinition");
  return withSettings(run, { adopt: true, waitForRollout: false, waitFor: [], allowDelete });
}

/** Gives the objects that have gone. What the applier protects stays, and is applied over. */
async function deleteHookObjects(
  run: Run,
  objects: readonly Pick<Target, "ref" | "live">[],
): Promise<Set<KubeObject>> {
  const removals = objects.flatMap(({ ref, live }): Removal[] => {
    if (!live || (!runsToCompletion(ref) && reasonToKeep(live, run.settings))) return [];
    const verdict = { action: "delete" } as const;
    return [{ member: toMember(ref), owner: undefined, ref, live, verdict }];
  });
  const changes = await removeAll(run, removals);
  const gone = new Set(changes.filter((c) => c.action === "delete").map((c) => identityOf(c.ref)));
  return new Set(removals.filter(({ ref }) => gone.has(identityOf(ref))).map(({ live }) => live));
}

function explain(error: unknown, { event, record }: DueHook): unknown {
  if (!(error instanceof KubewrightError) || STOPS.includes(error.code)) return error;
  const hook = `The ${event} hook in ${printable(record.path)}`;
  if (error.code === "TIMEOUT") {
    return error.amend({ message: `${hook} did not finish. ${error.message}` });
  }
  // An outage or a login problem is no fault of the hook, and no reason to skip it.
  if (
    !["WAIT_FAILED", "INVALID_OBJECT", "IMMUTABLE_FIELD", "ADMISSION_DENIED"].includes(error.code)
  ) {
    return error.amend({ message: `${hook} could not be run. ${error.message}` });
  }
  const remedy = event === "test" ? "" : "\nTo go on without any hook, pass skipHooks: true.";
  const message = `${hook} failed. ${error.message}${remedy}`;
  const { ref, source, diagnosis } = error;
  return new KubewrightError("HOOK_FAILED", message, { cause: error, ref, source, diagnosis });
}

/**
 * Refuses to replace the hook of another release where that would lose its data or cut its work
 * short. Hooks carry no marks, so only the records in their namespace can tell whose they are.
 */
export async function refuseOthersHooks(
  run: Run,
  { owner, active }: Pick<History, "owner" | "active">,
  targets: readonly Target[],
): Promise<void> {
  if (run.settings.adopt) return;
  const doubtful = targets.filter(
    (target) => wouldLoseWork(target) && !active.some((own) => hasHook(own, target)),
  );
  const refusals: KubewrightError[] = [];
  for (const target of doubtful) {
    const { ref, manifest } = target;
    const holder = (await releasesWithHook(run, target)).find(
      ({ name, namespace }) => name !== owner.name || namespace !== owner.namespace,
    );
    if (!holder) continue;
    const release = formatOwner(holder);
    const message = `${formatTarget(target)} is a hook of the ${release}, and running this one would delete it. Give it another name, or pass adopt: true to replace it.`;
    refusals.push(
      new KubewrightError("OWNED_BY_OTHER", message, { ref, source: sourceOf(manifest) }),
    );
  }
  throwIfAny(refusals);
}

function wouldLoseWork({ ref, manifest, live }: Target): boolean {
  if (!live || !isHookObject(live)) return false;
  if (!runsToCompletion(ref))
    return !isDeepStrictEqual(live.data ?? {}, foldStringData(manifest).data ?? {});
  const phase = fieldAt(live, ["status", "phase"]);
  return Boolean(fieldAt(live, ["status", "active"])) || phase === "Pending" || phase === "Running";
}

function hasHook({ record }: Revision, { ref }: Target): boolean {
  return (record.hooks ?? []).some(({ kind, name }) => kind === ref.kind && name === ref.name);
}

/** Empty if they may not be read, since Helm needs no right to the Secrets of a hook's namespace. */
async function releasesWithHook({ cluster, signal }: Run, target: Target): Promise<Owner[]> {
  if (target.ref.namespace === undefined) return [];
  const ownerIfHolding = (revision: Revision): Owner[] => {
    const { name, namespace, info } = revision.record;
    const holds = info.status !== "uninstalled" && hasHook(revision, target);
    return holds ? [{ type: "release", name, namespace }] : [];
  };
  const reading = readLatestRevisions(cluster, target.ref.namespace, signal, ownerIfHolding);
  return (await reading.catch(ignoring("FORBIDDEN")))?.flat() ?? [];
}
