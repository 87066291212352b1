import {
  callback,
  type KubeObject,
  KubewrightError,
  parseOptions,
  string,
  type Table,
} from "../core/internal.js";
import { Bundle } from "./bundle.js";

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
    throw new KubewrightError(
      "INVALID_OPTION",
      "parseManifests takes a string. To read a file, use readManifests.",
    );
  }
  const { file, onWarning } = parseOptions("parseManifests", options, PARSE_OPTIONS);
  const bundle = new Bundle();
  bundle.addText(text, { file });
  return bundle.finish((message) => onWarning?.(message));
}
