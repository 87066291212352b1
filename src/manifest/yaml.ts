import { printable } from "../core/text.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { MAX_SEPARATORS, MAX_TEXT_MIB, MIB } from "./limits.js";
import { compose, type Expansion, type Offsets } from "./yaml/compose.js";
import { lineFinder } from "./yaml/lines.js";
import { splitStream } from "./yaml/split.js";
import { Fault, parseStrictly, parseSyntax, type Syntax } from "./yaml/syntax.js";

/** The parser's events take many times the memory of their text. */
const MOST_AT_ONCE = MIB;

/** Text that is not YAML. The message never quotes it, since it may hold a secret. */
export class YamlError extends Error {
  override readonly name = "YamlError";

  constructor(
    message: string,
    readonly line: number,
  ) {
    super(message);
  }
}

export interface YamlWarning {
  readonly message: string;
  readonly line: number;
}

export interface YamlDocument {
  readonly value: unknown;
  readonly warnings: readonly YamlWarning[];
  /** The line of a field, or of its nearest ancestor. */
  lineOf(path: FieldPath): number;
}

/** Reads YAML or JSON as kubectl and Helm do: one value per document, and null for an empty one. */
export function parseYaml(
  text: string,
  options: { onWarning?: (message: string, line: number) => void } = {},
): unknown[] {
  return parseDocuments(text).map((document) => {
    if (document instanceof YamlError) throw document;
    for (const { message, line } of document.warnings) options.onWarning?.(message, line);
    return document.value;
  });
}

/** Every document of a stream, with an error in the place of each broken one. */
export function parseDocuments(text: string): (YamlDocument | YamlError)[] {
  if (text.length > MAX_TEXT_MIB * MIB) {
    return [new YamlError(`the text is larger than ${MAX_TEXT_MIB} MiB, which is the limit`, 1)];
  }
  // Files that were joined into one stream each bring their byte order mark.
  const clean = text.replace(/\r\n?/g, "\n").replace(/(?<=^|\n)\ufeff/g, "");
  if (hasTooManySeparators(clean)) {
    const message = `the text has more than ${MAX_SEPARATORS} lines and list items, which is the limit`;
    return [new YamlError(message, 1)];
  }
  return parseAtOnce(clean) ?? parseInPieces(clean);
}

/** Each call of the parser has a cost, which adds up over many small documents. */
function parseAtOnce(text: string): YamlDocument[] | undefined {
  if (text.length > MOST_AT_ONCE) return undefined;
  try {
    return documentsOf(parseStrictly(text), 1, { size: 0 });
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

function parseInPieces(text: string): (YamlDocument | YamlError)[] {
  const expansion: Expansion = { size: 0 };
  const lineAt = lineFinder(text, 1);
  let offset = 0;
  return splitStream(text).flatMap((piece): (YamlDocument | YamlError)[] => {
    const firstLine = lineAt(offset);
    offset += piece.length;
    try {
      return documentsOf(parseSyntax(piece), firstLine, expansion);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const lastCharacter = error.text.trimEnd().length;
      const line = lineFinder(error.text, firstLine)(Math.min(error.offset, lastCharacter));
      return [new YamlError(error.message, line)];
    }
  });
}

function hasTooManySeparators(text: string): boolean {
  if (text.length <= MAX_SEPARATORS) return false;
  const separator = /[\n,[{]|[-?] /g;
  let found = 0;
  while (found <= MAX_SEPARATORS && separator.test(text)) found++;
  return found > MAX_SEPARATORS;
}

function documentsOf(syntax: Syntax, firstLine: number, expansion: Expansion): YamlDocument[] {
  const { text } = syntax;
  const lineAt = lazy(() => lineFinder(text, firstLine));
  // Only errors need the lines of fields, so they come from a second reading, made on demand.
  const tracked = lazy(() => {
    const offsets: Offsets = new Map();
    return { offsets, documents: compose(parseStrictly(text), { size: 0 }, offsets) };
  });
  return compose(syntax, expansion).map(({ value, offset, repeatedKeys }, index) => ({
    value,
    warnings: repeatedKeys.map((repeat) => ({
      message: `the key "${printable(repeat.key)}" is repeated, and its last value is used`,
      line: lineAt()(repeat.offset),
    })),
    lineOf(path) {
      if (path.length === 0) return lineAt()(offset);
      const { offsets, documents } = tracked();
      return lineAt()(offsetOf(documents[index]?.value, path, offsets) ?? offset);
    },
  }));
}

function offsetOf(root: unknown, path: FieldPath, offsets: Offsets): number | undefined {
  let [value, offset]: [unknown, number | undefined] = [root, undefined];
  for (const step of path) {
    offset = offsets.get(value)?.get(step) ?? offset;
    value = fieldAt(value, [step]);
  }
  return offset;
}

function lazy<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
