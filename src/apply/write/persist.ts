// One object's write, with its waits and retries.
import { ApiError } from "../../client/internal.js";
import { hasCode, KubewrightError, printable } from "../../core/internal.js";
import { groupKind, identityOf, sourceOf } from "../../manifest/internal.js";
import { NAMESPACE } from "../order.js";
import { isBorrowing, judgeOwnership, ownerOf, sameOwner } from "../ownership.js";
import { scopedRef } from "../prepare/kinds.js";
import { reread } from "../prepare/prepare.js";
import {
  explainFailure,
  formatTarget,
  isOutdatedCopy,
  isTerminating,
  type Target,
} from "../prepare/target.js";
import { defaultNamespace, type Run } from "../run.js";
import { Stall } from "../stall.js";
import type { Outcome } from "./describe.js";
import { writeObject } from "./write-object.js";
import type { KindWaits } from "./kind-waits.js";

/** What one object's write knows of the others in its call. */
export interface Batch {
  readonly run: Run;
  /** Aborts when another object fails. It ends waits, but not a write under way. */
  readonly waitSignal: AbortSignal;
  readonly kinds: KindWaits;
  /** By `identityOf`. */
  readonly targets: ReadonlyMap<string, Target>;
}

/** Refusals that pass once the caches and controllers of admission have seen a new object. */
const LAGGING_ADMISSION =
  /error looking up service account|status unknown for quota|no PriorityClass with name|RuntimeClass .* not found/;
const RETRY_WINDOW_MS = 5000;

/**
 * Writes one object, and retries while the obstacle is temporary. Calls `park` if it waits for an
 * object of a later stage, so that the later stages can go ahead.
 */
export async function persist(batch: Batch, initial: Target, park: () => void): Promise<Outcome> {
  const { run, waitSignal } = batch;
  const stall = new Stall(run.cluster, initial.ref);
  let target = initial;
  let refusal: KubewrightError | undefined;
  try {
    for (let stale = false; ; stale = true) {
      const isSchemaNew = run.cluster.discovery.redefinitions.isRecent(target.ref);
      let isOurCreation = false;
      try {
        if (target.obstacle) target = await awaitKind(batch, target, stall, park);
        else if (stale) {
          const current = await reread(run, target);
          isOurCreation = isOwnCreation(run, target, current);
          if (!isOurCreation) target = current;
        }
        // Fails if someone else has just created the object. A later prune would delete theirs.
        const onlyIfAbsent = !isOurCreation && !!target.owner;
        const outcome = await writeUnlessTerminating(batch, target, onlyIfAbsent);
        stall.end("done");
        return outcome;
      } catch (error) {
        if (hasCode(error, "UNKNOWN_KIND") && !target.obstacle) {
          target = { ...target, obstacle: error };
          continue;
        }
        const reason = reasonToRetry(error, target, stall, isSchemaNew);
        if (reason === undefined) throw error;
        refusal = hasCode(error, "INVALID_OBJECT") ? error : undefined;
        if (awaitsWebhookInBatch(error, target, batch)) park();
        await stall.pause(reason, waitSignal);
      }
    }
  } catch (error) {
    stall.end("failed");
    // If the wait for a new schema was cut short, reports the server's refusal instead.
    const isCutShort =
      hasCode(error, "TIMEOUT") || (hasCode(error, "ABORTED") && !run.signal.aborted);
    throw explain(isCutShort && refusal ? refusal : error, run, target, stall);
  }
}

async function awaitKind(
  { run, kinds, targets }: Batch,
  target: Target,
  stall: Stall,
  park: () => void,
): Promise<Target> {
  const { ref, manifest, provider } = target;
  // A CRD is written before its resources, but an APIService or an operator comes up after them.
  const definedByInput = provider?.ref.kind === "CustomResourceDefinition";
  if (!definedByInput && target.obstacle?.code !== "WEBHOOK_UNAVAILABLE") {
    stall.announce(`${ref.apiVersion} ${ref.kind} is not served yet`);
    park();
  }
  const { namespaced } = await kinds.served(target);
  const placed = {
    ...target,
    ref: scopedRef(manifest, namespaced, await defaultNamespace(run)),
    scopeKnown: true,
    obstacle: undefined,
  };
  const newKind = definedByInput && !targets.get(identityOf(provider.ref))?.live;
  return newKind ? placed : reread(run, placed);
}

/** Whether an earlier attempt created the object, and only its reply was lost. */
function isOwnCreation({ settings }: Run, { live, owner }: Target, current: Target): boolean {
  if (live || !owner || !current.live) return false;
  return sameOwner(ownerOf(current.live, settings.fieldManager), owner);
}

/** Waits for a terminating object to go, since the server would accept the write and lose it. */
async function writeUnlessTerminating(
  { run, waitSignal }: Batch,
  target: Target,
  onlyIfAbsent: boolean,
): Promise<Outcome> {
  const { ref } = target;
  let terminating = target.live;
  if (!isTerminating(terminating)) {
    await run.waiter.beforeWrite(ref, waitSignal);
    const outcome = await writeObject(run, target, { dryRun: false, onlyIfAbsent });
    if (!isTerminating(outcome.object)) return outcome;
    terminating = outcome.object;
  }
  await run.waiter.gone(ref, { uid: terminating?.metadata.uid, signal: waitSignal });
  await run.waiter.beforeWrite(ref, waitSignal);
  return writeObject(run, await reread(run, target), { dryRun: false, onlyIfAbsent });
}

/** What the object waits for, if trying again may succeed. */
function reasonToRetry(
  error: unknown,
  target: Target,
  stall: Stall,
  isSchemaNew: boolean,
): string | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const reason = printable(error.serverMessage);
  if (error.code === "WEBHOOK_UNAVAILABLE") return reason;
  if (error.code === "INVALID_OBJECT" && isSchemaNew) return reason;
  const lagging =
    (error.code === "CONFLICT" && !isOutdatedCopy(target)) ||
    // The object has appeared since it was read. The retry checks who owns it.
    (error.code === "FIELD_CONFLICT" && !target.live) ||
    (error.code === "FORBIDDEN" && LAGGING_ADMISSION.test(reason));
  return lagging && stall.elapsedMs < RETRY_WINDOW_MS ? reason : undefined;
}

/** Whether the webhook's Service is in this input. Only then may later stages go ahead. */
function awaitsWebhookInBatch(error: unknown, { ref, live }: Target, { targets }: Batch): boolean {
  if (!hasCode(error, "WEBHOOK_UNAVAILABLE")) return false;
  if (groupKind(ref) === NAMESPACE && !live) return false;
  const [, name, namespace] = /\/\/([-\w]+)\.([-\w]+)\.svc\b/.exec(error.message) ?? [];
  return !!name && targets.has(identityOf({ apiVersion: "v1", kind: "Service", name, namespace }));
}

function explain(error: unknown, { settings }: Run, target: Target, stall: Stall): unknown {
  if (hasCode(error, "OWNED_BY_OTHER")) return error;
  if (!hasCode(error, "TIMEOUT") || !stall.reason) {
    const failure = explainFailure(error, target, "apply");
    const isBorrowed = isBorrowing(judgeOwnership(target.live, target.owner, settings));
    if (!isBorrowed || !hasCode(failure, "FIELD_CONFLICT")) return failure;
    const advice = "The set only borrows this object. To take it over, pass adopt: true.";
    return failure.amend({ message: `${failure.message}\n${advice}` });
  }
  return error.amend({
    message: `${error.message} ${formatTarget(target)} was still waiting: ${stall.reason}`,
    ref: target.ref,
    source: sourceOf(target.manifest),
  });
}
