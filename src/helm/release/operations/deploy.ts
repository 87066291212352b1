import {
  formatOwner,
  type Run,
  sendPatch,
  type Unreported,
  withNewDeadline,
} from "../../../apply/internal.js";
import { type Change, KubewrightError } from "../../../core/internal.js";
import { asHelm, STOPS } from "../call.js";
import { type DeployOptions, draftRevision, type Proposal, type Propose } from "../draft/draft.js";
import type { Failure } from "../write/failure.js";
import { History } from "../history/history.js";
import { inTurn, refusePending } from "../history/lock.js";
import { releaseOwner } from "../history/owner.js";
import type { ReleaseResult } from "../results.js";
import { rollback } from "./rollback.js";
import { uninstall } from "./uninstall.js";
import { checkDraft } from "../write/write.js";

/**
 * Installs or upgrades a release, for Helm and for Cilium, and gives the proposal that it deployed.
 * `next` is a promise, so that the chart can load while the history is read.
 */
export async function deployRelease<P extends Proposal>(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose<P>>,
): Promise<{ result: Unreported<ReleaseResult>; proposal: P }> {
  const { cluster, signal } = call;
  const [first, propose] = await Promise.all([
    releaseOwner(call, given).then((owner) => History.readLasting(cluster, owner, signal)),
    next,
  ]);
  // An attempt that loses its turn may have sent patches already.
  const patched: Change[] = [];
  return inTurn(call, first, async (history) => {
    const proposal = await propose(history);
    const options = { ...given, ...proposal.options };
    if (!options.recoverPending) refusePending(history);
    let failure: Failure | undefined;
    const onFailure = (found: Failure): void => void (failure = found);
    try {
      return await asHelm(call, history.owner, options, async (run) => {
        const draft = await draftRevision(run, history, proposal, {
          ...options,
          cluster: run.cluster,
        });
        const patches = (await proposal.review?.(run, draft.objects)) ?? [];
        const write = await checkDraft(run, history, draft, { ...options, onFailure });
        for (const patch of patches) {
          await sendPatch(run, patch);
          if (patch.change) patched.push(patch.change);
        }
        const done = await write();
        return done && { result: { ...done, changes: [...patched, ...done.changes] }, proposal };
      });
    } catch (error) {
      if (!options.rollbackOnFailure || !failure || !(error instanceof KubewrightError))
        throw error;
      if (STOPS.includes(error.code)) throw error;
      throw error.amend({ message: `${error.message}\n${await undo(call, options, failure)}` });
    }
  });
}

/** Undoes a failed revision, and says how that went. The run's deadline may be what failed it. */
async function undo(call: Run, options: DeployOptions, failure: Failure): Promise<string> {
  const { owner, rollbackTarget: revision } = failure;
  const release = `The ${formatOwner(owner)}`;
  if (revision === undefined && !failure.isFirstAttempt) {
    return `${release} has no good revision to return to. It was not uninstalled, since an earlier attempt may be in use.`;
  }
  const outcome = revision === undefined ? "uninstalled" : `rolled back to revision ${revision}`;
  try {
    await withNewDeadline<unknown>(call, options, (run) =>
      revision === undefined
        ? uninstall(run, options, failure)
        : // The caller's own waits are for the revision that failed.
          rollback(run, { ...options, revision, waitFor: [] }, failure),
    );
    return `${release} was ${outcome}.`;
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    return `${release} could not be ${outcome}: ${error.message}`;
  }
}
