import { kindKey } from "../../apply/internal.js";
import { joinManifest } from "../render/documents.js";
import { objectsIn, splitManifest } from "./manifest.js";

const PREFIX = "# kubewright.dev/unserved: ";

/**
 * Comments out the documents of these kinds. Helm refuses to upgrade, roll back or uninstall a
 * revision whose manifest names a kind that the cluster does not serve.
 */
export function hideUnserved(manifest: string, kinds: ReadonlySet<string>): string {
  if (kinds.size === 0) return manifest;
  const pieces = splitManifest(manifest).map((piece) => {
    const isUnserved = objectsIn(joinManifest([piece])).some((one) => kinds.has(kindKey(one)));
    return isUnserved ? { ...piece, text: piece.text.replace(/^/gm, PREFIX) } : piece;
  });
  return joinManifest(pieces);
}

/** The manifest as it was rendered. */
export function revealUnserved(manifest: string): string {
  return manifest.includes(PREFIX)
    ? manifest.replace(new RegExp(`^${PREFIX}`, "gm"), "")
    : manifest;
}
