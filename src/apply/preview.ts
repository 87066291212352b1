import { ApiError } from "../client/internal.js";
import { changesAnything, hasCode, type ObjectRef, printable } from "../core/internal.js";
import { formatRef, identityOf } from "../manifest/internal.js";
import { NAMESPACE } from "./order.js";
import { allOrFail, paced } from "./parallel.js";
import type { Plan, PlannedChange, Unchecked } from "./plan.js";
import { hasSchemas, type Provider } from "./prepare/kinds.js";
import { prepareOffline } from "./prepare/prepare.js";
import { checkSchemas } from "./prepare/schemas.js";
import { explainFailure, isTerminating, type Submission, type Target } from "./prepare/target.js";
import type { Run } from "./run.js";
import type { Settings } from "./settings.js";
import { pauseAfter } from "./stall.js";
import { describePlannedChange } from "./write/describe.js";
import { desiredForCreate, planUpdate, predictUpdate } from "./write/desired.js";
import { conflictsIn, writeObject } from "./write/write-object.js";

/** One line of a plan. */
export interface Preview {
  readonly change: PlannedChange;
  readonly unchecked?: Unchecked;
}

type WhyUnchecked = Omit<Unchecked, "ref">;

export function toPlan(previews: readonly Preview[]): Omit<Plan, "warnings"> {
  const changes = previews.map(({ change }) => change);
  return {
    changes,
    hasChanges: changesAnything(changes),
    unchecked: previews.flatMap(({ unchecked }) => unchecked ?? []),
  };
}

/** Whether the plan is to be made without a cluster: it allows that, and there is none. */
export async function lacksCluster({ cluster, forecast, settings, signal }: Run): Promise<boolean> {
  if (!settings.allowUnreachable) return false;
  if (forecast) return !forecast.hasCluster;
  try {
    await cluster.version({ signal });
    return false;
  } catch (error) {
    if (hasCode(error, "KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND", "UNREACHABLE")) return true;
    throw error;
  }
}

export async function previewOffline(
  run: Run,
  submissions: readonly Submission[],
): Promise<Preview[]> {
  const why: WhyUnchecked = { cause: "no-cluster", reason: "there is no cluster to ask" };
  const targets = await checkSchemas(run, prepareOffline(run, submissions), { hasCluster: false });
  return targets.map((target) => estimate(target, why, run.settings));
}

/** What `writeAll` would do. Dry runs store nothing, so they need no order. */
export async function previewAll(run: Run, targets: readonly Target[]): Promise<Preview[]> {
  run.recorder?.observe(targets.map(({ live }) => live));
  const batch = new PreviewBatch(run, targets);
  return allOrFail(paced(run, targets, (target) => batch.preview(target)));
}

class PreviewBatch {
  readonly #run: Run;
  readonly #targets: ReadonlyMap<string, Target>;
  readonly #previews = new Map<Target, Promise<Preview>>();

  constructor(run: Run, targets: readonly Target[]) {
    this.#run = run;
    this.#targets = new Map(targets.map((target) => [identityOf(target.ref), target]));
  }

  preview(target: Target): Promise<Preview> {
    const preview = this.#previews.get(target) ?? this.#check(target);
    this.#previews.set(target, preview);
    return preview;
  }

  async #check(target: Target, attempt = 1): Promise<Preview> {
    const { cluster, settings, signal } = this.#run;
    const known = this.#whyNoDryRun(target);
    if (known) return estimate(target, known, settings);
    const isSchemaNew = cluster.discovery.redefinitions.isRecent(target.ref);
    try {
      return { change: await this.#changeOf(target) };
    } catch (error) {
      const why = await this.#whyRefusalMayPass(error, target);
      if (why) return estimate(target, why, settings);
      if (isSchemaNew && hasCode(error, "INVALID_OBJECT")) {
        try {
          await pauseAfter(attempt, signal);
          return await this.#check(target, attempt + 1);
        } catch (later) {
          // If the deadline passes while waiting for the new schema, the refusal is reported.
          if (!hasCode(later, "TIMEOUT")) throw later;
        }
      }
      const failure = explainFailure(error, target, "plan");
      if (!hasCode(failure, "FORBIDDEN") || !failure.message.includes("cannot patch resource")) {
        throw failure;
      }
      const remedy = 'A dry run needs the right to write. Without it, pass compare: "local".';
      throw failure.amend({ message: `${failure.message}\n${remedy}` });
    }
  }

  /** Someone else's edit is drift, which a plan has to show and not fail on. */
  async #changeOf(target: Target): Promise<PlannedChange> {
    const { settings } = this.#run;
    try {
      return describePlannedChange(await this.#dryRun(this.#run, target), settings);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code !== "FIELD_CONFLICT") throw error;
      const forced = { ...this.#run, settings: { ...settings, force: true } };
      const change = describePlannedChange(await this.#dryRun(forced, target), settings);
      const yielding = target.live ? planUpdate(target, target.live, settings).yielding : [];
      return { ...change, conflicts: conflictsIn(error, yielding) };
    }
  }

  /** The preview of a takeover sends two dry runs, and a controller may write between them. */
  async #dryRun(run: Run, target: Target, retries = 3): ReturnType<typeof writeObject> {
    try {
      return await writeObject(run, target, { dryRun: true });
    } catch (error) {
      if (retries === 0 || !hasCode(error, "CONFLICT")) throw error;
      return this.#dryRun(run, target, retries - 1);
    }
  }

  #whyNoDryRun(target: Target): WhyUnchecked | undefined {
    const { ref, live, obstacle, provider } = target;
    if (obstacle) {
      // An object that could not be read may exist, so it cannot be planned as a create.
      if (obstacle.code !== "UNKNOWN_KIND") throw explainFailure(obstacle, target, "plan");
      if (provider) return pendingKind(provider, target);
      const reason = `nothing in the input defines its kind. ${obstacle.message}`;
      return { cause: "unknown-kind", reason };
    }
    if (this.#run.settings.compare === "local") {
      return { cause: "local-comparison", reason: "it was compared locally, with no dry run" };
    }
    if (provider && this.#willCreate(provider.ref)) return pendingKind(provider, target);
    const { namespace } = ref;
    if (namespace && this.#willCreate({ apiVersion: "v1", kind: NAMESPACE, name: namespace })) {
      return pendingNamespace(namespace);
    }
    if (!isTerminating(live)) return undefined;
    return { cause: "pending-dependency", reason: "it is being deleted, and will be made anew" };
  }

  /** Why the real apply may succeed although the dry run was refused. */
  async #whyRefusalMayPass(error: unknown, target: Target): Promise<WhyUnchecked | undefined> {
    if (!(error instanceof ApiError)) return undefined;
    const { ref, provider } = target;
    const message = printable(error.serverMessage);
    if (error.code === "WEBHOOK_UNAVAILABLE")
      return { cause: "pending-dependency", reason: message };
    if (ref.namespace && error.code === "NOT_FOUND" && error.subject?.kind === "namespaces") {
      return pendingNamespace(ref.namespace);
    }
    if (provider && error.code === "INVALID_OBJECT") {
      return (await this.#willChange(provider)) ? pendingKind(provider, target) : undefined;
    }
    const missing = /"([^"]+)" not found|with name (\S+) was found/.exec(message);
    const name = missing?.[1] ?? missing?.[2];
    const needed =
      [...this.#targets.values()].find(
        (other) => other !== target && other.ref.name === name && isNew(other),
      ) ?? this.#run.forecast?.pending.find((other) => other.ref.name === name);
    return needed && { cause: "pending-dependency", reason: comesFirst(needed) };
  }

  async #willChange({ ref, part, definition }: Provider): Promise<boolean> {
    const own = this.#targets.get(identityOf(ref));
    if (own) return (await this.preview(own)).change.action !== "unchanged";
    if (part === undefined || !definition?.crd) return false;
    const { cluster, signal } = this.#run;
    return !hasSchemas(await cluster.get(ref, { signal }), definition.crd);
  }

  #willCreate(ref: ObjectRef): boolean {
    const target = this.#targets.get(identityOf(ref));
    return target !== undefined && isNew(target);
  }
}

function isNew({ live }: Target): boolean {
  return !live || isTerminating(live);
}

function comesFirst({ ref, part }: { ref: ObjectRef; part?: string }): string {
  const origin = part === undefined ? "" : ` of the part ${printable(part)}`;
  return `${formatRef(ref)}${origin} comes first`;
}

const BEYOND_SCHEMA = { rules: "its CEL rules", formats: "the formats of texts" } as const;

function pendingKind(provider: Provider, { beyondSchema = [] }: Target): WhyUnchecked {
  const gaps = beyondSchema.flatMap((gap) => (gap === "schema" ? [] : BEYOND_SCHEMA[gap]));
  const note = gaps.length > 0 ? `. Its schema was checked, but not ${gaps.join(" or ")}` : "";
  return { cause: "pending-kind", reason: comesFirst(provider) + note };
}

function pendingNamespace(name: string): WhyUnchecked {
  return { cause: "pending-namespace", reason: `namespace ${printable(name)} does not exist yet` };
}

function estimate(given: Target, why: WhyUnchecked, settings: Settings): Preview {
  const target = isNew(given) ? { ...given, live: undefined } : given;
  const { ref, live } = target;
  const object = live
    ? predictUpdate(planUpdate(target, live, settings), settings)
    : desiredForCreate(target, settings);
  const change = describePlannedChange({ target, object, replaced: false }, settings);
  return { change, unchecked: { ref, ...why } };
}
