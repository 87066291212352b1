// What a step would write, known before anything is written and without reading the live objects.
import type { ApiResource } from "../client/internal.js";
import {
  type Change,
  hasCode,
  ignoring,
  type KubeObject,
  type ObjectRef,
} from "../core/internal.js";
import { groupKind } from "../manifest/internal.js";
import { isCustom } from "./fields/shape.js";
import { CRD, NAMESPACE } from "./order.js";
import type { Owner } from "./ownership.js";
import { allOrFail, throwIfAny } from "./parallel.js";
import { definedKind, indexProviders, looksNamespaced, scopedRef } from "./prepare/kinds.js";
import { ownershipRefusal, prepare, rejectDuplicates, unservedVersion } from "./prepare/prepare.js";
import { checkSchemas } from "./prepare/schemas.js";
import { explainFailure, isLeftAlone, type Submission, type Target } from "./prepare/target.js";
import { lacksCluster, previewAll } from "./preview.js";
import { defaultNamespace, type Run, withStep } from "./run.js";
import type { Settings } from "./settings.js";
import { writeAll } from "./write/write-all.js";

/** An object in the place that it will have. */
export interface Outlined extends Submission {
  readonly ref: ObjectRef;
  /** Set on what this run will not write: a CRD that is left as it is, or a hook that is not due. */
  readonly isSkipped?: boolean;
}

/** The kinds that a workload registers once it runs. It may register others of their groups too. */
export interface Registration {
  readonly by: ObjectRef;
  readonly kinds: readonly Pick<ApiResource, "apiVersion" | "kind" | "namespaced">[];
}

/** What a step would write, and with which settings. */
export interface Outline extends Pick<Run, "settings" | "source"> {
  readonly owner: Owner | undefined;
  /** With a chart's `crds/` and the Namespace of `createNamespace`, which have no owner. */
  readonly objects: readonly Outlined[];
  /** Those of an install and of an upgrade, whether or not they are due. */
  readonly hooks: readonly Outlined[];
  readonly waitsForPods: boolean;
  /** The name of a release's chart. */
  readonly chart?: string;
  readonly registers?: Registration;
}

/** Finds the objects' places. A kind that nothing defines yet is taken to be namespaced. */
export async function placeAll(run: Run, submissions: readonly Submission[]): Promise<Outlined[]> {
  const { cluster, settings, signal } = run;
  const isOffline = await lacksCluster(run);
  const resources = isOffline ? [] : (await cluster.discovery.resources({ signal })).resources;
  const served = new Map(resources.map((resource) => [groupKind(resource), resource]));
  const namespace = isOffline ? (settings.namespace ?? "default") : await defaultNamespace(run);
  const providerOf = indexProviders(submissions.map(({ manifest }) => manifest));
  return submissions.map((submission) => {
    const { manifest, keepsExisting } = submission;
    const known = served.get(groupKind(manifest)) ?? providerOf(manifest)?.definition;
    const ref = scopedRef(manifest, known?.namespaced ?? looksNamespaced(manifest), namespace);
    const isSkipped = keepsExisting && groupKind(ref) === CRD && served.has(definedKind(manifest));
    return { ...submission, ref, isSkipped };
  });
}

/** Makes the checks that need the run's whole forecast, and so cannot be made while outlining. */
export async function checkOutline(call: Run, outline: Outline): Promise<void> {
  const run = { ...call, settings: outline.settings };
  const { cluster, forecast, signal } = run;
  const all = [...outline.objects, ...outline.hooks];
  const written = all.filter(({ isSkipped }) => !isSkipped).map(({ manifest }) => manifest);
  const ownProviderOf = indexProviders(written);
  const targets = all.map((object): Target => {
    const provider = ownProviderOf(object.ref) ?? forecast?.providerOf(object.ref);
    return { ...object, provider, scopeKnown: true, live: undefined };
  });
  rejectDuplicates(targets.slice(0, outline.objects.length));
  throwIfAny(targets.flatMap((target) => unservedVersion(target) ?? []));
  if (await lacksCluster(run)) {
    await checkSchemas(run, targets, { hasCluster: false });
    return;
  }

  const readLive = ({ ref }: Target): Promise<KubeObject | undefined> =>
    cluster.get(ref, { signal }).catch(ignoring("UNKNOWN_KIND"));
  const builtIn = targets.filter(({ ref, provider }) => !isCustom(ref) && !provider);
  await allOrFail<unknown>([
    checkSchemas(run, targets, { hasCluster: true, readLive }),
    ...builtIn.map((target) => requireServed(run, target)),
  ]);
}

async function requireServed({ cluster, signal }: Run, target: Target): Promise<unknown> {
  return cluster.discovery.resolve(target.ref, { signal }).catch((error: unknown) => {
    throw hasCode(error, "UNKNOWN_KIND") ? explainFailure(error, target, "apply") : error;
  });
}

/**
 * Writes a step's Namespaces and CRDs ahead of the rest, and gives those that changed. They get
 * their owner's marks, so the step takes them as its own, in this run or after a kill.
 */
export function writeDefinitions(call: Run, outline: Outline): Promise<Change[]> {
  return withStep(call, { options: {}, subject: outline.source }, (run) => {
    const { peers } = run.settings;
    const settings = { ...outline.settings, peers, waitForRollout: true, waitFor: [] };
    return writeChanged({ ...run, settings }, outline);
  });
}

async function writeChanged(run: Run, outline: Outline): Promise<Change[]> {
  const { settings } = run;
  const runWith = (more: Partial<Settings>): Run => ({
    ...run,
    settings: { ...settings, ...more },
  });
  const definitions = outline.objects.filter(
    ({ ref, isSkipped }) => [NAMESPACE, CRD].includes(groupKind(ref)) && !isSkipped,
  );
  // Who owns an object matters only if it is written, which depends on whether it exists.
  const found = await prepare(runWith({ adopt: true }), definitions);
  const targets = found.filter((target) => !isLeftAlone(target));
  throwIfAny(targets.flatMap((target) => ownershipRefusal(target, settings) ?? []));
  const previews = await previewAll(runWith({ compare: "local" }), targets);
  const due = targets.filter((_, index) => previews[index]?.change.action !== "unchanged");
  const written = await writeAll(run, due);
  return written.map(({ change }) => change).filter(({ action }) => action !== "unchanged");
}
