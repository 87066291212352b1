import { formatOwner, type Run, type Unreported } from "../../../apply/internal.js";
import { KubewrightError } from "../../../core/internal.js";
import { asHelm } from "../call.js";
import { type Draft, nextRecord, originOfValues } from "../draft/draft.js";
import { withEditsLine } from "../history/edits.js";
import { History, releaseOwner } from "../history/history.js";
import { historyChanged, onceUnlocked, refuseRecentPending } from "../history/lock.js";
import { distinctObjects } from "../history/manifest.js";
import { Packer } from "../history/packer.js";
import { givenLabels, ledgerOf, type ReleaseRecord, type Rollback } from "../history/record.js";
import type { Revision } from "../history/revision.js";
import type { RollbackOptions } from "../options.js";
import type { ReleaseResult } from "../results.js";
import type { Failure } from "../write/undo.js";
import { checkDraft } from "../write/write.js";

/** How Helm and version 0.1 describe a rollback that failed. Neither names its target. */
const FAILED_ROLLBACK = /^(The rollback|Rollback ".*?") failed/;

export async function rollback(
  call: Run,
  options: RollbackOptions,
  undoing?: Failure,
): Promise<Unreported<ReleaseResult>> {
  const owner = await releaseOwner(call, options);
  const first = await History.readLasting(call.cluster, owner, call.signal);
  return asHelm(call, owner, options, (run) =>
    onceUnlocked(run, first, async (history) => {
      if (undoing && history.latest?.number !== undoing.revision) throw historyChanged(owner);
      if (!options.recoverPending) refuseRecentPending(history);
      const draft = await draftRollback(run, history, options.revision);
      const write = await checkDraft(run, draft, { ...options, undoing });
      return write();
    }),
  );
}

/** If the latest revision is this same rollback, it is finished, or left alone if it succeeded. */
async function draftRollback(
  { signal }: Run,
  history: History,
  wanted: number | undefined,
): Promise<Draft> {
  const named = wanted !== undefined;
  const latest = history.active.at(-1);
  const begun = latest && rollbackIn(latest.record);
  if (latest && begun && (wanted ?? begun.to) === begun.to) {
    // The latest revision has the target's content, and the target may have been trimmed.
    const draft = await draftFrom(history, latest, { to: begun.to, named }, signal);
    if (latest !== history.deployed) return draft;
    if (named || !begun.named) return { ...draft, operation: "none", record: latest.record };
  }
  const to = wanted ?? defaultTarget(history);
  const target = await history.load(to, signal);
  if (to === undefined || !target) throw noSuchRevision(history, wanted);
  return draftFrom(history, target, { to, named }, signal);
}

function rollbackIn({ info, kubewright }: ReleaseRecord): Rollback | undefined {
  if (info.status === "uninstalling") return undefined;
  const [, to] = /^Rollback to (\d+)$/.exec(info.description ?? "") ?? [];
  return kubewright?.rollback ?? (to ? { to: Number(to), named: true } : undefined);
}

/** The last revision before the latest that was once deployed. */
function defaultTarget({ entries, active }: History): number | undefined {
  if (FAILED_ROLLBACK.test(active.at(-1)?.record.info.description ?? "")) return undefined;
  return entries.slice(0, -1).findLast(({ status }) => /^(deployed|superseded)$/.test(status))
    ?.number;
}

/** Nothing is rendered again, so that the old passwords and certificates return too. */
async function draftFrom(
  history: History,
  source: Revision,
  rollback: Rollback,
  signal: AbortSignal,
): Promise<Draft> {
  const { chart, config, kubewright } = source.record;
  const { manifest, hooks, notes } = source.output();
  const record = nextRecord(history, "rollback", {
    description: `Rollback to ${rollback.to}`,
    notes,
    chart,
    config,
    manifest: withEditsLine(manifest, source.edits()),
    hooks,
    kubewright: ledgerOf({
      rollback,
      values: config && originOfValues(source),
      generation: kubewright?.generation,
      subcharts: kubewright?.subcharts,
    }),
  });
  return {
    history,
    operation: "rollback",
    record,
    packer: new Packer(),
    labels: givenLabels(source.secret),
    objects: await distinctObjects(source.objects(), history.owner.namespace, signal),
    crds: [],
    hooks: hooks.map((hook) => ({ record: hook })),
  };
}

function noSuchRevision({ owner, entries }: History, wanted: number | undefined): KubewrightError {
  const release = formatOwner(owner);
  const numbers = entries.map(({ number }) => number).join(", ");
  const lacking =
    wanted === undefined ? "revision that is plainly the one to return to" : `revision ${wanted}`;
  return new KubewrightError(
    "RELEASE_NOT_FOUND",
    entries.length === 0
      ? `There is no ${release} to roll back. Check the name and the namespace.`
      : `The ${release} has no ${lacking}. Pass one of these as revision: ${numbers}.`,
  );
}
