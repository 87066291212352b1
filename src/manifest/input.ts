import {
  callback,
  type KubeObject,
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

/** Checked plain copies of the input, which keep their source. Throws a `ManifestError`. */
export function toObjects(
  input: ManifestInput,
  onWarning?: (message: string, ref: ObjectRef) => void,
): KubeObject[] {
  const bundle = new Bundle();
  const add = (item: unknown, label?: string): void => {
    if (typeof item === "string") bundle.addText(item, { label });
    else bundle.addValue(item, label);
  };
  if (!Array.isArray(input)) add(input);
  else for (let index = 0; index < input.length; index++) add(input[index], `manifests[${index}]`);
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
