import { formatOwner } from "../../apply/ownership.js";
import type { Cluster } from "../../cluster.js";
import { KubewrightError } from "../../core/error.js";
import { toObjects } from "../../manifest/input.js";
import { withRelease } from "./call.js";
import { deploy, type Failure } from "./deploy.js";
import { type Draft, nextRecord } from "./draft.js";
import { History } from "./history.js";
import { inTurn, movedOn } from "./lock.js";
import type { RollbackOptions } from "./options.js";
import { givenLabels } from "./record.js";
import type { ReleaseResult } from "./results.js";
import type { Revision } from "./revision.js";

export function rollback(
  cluster: Cluster,
  options: RollbackOptions,
  undoing?: Failure,
): Promise<ReleaseResult> {
  return withRelease(cluster, options, async (run, owner) => {
    const { name, revision, skipHooks, maxHistory } = options;
    return inTurn(run, await History.read(cluster, owner, run.signal), async (history) => {
      const latest = history.latest?.number ?? 0;
      if (undoing && latest !== undoing.revision) throw movedOn(owner);
      const target = await history.load(revision ?? latest - 1, run.signal);
      if (!target) throw noSuchRevision(history, revision);
      const draft = draftRollback(history, target);
      return deploy(run, history, draft, { name, skipHooks, maxHistory, spared: undoing?.adopted });
    });
  });
}

/** Nothing is rendered again, so that the old passwords and certificates return too. */
function draftRollback(history: History, target: Revision): Draft {
  const { version, info, chart, config, manifest } = target.record;
  const hooks = (target.record.hooks ?? []).map(({ last_run, ...hook }) => hook);
  const words = { description: `Rollback to ${version}`, notes: info.notes };
  return {
    operation: "rollback",
    record: nextRecord(history, "rollback", { ...words, chart, config, manifest, hooks }),
    labels: givenLabels(target.secret),
    objects: toObjects(target.objects()),
    crds: [],
    hooks: hooks.map((record) => ({ record })),
  };
}

function noSuchRevision({ owner, entries }: History, wanted: number | undefined): KubewrightError {
  const release = formatOwner(owner);
  const numbers = entries.map(({ number }) => number).join(", ");
  const lacking = wanted === undefined ? "revision just before its latest" : `revision ${wanted}`;
  return new KubewrightError(
    "RELEASE_NOT_FOUND",
    entries.length === 0
      ? `There is no ${release} to roll back. Check the name and the namespace.`
      : `The ${release} has no ${lacking}. Pass one of these as revision: ${numbers}.`,
  );
}
