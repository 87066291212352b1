import { asRecord, isEmpty, isRecord, type KubeObject } from "../core/internal.js";
import {
  originOf,
  setField,
  setOrigin,
  setStyle,
  spellingOf,
  styleOf,
} from "../manifest/internal.js";
import { patchError } from "./error.js";
import { originAfterMerge } from "./merge-origin.js";
import { Merger } from "./merger.js";
import { idOfPatch, type MergePatch } from "./read.js";
import type { MergeSchema } from "./schema.js";

export interface MergeOptions {
  readonly schema: MergeSchema;
  readonly allowNameChange?: boolean;
  readonly allowKindChange?: boolean;
  /** Whether a target chose the object. The patch's labels and annotations are then all text. */
  readonly hasTarget?: boolean;
  /** Where kustomize would ignore or garble a part of the patch, does what it says, or refuses. */
  readonly strict?: boolean;
}

/** The object after a strategic merge patch, or undefined if the patch deletes it. */
export function applyMergePatch(
  object: KubeObject,
  patch: MergePatch,
  options: MergeOptions,
): KubeObject | undefined {
  const { schema, strict = false } = options;
  const value = contentOf(patch.value, options);
  const merger = new Merger({
    schema,
    strict,
    refusal: (path, message) => patchError(message, patch.locate(path), object),
  });
  // kustomize ignores a patch that asks to replace the whole object.
  const isIgnored = value.$patch === "replace" && !strict;
  const type = schema.typeOf(object) ?? schema.typeOf({ ...object, kind: idOfPatch(patch).kind });
  const merged = isIgnored ? { ...object } : merger.mergeMap(object, value, type);
  if (!merged) return undefined;
  for (const { map, problem, source } of patch.repeats ?? []) {
    const isMerged = map === patch.value || map === patch.value.metadata || merger.trail.has(map);
    if (!isMerged) throw patchError(problem, source, object);
  }

  const metadata = { ...asRecord(merged.metadata) };
  merged.metadata = metadata;
  restore(merged, object, "apiVersion");
  restore(metadata, object.metadata, "namespace");
  if (!merged.kind) restore(merged, object, "kind");
  if (!metadata.name) restore(metadata, object.metadata, "name");
  const origin = originAfterMerge(originOf(object), { ...patch, value }, merger.trail);
  setOrigin(merged, origin);
  return merged as KubeObject;
}

/** The patch without the fields that only say which object it is for. */
function contentOf(patch: KubeObject, options: MergeOptions): KubeObject {
  const { allowNameChange, allowKindChange, hasTarget, strict } = options;
  const content: Record<string, unknown> = { ...patch };
  delete content.apiVersion;
  if (!allowKindChange) delete content.kind;
  if (!isRecord(content.metadata)) return content as KubeObject;
  const metadata = { ...content.metadata };
  content.metadata = metadata;
  delete metadata.namespace;
  if (!allowNameChange) delete metadata.name;
  for (const key of hasTarget ? ["labels", "annotations"] : []) {
    if (isRecord(metadata[key]) && !isEmpty(metadata[key]))
      metadata[key] = asText(metadata[key], strict);
    else if (!strict) Reflect.deleteProperty(metadata, key);
  }
  return content as KubeObject;
}

/** For kustomize even a null is the text "null" here. */
function asText(map: Record<string, unknown>, keepsNulls = false): Record<string, unknown> {
  const texts: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(map)) {
    const isCollection = typeof value === "object" && value !== null;
    const isKept = keepsNulls && (isCollection || value === null || value === undefined);
    setField(texts, key, isKept ? value : spellingOf(map, key));
  }
  return texts;
}

function restore(map: Record<string, unknown>, original: object, key: string): void {
  const value = asRecord(original)[key];
  if (!value) Reflect.deleteProperty(map, key);
  else map[key] = value;
  setStyle(map, key, styleOf(original, key));
}
