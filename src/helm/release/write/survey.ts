import {
  allOrFail,
  formatOwner,
  indexProviders,
  isLeftAlone,
  isTerminating,
  looksNamespaced,
  memberIdentity,
  NAMESPACE,
  type Owner,
  ownerOf,
  ownershipRefusal,
  prepare,
  previewAll,
  type ReadAhead,
  type Run,
  sameOwner,
  scopedRef,
  type Submission,
  type Target,
  throwIfAny,
} from "../../../apply/internal.js";
import {
  type Change,
  ignoring,
  type KindRef,
  type KubeObject,
  KubewrightError,
} from "../../../core/internal.js";
import { formatRef, groupKind, identityOf, refOf } from "../../../manifest/internal.js";
import { withSettings } from "../call.js";
import type { Draft } from "../draft/draft.js";
import type { History } from "../history/history.js";
import { membersOf, objectsIn } from "../history/manifest.js";
import { type Revision, secretsOfHook } from "../history/revision.js";
import type { DueHook } from "../hooks/hooks.js";
import { isHookObject, prepareHook, refuseOthersHooks } from "../hooks/runner.js";
import type { InstallOptions } from "../options.js";
import type { HookRun } from "../results.js";

export interface SurveyOptions extends Pick<InstallOptions, "createNamespace" | "upgradeCrds"> {
  readonly readAhead?: ReadAhead | undefined;
}

/** A draft's objects with their live state, in the groups in which it is written. */
export interface Survey {
  readonly history: History;
  /** The release's namespace, if it has to be made before the record can be. */
  readonly ownNamespace: readonly Target[];
  readonly crds: readonly Target[];
  /** Those of `crds/` that exist and are not to be upgraded. */
  readonly existingCrds: readonly Target[];
  readonly objects: readonly Target[];
  readonly hooks: readonly HookRun[];
}

export function isOwnNamespace(ref: KindRef & { name: string }, owner: Owner): boolean {
  return groupKind(ref) === NAMESPACE && ref.name === owner.namespace;
}

/** The Namespace that `createNamespace` asks for, unless the chart has it. */
export function namespaceSubmission(draft: Draft, options: SurveyOptions): Submission[] {
  const { owner } = draft.history;
  const inChart = [...draft.crds, ...draft.objects].some((object) =>
    isOwnNamespace(refOf(object), owner),
  );
  if (!options.createNamespace || inChart) return [];
  const manifest = { apiVersion: "v1", kind: NAMESPACE, metadata: { name: owner.namespace } };
  return [{ manifest, owner: undefined, keepsExisting: true }];
}

export function submissionsOf(
  { forecast }: Run,
  draft: Draft,
  options: SurveyOptions,
): Submission[] {
  const { owner, latest } = draft.history;
  const lastOf = lastManifestsOf(draft);
  const keepsExisting = !options.upgradeCrds;
  const unowned = [
    // A namespace that holds records exists, and reading it needs rights that helm does not.
    ...(latest ? [] : namespaceSubmission(draft, options)),
    ...draft.crds.map((manifest) => ({ manifest, owner: undefined, keepsExisting })),
  ];
  return [
    // Another part of the stack may have the same, and only one is to write it.
    ...unowned.filter(
      ({ manifest }) =>
        !forecast?.find(scopedRef(manifest, looksNamespaced(manifest), owner.namespace)),
    ),
    ...draft.objects.map((manifest) => ({
      manifest,
      owner,
      lastManifests: () => lastOf(manifest),
    })),
  ];
}

/** Makes every check that needs no write. */
export async function survey(
  run: Run,
  draft: Draft,
  hooks: readonly DueHook[],
  options: SurveyOptions,
): Promise<Survey> {
  const { history } = draft;
  const { owner } = history;
  // A hook that is not due may still share its password with the rest.
  const ofHooks = draft.hooks.flatMap((hook) => hook.objects ?? secretsOfHook(hook.record));
  run.secrets.learn([...draft.objects, ...ofHooks]);
  // Who owns an object matters only if it is written, which depends on whether it exists.
  const [targets = [], ...hookTargets] = await allOrFail([
    prepare(
      withSettings(run, { adopt: true }),
      submissionsOf(run, draft, options),
      options.readAhead,
    ),
    ...hooks.map((hook) => prepareHook(run, owner, hook)),
  ]);
  const exists = ({ live }: Target): boolean => live !== undefined && !isTerminating(live);
  const ownNamespace = targets.filter(
    (target) => isOwnNamespace(target.ref, owner) && !exists(target),
  );
  const rest = targets.filter((target) => !ownNamespace.includes(target));
  const given = rest.filter(({ manifest }) => draft.crds.includes(manifest));
  const existingCrds = given.filter(isLeftAlone);
  const crds = given.filter((target) => !existingCrds.includes(target));
  const objects = rest.filter((target) => target.owner);

  const hooked = new Set(hookTargets.flat().map(({ ref }) => identityOf(ref)));
  const isOurs = ({ ref, live }: Target): boolean => {
    const holder = live && ownerOf(live, run.settings.fieldManager);
    return holder ? sameOwner(holder, owner) : isHookObject(live) && hooked.has(identityOf(ref));
  };
  throwIfAny([
    ...[...crds, ...objects].flatMap((target) =>
      isOurs(target) ? [] : (ownershipRefusal(target, run.settings) ?? []),
    ),
    ...objects.flatMap((target) => outdatedCrd(target, existingCrds) ?? []),
  ]);
  await refuseOthersHooks(run, history, hookTargets.flat());
  if (!history.latest && objects.some(isOurs)) await refuseOtherDriver(run, owner);
  const runs = hooks.flatMap(
    ({ event }, index) => hookTargets[index]?.map(({ ref }) => ({ event, ref })) ?? [],
  );
  return { history, ownNamespace, crds, existingCrds, objects, hooks: runs };
}

/** A second history would begin without the release's values, and never prune what it holds. */
async function refuseOtherDriver({ cluster, signal }: Run, owner: Owner): Promise<void> {
  const { name, namespace } = owner;
  const labelSelector = `owner=helm,name=${name},status!=uninstalled`;
  const query = { apiVersion: "v1", kind: "ConfigMap", namespace, labelSelector };
  const [record] = (await cluster.list(query, { signal }).catch(ignoring("FORBIDDEN"))) ?? [];
  if (!record) return;
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `Helm keeps the ${formatOwner(owner)} in ConfigMaps, which kubewright does not read. Go on ` +
      `with helm, or save its values and delete the ConfigMaps labelled owner=helm,name=${name}.`,
    { ref: refOf(record) },
  );
}

/** Without this, the object would wait for its kind until the deadline. */
function outdatedCrd(
  { ref, obstacle, provider }: Target,
  existingCrds: readonly Target[],
): KubewrightError | undefined {
  if (obstacle?.code !== "UNKNOWN_KIND" || !provider) return undefined;
  const live = existingCrds.find((crd) => identityOf(crd.ref) === identityOf(provider.ref))?.live;
  if (!live || indexProviders([live])(ref)?.definition?.apiVersions.includes(ref.apiVersion)) {
    return undefined;
  }
  const message = `${formatRef(ref)} needs ${ref.apiVersion}, which the installed ${formatRef(provider.ref)} does not serve. Pass upgradeCrds: true.`;
  return new KubewrightError("UNKNOWN_KIND", message, { ref });
}

/** Says which of the CRDs that are left alone differ from the chart's. */
export async function describeExistingCrds(run: Run, { existingCrds }: Survey): Promise<Change[]> {
  const previews = await previewAll(withSettings(run, { compare: "local" }), existingCrds);
  return previews.map(({ change: { action, ref } }) =>
    action === "unchanged"
      ? { action, ref }
      : { action: "skip", ref, reason: "it exists already, and upgradeCrds is off" },
  );
}

type Lookup = (object: KubeObject) => KubeObject | undefined;

/**
 * Finds an object of the draft in the deployed revision and in the attempts since, last one first.
 * Nothing is parsed before the first question.
 */
function lastManifestsOf(draft: Draft): (object: KubeObject) => KubeObject[] {
  const { deployed, active } = draft.history;
  const attempts = active.filter((revision) => revision !== deployed).reverse();
  const lookups = [...(deployed ? [deployed] : []), ...attempts].map((revision): Lookup => {
    let lookup: Lookup | undefined;
    return (object) => (lookup ??= indexRevision(revision, draft))(object);
  });
  return (object) => lookups.flatMap((lookup) => lookup(object) ?? []);
}

/** Parses only the documents that differ. Any other object was what it is now. */
function indexRevision(revision: Revision, { record: { manifest = "" }, history }: Draft): Lookup {
  const keyOf = (object: KubeObject): string =>
    membersOf([object], history.owner.namespace).map(memberIdentity).join();
  const before = new Map(revision.objects(manifest).map((object) => [keyOf(object), object]));
  const rewritten = new Set(objectsIn(manifest, revision.record.manifest).map(keyOf));
  return (object) => {
    const key = keyOf(object);
    return before.get(key) ?? (rewritten.has(key) ? undefined : object);
  };
}
