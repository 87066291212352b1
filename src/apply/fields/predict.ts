import { isDeepStrictEqual } from "node:util";
import { isEmpty, isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath } from "../../manifest/internal.js";
import { childSet, type FieldSet, type Holdings, isLeaf, itemKey } from "./managed-fields.js";
import { sameQuantity } from "./quantity.js";
import { isCustom, isTextMap } from "./shape.js";

interface Place {
  readonly path: FieldPath;
  readonly ours: FieldSet | undefined;
  readonly others: FieldSet | undefined;
  /** Built-in kinds are stored through Go structs, which omit empty fields. */
  readonly builtIn: boolean;
  /** Inside a value that we hold whole, where `ours` says nothing of single fields. */
  readonly inWhole?: boolean;
}

/** What the server fills into maps that are otherwise replaced whole, such as a `fieldRef`. */
const DEFAULTS_OF_ATOMIC_MAPS = new Set(["apiVersion", "apiGroup", "divisor", "protocol"]);
const QUANTITY_FIELDS =
  /^(resources|limits|hard|capacity|overhead|sizeLimit|divisor|averageValue|target)$/;

/**
 * An estimate of the object after an apply, for when the server cannot be asked. It knows no
 * schema, so it infers list keys from `managedFields`, and keeps what may be a default.
 */
export function predictApply(live: KubeObject, manifest: KubeObject, held: Holdings): KubeObject {
  const { status, ...withoutStatus } = manifest;
  const sent = held.ours["f:status"] ? manifest : withoutStatus;
  return merge(live, sent, { path: [], builtIn: !isCustom(live), ...held }) as KubeObject;
}

function below(place: Place, step: string | number, child: unknown): Place {
  return {
    ...place,
    path: [...place.path, step],
    inWhole: place.inWhole || (place.path.length > 0 && !!place.ours && isLeaf(place.ours)),
    ours: childSet(place.ours, step, child),
    others: childSet(place.others, step, child),
  };
}

function merge(live: unknown, sent: unknown, place: Place): unknown {
  if (sent === null) return live;
  if (isRecord(live) && isRecord(sent)) return mergeMap(live, sent, place);
  if (Array.isArray(live) && Array.isArray(sent)) return mergeList(live, sent, place);
  if (!place.builtIn) return sent;
  // Some zero values are stored, such as `runAsUser: 0`, but not one that we sent before and `live`
  // lacks. An empty list is never stored.
  const mayBeStored = place.ours === undefined && !place.inWhole && !Array.isArray(sent);
  if (live === undefined && isEmpty(sent) && !mayBeStored) return undefined;
  return isQuantity(place.path) && sameQuantity(live, sent) ? live : sent;
}

function isQuantity(path: FieldPath): boolean {
  // A key of the user's own may have the name of a quantity field.
  return path.some((step) => QUANTITY_FIELDS.test(String(step))) && !path.some(isTextMap);
}

function mergeMap(
  live: Record<string, unknown>,
  sent: Record<string, unknown>,
  place: Place,
): Record<string, unknown> {
  const atomic = place.path.length > 0 && place.ours && isLeaf(place.ours) && !isEmpty(sent);
  const entries = Object.keys({ ...live, ...sent }).map((key): [string, unknown] => {
    const liveChild = fieldAt(live, [key]);
    const child = below(place, key, liveChild);
    if (Object.hasOwn(sent, key)) return [key, merge(liveChild, sent[key], child)];
    if (atomic) return [key, DEFAULTS_OF_ATOMIC_MAPS.has(key) ? liveChild : undefined];
    return [key, unsent(liveChild, child)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function mergeList(live: unknown[], sent: unknown[], place: Place): unknown[] {
  const known = { ...place.ours, ...place.others };
  if (isLeaf(known)) {
    if (live.length !== sent.length) return sent;
    // A CRD's schemas are in such a list, and are far quicker to compare than to merge.
    if (isDeepStrictEqual(live, sent)) return live;
    return sent.map((item, index) => merge(live[index], item, below(place, index, live[index])));
  }
  const liveKeys = live.map((item) => itemKey(known, item));
  const sentKeys = sent.map((item) => itemKey(known, item));
  const merged = sent.map((item, index) => {
    const key = sentKeys[index];
    // A key may repeat in a list that was written client-side.
    const liveItem = key && live[liveKeys[index] === key ? index : liveKeys.indexOf(key)];
    return liveItem === undefined ? item : merge(liveItem, item, below(place, index, liveItem));
  });
  for (const [index, item] of live.entries()) {
    const key = liveKeys[index];
    if (key !== undefined && sentKeys.includes(key)) continue;
    const left = unsent(item, below(place, index, item));
    if (left !== undefined) merged.splice(index, 0, left);
  }
  return merged;
}

/** What is left of a value that the manifest no longer mentions. */
function unsent(live: unknown, place: Place): unknown {
  if (!place.ours) return live;
  if (!place.others) return undefined;
  if (isRecord(live)) return mergeMap(live, {}, place);
  return Array.isArray(live) && !isLeaf(place.others) ? mergeList(live, [], place) : live;
}
