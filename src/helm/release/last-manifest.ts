import { memberIdentity } from "../../apply/internal.js";
import type { KubeObject } from "../../core/internal.js";
import type { Draft } from "./draft.js";
import type { History } from "./history.js";
import { membersOf, objectsIn } from "./manifest.js";
import type { Revision } from "./revision.js";

type Lookup = (object: KubeObject) => KubeObject | undefined;

/**
 * Finds an object of the draft in the deployed revision and in the attempts since, last one first.
 * Nothing is parsed before the first question.
 */
export function lastManifestsOf(
  { deployed, standing, owner }: History,
  draft: Draft,
): (object: KubeObject) => KubeObject[] {
  const attempts = standing.filter((revision) => revision !== deployed).reverse();
  const lookups = [...(deployed ? [deployed] : []), ...attempts].map((revision): Lookup => {
    let lookup: Lookup | undefined;
    return (object) => (lookup ??= index(revision, draft, owner.namespace))(object);
  });
  return (object) => lookups.flatMap((lookup) => lookup(object) ?? []);
}

/** Parses only the documents that differ. Any other object was what it is now. */
function index(
  revision: Revision,
  { record: { manifest = "" } }: Draft,
  namespace: string,
): Lookup {
  const keyOf = (object: KubeObject): string =>
    membersOf([object], namespace).map(memberIdentity).join();
  const before = new Map(revision.objects(manifest).map((object) => [keyOf(object), object]));
  const rewritten = new Set(objectsIn(manifest, revision.record.manifest).map(keyOf));
  return (object) => {
    const key = keyOf(object);
    return before.get(key) ?? (rewritten.has(key) ? undefined : object);
  };
}
