import type { KubeObject, ManagedFieldsEntry } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  foldStringData,
  groupKind,
  isSecret,
  matchFields,
  withField,
} from "../../manifest/internal.js";
import { afterClaiming, droppedFields, lastSent, outdatedDefaults } from "../fields/dropped.js";
import { withJoinedRepeats, withoutEmptyProtocols } from "../fields/keyed-lists.js";
import { entriesOf, holdingsOf, isOursAlone } from "../fields/managed-fields.js";
import { resolveNulls, withAccountName, withoutServerMetadata } from "../fields/normalize.js";
import { predictApply } from "../fields/predict.js";
import {
  addedKeys,
  type Field,
  filledFields,
  leaveIgnoredFields,
  valueThatChangesNothing,
} from "../fields/preserved.js";
import {
  autoscaledPath,
  isAutoscaler,
  isCountChanged,
  unheldCountPath,
  withoutStatedCount,
  withStatedCount,
} from "../fields/replicas.js";
import { counterpart, isBlank, withoutPaths } from "../fields/shape.js";
import {
  afterLending,
  afterTakeover,
  kubectlManifest,
  type LastManifests,
  type Succession,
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
  readonly left: readonly Field[];
  /** The managers whose value gives way to the manifest's with no conflict. */
  readonly yielding: readonly ManagedFieldsEntry[];
}

/** What is sent to create the target. `stored` shows which of its nulls the server would keep. */
export function desiredAnew(target: Target, settings: Settings, stored?: KubeObject): KubeObject {
  const stated = statedBy(target, settings, stored);
  return finish(stated, stated, { ...target, live: undefined }, settings);
}

/** What is sent to create the target in place of a live object, whose fields stay as in an update. */
export function desiredInPlace(target: Target, settings: Settings, update: Update): KubeObject {
  const { live, left } = update;
  const stated = statedBy(target, settings, live);
  const carried = left.reduce(
    (rest, { inManifest, inLive }) => withField(rest, inManifest, fieldAt(live, inLive)),
    stated,
  );
  const scaled = autoscaledPath(live, target.hasAutoscaler);
  return finish(carried, stated, { ...target, live: undefined }, settings, scaled);
}

export function planUpdate(target: Target, live: KubeObject, settings: Settings): Update {
  const { fieldManager } = settings;
  const succession = { live, claim: judgeOwnership(live, target.owner, settings), settings };
  const lastManifests = lastManifestsOf(target, succession);
  const last = (): KubeObject | undefined => lastManifests.owner()[0] ?? lastManifests.kubectl()[0];
  const stated = statedBy(target, settings, live);
  let handedOver = afterLending(
    { ...succession, live: afterTakeover(succession, lastManifests) },
    stated,
  );

  const ignored = settings.ignoredFields(target.ref);
  const scaled = autoscaledPath(live, target.hasAutoscaler);
  const takesCount = scaled !== undefined && isCountChanged(stated, last(), live, scaled);
  const count = takesCount ? undefined : (scaled ?? unheldCountPath(stated, handedOver));
  const left = [
    ...filledFields(comparable(target.manifest, settings), handedOver, fieldManager, last),
    ...(count ? [{ inManifest: count, inLive: count }] : []),
  ].filter(({ inManifest }) => inManifest.join() !== controllerFilledField(stated)?.join());
  const holdings = holdingsOf(handedOver, fieldManager);
  const kept = left.reduce((rest, { inManifest, inLive }) => {
    return withField(rest, inManifest, valueThatChangesNothing(live, inLive, holdings));
  }, stated);
  const sent = leaveIgnoredFields(kept, live, ignored, holdings);
  const desired = finish(sent, stated, { ...target, live }, settings, scaled);

  // The server removes by itself what nobody but us has held.
  const isShared = handedOver !== live || !isOursAlone(live, fieldManager);
  if (isShared && !isBorrowing(succession.claim)) {
    const previous = last() ?? lastSent(handedOver, fieldManager);
    const exempt = [...ignored, ...(scaled ? [scaled] : [])];
    const removable = withoutPaths(
      previous,
      exempt.flatMap((rule) => matchFields(previous, rule)),
    );
    const next = finish(stated, stated, { ...target, live }, settings, scaled);
    // Without a stored manifest, a field that another applier states too may never have been ours.
    const givesWay = ({ operation, subresource }: ManagedFieldsEntry): boolean =>
      subresource !== "status" && (operation !== "Apply" || last() !== undefined);
    const dropped = droppedFields(removable, next, handedOver);
    handedOver = afterClaiming(handedOver, fieldManager, dropped, givesWay);
  }
  const outdated = outdatedDefaults(desired, handedOver, fieldManager);
  const ignoredInManifest = ignored
    .flatMap((rule) => matchFields(stated, rule))
    .flatMap((inManifest) => {
      const inLive = counterpart(stated, live, inManifest);
      return inLive && fieldAt(live, inLive) !== undefined ? { inManifest, inLive } : [];
    });
  return {
    live,
    handedOver: afterClaiming(handedOver, fieldManager, outdated),
    desired,
    left: [...left, ...ignoredInManifest, ...addedKeys(stated, handedOver, fieldManager)],
    yielding: [...yieldingManagers(succession), ...entriesOf(live).filter(isAutoscaler)],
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
  return comparable(
    resolveNulls(placed, live, writesAsHelm(settings) ? "helm" : "kubectl"),
    settings,
  );
}

/** A manifest with its fields where the live object has them. */
function comparable(manifest: KubeObject, settings: Settings): KubeObject {
  const plain = withoutEmptyProtocols(withoutStatedCount(withoutServerMetadata(manifest)));
  // In one's own manifest a repeat is a slip to mend, but a chart is someone else's.
  const own = writesAsHelm(settings) ? withJoinedRepeats(plain) : plain;
  // The server never removes a key that arrived as `stringData` (kubernetes#108008).
  return isSecret(own) ? foldStringData(own) : withAccountName(own);
}

function lastManifestsOf({ lastManifests }: Target, succession: Succession): LastManifests {
  const once = (find: () => readonly KubeObject[]): (() => KubeObject[]) => {
    let found: KubeObject[] | undefined;
    return () => (found ??= find().map((manifest) => comparable(manifest, succession.settings)));
  };
  return {
    owner: once(() => lastManifests?.() ?? []),
    kubectl: once(() => [kubectlManifest(succession) ?? []].flat()),
  };
}

/** Adds our own bookkeeping. */
function finish(
  object: KubeObject,
  stated: KubeObject,
  { owner, live }: Target,
  settings: Settings,
  scaled?: FieldPath,
): KubeObject {
  const path = controllerFilledField(object);
  let result = path && isBlank(fieldAt(object, path)) ? withField(object, path, undefined) : object;
  // A release stores its manifest, and so its count.
  if (!writesAsHelm(settings)) result = withStatedCount(result, stated, scaled);
  return owner
    ? withMarks(result, owner, isBorrowing(judgeOwnership(live, owner, settings)))
    : result;
}

/** Claiming these as empty would fight the controller that fills them, at every apply. */
function controllerFilledField(object: KubeObject): FieldPath | undefined {
  switch (groupKind(object)) {
    case "ClusterRole.rbac.authorization.k8s.io":
      return object.aggregationRule ? ["rules"] : undefined;
    case "PersistentVolumeClaim":
      return ["spec", "volumeName"];
    default:
      return undefined;
  }
}
