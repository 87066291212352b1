import {
  allOrFail,
  formatOwner,
  keepWhatIsNeeded,
  memberIdentity,
  type Owner,
  planRemovals,
  type Removal,
  removeAll,
  type Run,
  type Unreported,
} from "../../../apply/internal.js";
import { fieldAt } from "../../../manifest/internal.js";
import { asHelm } from "../call.js";
import { deleteRecords, History, learnStored, releaseOwner, retire } from "../history/history.js";
import { historyChanged, lockLatest, onceUnlocked, refuseRecentPending } from "../history/lock.js";
import { membersOf } from "../history/manifest.js";
import { encodeRewrite, withInfo } from "../history/record.js";
import { type DueHook, dueHooks, plannedSuffix } from "../hooks/hooks.js";
import { HookRunner, prepareHook } from "../hooks/runner.js";
import type { UninstallOptions } from "../options.js";
import type { HookRun, UninstallPlan, UninstallResult } from "../results.js";
import { judgeHeld } from "../write/prune.js";
import { isOwnNamespace } from "../write/survey.js";
import { type Failure, undoAdoptions } from "../write/undo.js";
import { declareUninstall } from "./declare.js";

const RESOURCE_POLICY = "helm.sh/resource-policy";

interface RemoveOptions extends UninstallOptions {
  /** The failed first install, if this is to undo it. */
  readonly undoing?: Failure | undefined;
}

export async function uninstall(
  call: Run,
  options: UninstallOptions,
  undoing?: Failure,
): Promise<Unreported<UninstallResult>> {
  const owner = await releaseOwner(call, options);
  const first = await History.read(call.cluster, owner, call.signal);
  return asHelm(call, owner, options, (run) =>
    onceUnlocked(run, first, async (history) => {
      const { latest } = history;
      if (undoing && latest?.number !== undoing.revision) throw historyChanged(owner);
      if (!options.recoverPending) refuseRecentPending(history);
      // The lock is taken only on this very history, which holds the hooks and the objects' names.
      await run.approval?.check(run, (checking) => {
        declareUninstall(checking, history, options);
        return Promise.resolve({ changes: [] });
      });
      if (hasWork(history, options)) return removeRelease(run, history, { ...options, undoing });
      if (!latest) warnOfNoRelease(run, owner, "was");
      return { changes: [], hooks: [] };
    }),
  );
}

/** Says what `uninstall` would do with the same options. */
export async function planUninstall(
  call: Run,
  options: UninstallOptions,
): Promise<Unreported<UninstallPlan>> {
  const owner = await releaseOwner(call, options);
  const history = await History.read(call.cluster, owner, call.signal);
  learnStored(call, history);
  if (!options.recoverPending) refuseRecentPending(history);
  declareUninstall(call, history, options);
  if (!history.latest) warnOfNoRelease(call, owner, "would be");
  const due = options.skipHooks ? [] : deleteHooksOf(history, plannedSuffix);
  return asHelm(call, owner, options, async (run) => {
    const [removals, hooks] = await Promise.all([
      removalJudge(history, options)(run),
      allOrFail(due.map((hook) => planHook(run, owner, hook))),
    ]);
    const changes = await planRemovals(run, removals);
    return { changes, unchecked: [], hasChanges: hasWork(history, options), hooks: hooks.flat() };
  });
}

function hasWork({ latest }: History, { keepHistory }: UninstallOptions): boolean {
  return latest !== undefined && !(keepHistory && latest.status === "uninstalled");
}

async function planHook(run: Run, owner: Owner, hook: DueHook): Promise<HookRun[]> {
  return (await prepareHook(run, owner, hook)).map(({ ref }) => ({ event: hook.event, ref }));
}

function warnOfNoRelease({ cluster }: Run, owner: Owner, verb: "was" | "would be"): void {
  const message = `There is no ${formatOwner(owner)}, so nothing ${verb} deleted.`;
  cluster.emit({ type: "warning", message });
}

/** The records go last, so that a run which is killed on the way can be repeated. */
function removeRelease(
  call: Run,
  history: History,
  options: RemoveOptions,
): Promise<Unreported<UninstallResult> | undefined> {
  const { owner } = history;
  // A release that helm uninstalled with --keep-history has nothing left but its records.
  const record = history.active.at(-1)?.record;
  const runner = new HookRunner(owner, options.skipHooks ? [] : deleteHooksOf(history));
  const judge = removalJudge(history, options);
  return lockLatest(call, history, async (run, lease) => {
    await runner.run(run, "pre");
    const removals = await judge(run);
    const deleted = new Date().toISOString();
    if (record) {
      const info = { description: "Deletion in progress", deleted };
      const leaving = withInfo(runner.note(record), { ...info, status: "uninstalling" });
      await lease.update(await encodeRewrite(leaving));
    }
    // The release's own namespace takes the records with it, so it is deleted after all else.
    const ownNamespace = removals.filter(
      (r) => isOwnNamespace(r.ref, owner) && r.verdict.action === "delete",
    );
    const rest = removals.filter((removal) => !ownNamespace.includes(removal));
    const changes = await removeAll(run, rest);
    await undoAdoptions(run, history, removals);
    await runner.run(run, "post");
    const staying = changes.filter(({ action }) => action === "skip");
    const last = await removeAll(run, keepWhatIsNeeded(ownNamespace, staying));
    if (last.some(({ action }) => action === "delete")) {
      lease.abandon();
    } else if (options.keepHistory && record) {
      await retire(run, history, history.entries.slice(0, -1), { ...options, maxHistory: 0 });
      const info = { description: "Uninstallation complete", deleted };
      const gone = withInfo(runner.note(record), { ...info, status: "uninstalled" });
      await lease.release(await encodeRewrite(gone));
    } else {
      await deleteRecords(run, history.entries.slice(0, -1));
      await lease.destroy();
    }
    return { changes: [...changes, ...last], hasChanges: true, hooks: runner.ran };
  });
}

/** A repeated uninstall skips pre-delete hooks that succeeded, since what they need may be gone. */
function deleteHooksOf({ active }: History, suffix?: () => string): DueHook[] {
  const { hooks, info } = active.at(-1)?.record ?? {};
  const due = dueHooks(hooks?.map((record) => ({ record })) ?? [], "delete", suffix);
  const before = due.filter(({ event }) => event === "pre-delete");
  const isDone =
    info?.status === "uninstalling" &&
    before.every((h) => h.record.last_run?.phase === "Succeeded");
  return isDone ? due.slice(before.length) : due;
}

/** Parses the manifests at once, so that a damaged one stops the call before any hook runs. */
function removalJudge(
  history: History,
  { undoing, keepHistory }: RemoveOptions,
): (run: Run) => Promise<Removal[]> {
  const { active, owner } = history;
  const manifests = active.map((revision) => revision.objects());
  const strays = active.flatMap(({ record }) => record.kubewright?.strays ?? []);
  const members = [...membersOf(manifests.flat(), owner.namespace), ...strays];
  // Here Helm reads the policy from the manifest, and keeps the object whatever its value.
  const annotated = (manifests.at(-1) ?? []).filter(
    (object) => fieldAt(object, ["metadata", "annotations", RESOURCE_POLICY]) !== undefined,
  );
  const kept = new Set(membersOf(annotated, owner.namespace).map(memberIdentity));
  const verdict = { action: "keep", reason: `its chart gives it a ${RESOURCE_POLICY}` } as const;
  return async (run) => {
    const givers = undoing ? [] : run.settings.peers?.owners;
    const judged = await judgeHeld(run, history, members, { undoing, givers });
    const keepAnnotated = (removal: Removal): Removal =>
      removal.verdict.action === "delete" && kept.has(memberIdentity(removal.member))
        ? { ...removal, verdict }
        : removal;
    const keepRecords = (removal: Removal): Removal =>
      keepHistory && removal.verdict.action === "delete" && isOwnNamespace(removal.ref, owner)
        ? { ...removal, verdict: { action: "keep", reason: "it holds the release's history" } }
        : removal;
    return keepWhatIsNeeded(judged.map(keepAnnotated).map(keepRecords), []);
  };
}
