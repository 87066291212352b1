import {
  callback,
  type KubeObject,
  mapInSlices,
  type ObjectRef,
  optionError,
  parseOptions,
  string,
  type Table,
} from "../core/internal.js";
import { Bundle } from "./bundle.js";

/**
 * One object, or a `List` of them: a literal, or a model from `@kubernetes/client-node`. Those
 * models make `apiVersion`, `kind` and `metadata` optional, so they are checked at run time.
 */
export type Manifest =
  // Classes and interfaces fit the first member, and literals with more fields fit the second.
  | {
      readonly apiVersion?: string | undefined;
      readonly kind?: string | undefined;
      readonly metadata?: object | undefined;
    }
  | { readonly apiVersion: string; readonly kind: string; readonly [field: string]: unknown };

/** YAML or JSON text, an object, or an array of both. A string is never taken for a path. */
export type ManifestInput = string | Manifest | readonly (string | Manifest)[];

type OnWarning = (message: string, ref: ObjectRef) => void;

/** Checked plain copies of the input, which keep their source. Throws a `ManifestError`. */
export function toObjects(input: ManifestInput, onWarning?: OnWarning): KubeObject[] {
  const bundle = new Bundle();
  for (const [item, label] of itemsOf(input)) {
    if (typeof item === "string") bundle.addText(item, { label });
    else bundle.addValue(item, label);
  }
  return finish(bundle, onWarning);
}

/**
 * As `toObjects`, and gives way between the documents of text. Input with objects in it is read at
 * once, since the caller may go on to change them.
 */
export async function toObjectsInSlices(
  input: ManifestInput,
  signal: AbortSignal,
  onWarning?: OnWarning,
): Promise<KubeObject[]> {
  const items = itemsOf(input);
  if (items.some(([item]) => typeof item !== "string")) return toObjects(input, onWarning);
  const bundle = new Bundle();
  for (const [text, label] of items) await bundle.readText(text as string, { label }, signal);
  return finish(bundle, onWarning);
}

/** As `toObjects`, for objects that nobody will change meanwhile. It gives way between them. */
export async function copyObjects(
  objects: readonly KubeObject[],
  signal: AbortSignal,
): Promise<KubeObject[]> {
  const bundle = new Bundle();
  await mapInSlices(itemsOf(objects), ([item, label]) => bundle.addValue(item, label), signal);
  return finish(bundle, undefined);
}

/** Each item of the input with its label. */
function itemsOf(input: ManifestInput): [unknown, string | undefined][] {
  if (!Array.isArray(input)) return [[input, undefined]];
  return Array.from(input, (item, index) => [item, `manifests[${index}]`]);
}

function finish(bundle: Bundle, onWarning: OnWarning | undefined): KubeObject[] {
  const objects = bundle.finish(onWarning);
  objects.forEach(dropNullMetadata);
  return objects;
}

/** Templates leave `annotations:` with nothing under it, which `ObjectMeta` does not allow for. */
function dropNullMetadata({ metadata }: KubeObject): void {
  for (const key of Object.keys(metadata)) {
    if (Reflect.get(metadata, key) === null) Reflect.deleteProperty(metadata, key);
  }
}

/** Options of `parseManifests`. */
export interface ParseOptions {
  /** The name that errors give to the text. */
  readonly file?: string;
  /** Hears of what is odd but not wrong, such as a repeated key. */
  readonly onWarning?: (message: string) => void;
}

const PARSE_OPTIONS: Table<ParseOptions> = { file: string, onWarning: callback() };

/**
 * Reads YAML or JSON as kubectl does. Empty documents are skipped and lists are flattened.
 * Each object remembers its line, for the errors of later calls.
 *
 * @throws `ManifestError`, which lists every problem in the text.
 */
export function parseManifests(text: string, options: ParseOptions = {}): KubeObject[] {
  if (typeof text !== "string") {
    throw optionError("parseManifests takes a string. To read a file, use readManifests.");
  }
  const { file, onWarning } = parseOptions("parseManifests", options, PARSE_OPTIONS);
  const bundle = new Bundle();
  bundle.addText(text, { file });
  return bundle.finish((message) => onWarning?.(message));
}
