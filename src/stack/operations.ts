// The four calls of a stack, each on a run: the record, its lock, and what happens under it.
import {
  lacksCluster,
  type Lease,
  retryWhenUnlocked,
  type Run,
  withLease,
} from "../apply/internal.js";
import { type KubeObject, KubewrightError } from "../core/internal.js";
import { namespaceRef } from "./edges.js";
import { Execution } from "./execution.js";
import { withoutEntries } from "./membership.js";
import type { StackApplyOptions, StackDestroyOptions, StackPlanOptions } from "./options.js";
import { planApply, planTeardown } from "./plan.js";
import { type Program, statedOptions } from "./program.js";
import {
  claimsOf,
  decodeStack,
  encodeStack,
  type Entry,
  explainRecordFailure,
  formatStack,
  keyOf,
  ownersOf,
  readRecords,
  type Records,
  type StackRef,
  stackRecordRef,
} from "./record.js";
import type { StackPlan, StackResult } from "./results.js";
import { loadParts, survey } from "./survey.js";
import { prepareTeardown, type Teardown } from "./teardown.js";

export async function planStack(
  run: Run,
  program: Program,
  options: StackPlanOptions,
): Promise<StackPlan> {
  const read = async (): Promise<Records | undefined> =>
    (await lacksCluster(run)) ? undefined : readRecords(run, program);
  const [makers, records] = await bothInOrder(loadParts(run, program, options), read());
  return planApply(run, program, options, await survey(run, program, options, { makers, records }));
}

/** Makes every check, records old and new parts while taking the lock, and then writes. */
export async function applyStack(
  call: Run,
  program: Program,
  options: StackApplyOptions,
): Promise<StackResult> {
  const [makers, first] = await bothInOrder(
    loadParts(call, program, options),
    readRecords(call, program),
  );
  return onceUnlocked(call, program, first, async (records) => {
    const found = await survey(call, program, options, { makers, records });
    // The lock is taken on the version of the record that this check has seen.
    await call.approval?.checkAll(call, (run) => planApply(run, program, options, found));
    // Only a plan shows whether anything would be deleted that the unknown part may want.
    if (found.unknown) await planApply(call, program, options, found);
    const { before, during, after } = found.entries;
    const execution = new Execution(program, found.teardown, found);
    // The record cannot be stored until its namespace exists.
    const host = records.own ? undefined : found.host?.name;
    if (host) await execution.writeAhead(call, [host], namespaceRef(program.namespace));
    const onFailure = (): Entry[] => {
      // A release that exists already does not join through a call that never reached it.
      const known = new Set(before.map(keyOf));
      const unreached = during.filter(
        (entry) => !known.has(keyOf(entry)) && execution.hasSkipped(entry),
      );
      const kept = during.filter((entry) => !unreached.includes(entry));
      return withoutEntries(kept, execution.gone);
    };
    return withLock(
      call,
      program,
      { entries: during, current: records.own, onFailure },
      async (run, lease) => {
        await execution.writeAhead(run, found.ahead);
        await execution.apply(run, options.plan);
        await execution.remove(run);
        await lease.release(encodeStack(program, withoutEntries(after, execution.gone)));
        return execution.report(call);
      },
    );
  });
}

export async function planDestroyStack(
  run: Run,
  program: Program,
  options: StackDestroyOptions,
): Promise<StackPlan> {
  const records = await readRecords(run, program);
  if (!records.own) warnOfAbsence(run, program, "would be");
  const plan = await planTeardown(
    run,
    program,
    await prepareDestroy(run, program, options, records),
  );
  return { ...plan, hasChanges: !!records.own };
}

/** The record goes last, so that a run which is killed on the way can be repeated. */
export async function destroyStack(
  call: Run,
  program: Program,
  options: StackDestroyOptions,
): Promise<StackResult> {
  return onceUnlocked(call, program, await readRecords(call, program), async (records) => {
    const teardown = await prepareDestroy(call, program, options, records);
    await call.approval?.checkAll(call, (run) => planTeardown(run, program, teardown));
    const execution = new Execution(program, teardown);
    if (!records.own) {
      warnOfAbsence(call, program, "was");
      return execution.report(call);
    }
    const { entries } = teardown;
    const onFailure = (): Entry[] => withoutEntries(entries, execution.gone);
    return withLock(
      call,
      program,
      { entries, current: records.own, onFailure },
      async (run, lease) => {
        await execution.remove(run);
        await lease.destroy();
        return { ...(await execution.report(call)), hasChanges: true };
      },
    );
  });
}

/** The record says what goes. The program adds only what its parts allow to be deleted. */
function prepareDestroy(
  run: Run,
  program: Program,
  options: StackDestroyOptions,
  { own, others }: Records,
): Promise<Teardown> {
  const entries = decodeStack(own);
  const optionsOf = ({ part: name }: Entry): StackDestroyOptions => {
    const part = program.parts.get(name);
    const { allowDelete, recoverPending, timeoutMs } = {
      ...options,
      ...(part && statedOptions(part)),
    };
    return { allowDelete, recoverPending, timeoutMs };
  };
  const claims = claimsOf(others, { isRemoving: entries.length > 0 });
  const wanted = [{ ref: stackRecordRef(program) }];
  return prepareTeardown(run, {
    entries,
    dropped: entries,
    claims,
    owners: ownersOf(entries, claims),
    wanted,
    leftOut: [],
    optionsOf,
  });
}

function warnOfAbsence({ cluster }: Run, stack: StackRef, verb: "was" | "would be"): void {
  cluster.emit({
    type: "warning",
    message: `There is no ${formatStack(stack)}, so nothing ${verb} deleted.`,
  });
}

/** Like `Promise.all`, but a fault in the input is reported whether or not the cluster answers. */
async function bothInOrder<A, B>(first: Promise<A>, second: Promise<B>): Promise<[A, B]> {
  second.catch(() => undefined);
  return [await first, await second];
}

function onceUnlocked<T>(
  run: Run,
  stack: StackRef,
  first: Records,
  attempt: (records: Records) => Promise<T | undefined>,
): Promise<T> {
  const unused = [first];
  const read = async (): Promise<Records> => unused.pop() ?? readRecords(run, stack);
  const stuck = (): KubewrightError => {
    const message = `The lock of the ${formatStack(stack)} could not be taken. Try again.`;
    return new KubewrightError("LOCKED", message, { ref: stackRecordRef(stack) });
  };
  return retryWhenUnlocked(run, { read, recordOf: ({ own }) => own, stuck }, attempt);
}

interface LockRequest {
  readonly entries: readonly Entry[];
  readonly current: KubeObject | undefined;
  readonly onFailure: () => readonly Entry[];
}

function withLock<T>(
  run: Run,
  stack: StackRef,
  { entries, current, onFailure }: LockRequest,
  work: (run: Run, lease: Lease) => Promise<T>,
): Promise<T | undefined> {
  const request = {
    content: encodeStack(stack, entries),
    current,
    explain: (error: unknown) => explainRecordFailure(error, stack),
    onFailure: () => encodeStack(stack, onFailure()),
  };
  return withLease(run, request, work);
}
