import { KubewrightError } from "../../../core/internal.js";
import { DecryptedValues, fieldAt, type FieldPath } from "../../../manifest/internal.js";
import type { Edits, PostRenderOptions } from "../../render/edits.js";
import { valuesAt } from "../history/edits.js";
import type { Revision } from "../history/revision.js";

/**
 * For a call that builds on a revision's values: it keeps the patches too, unless it gives its own.
 * `remedy` says how to go on if the revision had a `postRender` and the call has none.
 */
export function inheritEdits(
  base: Revision | undefined,
  { patches, postRender }: PostRenderOptions,
  remedy: string,
): Edits {
  const stored = base?.edits();
  if (base && stored?.hasPostRender && !postRender) {
    const { name, version } = base.record;
    throw new KubewrightError(
      "UNSAFE_CHANGE",
      `Revision ${version} of the release ${name} was made with postRender. A function cannot be ` +
        `stored, so this call would undo what it did. ${remedy}`,
    );
  }
  return { patches: patches ?? stored?.patches, postRender, arePatchesStored: !patches };
}

/** Adds the values that an earlier call decrypted, and that the next revision still holds. */
export function withStoredDecrypted(
  edits: Edits,
  revisions: readonly Revision[],
  config: unknown,
): Edits {
  const decrypted = new DecryptedValues(edits.decrypted);
  for (const revision of revisions) {
    const isKept = (path: FieldPath): boolean =>
      fieldAt(config, path) === fieldAt(revision.record.config, path);
    decrypted.add(valuesAt(config, revision.edits().decrypted.filter(isKept)));
  }
  return { ...edits, decrypted };
}
