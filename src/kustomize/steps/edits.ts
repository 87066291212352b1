// What a kustomization's fields and the builtin plugins do alike.
import { isRecord } from "../../core/internal.js";
import { coverImages, coverReplacement } from "../decrypted.js";
import { type FieldSpec, Replacer, setImages, setNamespace } from "../fields/index.js";
import type { NamespaceOptions } from "../fields/names.js";
import { type image, replacement, type replacements } from "../load/settings.js";
import { list, type Shaped } from "../load/shape.js";
import { readSettingsOf } from "../load/tree.js";
import type { Scope } from "./step.js";

/** A chart's objects stay where the chart put them. */
export async function moveToNamespace(
  settings: NamespaceOptions,
  { resources, build }: Scope,
): Promise<void> {
  if (settings.namespace === "") return;
  await resources.edit((all) =>
    setNamespace(
      all.filter(({ isFromChart }) => !isFromChart),
      settings,
      build.schema,
    ),
  );
  await build.pause();
  resources.checkDistinct();
}

export function changeImages(
  images: readonly Shaped<typeof image>[],
  specs: readonly FieldSpec[],
  { resources, build }: Scope,
): Promise<void> {
  coverImages(build.decrypted, images);
  return resources.edit((all) => setImages(all, images, specs));
}

export async function runReplacements(
  entries: Shaped<typeof replacements>,
  scope: Scope,
): Promise<void> {
  const { resources, build } = scope;
  await resources.edit(async (all) => {
    const replacer = new Replacer(all, build.schema, build.warn);
    for (const entry of entries) {
      for (const each of await replacementsOf(entry, scope)) {
        await build.pause();
        coverReplacement(build.decrypted, each);
        await each.entry.run(() => replacer.apply(each));
      }
    }
  });
}

async function replacementsOf(
  inline: Shaped<typeof replacements>[number],
  { tree, build }: Scope,
): Promise<readonly Shaped<typeof replacement>[]> {
  const { path, source, targets } = inline;
  if (path.text === "") return [inline];
  if (source ?? targets?.length)
    throw inline.entry.error("Give a path or a replacement, not both.");
  const { value, entry } = await readSettingsOf(tree, path, build);
  if (isRecord(value)) return [replacement(value, entry, "loose")];
  if (Array.isArray(value)) return list(replacement)(value, entry, "loose");
  throw path.entry.error("The file must hold a replacement, or a list of them.");
}
