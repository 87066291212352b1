import { KUBE_SYSTEM } from "../../client/internal.js";
import { ignoring, type KubeObject } from "../../core/internal.js";
import { identityOf, isSecret, refOf } from "../../manifest/internal.js";
import type { Plan, PlannedChange, UncheckedCause } from "../plan.js";
import { lacksCluster } from "../preview.js";
import type { Run } from "../run.js";
import { withoutChecksums } from "./checksums.js";
import { isAlike } from "./compare.js";
import { fastDigest, SlowHasher } from "./digest.js";
import { editsOf, holdsMask, valueAt } from "./edits.js";
import {
  checksumOf,
  type ClusterMark,
  FORMAT_VERSION,
  type Overwrites,
  type SealedStep,
} from "./format.js";
import { type RecordedStep, Recorder, type ReleaseDeclaration } from "./recorder.js";

/** Makes a plan, and adds what a later call needs to be bound by it. */
export async function sealPlan<P extends Plan>(
  run: Run,
  make: (run: Run) => Promise<P>,
): Promise<P> {
  const hasher = new SlowHasher();
  const recorder = new Recorder(hasher);
  const marking = lacksCluster(run).then((lacks) => (lacks ? undefined : markOfCluster(run)));
  // If the plan fails too, its error says more.
  marking.catch(() => undefined);
  const made = await make({ ...run, recorder });
  const isOffline = made.unchecked.some(({ cause }) => cause === "no-cluster");

  const sealStep = async ({ release, ...step }: RecordedStep): Promise<SealedStep> => {
    const bound = release && boundRendering(release, made, isOffline);
    const [input, rendering] = await Promise.all([step.input, bound && hasher.hash(bound)]);
    return {
      ...step,
      input,
      rendering,
      revision: release?.revision,
      operation: release?.operation,
    };
  };
  const [cluster, steps, overwrites] = await Promise.all([
    isOffline ? undefined : marking,
    Promise.all([...recorder.steps.values()].map(sealStep)),
    sealOverwrites(made.changes, recorder.lives, hasher),
  ]);
  const uids = Object.fromEntries(
    made.changes
      .filter(({ action }) => action === "delete" || action === "replace")
      .map(({ ref }) => [identityOf(ref), recorder.lives.get(identityOf(ref))?.metadata.uid]),
  );
  // A chart may render nothing of a secret but its checksum, and a stack's parts have their own rules.
  const mayHoldSecrets =
    steps.length > 1 ||
    steps.some(({ operation }) => operation !== undefined) ||
    made.changes.some(({ ref }) => isSecret(ref) || run.settings.sensitiveFields(ref).length > 0);
  const plan = withoutChecksums(made, mayHoldSecrets);
  // Without what is undefined, so that the plan equals its saved form.
  const content = JSON.stringify({ salt: hasher.salt, cluster, steps, uids, overwrites });
  const seal = JSON.parse(content) as object;
  return {
    ...plan,
    formatVersion: FORMAT_VERSION,
    seal: { ...seal, checksum: checksumOf(plan, seal) },
  };
}

export async function markOfCluster({ cluster, signal }: Run): Promise<ClusterMark> {
  const [{ server }, namespace] = await Promise.all([
    cluster.connection(signal),
    cluster.get(KUBE_SYSTEM, { signal }).catch(ignoring("FORBIDDEN")),
  ]);
  const { origin, pathname } = new URL(server);
  return { server: origin + pathname.replace(/\/$/, ""), uid: namespace?.metadata.uid };
}

/**
 * What must render as it did. An unchecked object may depend on what was not there yet, so only its
 * input binds it. But `postRender` is input too, and shows only in what it gives.
 */
export function boundRendering(
  { rendering, program }: ReleaseDeclaration,
  { unchecked }: Pick<Plan, "unchecked">,
  isOffline: boolean,
): readonly string[] | undefined {
  if (isOffline) return program === undefined ? undefined : [program];
  const estimates = unchecked.filter(({ cause }) => cause !== "local-comparison");
  const causeOf = (object: KubeObject): UncheckedCause | undefined =>
    estimates.find(({ ref }) => isAlike(ref, refOf(object)))?.cause;
  // What another part of a stack has yet to write may show in a hook as well.
  const isAwaiting = rendering?.some((object) => causeOf(object) === "pending-dependency");
  const isEstimate = (object: KubeObject): boolean =>
    object.metadata.annotations?.["helm.sh/hook"] ? !!isAwaiting : !!causeOf(object);
  const bound = rendering?.filter((object) => program !== undefined || !isEstimate(object));
  return bound && digestsOf(bound);
}

/** Stands for the objects in any order. It is only ever stored inside a slow hash. */
export function digestsOf(objects: readonly object[]): string[] {
  return objects.map(fastDigest).sort();
}

async function sealOverwrites(
  changes: readonly PlannedChange[],
  lives: ReadonlyMap<string, KubeObject>,
  hasher: SlowHasher,
): Promise<Overwrites | undefined> {
  const objects = changes.flatMap((change) => {
    const paths = maskedPaths(change);
    const identity = identityOf(change.ref);
    const resourceVersion = lives.get(identity)?.metadata.resourceVersion;
    return paths.length > 0 ? { identity, resourceVersion, paths } : [];
  });
  if (objects.length === 0) return undefined;
  return { objects, hash: await hasher.hash(valuesOf(objects, lives)) };
}

/** Where a change overwrites a value that it does not show. */
export function maskedPaths(change: PlannedChange): string[] {
  return editsOf(change).flatMap(({ path, before }) => (holdsMask(before) ? path : []));
}

export function valuesOf(
  objects: readonly Pick<Overwrites["objects"][number], "identity" | "paths">[],
  lives: ReadonlyMap<string, KubeObject>,
): unknown[][] {
  return objects.map(({ identity, paths }) => paths.map((at) => valueAt(lives.get(identity), at)));
}
