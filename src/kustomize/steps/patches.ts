import { asRecord, isRecord, printable } from "../../core/internal.js";
import { formatRef, formatSource, refOf } from "../../manifest/internal.js";
import {
  applyJsonPatch,
  applyMergePatch,
  compileTarget,
  idOfPatch,
  type JsonPatch,
  type MergeOptions,
  type MergePatch,
  type ParsedPatch,
  readPatch,
} from "../../patch/internal.js";
import type { Build } from "../build.js";
import type { Entry } from "../entry.js";
import { checkTypes, followMergePatch } from "../fields/index.js";
import { inlineText, isInline } from "../load/documents.js";
import type { PatchSettings, Selector } from "../load/settings.js";
import type { Item } from "../load/shape.js";
import { readTextOf } from "../load/tree.js";
import {
  buildError,
  originalId,
  rememberId,
  type Resource,
  textMap,
  withApiVersion,
} from "../resource.js";
import type { Scope } from "./step.js";

/** An entry of `patches`. */
export async function runPatch(settings: PatchSettings, scope: Scope): Promise<void> {
  const { entry, target, options } = settings;
  const inline = { ...settings.patch, text: settings.patch.text.trim() };
  const patch = await readOneOf(settings.path, inline, entry, scope);
  await entry.run(async () => {
    if (patch.type === "json") {
      if (!target) throw buildError("A JSON patch needs a target.");
      for (const resource of await targetsOf(target, entry, scope)) {
        rememberId(resource);
        editWith(patch, resource, scope);
      }
      return;
    }
    const [document, second] = patch.documents;
    if (!document) {
      scope.build.warn(entry.describe("the patch is empty"));
    } else if (!target) {
      for (const each of patch.documents) mergeWith(each, namedBy(each, scope), options, scope);
    } else if (second) {
      throw buildError("A patch with a target must be one document. Give each its own entry.");
    } else {
      for (const resource of await targetsOf(target, entry, scope)) {
        mergeWith(document, resource, { ...options, hasTarget: true }, scope);
      }
    }
  });
}

/** The entries of `patchesStrategicMerge`, each a path or YAML. */
export async function runMergePatches(
  items: readonly Item[],
  entry: Entry,
  scope: Scope,
): Promise<void> {
  let isEmpty = true;
  for (const item of items.filter(({ text }) => text !== "")) {
    const patch = await read(item, isInline(item), scope);
    if (patch.type === "json") throw item.entry.error("A JSON patch belongs under patches.");
    for (const document of patch.documents) {
      isEmpty = false;
      await item.entry.run(() =>
        mergeWith(document, namedBy(document, scope), { hasTarget: true }, scope),
      );
    }
  }
  if (isEmpty) throw entry.error("The patches are empty. Remove them.");
}

/** An entry of `patchesJson6902`. Unlike one of `patches`, it leaves no earlier name behind. */
export async function runJsonPatch(
  settings: Omit<PatchSettings, "options">,
  scope: Scope,
): Promise<void> {
  const { entry, target } = settings;
  if (!target?.name) throw entry.error("The patch needs a target with a name.");
  const patch = await readOneOf(settings.path, settings.patch, entry, scope);
  if (patch.type !== "json") throw entry.error("The patch must be a list of operations.");
  await entry.run(async () => {
    for (const resource of await targetsOf(target, entry, scope)) editWith(patch, resource, scope);
  });
}

async function select(target: Selector, { resources, build }: Scope): Promise<Resource[]> {
  const isTarget = await compileTarget(target, build.schema);
  const candidates = resources.candidatesFor(target);
  return candidates.filter(({ object, earlier }) => isTarget(object, earlier[0]));
}

async function targetsOf(target: Selector, entry: Entry, scope: Scope): Promise<Resource[]> {
  const selected = await select(target, scope);
  if (selected.length === 0) {
    const terms = Object.entries(target).flatMap(([key, value]) =>
      typeof value === "string" && value !== "" ? [`${key}: ${printable(value)}`] : [],
    );
    scope.build.warn(entry.describe(`the patch matches nothing (${terms.join(", ")})`));
  }
  return selected;
}

function namedBy(patch: MergePatch, { resources }: Scope): Resource {
  const id = idOfPatch(patch);
  const [match, ...others] = resources.withId(id);
  if (match && others.length === 0) return match;
  const near = match ? [match, ...others] : resources.candidates({ name: id.name });
  const listed = near
    .slice(0, 5)
    .map(({ object }) => `${formatRef(refOf(object))} (${printable(object.apiVersion)})`)
    .join(", ");
  const { apiVersion, kind, ...metadata } = id;
  throw buildError(
    match
      ? `The patch fits more than one object: ${listed}. Give it a target.`
      : "The build has no object with the patch's apiVersion, kind, name and namespace. " +
          `${listed && `It has ${listed}. `}Correct the patch, or give it a target.`,
    { apiVersion, kind, metadata },
  ).amend({ source: patch.locate([]) });
}

function mergeWith(
  patch: MergePatch,
  resource: Resource,
  options: Omit<MergeOptions, "schema">,
  { resources, build }: Scope,
): void {
  if (options.allowNameChange || options.allowKindChange) rememberId(resource);
  const patched = applyMergePatch(resource.object, patch, { ...options, schema: build.schema });
  if (!patched) {
    resources.remove(resource);
    return;
  }
  const before = resource.object;
  resource.object = withApiVersion(patched);
  followMergePatch(resource, before, patch.value);
  forgetIfErased(patch, resource, options.hasTarget ?? false, build);
  resources.edited(resource);
}

/**
 * Kustomize keeps a resource's past in its annotations, so a patch that drops them all erases that.
 * The result is kustomize's, but seldom what was meant.
 */
function forgetIfErased(
  patch: MergePatch,
  resource: Resource,
  hasTarget: boolean,
  build: Build,
): void {
  const metadata = asRecord(patch.value.metadata);
  const { annotations } = metadata;
  const isErased = isRecord(annotations)
    ? annotations.$patch === "replace" || annotations.$patch === "delete"
    : "annotations" in metadata && !hasTarget;
  if (!isErased) return;
  if (resource.needsHash || originalId(resource).name !== resource.object.metadata.name) {
    build.warn(
      `${formatSource(patch.locate(["metadata", "annotations"]))}: the patch removes all the ` +
        `annotations of ${formatRef(refOf(resource.object))}, so it gets no hash, and references ` +
        "do not follow its new name; remove the annotations one by one",
    );
  }
  resource.needsHash = false;
  for (const past of [resource.earlier, resource.prefixes, resource.suffixes]) past.length = 0;
}

function editWith(patch: JsonPatch, resource: Resource, { resources, build }: Scope): void {
  checkTypes(resource);
  // Patches rely on the map in which kustomize keeps its notes.
  if (resource.earlier.length > 0 || build.metadata.length > 0 || resource.madeBy?.configuredBy) {
    resource.object.metadata.annotations ??= {};
  }
  resource.object = withApiVersion(applyJsonPatch(resource.object, patch));
  const { metadata } = resource.object;
  if (metadata.annotations) metadata.annotations = textMap(metadata.annotations);
  resources.edited(resource);
}

function readOneOf(path: Item, inline: Item, entry: Entry, scope: Scope): Promise<ParsedPatch> {
  if ((path.text === "") === (inline.text === "")) {
    throw entry.error("Give either the path of a patch or its text.");
  }
  return read(path.text ? path : inline, !path.text, scope);
}

async function read(item: Item, isText: boolean, { tree, build }: Scope): Promise<ParsedPatch> {
  const { text, locate } = isText ? inlineText(item) : await readTextOf(tree, item);
  return item.entry.run(() =>
    readPatch(text, locate, build.aliases, (problem, source) =>
      build.warn(`${formatSource(source)}: ${problem}`),
    ),
  );
}
