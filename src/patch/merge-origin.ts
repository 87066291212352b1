import type { SourceLocation } from "../core/internal.js";
import { fieldAt, type FieldPath, type Origin } from "../manifest/internal.js";
import type { Entry } from "./merge-list.js";
import type { MergePatch } from "./read.js";

/** What a merge made of the maps and lists of its patch. One that is not here was taken whole. */
export type Trail = Map<unknown, "merged" | readonly Omit<Entry, "value">[]>;

/** Points at the patch for the fields that it set, and at `origin` for the rest. */
export function originAfterMerge(
  origin: Origin | undefined,
  patch: MergePatch,
  trail: Trail,
): Origin {
  function locate(path: FieldPath): SourceLocation | undefined {
    const inPatch = [...path];
    const inObject = [...path];
    let given: unknown = patch.value;
    for (const [depth, step] of path.entries()) {
      const outcome = trail.get(given);
      if (outcome === undefined) return patch.locate(inPatch);
      const entry =
        outcome === "merged" ? { inObject: step, inPatch: step } : outcome[Number(step)];
      inObject[depth] = entry?.inObject ?? step;
      if (entry?.inPatch === undefined) return origin?.locate(inObject);
      inPatch[depth] = entry.inPatch;
      given = fieldAt(given, [entry.inPatch]);
      if (given === undefined) return origin?.locate(inObject);
    }
    return path.length === 0 || trail.has(given) ? origin?.locate(inObject) : patch.locate(inPatch);
  }
  return { locate: (path) => locate(path) ?? patch.locate([]), warnings: origin?.warnings ?? [] };
}
