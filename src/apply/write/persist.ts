import { ApiError, type ApiResource } from "../../client/internal.js";
import { hasCode, type KubewrightError, printable } from "../../core/internal.js";
import { groupKind, identityOf, sourceOf } from "../../manifest/internal.js";
import { NAMESPACE } from "../order.js";
import { isBorrowing, judgeOwnership, ownerOf, sameOwner } from "../ownership.js";
import { defaultNamespace, kindKey, scopedRef } from "../prepare/kinds.js";
import { reread } from "../prepare/prepare.js";
import {
  explainFailure,
  formatTarget,
  isOutdatedCopy,
  isTerminating,
  type Target,
} from "../prepare/target.js";
import type { Run } from "../run.js";
import { pauseAfter, Stall } from "../stall.js";
import { type Outcome, writeObject } from "./write-object.js";

/** What one object's write knows of the others in its call. */
export interface Batch {
  readonly run: Run;
  /** Ends the waits, but no write under way, as soon as another object has failed. */
  readonly patience: AbortSignal;
  readonly kinds: KindWaits;
  /** By `identityOf`. */
  readonly targets: ReadonlyMap<string, Target>;
}

/** Admission reads these through caches, or waits on a controller, just after they are made. */
const LAGGING_ADMISSION =
  /error looking up service account|status unknown for quota|no PriorityClass with name|RuntimeClass .* not found/;
const LONGEST_LAG_MS = 5000;

/**
 * Writes one object, outlasting the obstacles that pass by themselves. It calls `letOthersPass`
 * when the cure may be in a later stage, which must then not wait for this object.
 */
export async function persist(
  batch: Batch,
  initial: Target,
  letOthersPass: () => void,
): Promise<Outcome> {
  const { run, patience } = batch;
  const stall = new Stall(run.cluster, initial.ref);
  let target = initial;
  let refusal: KubewrightError | undefined;
  try {
    for (let stale = false; ; stale = true) {
      const isSchemaNew = run.cluster.discovery.redefinitions.isRecent(target.ref);
      let isOurCreation = false;
      try {
        if (target.obstacle) target = await onceServed(batch, target, stall, letOthersPass);
        else if (stale) {
          const current = await reread(run, target);
          isOurCreation = isOwnWork(run, target, current);
          if (!isOurCreation) target = current;
        }
        // An owner deletes what it created, so it must not take a newcomer for its own.
        const outcome = await writeAnew(batch, target, !isOurCreation && !!target.owner);
        stall.end("done");
        return outcome;
      } catch (error) {
        if (hasCode(error, "UNKNOWN_KIND") && !target.obstacle) {
          target = { ...target, obstacle: error };
          continue;
        }
        const reason = passingObstacle(error, target, stall, isSchemaNew);
        if (reason === undefined) throw error;
        refusal = hasCode(error, "INVALID_OBJECT") ? error : undefined;
        if (awaitsWebhookInBatch(error, target, batch)) letOthersPass();
        await stall.pause(reason, patience);
      }
    }
  } catch (error) {
    stall.end("failed");
    // A refusal stands if the deadline or another failure ends the hope of a newer schema.
    const isCutShort =
      hasCode(error, "TIMEOUT") || (hasCode(error, "ABORTED") && !run.signal.aborted);
    throw explain(isCutShort && refusal ? refusal : error, run, target, stall);
  }
}

async function onceServed(
  { run, kinds, targets }: Batch,
  target: Target,
  stall: Stall,
  letOthersPass: () => void,
): Promise<Target> {
  const { ref, manifest, provider } = target;
  // A CRD is written before its resources, but an APIService or an operator comes up after them.
  const definedByInput = provider?.kind === "CustomResourceDefinition";
  if (!definedByInput && target.obstacle?.code !== "WEBHOOK_UNAVAILABLE") {
    stall.announce(`${ref.apiVersion} ${ref.kind} is not served yet`);
    letOthersPass();
  }
  const { namespaced } = await kinds.served(target);
  const placed = {
    ...target,
    ref: scopedRef(manifest, namespaced, await defaultNamespace(run)),
    scopeKnown: true,
    obstacle: undefined,
  };
  const newKind = definedByInput && !targets.get(identityOf(provider))?.live;
  return newKind ? placed : reread(run, placed);
}

/** An object that has appeared with our marks is the work of an attempt whose answer was lost. */
function isOwnWork({ settings }: Run, { live, owner }: Target, current: Target): boolean {
  if (live || !owner || !current.live) return false;
  return sameOwner(ownerOf(current.live, settings.fieldManager), owner);
}

/** The server accepts a write to an object that is being deleted, and then deletes it. */
async function writeAnew(
  { run, patience }: Batch,
  target: Target,
  onlyIfAbsent: boolean,
): Promise<Outcome> {
  const { ref } = target;
  let dying = target.live;
  if (!isTerminating(dying)) {
    await run.waiter.beforeWrite(ref, patience);
    const outcome = await writeObject(run, target, { dryRun: false, onlyIfAbsent });
    if (!isTerminating(outcome.object)) return outcome;
    dying = outcome.object;
  }
  await run.waiter.gone(ref, { uid: dying?.metadata.uid, signal: patience });
  await run.waiter.beforeWrite(ref, patience);
  return writeObject(run, await reread(run, target), { dryRun: false, onlyIfAbsent });
}

/** What the object waits for, if trying again may succeed. */
function passingObstacle(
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
    // The object has appeared since it was read, and its owner is yet to be judged.
    (error.code === "FIELD_CONFLICT" && !target.live) ||
    (error.code === "FORBIDDEN" && LAGGING_ADMISSION.test(reason));
  return lagging && stall.elapsedMs < LONGEST_LAG_MS ? reason : undefined;
}

/** Other webhooks hold up the stage, so that no workload starts ahead of its configuration. */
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

/** By this attempt a sound CRD is served, so it is worth asking what is wrong with this one. */
const ATTEMPT_THAT_CHECKS_PROVIDER = 7;

/** Waits for kinds to be served, once for all the objects of each. */
export class KindWaits {
  readonly #run: Run;
  readonly #waits = new Map<string, Promise<ApiResource>>();
  #graceEnds = Infinity;

  constructor(run: Run) {
    this.#run = run;
  }

  /** No workload of this call is still rolling out, so no operator is still to start. */
  startGrace(): void {
    this.#graceEnds = performance.now() + this.#run.settings.kindGraceMs;
  }

  served(target: Target): Promise<ApiResource> {
    const key = kindKey(target.ref);
    const wait = this.#waits.get(key) ?? this.#poll(target).finally(() => this.#waits.delete(key));
    this.#waits.set(key, wait);
    return wait;
  }

  async #poll({ ref, provider }: Target): Promise<ApiResource> {
    const { cluster, signal, waiter } = this.#run;
    for (let attempt = 1; ; attempt++) {
      const lastChance = !provider && performance.now() >= this.#graceEnds;
      try {
        return await cluster.discovery.resolve(ref, { signal });
      } catch (error) {
        if (!hasCode(error, "UNKNOWN_KIND", "GROUP_UNAVAILABLE")) throw error;
        if (lastChance) {
          const advice = "If an operator registers this kind late, raise kindGraceMs.";
          throw error.amend({ message: `${error.message} ${advice}` });
        }
      }
      if (provider && attempt === ATTEMPT_THAT_CHECKS_PROVIDER) {
        await waiter.rollout(provider, { signal });
      }
      await pauseAfter(attempt, signal);
    }
  }
}
