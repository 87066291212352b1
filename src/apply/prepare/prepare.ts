import type { ApiResource } from "../../client/internal.js";
import {
  giveWay,
  hasCode,
  ignoring,
  type KindRef,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import {
  collectionOf,
  fieldAt,
  formatFieldPath,
  formatRef,
  groupKind,
  identityOf,
  ManifestError,
  type ManifestProblem,
  refOf,
  sourceOf,
  textAt,
} from "../../manifest/internal.js";
import { repeatPaths, withJoinedRepeats } from "../fields/keyed-lists.js";
import { wasScaledUnseen } from "../fields/preserved.js";
import { isCustom } from "../fields/shape.js";
import { writesAsHelm } from "../fields/takeover.js";
import type { Forecast } from "../forecast.js";
import { NAMESPACE } from "../order.js";
import { judgeOwnership } from "../ownership.js";
import { allOrFail, throwIfAny } from "../parallel.js";
import { defaultNamespace, type Run } from "../run.js";
import type { Settings } from "../settings.js";
import {
  hasSchemas,
  indexProviders,
  kindKey,
  looksNamespaced,
  type Provider,
  scopedRef,
} from "./kinds.js";
import { checkSchemas } from "./schemas.js";
import {
  explainFailure,
  formatTarget,
  isLeftAlone,
  isTerminating,
  type Submission,
  type Target,
} from "./target.js";

/** How the cluster serves a kind: as asked, in another version only, or not at all. */
interface KindLookup {
  readonly resource: ApiResource | undefined;
  readonly obstacle?: KubewrightError;
}

/** Gives the read of an object, if one has been started. */
export type ReadAhead = (ref: ObjectRef) => Promise<KubeObject | undefined> | undefined;

/**
 * Finds each object's place and present state, and makes every check that needs no write: kinds
 * that cannot exist, objects given twice, and objects that belong to someone else.
 */
export async function prepare(
  run: Run,
  submissions: readonly Submission[],
  ahead?: ReadAhead,
): Promise<Target[]> {
  const manifests = submissions.map(({ manifest }) => manifest);
  const providerOf = providersIn(manifests, run.forecast);
  run.secrets.learn(manifests);
  const kinds = await lookUpKinds(run, manifests);
  const fallback = await defaultNamespace(run);
  const placed = submissions.map((submission) => {
    const { manifest } = submission;
    const { resource, obstacle } = kinds.get(kindKey(manifest)) ?? {};
    const provider = providerOf(manifest);
    const namespaced = resource?.namespaced ?? provider?.definition?.namespaced;
    const scopeKnown = namespaced !== undefined;
    const namespace = scopeKnown ? fallback : run.settings.namespace;
    const ref = scopedRef(manifest, namespaced ?? true, namespace);
    const place = { ref, scopeKnown, obstacle, provider };
    const target: Target = { ...submission, ...place, live: undefined };
    return { target, readAs: resource && { ...ref, apiVersion: resource.apiVersion } };
  });
  throwIfAny(placed.flatMap(({ target }) => unservableKindError(target) ?? []));
  rejectDuplicates(placed.map(({ target }) => target));

  const readable = placed.flatMap(({ readAs }) => readAs ?? []);
  const read = readLive(
    run,
    readable.filter((ref) => !ahead?.(ref)),
  );
  const targets = await allOrFail(
    placed.map(async ({ target, readAs }): Promise<Target> => {
      try {
        return await withLive(run, target, readAs && (await (ahead?.(readAs) ?? read(readAs))));
      } catch (error) {
        // The input may bring what is missing: a CRD, or the backend of a conversion webhook.
        if (!hasCode(error, "UNKNOWN_KIND", "WEBHOOK_UNAVAILABLE")) {
          throw explainFailure(error, target, "read");
        }
        return { ...target, obstacle: error };
      }
    }),
  );
  await giveWay(run.signal);
  const surviving = markDoomedAsAbsent(targets);
  if (writesAsHelm(run.settings)) rejectNewRepeats(surviving);
  throwIfAny(surviving.flatMap((target) => ownershipRefusal(target, run.settings) ?? []));
  const crdOf = comingCrds(surviving);
  return [...(await checkSchemas(run, surviving, { hasCluster: true, crdOf }))];
}

function providersIn(
  manifests: readonly KubeObject[],
  forecast: Forecast | undefined,
): (kind: KindRef) => Provider | undefined {
  const ownProviderOf = indexProviders(manifests);
  return (kind) => ownProviderOf(kind) ?? forecast?.providerOf(kind);
}

/** Finds the CRD that a target will meet, unless the server is known to have it and can judge. */
function comingCrds(targets: readonly Target[]): (target: Target) => KubeObject | undefined {
  const own = new Map(targets.map((target) => [target.manifest, target]));
  const isInForce = new Map<KubeObject, boolean>();
  return ({ provider }) => {
    const crd = provider?.definition?.crd;
    const target = crd && own.get(crd);
    if (!target) return crd;
    if (!isInForce.has(crd))
      isInForce.set(crd, isLeftAlone(target) || hasSchemas(target.live, crd));
    return isInForce.get(crd) ? undefined : crd;
  };
}

/** Like `prepare`, for a cluster that does not exist yet. */
export function prepareOffline(
  { settings, forecast }: Pick<Run, "settings" | "forecast">,
  submissions: readonly Submission[],
): Target[] {
  const providerOf = providersIn(
    submissions.map(({ manifest }) => manifest),
    forecast,
  );
  const targets = submissions.map((submission): Target => {
    const { manifest } = submission;
    const provider = providerOf(manifest);
    const namespaced = provider?.definition?.namespaced ?? looksNamespaced(manifest);
    const ref = scopedRef(manifest, namespaced, settings.namespace);
    return { ...submission, ref, provider, scopeKnown: false, live: undefined };
  });
  rejectDuplicates(targets);
  return targets;
}

async function lookUpKinds(run: Run, manifests: KubeObject[]): Promise<Map<string, KindLookup>> {
  const { cluster, signal } = run;
  const lookUp = async (kind: KindRef): Promise<KindLookup> => {
    try {
      return { resource: await cluster.discovery.resolve(kind, { signal }) };
    } catch (obstacle) {
      if (!hasCode(obstacle, "UNKNOWN_KIND", "GROUP_UNAVAILABLE")) throw obstacle;
      const { resources } = await cluster.discovery.resources({ signal });
      const resource = resources.find((other) => groupKind(other) === groupKind(kind));
      return { resource, obstacle };
    }
  };
  const kinds = new Map(manifests.map((manifest) => [kindKey(manifest), refOf(manifest)]));
  return new Map(
    await Promise.all([...kinds].map(async ([key, kind]) => [key, await lookUp(kind)] as const)),
  );
}

/** The error for a kind that neither this call nor an operator will bring. */
function unservableKindError(target: Target): unknown {
  const { obstacle, ref, provider } = target;
  if (!obstacle) return undefined;
  if (provider) return unservedVersion(target);
  const mayBeRegistered = obstacle.code === "UNKNOWN_KIND" && isCustom(ref);
  return mayBeRegistered ? undefined : explainFailure(obstacle, target, "apply");
}

/** The error for a version that the kind's CRD, once written, will not serve. */
export function unservedVersion(target: Target): unknown {
  const { ref, provider } = target;
  const apiVersions = provider?.definition?.apiVersions;
  if (!apiVersions || apiVersions.includes(ref.apiVersion)) return undefined;
  const place = provider.part === undefined ? "the input" : `the part ${printable(provider.part)}`;
  const message = `The CRD in ${place} serves ${ref.kind} as ${apiVersions.join(", ") || "no version"}, not as ${ref.apiVersion}.`;
  return explainFailure(new KubewrightError("UNKNOWN_KIND", message), target, "apply");
}

/** Two manifests can turn out to be one object once their namespaces are resolved. */
export function rejectDuplicates(targets: readonly Target[]): void {
  const seen = new Map<string, Target>();
  const problems: ManifestProblem[] = [];
  for (const target of targets) {
    const first = seen.get(identityOf(target.ref));
    if (!first) seen.set(identityOf(target.ref), target);
    else {
      const message = `This is the same object as ${formatTarget(first)}. Keep one of them.`;
      problems.push({ message, ref: target.ref, source: sourceOf(target.manifest) });
    }
  }
  if (problems.length > 0) throw new ManifestError(problems);
}

/** A list with a repeated key can be patched into an object, but no apply can create one. */
function rejectNewRepeats(targets: readonly Target[]): void {
  const problems = targets.flatMap(({ manifest, ref, live }) =>
    (live ? [] : repeatPaths(withJoinedRepeats(manifest))).map((path) => ({
      message:
        `${formatFieldPath(path)} has two items of one key, and both count. Server-side apply ` +
        "cannot create that. Remove one of them, or give it a key of its own.",
      ref,
      source: sourceOf(manifest, path),
    })),
  );
  if (problems.length > 0) throw new ManifestError(problems);
}

/** An object in a terminating Namespace or CRD of the input will be gone before its write. */
function markDoomedAsAbsent(targets: readonly Target[]): Target[] {
  const dying = new Set(targets.filter((t) => isTerminating(t.live)).map((t) => identityOf(t.ref)));
  return targets.map((target) => {
    const { ref, provider } = target;
    const containers = [
      ref.namespace && { apiVersion: "v1", kind: NAMESPACE, name: ref.namespace },
      provider?.ref,
    ];
    const doomed = dying.size > 0 && containers.some((c) => c && dying.has(identityOf(c)));
    return doomed ? { ...target, live: undefined } : target;
  });
}

export function ownershipRefusal(target: Target, settings: Settings): KubewrightError | undefined {
  // It is being deleted, so what we write will be a new object.
  if (isTerminating(target.live)) return undefined;
  const claim = judgeOwnership(target.live, target.owner, settings);
  if (!("refusal" in claim)) return undefined;
  return new KubewrightError(
    "OWNED_BY_OTHER",
    `${formatTarget(target)} ${claim.refusal}. Leave it out, or pass adopt: true to take it.`,
    { ref: target.ref, source: sourceOf(target.manifest) },
  );
}

/** The target as it is now, unless another owner has taken it since it was prepared. */
export async function reread(run: Run, target: Target): Promise<Target> {
  const live = await run.cluster.get(target.ref, { signal: run.signal });
  const current = await withLive(run, target, live);
  const refusal = ownershipRefusal(current, run.settings);
  if (refusal) throw refusal;
  return current;
}

/** Below this, parallel gets are as fast as a list, and fetch only what is wanted. */
const FEWEST_WORTH_A_LIST = 32;
const PAGE_SIZE = 500;
/** A list is given up once it has passed this many objects for each one wanted. */
const MOST_SCANNED_PER_WANTED = 4;

/** Starts to read all the objects, in a few lists where many share a kind and a namespace. */
export function readLive(
  run: Run,
  refs: readonly ObjectRef[],
): (ref: ObjectRef) => Promise<KubeObject | undefined> {
  const wanted = new Map<string, Set<string>>();
  for (const ref of refs) {
    const key = collectionOf(ref);
    wanted.set(key, (wanted.get(key) ?? new Set<string>()).add(ref.name));
  }
  const scans = new Map<string, Promise<Scan>>();
  return async (ref) => {
    const key = collectionOf(ref);
    const names = wanted.get(key);
    if (names && names.size >= FEWEST_WORTH_A_LIST) {
      const pending = scans.get(key) ?? scan(run, ref, names);
      scans.set(key, pending);
      const { found, complete } = await pending;
      if (complete || found.has(ref.name)) return found.get(ref.name);
    }
    return run.cluster.get(ref, { signal: run.signal });
  };
}

/** Adds the live object, and looks for an autoscaler if its managed fields cannot show one. */
async function withLive(run: Run, target: Target, live: KubeObject | undefined): Promise<Target> {
  run.secrets.learn([live]);
  const isInDoubt = live !== undefined && wasScaledUnseen(target.manifest, live);
  return { ...target, live, hasAutoscaler: isInDoubt && (await hasAutoscaler(run, target.ref)) };
}

async function hasAutoscaler({ cluster, signal }: Run, ref: ObjectRef): Promise<boolean> {
  const { kind, name, namespace } = ref;
  if (!namespace) return false;
  const query = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", namespace };
  const autoscalers = await cluster.list(query, { signal }).catch(ignoring("FORBIDDEN"));
  if (autoscalers) {
    const scaled = autoscalers.map((each) => fieldAt(each, ["spec", "scaleTargetRef"]));
    return scaled.some((each) => textAt(each, "kind") === kind && textAt(each, "name") === name);
  }
  const message =
    `${formatRef(ref)} was scaled, and keeps its count unless the manifest's changes. To tell ` +
    "a person from an autoscaler takes the right to list HorizontalPodAutoscalers.";
  cluster.emit({ type: "warning", message, ref });
  return true;
}

interface Scan {
  readonly found: ReadonlyMap<string, KubeObject>;
  /** Whether what was not found is absent. */
  readonly complete: boolean;
}

async function scan(run: Run, sample: ObjectRef, names: ReadonlySet<string>): Promise<Scan> {
  const { apiVersion, kind, namespace } = sample;
  const limit = Math.min(4 * PAGE_SIZE, Math.max(PAGE_SIZE, names.size + 50));
  const pages = run.cluster.pages({ apiVersion, kind, namespace }, { limit, signal: run.signal });
  const found = new Map<string, KubeObject>();
  let scanned = 0;
  try {
    for await (const page of pages) {
      for (const object of page) {
        if (names.has(object.metadata.name)) found.set(object.metadata.name, object);
      }
      scanned += page.length;
      const wasteful = page.length >= limit && scanned > names.size * MOST_SCANNED_PER_WANTED;
      if (wasteful || found.size === names.size) return { found, complete: false };
    }
    return { found, complete: true };
  } catch (error) {
    if (hasCode(error, "FORBIDDEN")) return { found, complete: false };
    throw error;
  }
}
