import { isDeepStrictEqual } from "node:util";
import {
  hasCode,
  isEmpty,
  isRecord,
  type KubeObject,
  type SourceLocation,
} from "../core/internal.js";
import {
  AliasBudget,
  formatRef,
  identityFlaws,
  originOf,
  plainCopy,
  refOf,
  setOrigin,
} from "../manifest/internal.js";
import { patchError } from "./error.js";
import { applyJsonPatch } from "./json-patch.js";
import { applyMergePatch } from "./merge-patch.js";
import type { Patch } from "./option.js";
import {
  idOfPatch,
  type JsonPatch,
  type MergePatch,
  type ParsedPatch,
  parsePatch,
  patchOf,
  requireName,
} from "./read.js";
import { MergeSchema } from "./schema.js";
import { KUSTOMIZE_TABLE } from "./tables/kustomize.js";
import { NEWER_TABLE } from "./tables/newer.js";
import { compileTarget, isNamedBy } from "./target.js";

/** With kustomize's table alone, a patch of a newer list would drop the chart's own entries. */
const SCHEMA = new MergeSchema(NEWER_TABLE, KUSTOMIZE_TABLE);
const MOST_SUGGESTIONS = 8;

interface Slot {
  readonly original: KubeObject;
  /** Undefined once it is deleted. */
  object: KubeObject | undefined;
}

/** One document of a patch, and the objects that it is for. */
interface Change {
  readonly source: SourceLocation;
  isFor(object: KubeObject, original: KubeObject): boolean;
  apply(object: KubeObject): KubeObject | undefined;
}

/**
 * Each object after a release's `patches`: the same one if they change nothing, and undefined if
 * they delete it. An object that states no namespace counts as being in `namespace`.
 */
export async function applyPatches(
  objects: readonly KubeObject[],
  patches: readonly Patch[],
  { namespace }: { readonly namespace: string },
): Promise<(KubeObject | undefined)[]> {
  const slots = objects.map((original): Slot => ({ original, object: original }));
  const aliases = new AliasBudget();
  for (const [index, patch] of patches.entries()) {
    for (const change of await changesOf(patch, `patches[${index}]`, namespace, aliases)) {
      const chosen = slots.filter(
        ({ object, original }) =>
          object && isRecord(object.metadata) && change.isFor(object, original),
      );
      if (chosen.length === 0) throw noMatch(patch, change.source, slots);
      for (const slot of chosen) slot.object = slot.object && checked(change, slot.object);
    }
  }
  return slots.map(({ original, object }) =>
    isDeepStrictEqual(object, original) ? original : object,
  );
}

async function changesOf(
  { patch, target, options }: Patch,
  file: string,
  namespace: string,
  aliases: AliasBudget,
): Promise<Change[]> {
  const source = { file, line: 1 };
  const parsed: ParsedPatch =
    typeof patch === "string"
      ? parsePatch(patch.trimEnd(), (line) => ({ file, line }), aliases)
      : patchOf({ value: patch, locate: () => source });
  // Text with nothing in it usually comes from a file that failed to be written.
  if (typeof patch === "string" && parsed.type === "merge" && parsed.documents.length === 0) {
    throw patchError("the patch is empty; fill it, or leave it out", source);
  }
  const merge = (object: KubeObject, document: MergePatch): KubeObject | undefined =>
    applyMergePatch(object, document, {
      ...options,
      schema: SCHEMA,
      hasTarget: !!target,
      strict: true,
    });
  const placed = (object: KubeObject): KubeObject =>
    object.metadata.namespace ? object : { ...object, metadata: { ...object.metadata, namespace } };

  if (!target) {
    if (parsed.type === "json") throw patchError("a JSON patch needs a target", source);
    return parsed.documents.map((document) => {
      requireName(document);
      const named = { namespace, ...idOfPatch(document) };
      return {
        source: document.locate([]),
        isFor: (...forms) => forms.some((form) => isNamedBy(named, refOf(placed(form)), SCHEMA)),
        apply: (object) => merge(object, document),
      };
    });
  }

  const isTarget = await compileTarget(target, SCHEMA).catch(rethrowAt(source));
  function isFor(object: KubeObject, original: KubeObject): boolean {
    try {
      return isTarget(placed(object), refOf(placed(original)));
    } catch (error) {
      return rethrowAt(source)(error);
    }
  }
  if (parsed.type === "json")
    return [{ source, isFor, apply: (object) => withOperations(object, parsed) }];
  const [, second] = parsed.documents;
  if (second) throw patchError("a patch with a target must be one document", second.locate([]));
  return parsed.documents.map((document) => ({
    source,
    isFor,
    apply: (object) => merge(object, document),
  }));
}

function rethrowAt(source: SourceLocation): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, "INVALID_PATCH") ? patchError(error.message, source) : error;
  };
}

/** As in a kustomization, an operation can add an annotation to an object that has none. */
function withOperations(object: KubeObject, patch: JsonPatch): KubeObject {
  if (object.metadata.annotations) return applyJsonPatch(object, patch);
  const annotated = { ...object, metadata: { ...object.metadata, annotations: {} } };
  setOrigin(annotated, originOf(object));
  const patched = applyJsonPatch(annotated, patch);
  if (isEmpty(patched.metadata.annotations)) delete patched.metadata.annotations;
  return patched;
}

/** The result of a change as plain data, if it is still an object that can be applied. */
function checked(change: Change, object: KubeObject): KubeObject | undefined {
  const patched = change.apply(object);
  if (!patched) return undefined;
  const plain = plainCopy(patched);
  // A hook may have had no name from the start.
  const old = identityFlaws(object).map(({ message }) => message);
  const flaw =
    "flaw" in plain
      ? plain.flaw
      : identityFlaws(patched).find(({ message }) => !old.includes(message));
  if (flaw) throw patchError(`afterwards ${flaw.message}`, change.source, object);
  const { copy } = plain as { copy: KubeObject };
  setOrigin(copy, originOf(patched));
  return copy;
}

/** A chart that renames an object would otherwise lose its patch unnoticed. */
function noMatch({ target }: Patch, source: SourceLocation, slots: readonly Slot[]): Error {
  const objects = slots.flatMap(({ object }) =>
    object && isRecord(object.metadata) ? [object] : [],
  );
  const ofKind = objects.filter(({ kind }) => kind === target?.kind);
  const names = (ofKind.length > 0 ? ofKind : objects).map((object) => formatRef(refOf(object)));
  const more =
    names.length > MOST_SUGGESTIONS ? ` and ${names.length - MOST_SUGGESTIONS} more` : "";
  const choices =
    names.length > 0
      ? ` The release has ${names.slice(0, MOST_SUGGESTIONS).join(", ")}${more}.`
      : "";
  const remedy = target ? "its target" : "its apiVersion, kind, name and namespace";
  return patchError(
    `the patch matches no object. Correct ${remedy}, or remove it.${choices}`,
    source,
  );
}
