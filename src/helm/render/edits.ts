import { callback, hasCode, type KubeObject, type Table } from "../../core/internal.js";
import type { DecryptedValues } from "../../manifest/internal.js";
import { applyPatches, type Patch, patchList } from "../../patch/internal.js";
import { type RenderedDocument, withObjects } from "./documents.js";
import { type PostRender, postRendered } from "./post-render.js";

/** Changes to what a chart renders. They reach its hooks, but not `crds/`. */
export interface PostRenderOptions {
  /** Applied in order, as in a kustomization. One that matches no object is an error. */
  readonly patches?: readonly Patch[];
  /**
   * Gets copies of the objects after `patches`, and returns those to use. One call may render
   * several times, also with stand-ins for generated passwords, so it must have no side effect.
   */
  readonly postRender?: PostRender;
}

/** @internal */
export const POST_RENDER_OPTIONS: Table<PostRenderOptions> = {
  patches: patchList,
  postRender: callback(),
};

/** All that the caller has done to a rendering. */
export interface Edits extends PostRenderOptions {
  /** The objects that hold one of these get a mark, by which later calls mask it. */
  readonly decrypted?: DecryptedValues | undefined;
  /** The patches come from an earlier revision, and not from this call. */
  readonly arePatchesStored?: boolean;
}

const STORED_PATCH =
  "This patch is stored in the release. To replace the stored ones, pass patches to an install or upgrade.";

/** @internal */
export async function applyEdits(
  rendered: readonly RenderedDocument[],
  { patches = [], postRender, decrypted, arePatchesStored }: Edits,
  { namespace, signal }: { namespace: string; signal: AbortSignal },
): Promise<readonly RenderedDocument[]> {
  let documents = rendered;
  const objects = (): KubeObject[] => documents.flatMap((document) => document.objects);
  if (patches.length > 0) {
    const patched = await applyPatches(objects(), patches, { namespace }).catch(
      (error: unknown) => {
        if (!arePatchesStored || !hasCode(error, "INVALID_PATCH")) throw error;
        throw error.amend({ message: `${error.message}\n${STORED_PATCH}` });
      },
    );
    documents = withObjects(documents, patched);
  }
  if (postRender) documents = await postRendered(documents, postRender, { decrypted, signal });
  return decrypted?.size ? withObjects(documents, objects().map(decrypted.mark)) : documents;
}
