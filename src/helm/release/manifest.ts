import { isDeepStrictEqual } from "node:util";
import { type Member, toMember } from "../../apply/delete/judge.js";
import type { KubeObject } from "../../core/object.js";
import { identityFlaws } from "../../manifest/check.js";
import { refOf } from "../../manifest/ref.js";
import { splitDocuments } from "../render/documents.js";

const HEADING = /^---\n# Source: (.*)\n/;

/** The documents of a record's manifest, each with its heading. */
function documentsOf(manifest: string): string[] {
  return manifest.split(/^(?=---\n# Source: )/m);
}

function parse(document: string): KubeObject[] {
  const [heading = "", path = "manifest"] = HEADING.exec(document) ?? [];
  // Whoever rendered the text has given its warnings.
  return splitDocuments(path, document.slice(heading.length), () => undefined).flatMap(
    ({ objects }) => objects,
  );
}

/** Two revisions mostly share their text, so `except` saves most of the parsing. */
export function objectsIn(manifest: string, except = ""): KubeObject[] {
  const shared = new Set(documentsOf(except));
  return documentsOf(manifest)
    .filter((document) => !shared.has(document))
    .flatMap(parse);
}

/** Finds the Secrets without parsing the rest, so it may miss one that is written oddly. */
export function secretsIn(manifest: string): KubeObject[] {
  return documentsOf(manifest)
    .filter((document) => /^kind: Secret\s*$/m.test(document))
    .flatMap(parse)
    .filter((object) => identityFlaws(object).length === 0);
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
