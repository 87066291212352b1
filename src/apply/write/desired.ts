import type { KubeObject, ManagedFieldsEntry } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  groupKind,
  matchFields,
  withField,
  withFields,
} from "../../manifest/internal.js";
import { afterClaiming, droppedFields, lastSent, outdatedDefaults } from "../fields/dropped.js";
import { entriesOf, holdingsOf, isOursAlone } from "../fields/managed-fields.js";
import { normalize, resolveNulls } from "../fields/normalize.js";
import { predictApply } from "../fields/predict.js";
import {
  addedKeys,
  autoscaledPath,
  filledFields,
  isAutoscaler,
  isCountChanged,
  leaveFields,
  leaveIgnoredFields,
  unheldCountPath,
  withStatedCount,
} from "../fields/preserved.js";
import { type Field, isBlank, liveFields, withoutPaths } from "../fields/shape.js";
import {
  afterLending,
  afterTakeover,
  kubectlManifest,
  type LastManifests,
  type Takeover,
  writesAsHelm,
  yieldingManagers,
} from "../fields/takeover.js";
import { isBorrowing, judgeOwnership, withMarks } from "../ownership.js";
import type { Target } from "../prepare/target.js";
import type { Settings } from "../settings.js";

/** How an object that exists is brought to its manifest. */
export interface Update {
  readonly live: KubeObject;
  /** `live` with the holders that its fields must have before the apply. Often `live` itself. */
  readonly handedOver: KubeObject;
  readonly desired: KubeObject;
  /** Fields that keep their live value, even through a replacement. */
  readonly preserved: readonly Field[];
  /** The managers whose value gives way to the manifest's with no conflict. */
  readonly yielding: readonly ManagedFieldsEntry[];
}

/** What is sent to create the target. `stored` shows which of its nulls the server would keep. */
export function desiredForCreate(
  target: Target,
  settings: Settings,
  stored?: KubeObject,
): KubeObject {
  const stated = statedBy(target, settings, stored);
  return withBookkeeping(stated, stated, { ...target, live: undefined }, settings);
}

/** What is sent to recreate the target. It preserves the same fields as an update would. */
export function desiredForReplace(target: Target, settings: Settings, update: Update): KubeObject {
  const { live, preserved } = update;
  const stated = statedBy(target, settings, live);
  const carried = withFields(
    stated,
    preserved.map(({ inManifest, inLive }) => [inManifest, fieldAt(live, inLive)]),
  );
  const scaled = autoscaledPath(live, target.hasAutoscaler);
  return withBookkeeping(carried, stated, { ...target, live: undefined }, settings, scaled);
}

export function planUpdate(target: Target, live: KubeObject, settings: Settings): Update {
  const { fieldManager } = settings;
  const asHelm = writesAsHelm(settings);
  const takeover = { live, claim: judgeOwnership(live, target.owner, settings), settings };
  const lastManifests = lastManifestsOf(target, takeover);
  const last = (): KubeObject | undefined => lastManifests.owner()[0] ?? lastManifests.kubectl()[0];
  const stated = statedBy(target, settings, live);
  let handedOver = afterTakeover(takeover, lastManifests);
  handedOver = afterLending({ ...takeover, live: handedOver }, stated);

  const ignored = settings.ignoredFields(target.ref);
  const scaled = autoscaledPath(live, target.hasAutoscaler);
  const takesCount = scaled !== undefined && isCountChanged(stated, last(), live, scaled);
  const count = takesCount ? undefined : (scaled ?? unheldCountPath(stated, handedOver));
  const unchanged = [
    ...filledFields(normalize(target.manifest, asHelm), handedOver, fieldManager, last),
    ...(count ? [{ inManifest: count, inLive: count }] : []),
  ].filter(({ inManifest }) => inManifest.join() !== controllerFilledField(stated)?.join());
  const holdings = holdingsOf(handedOver, fieldManager);
  const kept = leaveFields(stated, live, unchanged, holdings);
  const sent = leaveIgnoredFields(kept, live, ignored, holdings);
  const desired = withBookkeeping(sent, stated, { ...target, live }, settings, scaled);

  // The server removes the dropped fields that only we hold. Shared ones must be claimed first.
  const isShared = handedOver !== live || !isOursAlone(live, fieldManager);
  if (isShared && !isBorrowing(takeover.claim)) {
    const previous = last() ?? lastSent(handedOver, fieldManager);
    const exempt = [...ignored, ...(scaled ? [scaled] : [])];
    const exemptPaths = exempt.flatMap((rule) => matchFields(previous, rule));
    const next = withBookkeeping(stated, stated, { ...target, live }, settings, scaled);
    // Without a stored manifest, a field that another applier states too may never have been ours.
    const givesWay = ({ operation, subresource }: ManagedFieldsEntry): boolean =>
      subresource !== "status" && (operation !== "Apply" || last() !== undefined);
    const dropped = droppedFields(withoutPaths(previous, exemptPaths), next, handedOver);
    handedOver = afterClaiming(handedOver, fieldManager, dropped, givesWay);
  }
  const outdated = outdatedDefaults(desired, handedOver, fieldManager);
  const ignoredPaths = ignored.flatMap((rule) => matchFields(stated, rule));
  const added = addedKeys(stated, handedOver, fieldManager);
  return {
    live,
    handedOver: afterClaiming(handedOver, fieldManager, outdated),
    desired,
    preserved: [...unchanged, ...liveFields(stated, live, ignoredPaths), ...added],
    yielding: [...yieldingManagers(takeover), ...entriesOf(live).filter(isAutoscaler)],
  };
}

/** An estimate of the object after the update, for when the server cannot be asked. */
export function predictUpdate(update: Update, { fieldManager }: Settings): KubeObject {
  const { live, handedOver, desired } = update;
  return predictApply(live, desired, holdingsOf(handedOver, fieldManager));
}

/** What the manifest says, in the form that server-side apply needs to mean the same. */
function statedBy({ manifest, ref }: Target, settings: Settings, live?: KubeObject): KubeObject {
  const placed = withField(manifest, ["metadata", "namespace"], ref.namespace);
  const asHelm = writesAsHelm(settings);
  return normalize(resolveNulls(placed, live, asHelm), asHelm);
}

function lastManifestsOf({ lastManifests }: Target, takeover: Takeover): LastManifests {
  const asHelm = writesAsHelm(takeover.settings);
  const once = (find: () => readonly KubeObject[]): (() => KubeObject[]) => {
    let found: KubeObject[] | undefined;
    return () => (found ??= find().map((manifest) => normalize(manifest, asHelm)));
  };
  return {
    owner: once(() => lastManifests?.() ?? []),
    kubectl: once(() => [kubectlManifest(takeover) ?? []].flat()),
  };
}

/** Adds the owner's marks and the stated replica count, and drops a controller's blank field. */
function withBookkeeping(
  object: KubeObject,
  stated: KubeObject,
  { owner, live }: Target,
  settings: Settings,
  scaled?: FieldPath,
): KubeObject {
  const path = controllerFilledField(object);
  let result = path && isBlank(fieldAt(object, path)) ? withField(object, path, undefined) : object;
  // A release needs no such note, since its stored manifest has the count.
  if (!writesAsHelm(settings)) result = withStatedCount(result, stated, scaled);
  return owner
    ? withMarks(result, owner, isBorrowing(judgeOwnership(live, owner, settings)))
    : result;
}

/** A field that a controller fills. Applying it as empty would reset it every time. */
function controllerFilledField(object: KubeObject): FieldPath | undefined {
  const kind = groupKind(object);
  if (kind === "ClusterRole.rbac.authorization.k8s.io" && object.aggregationRule) return ["rules"];
  return kind === "PersistentVolumeClaim" ? ["spec", "volumeName"] : undefined;
}
