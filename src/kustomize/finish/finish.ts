// What happens once, to all that the top kustomization has gathered.
import { isSliceOver, type KubeObject, printable } from "../../core/internal.js";
import { originOf, setOrigin } from "../../manifest/internal.js";
import type { Gathered } from "../accumulate.js";
import type { Build } from "../build.js";
import { coverVars } from "../decrypted.js";
import { checkTypes, fixNameReferences } from "../fields/index.js";
import { addHashes } from "../generate/hash.js";
import type { Tree } from "../load/tree.js";
import { checkKeys, type Resource, textMap } from "../resource.js";
import { setBuildMetadata } from "./metadata.js";
import { inOrder } from "./order.js";
import { toPlainObject } from "./plain.js";

const LOCAL_CONFIG = "config.kubernetes.io/local-config";

export async function finish(
  { resources, config, vars }: Gathered,
  { settings }: Tree,
  build: Build,
): Promise<KubeObject[]> {
  const { entry } = settings;
  const objects = await entry.run(async () => {
    const all = resources.all();
    addHashes(all);
    await fixNameReferences(all, config.nameReference, build);
    coverVars(build.decrypted);
    for (const name of vars.resolve(all, config.varReference)) {
      build.warn(entry.describe(`the var ${printable(name)} is never used`));
    }
    for (const resource of all.filter(isLocal)) resources.remove(resource);
    await build.pause();
    resources.checkDistinct();
    const plain: KubeObject[] = [];
    for (const resource of resources.all()) {
      if (isSliceOver()) await build.pause();
      checkKeys(resource);
      checkTypes(resource);
      setBuildMetadata(resource, build.metadata);
      plain.push(toPlainObject(resource.object));
    }
    return plain;
  });
  const sorted = inOrder(objects, settings.sortOptions);
  if (sorted[0]) carry(build, sorted[0]);
  return sorted;
}

function isLocal({ object }: Resource): boolean {
  return (textMap(object.metadata.annotations)[LOCAL_CONFIG] ?? "false") !== "false";
}

/** An apply reports the warnings of its objects, so they are heard with no `onWarning`. */
function carry(build: Build, object: KubeObject): void {
  const origin = originOf(object);
  if (!origin) return;
  setOrigin(object, {
    locate: (path) => origin.locate(path),
    warnings: [...build.warnings],
    emptyFiles: [...build.emptyFiles],
  });
}
