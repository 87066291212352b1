import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { changesAnything, KubewrightError, messageOf } from "../../core/internal.js";
import { CLUSTER_OPTIONS, type ResourceOptions, SOURCE_KEYS } from "../inputs/options.js";
import { decodeOptions, formOf, isUnknown, type Properties } from "../inputs/wire.js";
import { type Adapter, inRun, inspect, type Job, publicReason, readOutputs } from "./adapter.js";
import { checkInputs } from "./check.js";
import { ClaimedApply, claimsOn } from "./claims.js";
import { digestOf, matchesDigest } from "./digest.js";
import { nameOf, previewInput, previewPlan } from "./preview.js";
import { type ClusterId, isAnotherCluster, type Loss, Session, warn } from "./session.js";

const CONNECTION_KEYS = [...Object.keys(CLUSTER_OPTIONS), "remote"];
/** A preview goes on without the cluster's answer after this time. */
const DIFF_CALL = { timeoutMs: 20_000 };
/** The options that have no effect on the objects. */
const UNAPPLIED_KEYS = ["outputs", "forgetLostCluster"];
const FORMAT_VERSION = 1;
const MOST_DRIFT_LINES = 20;
const HALF_LOST = "one of the two clusters is lost";

/** What the lifecycle knows of a resource. It is stored as the output `state`. */
interface State {
  /** Anything but `ready` makes the next diff ask for an update. */
  readonly status: "ready" | "drifted" | "failed";
  readonly clusters: readonly ClusterId[];
  readonly target: unknown;
}

/** The dynamic provider of one kind of resource. */
export class Lifecycle implements dynamic.ResourceProvider {
  constructor(private readonly adapter: Adapter) {}

  async check(olds: Properties, inputs: Properties): Promise<dynamic.CheckResult> {
    const failures = await checkInputs(this.adapter, inputs);
    // A resource that is new, or is being replaced, has no old inputs and gets no diff.
    if (failures.length === 0 && olds.owner === undefined) {
      await this.#preview(inputs, async (session, options) => {
        await session.identify();
        return previewPlan(this.adapter, await this.#locate(session, options, inputs));
      });
    }
    return { inputs, failures };
  }

  async diff(id: string, olds: Properties, news: Properties): Promise<dynamic.DiffResult> {
    const state = stateOf(olds);
    const options = this.#decode(news);
    const changed = await this.#changedKeys(olds, news);
    const replaces = this.adapter
      .movedBy(options, state.target)
      .filter((key) => !isUnknown(news[key]));
    const sources = changedSources(olds, news);
    if (sources.flat().length > 0 && !CONNECTION_KEYS.some((key) => isUnknown(news[key]))) {
      // Assumes that an unreachable cluster is the same one. The update checks again.
      const moves = await this.#findMoves(olds, options).catch((): boolean[] => []);
      replaces.push(...sources.filter((_, index) => moves[index]).flat());
    }
    const changes = changed.length > 0 || state.status !== "ready";
    if (changes && replaces.length === 0 && !needsNoApply(changed, state)) {
      await this.#preview(news, async (session, given) => {
        const loss = (await session.findLosses(state.clusters)).find(Boolean);
        if (loss) throw loss;
        const { clusters } = session;
        const job = {
          clusters,
          options: repairing(given, olds),
          target: state.target,
          outputs: olds,
        };
        return previewPlan(this.adapter, { ...job, target: await this.#retarget(job) }, id);
      });
    }
    return { changes, replaces };
  }

  create(inputs: Properties): Promise<dynamic.CreateResult> {
    const options = this.#decode(inputs);
    const claim = { id: randomUUID(), owner: String(inputs.owner) };
    return this.#inSession(options, async (session) => {
      const { waitForClusterMs = 60_000 } = options;
      if (waitForClusterMs > 0) await session.waitUntilReachable(waitForClusterMs);
      const clusters = await session.identify();
      const job = await this.#locate(session, options, inputs);
      const { target } = job;
      const claimed = new ClaimedApply(this.adapter, job, claim, true);
      await claimed.admit();
      try {
        const results = await this.#apply(claimed, options);
        const outs = toOutputs({ ...inputs, ...results }, { status: "ready", clusters, target });
        return { id: claim.id, outs };
      } catch (error) {
        // Records the resource only if it wrote something, or a destroy could delete another's target.
        const isOurs =
          (error instanceof KubewrightError && changesAnything(error.changes)) ||
          (!claimed.existed && (await this.#exists(job).catch(() => true)));
        await (isOurs ? claimed.claim() : claimed.withdraw()).catch(() => undefined);
        if (!isOurs) throw error;
        throw partialFailure(this.adapter, error, { id: claim.id, inputs, clusters, target });
      }
    });
  }

  async update(id: string, olds: Properties, news: Properties): Promise<dynamic.UpdateResult> {
    const state = stateOf(olds);
    const changed = await this.#changedKeys(olds, news);
    // A change of forgetLostCluster alone must reach the state even if the cluster is gone.
    const isOptionAlone = this.#isOptionAlone(changed, state);
    const optionOnly = {
      outs: toOutputs({ ...olds, forgetLostCluster: news.forgetLostCluster }, state),
    };
    if (isOptionAlone && state.status === "ready") return optionOnly;
    const options = repairing(this.#decode(news), olds);
    const [moved] = this.adapter.movedBy(options, state.target);
    if (moved) throw new KubewrightError("INVALID_OPTION", `A new ${moved} needs a replacement.`);
    if (needsNoApply(changed, state)) return this.#updateOutputs(olds, news);
    const isReconnected = changed.some((key) => CONNECTION_KEYS.includes(key));
    return this.#inSession(options, async (session) => {
      let { target } = state;
      // Credentials are stored only once they are known to lead to the resource's cluster.
      let clusters = isReconnected ? undefined : state.clusters;
      try {
        const losses = await session.findLosses(state.clusters);
        const loss = await this.#findObstacle(losses, olds, options);
        if (loss && isOptionAlone && options.forgetLostCluster) {
          warn(`${String(news.owner)} was not repaired, since a cluster is lost (${loss.code}).`);
          return optionOnly;
        }
        if (loss) throw loss;
        const current = await session.identify();
        const isStartOver = losses.some(Boolean);
        // Records a new cluster only after `admit`, so that a refused target does not become ours.
        clusters = isStartOver ? undefined : current;
        const job = { clusters: session.clusters, options, target, outputs: olds };
        target = await this.#retarget(job);
        const claim = { id, owner: String(news.owner) };
        const claimed = new ClaimedApply(this.adapter, { ...job, target }, claim, isStartOver);
        await claimed.admit();
        clusters = current;
        const results = await this.#apply(claimed, options);
        return { outs: toOutputs({ ...news, ...results }, { status: "ready", clusters, target }) };
      } catch (error) {
        if (!clusters) throw error;
        const inputs = { ...news, drift: olds.drift };
        throw partialFailure(this.adapter, error, { id, inputs, clusters, target });
      }
    });
  }

  async read(id: string, olds: Properties = {}): Promise<dynamic.ReadResult> {
    const state = stateOf(olds);
    const withDrift = (drift: string[], values?: Properties): Properties =>
      toOutputs(
        { ...olds, ...values, drift: drift.slice(0, MOST_DRIFT_LINES) },
        { ...state, status: drift.length > 0 ? "drifted" : "ready" },
      );
    const props = await this.#withRecorded(olds, async (job, isLost) => {
      if (isLost.every(Boolean)) return undefined;
      // What is left on the other cluster is still to be deleted.
      if (isLost.includes(true)) return state.status === "failed" ? olds : withDrift([HALF_LOST]);
      const allClaims = claimsOn(this.adapter, job);
      if (!(await this.#exists(job))) {
        // A leftover claim would make another tool's later target of this name look like ours.
        await Promise.allSettled(allClaims.map((each) => each.withdraw(id)));
        return undefined;
      }
      // In both cases an update is due anyway, and the applied content is not known.
      if (state.status === "failed" || (await this.#filesDiffer(job.options, olds))) return olds;
      const claims = await Promise.all(allClaims.map((each) => each.read()));
      const isAlone = claims.flat().every((claim) => claim.id === id);
      const target = await this.#retarget(job);
      const { drift, values } = await inspect(this.adapter, { ...job, target }, isAlone);
      return withDrift(drift, values);
    });
    return props ? { id, props } : {};
  }

  delete(id: string, olds: Properties): Promise<void> {
    return this.#withRecorded(olds, async (job, isLost) => {
      for (const [index, claims] of claimsOn(this.adapter, job).entries()) {
        if (isLost[index]) continue;
        const others = await claims.withdraw(id);
        if (others.length > 0) {
          await inRun(job, (run) => this.adapter.shares?.pruneUnclaimed(run, job, claims));
          warn(`Nothing was deleted that is still in use by ${claims.describe(others)}.`);
          continue;
        }
        await inRun(job, (run) => this.adapter.destroy(run, job, index));
      }
    });
  }

  /** Writes nothing to the cluster, so a failure leaves the state as it was. */
  #updateOutputs(olds: Properties, news: Properties): Promise<dynamic.UpdateResult> {
    const state = stateOf(olds);
    const options = this.#decode(news);
    return this.#inSession(options, async (session) => {
      const loss = (await session.findLosses(state.clusters)).find(Boolean);
      if (loss) throw loss;
      const job = { clusters: session.clusters, options, target: state.target, outputs: olds };
      const values = await readOutputs(this.adapter, { ...job, target: await this.#retarget(job) });
      const { outputs, forgetLostCluster } = news;
      return { outs: toOutputs({ ...olds, outputs, forgetLostCluster, ...values }, state) };
    });
  }

  /** Shows which objects would change. It never fails, since the run may yet bring what is missing. */
  async #preview(
    inputs: Properties,
    plan: (session: Session, options: ResourceOptions) => Promise<string>,
  ): Promise<void> {
    const { adapter } = this;
    const options = { ...this.#decode(inputs), ...DIFF_CALL };
    const unknown = Object.keys(adapter.table).filter(
      (key) => key !== "outputs" && isUnknown(inputs[key]),
    );
    const withoutPlan = async (reason: string): Promise<string> =>
      previewInput(reason, (await adapter.knownObjects?.(options, unknown).catch(() => [])) ?? []);
    const text =
      unknown.length > 0
        ? await withoutPlan(`unknown: ${unknown.join(", ")}`)
        : await this.#inSession(options, (session) => plan(session, options)).catch(
            (error: unknown) => withoutPlan(publicReason(error as Error)),
          );
    warn(`${nameOf(adapter.kind, inputs.owner)}: ${text}`);
  }

  async #locate({ clusters }: Session, options: ResourceOptions, inputs: Properties): Promise<Job> {
    const start = { clusters, options, target: undefined, outputs: {} };
    const owner = String(inputs.owner);
    return {
      ...start,
      target: await inRun(start, (run) => this.adapter.locate(run, start, owner)),
    };
  }

  /** For each cluster, whether the options name another one while the old one needs a delete. */
  async #findMoves(olds: Properties, options: ResourceOptions): Promise<boolean[]> {
    const moves = (await this.#findLosses(olds, { ...options, ...DIFF_CALL })).map(
      isAnotherCluster,
    );
    if (!options.forgetLostCluster || !moves.includes(true)) return moves;
    // A replaced resource is deleted with its old options, which would fail on a lost cluster.
    const before = await this.#findLosses(olds, { ...this.#decode(olds), ...DIFF_CALL });
    return moves.map((isMove, index) => isMove && !before[index]);
  }

  /** Why an update cannot go on. It may start over on another cluster in place of a lost one. */
  async #findObstacle(
    losses: readonly Loss[],
    olds: Properties,
    options: ResourceOptions,
  ): Promise<Loss> {
    const mayStartOver = options.forgetLostCluster && losses.some(isAnotherCluster);
    const before = mayStartOver ? await this.#findLosses(olds, this.#decode(olds)) : [];
    return losses.find((loss, index) => loss && !(isAnotherCluster(loss) && before[index]));
  }

  #findLosses(outputs: Properties, options: ResourceOptions): Promise<Loss[]> {
    return this.#inSession(options, (session) => session.findLosses(stateOf(outputs).clusters));
  }

  /** A failed state holds no content, so its content always looks changed. */
  #isOptionAlone(changed: readonly string[], { status }: State): boolean {
    const { forms } = this.adapter;
    const known = changed.filter(
      (key) => status !== "failed" || !(key === "filesDigest" || formOf(forms, key).isContent),
    );
    return isDeepStrictEqual(known, ["forgetLostCluster"]);
  }

  /** Works on the clusters that the state names. A lost one is an error, unless it may be forgotten. */
  #withRecorded<R>(
    outputs: Properties,
    task: (job: Job, isLost: readonly boolean[]) => Promise<R>,
  ): Promise<R> {
    const { clusters, target } = stateOf(outputs);
    const options = this.#decode(outputs);
    return this.#inSession(options, async (session) => {
      const losses = await session.findLosses(clusters);
      const loss = losses.find(Boolean);
      if (loss && !options.forgetLostCluster) throw loss;
      if (loss) warn(`A cluster of ${String(outputs.owner)} is taken for lost (${loss.code}).`);
      return task({ clusters: session.clusters, options, target, outputs }, losses.map(Boolean));
    });
  }

  async #inSession<R>(
    options: ResourceOptions,
    task: (session: Session) => Promise<R>,
  ): Promise<R> {
    const session = new Session(options, this.adapter.remote?.(options));
    try {
      return await task(session);
    } finally {
      await Promise.all(session.clusters.map((cluster) => cluster.close()));
    }
  }

  #exists(job: Job): Promise<boolean> {
    return inRun(job, (run) => this.adapter.exists(run, job));
  }

  #retarget(job: Job): Promise<unknown> {
    return inRun(job, async (run) => (await this.adapter.retarget?.(run, job)) ?? job.target);
  }

  async #apply(claimed: ClaimedApply, options: ResourceOptions): Promise<Properties> {
    // Taken first, so that a file which is edited during the apply counts as changed.
    const filesDigest = await digestOf(await this.adapter.readFiles?.(options));
    return { ...(await claimed.apply()), filesDigest };
  }

  async #changedKeys(olds: Properties, news: Properties): Promise<string[]> {
    const keys = [...Object.keys(this.adapter.table), "owner"];
    const changed = differing(keys, olds, news);
    if (keys.some((key) => isUnknown(news[key]))) return changed;
    const filesDiffer = await this.#filesDiffer(this.#decode(news), olds);
    return filesDiffer ? [...changed, "filesDigest"] : changed;
  }

  /** Files that cannot be read are for `check` to report. A refresh can do without them. */
  async #filesDiffer(options: ResourceOptions, olds: Properties): Promise<boolean> {
    const content = await this.adapter.readFiles?.(options).catch(() => "unreadable");
    return !(await matchesDigest(content, olds.filesDigest));
  }

  #decode(properties: Properties): ResourceOptions {
    const { forms, table } = this.adapter;
    return decodeOptions(forms, Object.keys(table), properties);
  }
}

function needsNoApply(changed: readonly string[], { status }: State): boolean {
  return status === "ready" && changed.every((key) => UNAPPLIED_KEYS.includes(key));
}

/** Whoever edits a field becomes its manager, so it takes force to put it back. */
function repairing(options: ResourceOptions, olds: Properties): ResourceOptions {
  const { drift } = olds as { drift?: string[] };
  return { ...(drift?.length && { force: true }), ...options };
}

/** For the resource's own cluster and then its remote, the inputs that give it a new source. */
function changedSources(olds: Properties, news: Properties): string[][] {
  const remote = differing(SOURCE_KEYS, olds.remote as Properties, news.remote as Properties);
  return [differing(SOURCE_KEYS, olds, news), remote.length > 0 ? ["remote"] : []];
}

function differing(
  keys: readonly string[],
  olds: Properties = {},
  news: Properties = {},
): string[] {
  return keys.filter((key) => !isDeepStrictEqual(olds[key] ?? null, news[key] ?? null));
}

function stateOf(outputs: Properties): State {
  const { formatVersion, ...state } = (outputs.state ?? {}) as State & { formatVersion?: unknown };
  if (formatVersion === FORMAT_VERSION) return state;
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `The resource's state has format ${String(formatVersion)}, and this kubewright reads ` +
      `${FORMAT_VERSION}. Upgrade kubewright.`,
  );
}

/**
 * A refresh and a destroy are given only the outputs, so these repeat the inputs. They keep their
 * names, by which Pulumi knows which are secret.
 */
function toOutputs(properties: Properties, state: State): Properties {
  const outputs = { drift: [], ...properties, state: { formatVersion: FORMAT_VERSION, ...state } };
  // Pulumi fails the call, after its work is done, if any output holds an `undefined`.
  return JSON.parse(JSON.stringify(outputs)) as Properties;
}

/** An error that makes Pulumi record the resource as created but not yet working. */
function partialFailure(
  { forms }: Adapter,
  cause: unknown,
  { id, inputs, ...place }: Omit<State, "status"> & { id: string; inputs: Properties },
): Error {
  // Leaves out manifests and values, since these travel in an HTTP/2 trailer, which is small.
  const small = Object.entries(inputs).filter(([key]) => !formOf(forms, key).isContent);
  const properties = toOutputs(Object.fromEntries(small), { status: "failed", ...place });
  // Pulumi shows only the error's `reasons`, which hold no more than a code.
  warn(messageOf(cause));
  const error = cause instanceof KubewrightError ? cause.amend({}) : (cause as Error);
  return Object.assign(error, { id, properties, reasons: [publicReason(error)] });
}
