import { asRecord, isEmpty, isRecord, type KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  originOf,
  refOf,
  resolvePlainScalar,
  type ScalarStyle,
  setOrigin,
  setStyles,
  spellingOf,
} from "../../manifest/internal.js";
import type { ResourceList } from "../resource-list.js";
import { buildError, type Resource, textMap } from "../resource.js";

/** Adds what a generator made, or lays it over the object that has, or once had, the same id. */
export function absorb(resources: ResourceList, made: Resource, behavior = ""): void {
  const { object } = made;
  const [old, other] = resources.withId(refOf(object));
  const overlays = behavior === "merge" || behavior === "replace";
  if (other) throw buildError("More than one object has had this name and namespace.", object);
  if (!old && !overlays) {
    resources.add(made);
    return;
  }
  if (!old) {
    throw buildError(
      `There is no such object to ${behavior}. Check its name and namespace, or remove behavior.`,
      object,
    );
  }
  if (!overlays) {
    throw buildError(
      "The build has this object already. For a ConfigMap or a Secret, set behavior to merge or replace.",
      object,
    );
  }
  const { metadata } = old.object;
  object.metadata = {
    name: metadata.name,
    ...(metadata.namespace && { namespace: metadata.namespace }),
    ...joined("labels", textMap(metadata.labels), object.metadata.labels),
    ...joined("annotations", textMap(metadata.annotations), object.metadata.annotations),
  };
  if (behavior === "merge") mergeData(object, old.object);
  else old.madeBy = made.madeBy;
  styleData(object);
  old.object = object;
  old.needsHash &&= made.needsHash;
  old.badKeys = made.badKeys;
  resources.edited(old);
}

/** Kustomize quotes what YAML 1.1 would not read as text, but not an empty value. */
export function styleData({ data }: KubeObject): void {
  if (!isRecord(data)) return;
  const styles = new Map<string, ScalarStyle>();
  for (const [key, value] of Object.entries(data)) {
    if (value === "") styles.set(key, { spelling: "", value });
    else if (resolvePlainScalar(String(value)) !== value) styles.set(key, "quoted");
  }
  setStyles(data, styles);
}

function mergeData(object: KubeObject, old: KubeObject): void {
  const [own, inherited] = [originOf(object), originOf(old)];
  const added = { ...object };
  for (const field of ["data", "binaryData"]) {
    const map = asRecord(old[field]);
    const texts = Object.entries(map).map(([key, value]): [string, string] => [
      key,
      typeof value === "object" ? "" : spellingOf(map, key),
    ]);
    Reflect.deleteProperty(object, field);
    Object.assign(object, joined(field, Object.fromEntries(texts), asRecord(added[field])));
  }
  if (!own || !inherited) return;
  setOrigin(object, {
    ...own,
    locate(path) {
      const isInherited = fieldAt(added, path) === undefined && fieldAt(old, path) !== undefined;
      return (isInherited ? inherited : own).locate(path);
    },
  });
}

/** An empty map is left out. */
function joined(field: string, lower: object, upper: object | undefined): object {
  const map = { ...lower, ...upper };
  return isEmpty(map) ? {} : { [field]: map };
}
