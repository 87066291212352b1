import { formatOwner } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { KubewrightError } from "../../core/internal.js";
import { STOPS, withRelease } from "./call.js";
import { deploy } from "./deploy.js";
import { draftInstall, readInputs } from "./draft.js";
import type { Failure } from "./failure.js";
import { History } from "./history.js";
import { inTurn, movedOn, refusePending } from "./lock.js";
import type { InstallOptions } from "./options.js";
import type { ReleaseResult } from "./results.js";
import { rollback } from "./rollback.js";
import { uninstall } from "./uninstall.js";

export async function install(cluster: Cluster, options: InstallOptions): Promise<ReleaseResult> {
  const { basis, recoverPending, rollbackOnFailure } = options;
  let failure: Failure | undefined;
  const onFailure = (given: Failure): void => {
    failure = given;
  };
  try {
    return await withRelease(cluster, options, async (run, owner) => {
      // The cluster answers while the chart loads.
      const [first, inputs] = await Promise.all([
        basis ?? History.readLasting(run.cluster, owner, run.signal),
        readInputs(run, options),
      ]);
      const result = await inTurn(run, first, async (history) => {
        if (basis && !history.isLevelWith(basis)) throw movedOn(owner);
        if (!recoverPending) refusePending(history);
        const draft = await draftInstall(run, history, inputs, {
          ...options,
          cluster: run.cluster,
        });
        return deploy(run, history, draft, { ...options, onFailure });
      });
      return run.report(result);
    });
  } catch (error) {
    if (!rollbackOnFailure || !failure || !(error instanceof KubewrightError)) throw error;
    throw STOPS.includes(error.code) ? error : await undo(cluster, options, failure, error);
  }
}

/** Gives the install's error, with how undoing it went. */
async function undo(
  cluster: Cluster,
  options: InstallOptions,
  failure: Failure,
  error: KubewrightError,
): Promise<KubewrightError> {
  const { wayBack: revision } = failure;
  const release = `The ${formatOwner(failure.owner)}`;
  if (revision === undefined && !failure.isFirstAttempt) {
    const news = `${release} has no good revision to return to. It was not uninstalled, since an earlier attempt may be in use.`;
    return error.amend({ message: `${error.message}\n${news}` });
  }
  const deed = revision === undefined ? "uninstalled" : `rolled back to revision ${revision}`;
  const adding = (news: string, { changes }: Pick<ReleaseResult, "changes">): KubewrightError =>
    error.amend({ message: `${error.message}\n${news}`, changes: [...error.changes, ...changes] });
  try {
    // The caller's own waits are for the revision that failed.
    const result = await (revision === undefined
      ? uninstall(cluster, options, failure)
      : rollback(cluster, { ...options, revision, waitFor: [] }, failure));
    return adding(`${release} was ${deed}.`, result);
  } catch (second) {
    if (!(second instanceof KubewrightError)) throw second;
    return adding(`${release} could not be ${deed}: ${second.message}`, second);
  }
}
