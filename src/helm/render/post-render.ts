import { isDeepStrictEqual } from "node:util";
import {
  abortError,
  isRecord,
  type KubeObject,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../core/internal.js";
import {
  type DecryptedValues,
  formatRef,
  identityFlaws,
  type Manifest,
  ManifestError,
  originOf,
  redact,
  refOf,
  secretValues,
  setOrigin,
  textAt,
  toObjects,
  withField,
} from "../../manifest/internal.js";
import { documentOf, type RenderedDocument, withObjects } from "./documents.js";

/** Maps the objects of a rendering to those that take their place. It may edit what it is given. */
export type PostRender = (
  objects: KubeObject[],
) => readonly Manifest[] | Promise<readonly Manifest[]>;

interface Call {
  readonly decrypted: DecryptedValues | undefined;
  readonly signal: AbortSignal;
}

/** What the manifest gives as the source of an object that no template made. */
const ADDED = "postRender";
const NAME = ["metadata", "name"];

/**
 * The documents with the function's objects. An object stays in its template's document, which
 * keeps its bytes if nothing changed, so that a function which does nothing changes nothing.
 * @internal
 */
export async function postRendered(
  documents: readonly RenderedDocument[],
  postRender: PostRender,
  call: Call,
): Promise<RenderedDocument[]> {
  const given = documents.flatMap(({ objects }) => objects);
  const copies = given.map((object) => structuredClone(object));
  const returned = await run(postRender, copies, call);
  const vacant = new Map<string, number[]>();
  for (const [index, object] of given.entries()) {
    vacant.set(keyOf(object), [...(vacant.get(keyOf(object)) ?? []), index]);
  }

  const kept = given.map((): KubeObject | undefined => undefined);
  const added: KubeObject[] = [];
  for (const [position, item] of returned.entries()) {
    const places = vacant.get(keyOf(item));
    if (places?.length === 0) throw givenTwice(item, position);
    if (!places) vacant.set(keyOf(item), []);
    const index = places?.shift();
    const original = index === undefined ? undefined : given[index];
    const [object, ...more] =
      original && isDeepStrictEqual(item, original) ? [original] : checked(item, position);
    if (object && original) setOrigin(object, originOf(original));
    if (index !== undefined) kept[index] = object;
    else if (object) added.push(object);
    added.push(...more);
  }
  return [...withObjects(documents, kept), ...added.map((one) => documentOf(ADDED, [one]))];
}

async function run(
  postRender: PostRender,
  objects: KubeObject[],
  { decrypted, signal }: Call,
): Promise<unknown[]> {
  const secrets = objects.filter(isNamed).flatMap(secretValues);
  let returned: unknown;
  try {
    returned = await untilAborted(Promise.resolve(postRender([...objects])), signal);
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    const reason = redact(messageOf(error), [...secrets, ...(decrypted ?? [])]);
    const cause = reason === messageOf(error) ? error : undefined;
    throw failure(`postRender failed: ${printable(reason)}`, cause);
  }
  if (!Array.isArray(returned)) {
    throw failure("postRender must return a list of objects, even if it edits them in place.");
  }
  if (returned.length === 0 && objects.length > 0) {
    throw failure("postRender returned no object, which would delete all that the release has.");
  }
  return Array.from(returned as unknown[]);
}

/** Plain copies of the object, or of the items of a List. */
function checked(item: unknown, position: number): KubeObject[] {
  if (!isRecord(item)) throw failure(`Item ${position} that postRender returned is no object.`);
  // A hook may leave its name to be generated.
  const prefix = textAt(item, ...NAME) ? undefined : textAt(item, "metadata", "generateName");
  try {
    if (prefix === undefined) return toObjects(item);
    return toObjects(withField(item, NAME, prefix)).map((one) => withField(one, NAME, undefined));
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    throw new ManifestError(
      error.problems.map((problem) => ({
        ...problem,
        message: `${problem.message} (in item ${position} that postRender returned)`,
      })),
    );
  }
}

/** Tells objects apart, however unsound they are. */
function keyOf(item: unknown): string {
  const metadata = ["namespace", "name", "generateName"].map((key) =>
    textAt(item, "metadata", key),
  );
  return JSON.stringify([textAt(item, "apiVersion"), textAt(item, "kind"), metadata]);
}

function isNamed(item: unknown): item is KubeObject {
  return isRecord(item) && identityFlaws(item).length === 0;
}

function givenTwice(item: unknown, position: number): KubewrightError {
  const subject = isNamed(item) ? formatRef(refOf(item)) : `item ${position}`;
  return failure(`postRender returned ${subject} twice. Return each object once.`);
}

function failure(message: string, cause?: unknown): KubewrightError {
  return new KubewrightError("RENDER_FAILED", message, { cause });
}
