import {
  formatOwner,
  memberIdentity,
  type Removal,
  type Run,
  spareContainers,
} from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { fieldAt } from "../../manifest/internal.js";
import { giveBack } from "./adoption.js";
import { withRelease } from "./call.js";
import type { Failure } from "./failure.js";
import { type Entry, History } from "./history.js";
import { HookRunner } from "./hook-runner.js";
import { type DueHook, dueHooks } from "./hooks.js";
import {
  inTurn,
  lockLatest,
  movedOn,
  refuseLatelyPending,
  removeUnder,
  unlockAfterFailure,
} from "./lock.js";
import { membersOf } from "./manifest.js";
import type { UninstallOptions } from "./options.js";
import { judgeHeld } from "./prune.js";
import { encodeRewrite, type ReleaseRecord, withInfo } from "./record.js";
import type { UninstallResult } from "./results.js";
import { isHome } from "./survey.js";
import { deleteRecords } from "./tidy.js";

const RESOURCE_POLICY = "helm.sh/resource-policy";

export function uninstall(
  cluster: Cluster,
  options: UninstallOptions,
  undoing?: Failure,
): Promise<UninstallResult> {
  return withRelease(cluster, options, async (run, owner) => {
    const first = await History.read(run.cluster, owner, run.signal);
    const result = await inTurn(run, first, async (history) => {
      const { latest } = history;
      if (undoing && latest?.number !== undoing.revision) throw movedOn(owner);
      if (!options.recoverPending) refuseLatelyPending(history);
      if (latest) return dismantle(run, history, latest, { ...options, undoing });
      const message = `There is no ${formatOwner(owner)}, so nothing was deleted.`;
      run.cluster.emit({ type: "warning", message });
      return { changes: [], hooks: [] };
    });
    return run.report(result);
  });
}

/** The records go last, so that a run which is killed on the way can be repeated. */
async function dismantle(
  call: Run,
  history: History,
  latest: Entry,
  { skipHooks, undoing }: { skipHooks?: boolean; undoing: Failure | undefined },
): Promise<Omit<UninstallResult, "warnings"> | undefined> {
  const { owner } = history;
  // A release that helm uninstalled with --keep-history has nothing left but its records.
  const record = history.standing.at(-1)?.record;
  const hooks = record && !skipHooks ? deleteHooksOf(record) : [];
  const judge = removalJudge(history, undoing);
  const lease = await lockLatest(call, history, latest);
  if (!lease) return undefined;
  const run = { ...call, fence: lease.fence };
  const runner = new HookRunner(run, lease, owner, hooks);
  try {
    await runner.run("pre");
    const removals = await judge(run);
    if (record) {
      const info = { description: "Deletion in progress", deleted: new Date().toISOString() };
      const leaving = withInfo(runner.note(record), { ...info, status: "uninstalling" });
      await lease.update(await encodeRewrite(leaving));
    }
    const home = removals.filter((r) => isHome(r.ref, owner) && r.verdict.action === "delete");
    const rest = removals.filter((removal) => !home.includes(removal));
    const changes = await removeUnder(lease, run, rest);
    await giveBack(run, history, removals);
    await runner.run("post");
    const staying = changes.filter(({ action }) => action === "skip");
    // The records go with their namespace, which is therefore the very last.
    const last = await removeUnder(lease, run, spareContainers(home, staying));
    if (!last.some(({ action }) => action === "delete")) {
      await deleteRecords(run, history.entries.slice(0, -1));
      await lease.destroy();
    }
    return { changes: [...changes, ...last], hooks: runner.ran };
  } catch (error) {
    await unlockAfterFailure(lease);
    throw error;
  } finally {
    lease.abandon();
  }
}

/** An uninstall that is repeated may have deleted what its finished hooks needed. */
function deleteHooksOf({ hooks, info }: ReleaseRecord): DueHook[] {
  const due = dueHooks(hooks?.map((record) => ({ record })) ?? [], "delete");
  const before = due.filter(({ event }) => event === "pre-delete");
  const isDone =
    info.status === "uninstalling" && before.every((h) => h.record.last_run?.phase === "Succeeded");
  return isDone ? due.slice(before.length) : due;
}

/** Parses the manifests at once, so that a damaged one stops the call before any hook runs. */
function removalJudge(
  history: History,
  undoing: Failure | undefined,
): (run: Run) => Promise<Removal[]> {
  const { standing, owner } = history;
  const manifests = standing.map((revision) => revision.objects());
  const strays = standing.flatMap(({ record }) => record.kubewright?.strays ?? []);
  const members = [...membersOf(manifests.flat(), owner.namespace), ...strays];
  // Here Helm reads the policy from the manifest, and keeps the object whatever its value.
  const annotated = (manifests.at(-1) ?? []).filter(
    (object) => fieldAt(object, ["metadata", "annotations", RESOURCE_POLICY]) !== undefined,
  );
  const kept = new Set(membersOf(annotated, owner.namespace).map(memberIdentity));
  const verdict = { action: "keep", reason: `its chart gives it a ${RESOURCE_POLICY}` } as const;
  return async (run) => {
    const judged = await judgeHeld(run, history, members, { undoing });
    const reprieve = (removal: Removal): Removal =>
      removal.verdict.action === "delete" && kept.has(memberIdentity(removal.member))
        ? { ...removal, verdict }
        : removal;
    return spareContainers(judged.map(reprieve), []);
  };
}
