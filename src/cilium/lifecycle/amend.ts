import type { KubeObject } from "../../core/internal.js";
import type { Rendering } from "../../helm/internal.js";
import { sourceOf, stringifyJson } from "../../manifest/internal.js";

const DOCUMENT = /^(---\n# Source: (.*)\n)[^]*?(?=^---\n# Source: |(?![^]))/gm;

/**
 * The rendering with `objects`, some of which are changed copies, in place of its own. The record's
 * manifest must hold the same, and gets them as JSON. Each is the only object of its template.
 */
export function amended(rendering: Rendering, objects: KubeObject[]): Rendering {
  const copies = rendering.objects.flatMap((original, index) =>
    objects[index] === original ? [] : [{ file: sourceOf(original)?.file, copy: objects[index] }],
  );
  const manifest = rendering.manifest.replace(
    DOCUMENT,
    (document, heading: string, path: string) => {
      const found =
        document.includes("\nkind: ") && copies.find(({ file }) => file?.startsWith(path));
      return found ? `${heading}${stringifyJson(found.copy)}\n` : document;
    },
  );
  return { ...rendering, objects, manifest };
}
