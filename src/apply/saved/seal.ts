import { KUBE_SYSTEM } from "../../client/internal.js";
import { giveWay, ignoring, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { identityOf, isSecret, plainSecretValues, refOf } from "../../manifest/internal.js";
import type { Plan, PlannedChange, UncheckedCause } from "../plan.js";
import { lacksCluster } from "../preview.js";
import type { Run } from "../run.js";
import { withoutChecksums } from "./checksums.js";
import { isAlike } from "./compare.js";
import { fastDigest, inBatches, SlowHasher } from "./digest.js";
import { editsOf, holdsMask, valueAt } from "./edits.js";
import {
  checksumOf,
  type ClusterMark,
  FORMAT_VERSION,
  type Overwrites,
  type SealedStep,
} from "./format.js";
import { type RecordedStep, Recorder, type ReleaseDeclaration } from "./recorder.js";
import { sealSecrets } from "./secret-values.js";
import { hideSuffixes } from "./suffixes.js";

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

  const { lives } = recorder;
  const recorded = [...recorder.steps.values()];
  const isSensitive = (ref: ObjectRef): boolean => run.settings.sensitiveFields(ref).length > 0;
  // A chart may render nothing of a secret but its checksum, and a stack's parts have their own rules.
  const mayHoldSecrets =
    recorded.length > 1 ||
    recorded.some(({ release }) => release) ||
    made.changes.some(({ ref }) => isSecret(ref) || isSensitive(ref));
  const known = [...recorded.flatMap(({ secrets }) => secrets), ...lives.values()];
  await giveWay(run.signal);
  const plan = withoutChecksums(made, mayHoldSecrets, known.flatMap(plainSecretValues));

  const sealStep = async ({ release, ...step }: RecordedStep): Promise<SealedStep> => {
    await giveWay(run.signal);
    const bound = release && boundRendering(release, made, isOffline);
    const [input, rendering, secrets] = await Promise.all([
      step.input,
      bound && hasher.hash(bound),
      sealSecrets(step.secrets, made, hasher),
    ]);
    const { revision, operation } = release ?? {};
    return { ...step, input, rendering, secrets, revision, operation };
  };
  const [cluster, steps, overwrites] = await Promise.all([
    isOffline ? undefined : marking,
    Promise.all(recorded.map(sealStep)),
    sealOverwrites(plan.changes, lives, hasher),
  ]);
  const uids = Object.fromEntries(
    made.changes
      .filter(({ action }) => action === "delete" || action === "replace")
      .map(({ ref }) => [identityOf(ref), lives.get(identityOf(ref))?.metadata.uid]),
  );
  // Without what is undefined, so that the plan equals its saved form.
  const content = JSON.stringify({ salt: hasher.salt, cluster, steps, uids, overwrites });
  const isConfidential = (ref: ObjectRef): boolean => {
    if (ref.kind !== "ConfigMap") return false;
    const identity = identityOf(ref);
    const { after } = made.changes.find((change) => identityOf(change.ref) === identity) ?? {};
    // An unchanged one shows no content.
    const shown = after ?? run.secrets.maskReport({ after: lives.get(identity)?.data });
    return isSensitive(ref) || holdsMask(shown);
  };
  const whole = { ...plan, formatVersion: FORMAT_VERSION, seal: JSON.parse(content) as object };
  const hidden = await hideSuffixes(whole, hasher, isConfidential);
  const seal: object = hidden.seal;
  await giveWay(run.signal);
  return { ...hidden, seal: { ...seal, checksum: checksumOf(hidden, seal) } };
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

function sealOverwrites(
  changes: readonly PlannedChange[],
  lives: ReadonlyMap<string, KubeObject>,
  hasher: SlowHasher,
): Promise<Overwrites[]> {
  const objects = changes.flatMap((change) => {
    const paths = maskedPaths(change);
    const identity = identityOf(change.ref);
    const resourceVersion = lives.get(identity)?.metadata.resourceVersion;
    return paths.length > 0 ? { identity, resourceVersion, paths } : [];
  });
  return Promise.all(
    inBatches(objects).map(async (batch) => ({
      objects: batch,
      hash: await hasher.hash(valuesOf(batch, lives)),
    })),
  );
}

/** Where a change overwrites a value that it does not show. */
export function maskedPaths(change: PlannedChange): string[] {
  return editsOf(change).flatMap(({ path, before }) => (holdsMask(before) ? path : []));
}

export function valuesOf(
  objects: readonly Pick<Overwrites["objects"][number], "identity" | "paths">[],
  lives: ReadonlyMap<string, KubeObject>,
): unknown[][] {
  // With the identity, so that equal hashes do not show which values are equal.
  return objects.map(({ identity, paths }) => [
    identity,
    ...paths.map((at) => valueAt(lives.get(identity), at)),
  ]);
}
