import { printable } from "../core/text.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { MAX_SEPARATORS, MAX_TEXT_MIB, MIB } from "./limits.js";
import { compose, type Expansion, type Offsets } from "./yaml/compose.js";
import { countLineBreaks, lineFinder } from "./yaml/lines.js";
import { splitAtMarkers, splitStream } from "./yaml/split.js";
import { Fault, parseStrictly, parseSyntax, type Syntax } from "./yaml/syntax.js";

/** Each call of the parser has a cost, and its events take many times the memory of their text. */
const BATCH_LENGTH = 2 ** 17;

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

type Parsed = YamlDocument | YamlError;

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

/**
 * Every document of a stream, with an error in the place of each broken one. `endLastLine` adds a
 * missing final line break, as kubectl does and Helm does not. It matters to a block of text there.
 */
export function parseDocuments(text: string, { endLastLine = false } = {}): Parsed[] {
  if (text.length > MAX_TEXT_MIB * MIB) {
    return [new YamlError(`the text is larger than ${MAX_TEXT_MIB} MiB, which is the limit`, 1)];
  }
  // Files that were joined into one stream each bring their byte order mark.
  const clean = text.replace(/\r\n?/g, "\n").replace(/(?<=^|\n)\ufeff/g, "");
  if (hasTooManySeparators(clean)) {
    const message = `the text has more than ${MAX_SEPARATORS} lines and list items, which is the limit`;
    return [new YamlError(message, 1)];
  }
  const stream = endLastLine && !clean.endsWith("\n") ? `${clean}\n` : clean;
  const expansion: Expansion = { size: 0 };
  return parseEach(splitAtMarkers(stream, BATCH_LENGTH), 1, (batch, firstLine) =>
    parseBatch(batch, firstLine, expansion),
  );
}

function parseEach(
  parts: readonly string[],
  firstLine: number,
  parse: (part: string, firstLine: number) => Parsed[],
): Parsed[] {
  let line = firstLine;
  return parts.flatMap((part, index) => {
    line += countLineBreaks(parts[index - 1] ?? "");
    return parse(part, line);
  });
}

function parseBatch(batch: string, firstLine: number, expansion: Expansion): Parsed[] {
  const { size } = expansion;
  try {
    return documentsOf(parseStrictly(batch), firstLine, expansion);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    expansion.size = size;
    return parseEach(splitStream(batch), firstLine, (piece, line) =>
      parsePiece(piece, line, expansion),
    );
  }
}

function parsePiece(piece: string, firstLine: number, expansion: Expansion): Parsed[] {
  try {
    return documentsOf(parseSyntax(piece), firstLine, expansion);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const lastCharacter = error.text.trimEnd().length;
    const line = lineFinder(error.text, firstLine)(Math.min(error.offset, lastCharacter));
    return [new YamlError(error.message, line)];
  }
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
