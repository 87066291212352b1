import {
  allOrFail,
  formatOwner,
  type PodLog,
  type Run,
  type Target,
  type Unreported,
} from "../../../apply/internal.js";
import { type CallResult, hasCode, KubewrightError } from "../../../core/internal.js";
import { identityOf, refOf } from "../../../manifest/internal.js";
import { asHelm } from "../call.js";
import { History, releaseOwner } from "../history/history.js";
import { isPending, lockLatest, onceUnlocked } from "../history/lock.js";
import { decodeAsStored, encodeRewrite, type Rewrite } from "../history/record.js";
import type { Revision } from "../history/revision.js";
import type { DueHook } from "../hooks/hooks.js";
import { type AwaitEnd, HookRunner, prepareHook, refuseOthersHooks } from "../hooks/runner.js";
import { chooseTests, nameOfTest } from "../hooks/tests.js";
import type { TestOptions } from "../options.js";
import type { TestOutcome, TestResult } from "../results.js";

/** A test of a release failed (`HOOK_FAILED`), or did not finish in time (`TIMEOUT`). */
export class HelmTestError extends KubewrightError {
  override readonly name: string = "HelmTestError";
  /** How every test ended, in the order in which they were to run. */
  readonly tests: readonly TestOutcome[];

  /** @internal */
  constructor(failure: KubewrightError, tests: readonly TestOutcome[]) {
    super(failure.code, failure.message, failure);
    this.tests = tests;
  }
}

type Tested = Unreported<TestResult & CallResult>;

export async function testRelease(call: Run, options: TestOptions): Promise<Tested> {
  const owner = await releaseOwner(call, options);
  const first = await History.read(call.cluster, owner, call.signal);
  return asHelm(call, owner, options, (run) =>
    onceUnlocked(run, first, (history) => testLatest(run, history, options)),
  );
}

/** The result is undefined if another run came first. */
async function testLatest(
  call: Run,
  history: History,
  options: TestOptions,
): Promise<Tested | undefined> {
  const { owner } = history;
  const record = await decodeAsStored(revisionToTest(history).secret);
  const hooks = chooseTests(owner, record, options);
  const targets = await allOrFail(hooks.map((hook) => prepareHook(call, owner, hook)));
  // An install leaves its tests unrun, so having one in the record does not make the object ours.
  await refuseOthersHooks(call, { owner, active: [] }, targets.flat());

  const logs = new Map<string, PodLog[]>();
  const runner = new HookRunner(owner, hooks, keepingLogsIn(logs));
  const outcomes = (): TestOutcome[] =>
    hooks.flatMap((hook, index) => outcomesOf(runner, hook, targets[index] ?? [], logs));
  const results = (): Promise<Rewrite> => encodeRewrite(runner.note(record));
  return lockLatest(
    call,
    history,
    async (run, lease) => {
      await runner.run(run, "test").catch((error: unknown) => {
        throw hasCode(error, "HOOK_FAILED", "TIMEOUT")
          ? new HelmTestError(error, outcomes())
          : error;
      });
      await lease.release(await results());
      return { revision: record.version, tests: outcomes(), changes: [] };
    },
    results,
  );
}

function revisionToTest({ latest, active, owner }: History): Revision {
  const release = formatOwner(owner);
  const revision = active.at(-1);
  if (!latest || !revision || latest.status === "uninstalling") {
    const state = latest ? `The ${release} is ${latest.status}` : `There is no ${release}`;
    throw new KubewrightError("RELEASE_NOT_FOUND", `${state}. Install it before you test it.`);
  }
  if (isPending(latest)) {
    const message = `Revision ${latest.number} of the ${release} is ${latest.status}, so it cannot be tested yet. Wait for the run that is at work on it or, if that was interrupted, install it again.`;
    throw new KubewrightError("RELEASE_PENDING", message, { ref: refOf(latest.secret) });
  }
  return revision;
}

function keepingLogsIn(logs: Map<string, PodLog[]>): AwaitEnd {
  return async ({ waiter, signal, callerSignal }, ref, applied) => {
    try {
      await waiter.rollout(ref, { applied, untilComplete: true, keepsLogs: true, signal });
    } finally {
      if (applied && !callerSignal?.aborted)
        logs.set(identityOf(ref), await waiter.logsOf(applied));
    }
  };
}

function outcomesOf(
  runner: HookRunner,
  hook: DueHook,
  targets: readonly Target[],
  logs: ReadonlyMap<string, PodLog[]>,
): TestOutcome[] {
  const name = nameOfTest(hook);
  const lastRun = runner.lastRunOf(hook);
  return targets.map(({ ref }) => {
    if (!lastRun) return { name, ref, status: "not-run", logs: [] };
    const { phase, started_at: startedAt, completed_at: completedAt } = lastRun;
    const status = phase === "Succeeded" ? "passed" : "failed";
    return { name, ref, status, startedAt, completedAt, logs: logs.get(identityOf(ref)) ?? [] };
  });
}
