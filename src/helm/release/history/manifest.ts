import { isDeepStrictEqual } from "node:util";
import {
  kindKey,
  looksNamespaced,
  type Member,
  scopedRef,
  toMember,
} from "../../../apply/internal.js";
import type { KubeObject } from "../../../core/internal.js";
import {
  copyObjects,
  formatRef,
  identityFlaws,
  identityOf,
  refOf,
} from "../../../manifest/internal.js";
import {
  joinManifest,
  newReading,
  type RenderedDocument,
  splitDocuments,
} from "../../render/documents.js";

const HEADING = /^---\n# Source: (.*)\n/;

/** The documents of a record's manifest, each with its heading. */
function documentsOf(manifest: string): string[] {
  return manifest.split(/^(?=---\n# Source: )/m);
}

type Piece = Pick<RenderedDocument, "path" | "text">;

function pieceOf(document: string): Piece {
  const [heading = "", path = "manifest"] = HEADING.exec(document) ?? [];
  return { path, text: document.slice(heading.length).replace(/\n$/, "") };
}

export function splitManifest(manifest: string): Piece[] {
  return documentsOf(manifest).filter(Boolean).map(pieceOf);
}

/** Gives the objects of some documents of one manifest. */
export type DocumentParser = (documents: readonly string[]) => KubeObject[];

function parseDocuments(documents: readonly string[], reading = newReading()): KubeObject[] {
  return documents
    .map(pieceOf)
    .flatMap(({ path, text }) => [...splitDocuments(path, text, reading)])
    .flatMap(({ objects }) => objects);
}

/** Parses each text once, for the revisions of one history. `keep` sees what it remembers. */
export function rememberingParser(keep: (objects: KubeObject[]) => void): DocumentParser {
  const known = new Map<string, KubeObject[]>();
  return (documents) => {
    const reading = newReading();
    return documents.flatMap((document) => {
      let objects = known.get(document);
      if (!objects) {
        objects = parseDocuments([document], reading);
        keep(objects);
        known.set(document, objects);
      }
      return objects;
    });
  };
}

/** Two revisions mostly share their text, so `except` saves most of the parsing. */
export function objectsIn(
  manifest: string,
  except = "",
  parse: DocumentParser = parseDocuments,
): KubeObject[] {
  const shared = new Set(documentsOf(except));
  return parse(documentsOf(manifest).filter((document) => !shared.has(document)));
}

/**
 * Finds the Secrets, and the objects with decrypted values, without parsing the rest. So it may miss
 * a Secret that is written oddly.
 */
export function secretsIn(manifest: string, parse: DocumentParser = parseDocuments): KubeObject[] {
  const likely = documentsOf(manifest).filter((document) =>
    /^kind: Secret\s*$|kubewright\.dev\/decrypted/m.test(document),
  );
  return parse(likely).filter((object) => identityFlaws(object).length === 0);
}

/** Helm 3 and Helm 4 lay the same objects out with different spacing and in different orders. */
export function sameObjects(a: readonly KubeObject[], b: readonly KubeObject[]): boolean {
  return a.length === b.length && a.every((x) => b.some((y) => isDeepStrictEqual(x, y)));
}

/** A cluster-scoped kind gets the namespace too, which is ignored when the object is looked up. */
export function membersOf(objects: readonly KubeObject[], namespace: string): Member[] {
  return objects
    .filter((object) => identityFlaws(object).length === 0)
    .map((object) => toMember({ namespace, ...refOf(object) }));
}

/** Checked, and each once. Helm 4 applies an object that is there twice, so its last form stands. */
export async function distinctObjects(
  objects: readonly KubeObject[],
  namespace: string,
  signal: AbortSignal,
  onWarning?: (message: string) => void,
): Promise<KubeObject[]> {
  const last = new Map<unknown, KubeObject>();
  for (const object of objects) {
    const isSound = identityFlaws(object).length === 0;
    const ref = isSound ? scopedRef(object, looksNamespaced(object), namespace) : undefined;
    const key = ref ? identityOf(ref) : object;
    const earlier = last.get(key);
    if (ref && earlier && !isDeepStrictEqual(earlier, object)) {
      onWarning?.(`The chart holds ${formatRef(ref)} in two forms. The last is used.`);
    }
    last.set(key, object);
  }
  return copyObjects([...last.values()], signal);
}

const UNSERVED = "# kubewright.dev/unserved: ";

/**
 * Comments out the documents of these kinds. Helm refuses to upgrade, roll back or uninstall a
 * revision whose manifest names a kind that the cluster does not serve.
 */
export function hideUnserved(manifest: string, kinds: ReadonlySet<string>): string {
  if (kinds.size === 0) return manifest;
  const pieces = splitManifest(manifest).map((piece) => {
    const isUnserved = objectsIn(joinManifest([piece])).some((one) => kinds.has(kindKey(one)));
    return isUnserved ? { ...piece, text: piece.text.replace(/^/gm, UNSERVED) } : piece;
  });
  return joinManifest(pieces);
}

/** The manifest as it was rendered. */
export function revealUnserved(manifest: string): string {
  return manifest.includes(UNSERVED)
    ? manifest.replace(new RegExp(`^${UNSERVED}`, "gm"), "")
    : manifest;
}
