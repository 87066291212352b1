import { printable } from "../core/internal.js";
import { AliasBudget } from "./alias-budget.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { MAX_SEPARATORS, MAX_TEXT_MIB, MIB } from "./limits.js";
import {
  compose,
  type Composed,
  type KeyInMap,
  type Offsets,
  type Reading,
  type RepeatedKey,
} from "./yaml-compose.js";
import { readDirectly } from "./yaml-direct.js";
import {
  countLineBreaks,
  endOfBrackets,
  Fault,
  lineFinder,
  parseStrictly,
  parseSyntax,
  withoutNextLines,
} from "./yaml-syntax.js";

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

/** A key that one map has twice. */
export interface YamlWarning extends Omit<RepeatedKey, "offset"> {
  readonly message: string;
  readonly line: number;
}

export interface YamlDocument {
  readonly value: unknown;
  readonly warnings: readonly YamlWarning[];
  /** In Kustomize's dialect, keys such as `80` and `true`. */
  readonly keysNotText: readonly KeyInMap[];
  /** The line of a field, or of its nearest ancestor. */
  lineOf(path: FieldPath): number;
}

export interface YamlOptions {
  /** Adds a missing final line break, which matters to a block of text there. */
  readonly endLastLine?: boolean;
  /** Gives each unquoted number as the text that it would be as a key, as Helm does in Chart.yaml. */
  readonly numbersAsText?: boolean;
  /**
   * Whose reading to follow. Kustomize's keeps each key's text and each scalar's style, and gives
   * `undefined` for a key with no value.
   */
  readonly dialect?: Reading["dialect"];
  /** That of all the texts that are read together. By default the text has its own. */
  readonly aliases?: AliasBudget;
}

type Parsed = YamlDocument | YamlError;

/** Reads YAML or JSON as kubectl and Helm do: one value per document, and null for an empty one. */
export function parseYaml(text: string, options?: YamlOptions): unknown[] {
  return parseDocuments(text, options).map((document) => {
    if (document instanceof YamlError) throw document;
    return document.value;
  });
}

/** Every document of a stream, with an error in the place of each broken one. */
export function parseDocuments(text: string, options?: YamlOptions): Parsed[] {
  return [...eachDocument(text, options)];
}

/** As `parseDocuments`, but it reads only a little ahead, so that the caller can give way. */
export function* eachDocument(text: string, options: YamlOptions = {}): Generator<Parsed> {
  const { endLastLine = false, numbersAsText = false, dialect = "kubectl" } = options;
  if (text.length > MAX_TEXT_MIB * MIB) {
    yield new YamlError(`the text is larger than ${MAX_TEXT_MIB} MiB, which is the limit`, 1);
    return;
  }
  const clean = withoutNextLines(withoutMarks(withLineFeeds(text)));
  if (hasTooManySeparators(clean)) {
    const message = `the text has more than ${MAX_SEPARATORS} lines and list items, which is the limit`;
    yield new YamlError(message, 1);
    return;
  }
  // Kustomize also ends a document at a marker that a comment touches.
  const marked = dialect === "kustomize" ? clean.replaceAll("\n---#", "\n--- #") : clean;
  const stream = endLastLine && !marked.endsWith("\n") ? `${marked}\n` : marked;
  const reading: Reading = {
    numbersAsText,
    dialect,
    aliases: options.aliases ?? new AliasBudget(),
  };
  yield* parseEach(splitAtMarkers(stream, BATCH_LENGTH), 1, (batch, firstLine) =>
    parseBatch(batch, firstLine, reading),
  );
}

// `includes` is many times faster than a pattern that finds nothing.
function withLineFeeds(text: string): string {
  return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
}

/** Files that were joined into one stream each bring their byte order mark. */
function withoutMarks(text: string): string {
  return text.includes("\ufeff") ? text.replace(/(?<=^|\n)\ufeff/g, "") : text;
}

function* parseEach(
  parts: readonly string[],
  firstLine: number,
  parse: (part: string, firstLine: number) => Iterable<Parsed>,
): Generator<Parsed> {
  let line = firstLine;
  let previous = "";
  for (const part of parts) {
    line += countLineBreaks(previous);
    yield* parse(part, line);
    previous = part;
  }
}

function parseBatch(batch: string, firstLine: number, reading: Reading): Iterable<Parsed> {
  const { spent } = reading.aliases;
  try {
    const composed = readDirectly(batch, reading) ?? compose(parseStrictly(batch), reading);
    return documentsOf(composed, batch, firstLine, reading);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    reading.aliases.spent = spent;
    return parseEach(splitStream(batch), firstLine, (piece, line) =>
      parsePiece(piece, line, reading),
    );
  }
}

function parsePiece(piece: string, firstLine: number, reading: Reading): Parsed[] {
  try {
    const syntax = parseSyntax(piece);
    return documentsOf(compose(syntax, reading), syntax.text, firstLine, reading);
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

function documentsOf(
  composed: readonly Composed[],
  text: string,
  firstLine: number,
  reading: Reading,
): YamlDocument[] {
  const lineAt = lazy(() => lineFinder(text, firstLine));
  // Only errors need the lines of fields, so they come from a second reading, made on demand.
  const tracked = lazy(() => {
    const offsets: Offsets = new Map();
    return {
      offsets,
      documents: compose(parseStrictly(text), { ...reading, aliases: new AliasBudget() }, offsets),
    };
  });
  return composed.map(({ value, offset, repeatedKeys, keysNotText }, index) => ({
    value,
    keysNotText,
    warnings: repeatedKeys.map((repeat) => ({
      key: repeat.key,
      map: repeat.map,
      earlier: repeat.earlier,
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

/** The line break before a `---` line, or before the directives that belong to it. */
const BEFORE_MARKER = /\n(?=(?:%.*\n){0,8}---(?:[ \t\n]|$))/g;
const JSON_OBJECT_START = /\s*\{(?=\s*")/y;

/** Cuts a stream into pieces that parse alone, so that a fault in one hides none in the next. */
export function splitStream(text: string): string[] {
  return splitAtMarkers(text, 0).flatMap(splitJsonObjects);
}

/** YAML allows a marker at the start of a line nowhere else, not even in a block or in quotes. */
function splitAtMarkers(text: string, leastLength: number): string[] {
  if (!text.includes("\n---", leastLength)) return [text];
  const pieces: string[] = [];
  let start = 0;
  BEFORE_MARKER.lastIndex = leastLength;
  while (BEFORE_MARKER.test(text)) {
    const end = BEFORE_MARKER.lastIndex;
    const followsDirective = text[text.lastIndexOf("\n", end - 2) + 1] === "%";
    if (followsDirective) continue;
    pieces.push(text.slice(start, end));
    start = end;
    BEFORE_MARKER.lastIndex += leastLength;
  }
  return [...pieces, text.slice(start)];
}

/** kubectl reads JSON objects that follow each other with no marker, as `jq` prints them. */
function splitJsonObjects(text: string): string[] {
  const pieces: string[] = [];
  let start = 0;
  for (let inside = insideObject(text, 0); inside !== undefined;) {
    const end = endOfBrackets(text, inside);
    if (end === undefined) break;
    inside = insideObject(text, end);
    if (inside === undefined) break;
    pieces.push(text.slice(start, end));
    start = end;
  }
  return [...pieces, text.slice(start)];
}

/** The offset after the brace, if a JSON object starts at `offset`. */
function insideObject(text: string, offset: number): number | undefined {
  JSON_OBJECT_START.lastIndex = offset;
  return JSON_OBJECT_START.test(text) ? JSON_OBJECT_START.lastIndex : undefined;
}
