import { isRecord, KubewrightError, type KubeObject, type ObjectRef } from "../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  formatFieldPath,
  formatRef,
  formatSource,
  refOf,
  sourceOf,
  spellingOf,
} from "../manifest/internal.js";

/** An object in the middle of a build, with what later steps need to know of its past. */
export interface Resource {
  /** Transformers edit it in place, and patches replace it. A key with no value is `undefined`. */
  object: KubeObject;
  /** What it was called before each step that may have renamed it, oldest first. */
  readonly earlier: ObjectRef[];
  /** In the order in which they were added. */
  readonly prefixes: string[];
  readonly suffixes: string[];
  /** Whether its name gets the hash of its content when the build ends. */
  needsHash: boolean;
  readonly isFromChart?: boolean;
  /** Keys that kustomize cannot print. They fail the build only if they are there at its end. */
  badKeys: { readonly path: FieldPath; readonly problem: string }[];
  madeBy?: Provenance;
  /** Kept only if `buildMetadata` asks for it. */
  readonly transformedBy: Provenance[];
}

/** A file of resources, or the settings of a plugin, as `buildMetadata` names them. */
export interface Provenance {
  readonly path?: string;
  readonly configuredIn?: string;
  readonly configuredBy?: Partial<ObjectRef>;
}

export const KEY_NOT_TEXT = "is a key that YAML does not read as text. Quote it, or rename it";

export function newResource(object: KubeObject): Resource {
  return {
    object,
    earlier: [],
    prefixes: [],
    suffixes: [],
    needsHash: false,
    badKeys: [],
    transformedBy: [],
  };
}

/** Kustomize builds an object that has no apiVersion. Until the build ends, it has an empty one. */
export function withApiVersion(object: KubeObject): KubeObject {
  object.apiVersion = spellingOf(object, "apiVersion");
  return object;
}

/** To be called before a change of name, namespace or kind, so that references can follow it. */
export function rememberId(resource: Resource): void {
  resource.earlier.push(refOf(resource.object));
}

export function originalId({ earlier, object }: Resource): ObjectRef {
  return earlier[0] ?? refOf(object);
}

/** Every id that the resource has had, the current one last. */
export function idsOf({ earlier, object }: Resource): ObjectRef[] {
  return [...earlier, refOf(object)];
}

/** Labels or annotations, with each value as the text that it was written as. */
export function textMap(map: unknown): Record<string, string> {
  if (!isRecord(map)) return {};
  return Object.fromEntries(Object.keys(map).map((key) => [key, spellingOf(map, key)]));
}

/** For a resource that kustomize prints: at the end of the build, or to configure a plugin. */
export function checkKeys({ object, badKeys }: Resource): void {
  for (const { path, problem } of badKeys) {
    if (fieldAt(object, path) === undefined) continue;
    throw buildError(`${formatFieldPath(path)} ${problem}.`, object, path);
  }
}

/** The builder puts the kustomization and the entry in front of the message. */
export function buildError(
  message: string,
  object?: KubeObject,
  path?: FieldPath,
): KubewrightError {
  if (!object) return new KubewrightError("INVALID_KUSTOMIZATION", message);
  const [ref, source] = [refOf(object), sourceOf(object, path)];
  const subject = formatRef(ref) + (source ? ` (${formatSource(source)})` : "");
  return new KubewrightError("INVALID_KUSTOMIZATION", `${subject}: ${message}`, { ref, source });
}
